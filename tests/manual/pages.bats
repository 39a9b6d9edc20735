#!/usr/bin/env bats
# The manual agrees with the product. Each check is also shown a page that is wrong.
# shellcheck disable=SC2016 # The backquotes are Markdown's.
# shellcheck source=tests/manual/manual.bash
source "$BATS_TEST_DIRNAME/manual.bash"

# Usage: finds CHECK TEXT <PAGE
finds() {
	cat >page.md
	if "$1" "$PWD/page.md" >found.log 2>&1; then
		fail "$1 passed $(<page.md)"
	fi
	says found "$2"
}

@test "every C sample compiles, or is part of an example" {
	check_samples "${pages[@]}"
}

@test "every example is built" {
	examples | grep -v '\.h$' | while read -r example; do
		grep -qF "${example#"$root"}\"" "$build/compile_commands.json" || fail "$example is not"
	done
}

@test "a sample that is wrong, altered, unlabelled or indented is found" {
	printf '```c\nint f(void) { return rpost_tell(1); }\n```\n' | finds check_samples page.md:2
	printf '```cpp\nint main() { return lost; }\n```\n' | finds check_samples lost
	printf '```c\nreturn rpost_reply(message, "hello", 6);\n```\n' | finds check_samples page.md:2
	printf '```\nrpost_node_close(node);\n```\n' | finds check_samples "label this sample"
	printf 'So:\n\n    rpost_node_close(node);\n' | finds check_samples "page.md:3: label"
}

@test "every link leads to a file and a heading that exist" {
	check_links "${pages[@]}"
	printf '[a](gone.md)\n' | finds check_links gone.md
	printf '# One, `two`\n[a](#one-two) [b](page.md#three)\n' | finds check_links '#three'
	[[ $(<found.log) != *one-two* ]]
}

@test "the README leads to every page" {
	listed link "$root/README.md" >links
	for page in "$root"/doc/*.md; do
		grep -qx "doc/${page##*/}" links || fail "it lacks $page"
	done
}

@test "every name that the manual uses is in a header" {
	check_names "${pages[@]}"
	echo 'rpost_shout()' | finds check_names rpost_shout
}

@test "the reference has each exported call once, with the errors that its header gives" {
	check_reference "$root/doc/api.md"
	grep -v rpost_hold "$root/doc/api.md" | finds check_reference rpost_hold
	sed '/rpost_spawn`/s/EBUSY//' "$root/doc/api.md" | finds check_reference 'rpost_spawn can give -EBUSY'
}

@test "the messages under troubleshooting are the real ones" {
	needs_dpdk
	check_messages "$root/doc/troubleshooting.md"
	echo '| `cannot reach ... it is sulking` | |' | finds check_messages sulking
}

@test "the service unit and its settings are sound" {
	command -v systemd-analyze || skip "needs systemd-analyze"
	blocks_of "$root/doc/deploying.md" | cut -d ' ' -f 3 | xargs grep -l '^ExecStart=' >units
	sed "s|=/usr/bin/ringpost|=$build/tools/ringpost|" "$(<units)" >ringpost.service
	# A setting that it does not know is only a warning.
	systemd-analyze verify --man=no ./ringpost.service >verify.log 2>&1
	[[ $(<verify.log) != *ringpost.service* ]]

	blocks_of "$root/doc/deploying.md" | cut -d ' ' -f 3 | xargs grep -l '^driver = ' >settings
	cc -x c - -I "$root/engine/include" -L "$build" -lringpost -o load <<-'EOF'
		#include <ringpost.h>
		int main(int argc, char **argv)
		{
			return rpost_node_options_load(&RPOST_NODE_OPTIONS_INIT, argv[argc - 1], NULL);
		}
	EOF
	LD_LIBRARY_PATH=$build ./load "$(<settings)"
}

@test "each public header compiles by itself, and all of them as C++" {
	for header in "${headers[@]}"; do
		echo "#include \"$header\"" | compiles c
	done
	printf '#include "%s"\n' "${headers[@]}" | compiles cpp
}

@test "no struct that can grow ends in padding, which a newer library would read as a field" {
	grep -h -B 1 -P '^\tsize_t struct_size;' "${headers[@]}" | grep -oP '^struct \w+' >growing
	grep -qx 'struct rpost_task' growing
	{
		printf '#include "%s"\n' "${headers[@]}"
		# Each again, with a byte more at its end. That must make it larger.
		while read -r type; do
			sed -n "/^$type {/,/^};/{s/^$type/&_longer/; s/^};/char more; };/; p}" "${headers[@]}"
			echo "_Static_assert(sizeof(${type}_longer) > sizeof($type), \"$type ends in padding\");"
		done <growing
	} | compiles c
}
