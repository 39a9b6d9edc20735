#!/usr/bin/env bats
# The tarball of `meson dist`, built with no DPDK, tests or C++ compiler, under a prefix of its own.
# shellcheck source=tests/package/package.bash
source "$BATS_TEST_DIRNAME/package.bash"

prefix=$work/prefix
private=$prefix/lib/ringpost-$version

setup_file() {
	cd "$work" || return
	snapshot "$work/source"
	meson setup dist source -Dauto_features=disabled
	meson dist -C dist --no-tests --formats gztar
	tar -xf "dist/meson-dist/ringpost-$version.tar.gz"
	rm -rf source dist
	# CXX names no compiler, as on a machine that has none.
	CXX=false meson setup made "ringpost-$version" "${quick[@]}" --prefix="$prefix" --libdir=lib \
		-Ddpdk=disabled -Dtests=disabled -Dwerror="$(option werror)"
	meson install -C made --quiet
	rm -rf made "ringpost-$version"
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	copy_project
	export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
}

@test "hello builds with pkg-config and runs" {
	compile hello "$(pkg-config --cflags --libs ringpost) -Wl,-rpath,$prefix/lib"
	says_hello ./hello
	ldd hello | grep -F "libringpost.so.1 => $prefix/lib/"
}

@test "the commands find the library with no help, also when the prefix is moved" {
	cp -a "$prefix" "moved away"
	ldd "$(realpath "moved away/bin/ringpost-bench")" | grep -F "=> $PWD/moved away/"
	start server "moved away/bin/ringpost" serve --listen 127.0.0.1:0
	await_ready server
	grep -F "$PWD/moved away/lib/libringpost.so" "/proc/${pids[server]}/maps"
	timeout 60 "moved away/bin/ringpost-bench" load "$node/echo" --count 10
	stop server
}

@test "asking for DPDK names the missing module and the remedy" {
	[[ ! -e $private/ringpost-dpdk.so ]]
	start server "$prefix/bin/ringpost" serve --driver dpdk --dpdk-device net_null0 --listen 192.0.2.1:7000
	await_exit server 1
	says server "$private/ringpost-dpdk.so" libdpdk-dev
}

@test "a program with the static library in it finds a module under the prefix" {
	needs_dpdk
	compile probe "$(pkg-config --static --cflags --libs ringpost | sed 's/-lringpost/-l:libringpost.a/')"
	[[ $(needed_by probe) != *ringpost* ]]
	cp "$build/ringpost-dpdk.so" "$private"
	run env LD_DEBUG=files timeout 60 ./probe
	rm "$private/ringpost-dpdk.so"
	((status == 0))
	[[ $output == *"calling init: $private/ringpost-dpdk.so"* ]]
}
