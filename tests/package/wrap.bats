#!/usr/bin/env bats
# A meson project that gets ringpost through a wrap with a local git URL.
# shellcheck source=tests/package/package.bash
source "$BATS_TEST_DIRNAME/package.bash"

setup_file() {
	snapshot "$work/source"
	mkdir -p "$work/user/subprojects"
	cd "$work/user" || return
	copy_project
	cat >subprojects/ringpost.wrap <<-END
		[wrap-git]
		url = file://$work/source
		revision = main

		[provide]
		dependency_names = ringpost
	END
	meson setup made "${quick[@]}" --force-fallback-for=ringpost
	ninja -C made --quiet
}

@test "hello runs with the subproject's shared library" {
	says_hello "$work/user/made/hello"
	ldd "$work/user/made/hello" | grep -F "=> $work/user/made/subprojects/ringpost/"
}

@test "hello runs with its static library" {
	says_hello "$work/user/made/hello-static"
	[[ $(needed_by "$work/user/made/hello-static") != *ringpost* ]]
}

@test "the subproject builds only the library, and adds no tests" {
	jq -r '.[] | select(.subproject == "ringpost").type' "$work/user/made/meson-info/intro-targets.json" |
		sort >types
	printf '%s library\n' shared static | diff - types
	jq -e 'length == 0' "$work/user/made/meson-info/intro-tests.json"
}
