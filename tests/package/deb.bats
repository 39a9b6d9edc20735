#!/usr/bin/env bats
# The Debian packages of the build under test, unpacked into a scratch root.
# shellcheck source=tests/package/package.bash
source "$BATS_TEST_DIRNAME/package.bash"

root=$work/root
libdir=$root/usr/$(option libdir)
private=$libdir/ringpost-$version

setup_file() {
	local package
	command -v dh_builddeb >/dev/null || return 0
	"$top/tools/deb" "$build" "$work"
	for package in "$work"/*.deb; do
		dpkg-deb --extract "$package" "$root"
	done
}

setup() {
	needs dh_builddeb
	cd "$BATS_TEST_TMPDIR" || return
	copy_project
	export PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_PATH=$libdir/pkgconfig LD_LIBRARY_PATH=$libdir
}

# Usage: depends PACKAGE. Prints the names that it depends on, or recommends.
depends() {
	# shellcheck disable=SC2016 # dpkg-deb expands these.
	dpkg-deb --show --showformat='${Depends}, ${Recommends}\n' "$work/$1"_*.deb |
		tr , '\n' | awk 'NF { print $1 }'
}

@test "hello builds with pkg-config and runs" {
	compile hello "$(pkg-config --cflags --libs ringpost)"
	says_hello ./hello
	ldd hello | grep -F "libringpost.so.1 => $libdir/"
}

@test "hello builds with CMake and runs" {
	needs cmake
	cmake -G Ninja -B made
	cmake --build made
	says_hello made/hello
	ldd made/hello | grep -F "libringpost.so.1 => $libdir/"
}

@test "hello links statically and runs" {
	compile hello "-static $(pkg-config --static --cflags --libs ringpost)"
	says_hello ./hello
	[[ -z $(needed_by hello) ]]
}

@test "each installed header compiles alone" {
	local header count=0
	while read -r header; do
		echo "#include <$header>" | cc -std=c11 -Wall -Werror -fsyntax-only -I "$root/usr/include" -x c -
		count=$((count + 1))
	done < <(find "$top/engine/include" -name '*.h' -printf '%P\n')
	((count > 0))
}

@test "the header, the library, pkg-config and the command have one version, and DPDK loads" {
	needs_dpdk
	compile probe "$(pkg-config --cflags --libs ringpost)"
	{
		timeout 60 ./probe
		pkg-config --modversion ringpost
		"$root/usr/bin/ringpost" --version | cut -d ' ' -f 2
	} >versions
	printf '%s\n' "$version"{,,,} | diff - versions
}

@test "the installed command loads each module from the private folder" {
	needs_dpdk
	start server "$root/usr/bin/ringpost" serve --driver dpdk --dpdk-device net_null0,no-rx=1 \
		--listen 192.0.2.1:7000 --idle adaptive --set capture=traffic.pcap
	await_ready server
	grep -F "$private/ringpost-dpdk.so" "/proc/${pids[server]}/maps"
	grep -F "$private/ringpost-pcap.so" "/proc/${pids[server]}/maps"
	stop server
}

@test "the benchmark is a command, and its baselines lie beside it" {
	local baseline
	"$root/usr/bin/ringpost-bench" --help
	[[ $(cd "$root/usr/bin" && echo *) == "ringpost ringpost-bench" ]]
	for baseline in "$build"/bench/ringpost-bench*; do
		[[ -d $baseline || -x $(dirname "$(realpath "$root/usr/bin/ringpost-bench")")/${baseline##*/} ]]
	done
}

@test "the man pages, the manual and the dissector are there" {
	ls "$root"/usr/share/man/{man1/ringpost.1,man1/ringpost-bench.1,man5/ringpost.conf.5,man7/ringpost.7}.gz
	ls "$root"/usr/share/{doc/ringpost/install.md,ringpost/ringpost.lua}
}

@test "the library exports only its own calls, each with a version" {
	nm --dynamic --defined-only --just-symbols "$libdir/libringpost.so.1" >symbols
	grep -x 'rpost_version@@RINGPOST_1.0' symbols
	[[ -z $(sed -E '/^(rpost_\w+@@)?RINGPOST_1\.[0-9]+$/d' symbols) ]]
}

@test "the packages depend on what they link, and only one on DPDK" {
	local package
	needs_dpdk
	depends libringpost1 | grep '^liburing[0-9]'
	depends libringpost-dev | grep -x liburing-dev
	depends ringpost | grep -x libringpost1
	depends ringpost-dpdk | grep '^librte-eal'
	depends ringpost-dpdk | grep '^librte-mempool-ring'
	for package in libringpost1 libringpost-dev ringpost; do
		depends "$package"
	done >forced
	[[ -z $(sed -nE '/dpdk|librte|ucx|zmq|erlang/p' forced) ]]
}

@test "no packaged program looks for libraries in the build folder" {
	find "$root/usr" -type f \( -name '*.so*' -o -path '*/bin/*' -o -name ringpost-bench \) -print0 |
		xargs -0 objdump -p >headers
	grep -q NEEDED headers
	[[ -z $(awk '/R(UN)?PATH/ && $2 !~ /^\$ORIGIN[^:]*$/' headers) ]]
}
