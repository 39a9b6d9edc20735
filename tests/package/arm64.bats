#!/usr/bin/env bats
# The library, cross-compiled for aarch64 and run under qemu-user, which keeps the host's ordering of
# memory. So this checks types, alignment and portable code, but not the barriers.
# shellcheck source=tests/package/package.bash
source "$BATS_TEST_DIRNAME/package.bash"

root=$build/tests/package/arm64/root
made=$work/made
EMULATOR=$(command -v qemu-aarch64 || true)
export EMULATOR QEMU_LD_PREFIX=$root QEMU_SET_ENV=LD_PRELOAD=$work/emulated.so

can_run() {
	[[ -d $root && -n $EMULATOR ]] && command -v aarch64-linux-gnu-gcc >/dev/null
}

setup_file() {
	can_run || return 0
	cd "$work" || return
	cat >aarch64.ini <<-END
		[binaries]
		c = ['aarch64-linux-gnu-gcc', '--sysroot=$root']
		ar = 'aarch64-linux-gnu-ar'
		pkgconfig = 'pkg-config'

		[properties]
		sys_root = '$root'
		pkg_config_libdir = '$root/usr/lib/aarch64-linux-gnu/pkgconfig'

		[host_machine]
		system = 'linux'
		cpu_family = 'aarch64'
		cpu = 'aarch64'
		endian = 'little'
	END
	# Unoptimised, gcc warns of copies in branches that cannot be taken.
	meson setup "$made" "$top" --cross-file aarch64.ini "${quick[@]}" -Dauto_features=disabled \
		-Dtests=enabled -Dc_args=-Wno-stringop-overflow -Dwerror="$(option werror)"
	ninja -C "$made" --quiet
	aarch64-linux-gnu-gcc -D_GNU_SOURCE -shared -fPIC -o emulated.so "$top/tests/package/emulated.c"
}

setup() {
	can_run || skip "needs qemu-aarch64, aarch64-linux-gnu-gcc and what tests/package/fetch-arm64 unpacks"
	cd "$BATS_TEST_TMPDIR" || return
}

# Usage: passes PROGRAM PATTERN. Each case that matches must pass, and there must be some.
passes() {
	env -u CRITERION_OUTPUTS timeout 400 "$EMULATOR" "$made/tests/unit/$1" --jobs=1 --filter="$2" --json=cases.json
	jq -e '.passed > 0 and .failed == 0' cases.json
	echo "# $(jq .passed cases.json) cases" >&3
}

@test "the ring tests pass" {
	passes parts/test-parts '@(spsc|mpsc|pool|depot)/*'
}

@test "the link tests pass" {
	passes link/test-link '*'
}

@test "hello runs with the shared library" {
	aarch64-linux-gnu-gcc --sysroot="$root" -I "$top/engine/include" -o hello "$top/doc/examples/hello.c" \
		-L "$made" -lringpost -Wl,-rpath,"$made"
	says_hello "$EMULATOR" ./hello
}
