# shellcheck shell=bash disable=SC2016,SC2034 # Backquotes are Markdown's. The tests use `pages`.
# The checks of the manual. Each takes pages, and says what is wrong with them if it fails.
# shellcheck source=tests/system/processes.bash
source "$BATS_TEST_DIRNAME/../system/processes.bash"

root=$(realpath "$BATS_TEST_DIRNAME/../..")
headers=("$root"/engine/include/{*.h,ringpost/*.h})
mapfile -t pages < <(find "$root/README.md" "$root/doc" -name '*.md' | sort)

# Usage: blocks_of PAGE. Prints "LINE LANGUAGE FILE" for each.
blocks_of() {
	(cd "${1%/*}" && awk -v folder="$(mktemp -d -p "$BATS_TEST_TMPDIR")" \
		-f "$BATS_TEST_DIRNAME/blocks.awk" "${1##*/}") | cut -d ' ' -f 2-
}

examples() {
	find "$root/doc/examples" -name '*.c' -o -name '*.cpp' -o -name '*.h'
}

# Whether each paragraph of a file stands in one example, however it is indented.
is_excerpt() {
	local example first
	read -r first <"$1"
	while read -r example; do
		awk '{ $1 = $1 }
		     NR == FNR { text = text "\n" $0; next }
		     { part = NF ? part "\n" $0 : "" }
		     NF && !index(text "\n", part "\n") { exit 1 }' "$example" "$1" && return
	done < <(examples | xargs -d '\n' grep -lF -- "$first")
	return 1
}

# Usage: compiles c|cpp <SOURCE
compiles() {
	local compiler
	case $1 in
	c) read -ra compiler <<<"${CC:-cc} -x c -std=gnu11" ;;
	cpp) read -ra compiler <<<"${CXX:-c++} -x c++ -std=c++17" ;;
	esac
	"${compiler[@]}" -fsyntax-only -I "$root/engine/include" -Wall -Wextra -Wconversion -Werror \
		-Wno-unused-function -Wno-unused-parameter -Wno-unused-variable - >&2
}

# A sample is an excerpt of an example, or a whole program, or goes on from those before it on its
# page, after the usual headers.
check_samples() {
	local page line language file text status=0
	for page; do
		local -A so_far=()
		while read -r line language file; do
			text="#line $line \"$page\""$'\n'$(<"$file")$'\n'
			if [[ $language != @(c|cpp) ]]; then
				! grep -qE '(rpost|RPOST)_\w+.*[;{]\s*(/[*/].*)?$|^\s*#include [<"]' "$file" ||
					fail "$page:$line: label this sample c or cpp" || status=1
			elif [[ $text == *'int main('* ]]; then
				compiles "$language" <<<"$text" || status=1
			elif ! is_excerpt "$file"; then
				so_far[$language]+=$text
			fi
		done < <(blocks_of "$page")
		for language in "${!so_far[@]}"; do
			compiles "$language" < <(
				printf '#include <%s.h>\n' errno inttypes ringpost stdio stdlib string
				echo "${so_far[$language]}"
			) || status=1
		done
	done
	return $status
}

# Usage: listed link|anchor PAGE
listed() {
	awk -f "$BATS_TEST_DIRNAME/links.awk" "$2" | sed -n "s/^$1 //p"
}

check_links() {
	local page link path status=0
	for page; do
		while read -r link; do
			path=${page%/*}/${link%%#*}
			[[ $link != '#'* ]] || path=$page
			[[ -e $path && ($link != *'#'* ||
				$'\n'$(listed anchor "$path")$'\n' == *$'\n'"${link#*#}"$'\n'*) ]] ||
				fail "$page: $link leads nowhere" || status=1
		done < <(listed link "$page")
	done
	return $status
}

# Every rpost_ or RPOST_ name is in a public header.
check_names() {
	! grep -ohE '\b(rpost|RPOST)_\w+' "$@" | sort -u |
		grep -vxFf <(grep -rohE '\b(rpost|RPOST)_\w+' "$root/engine/include")
}

check_reference() {
	diff <(nm -D --defined-only "$build/libringpost.so" | grep -oE '\brpost_\w+' | sort) \
		<(cut -s -d '|' -f 2 "$1" | grep -oE '\brpost_\w+' | sort) || return
	! awk -f "$BATS_TEST_DIRNAME/reference.awk" "$1" "${headers[@]}" | grep .
}

# A code span that begins a table's row is a message, with "..." for what varies.
check_messages() {
	local part status=0
	strings -n 3 "$build"/{libringpost.so,ringpost-*.so,tools/ringpost} >said
	while read -r part; do
		grep -qF -- "$part" said || fail "nothing says: $part" || status=1
	done < <(grep -oP '^\| `\K[^`]+' "$1" | sed 's/\.\.\./\n/g')
	return $status
}
