# shellcheck shell=bash disable=SC2034 # The tests use the variables that are set here.
# Building as a user would, in folders outside the checkout. $work is shared by a file's tests.
# shellcheck source=tests/system/processes.bash
source "$BATS_TEST_DIRNAME/../system/processes.bash"

top=$(realpath "$BATS_TEST_DIRNAME/../..")
work=$BATS_FILE_TMPDIR
version=$(jq -r .version "$build/meson-info/intro-projectinfo.json")
quick=(-Doptimization=0 -Ddebug=false)
unset LD_LIBRARY_PATH PKG_CONFIG_PATH DESTDIR
set -o pipefail

# Usage: option NAME. Prints its value in the build under test.
option() {
	jq -r --arg name "$1" '.[] | select(.name == $name).value' "$build/meson-info/intro-buildoptions.json"
}

# Usage: needs PROGRAM...
needs() {
	local program
	for program; do
		command -v "$program" >/dev/null || skip "needs $program"
	done
}

# Usage: snapshot FOLDER. Makes a repository there whose one commit is the source as it is now. So
# uncommitted changes are tested too, and so is a tree that came from a tarball.
snapshot() (
	export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_SYSTEM=/dev/null
	git init -q -b main "$1"
	git -C "$top" --git-dir="$1/.git" --work-tree=. add --all
	git -C "$1" -c user.name=test -c user.email=test@localhost commit -qm snapshot
	git -C "$1" reset -q --hard
)

# Copies a user's project, with the hello example, to the current folder.
copy_project() {
	cp "$top"/tests/package/user/* "$top/doc/examples/hello.c" "$top/tests/package/probe.c" .
}

# Usage: compile NAME FLAGS, where FLAGS is one text, as pkg-config prints it.
compile() {
	local flags
	read -ra flags <<<"$2"
	cc -std=c11 -Wall -Wextra -Werror -o "$1" "$1.c" "${flags[@]}"
}

# Usage: says_hello COMMAND...
says_hello() {
	timeout 60 "$@" >out
	echo hello | cmp - out
}

# Usage: needed_by FILE. Prints the shared libraries that it names.
needed_by() {
	objdump -p "$1" | awk '$1 == "NEEDED" { print $2 }'
}
