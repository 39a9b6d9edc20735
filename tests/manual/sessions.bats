#!/usr/bin/env bats
# The README and the tutorial, done as a reader would do them.
# shellcheck disable=SC2016 # The scripts that are written here expand their own variables.
# shellcheck source=tests/manual/manual.bash
source "$BATS_TEST_DIRNAME/manual.bash"

# Prints a script that follows a page, and writes what it should show to `expected`. A block whose
# first line names a file is saved as that. In a console block, "$ " begins a command, and the
# reader waits for the lines below it before typing the next.
script_of() {
	local language file name line
	echo 'trap "kill \$(jobs -p) 2>/dev/null" EXIT'
	# Warnings depend on the machine, such as on its load and whether it allows io_uring.
	echo "screen() { grep -v '^ringpost: warning: ' '$PWD/reader.log'; }"
	echo 'shown() { until (($(screen | wc -l) >= $1)); do sleep 0.02; done; }'
	while read -r _ language file; do
		name=$(sed -nE '1s,^(/\*|#) (\w+\.\w+)( \*/)?$,\2,p' "$file")
		[[ -z $name ]] || printf 'cp %q %q\n' "$file" "$name"
		[[ $language == console ]] || continue
		while IFS= read -r line; do
			if [[ $line == '$ '* ]]; then
				printf 'shown %d; echo %q >&2\n%s\n' "$(wc -l <expected)" "$line" "${line#'$ '}"
			fi
			echo "$line" >>expected
		done <"$file"
	done < <(blocks_of "$1")
	# Before the trap stops what is still running, which may then say more.
	echo "shown $(wc -l <expected); screen >'$PWD/seen'"
}

# Usage: follow PAGE, with a free port for its 7000.
follow() {
	serve --idle adaptive
	stop server
	sed "s/:7000\b/:${node##*:}/g" "$1" >page.md
	ln -s "$build" build
	: >expected
	script_of "$PWD/page.md" >script
	grep -q '^\$ ' expected
	: >reader.log
	timeout 120 bash script >>reader.log 2>&1 </dev/null 3>&- || true
	[[ -e seen ]] || cp reader.log seen
	diff expected seen
}

@test "the README's program prints its greeting" {
	blocks_of "$root/README.md" | awk '$2 == "c" { print $3 }' >programs
	cc -x c "$(<programs)" -I "$root/engine/include" -L "$build" -lringpost -o hello
	[[ $(LD_LIBRARY_PATH=$build timeout 60 ./hello) == hello ]]
}

@test "the README's commands show what it says" {
	follow "$root/README.md"
}

@test "the tutorial's programs and commands show what it says" {
	needs_dpdk
	follow "$root/doc/tutorial.md"
}

@test "a page that claims another output is found" {
	printf '```console\n$ echo 1\n2\n```\n' >wrong.md
	run follow wrong.md
	[[ $status != 0 && $output == *'< 2'*'> 1'* ]]
}
