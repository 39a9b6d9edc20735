#!/usr/bin/env bats
# The library against its recorded binary interface, and that check against a small library which is
# changed in each way that matters.
# shellcheck source=tests/package/package.bash
source "$BATS_TEST_DIRNAME/package.bash"

# Usage: make_sample FOLDER SED-SCRIPT
make_sample() {
	mkdir -p "$1/include"
	sed -E "$2" >"$1/include/sample.h" <<-'END'
		#include <stddef.h>
		#define RPOST_LIMIT (2 * 8U)
		#define RPOST_OPTIONS_INIT RPOST_SIZED_(rpost_options)
		enum rpost_mode { RPOST_SLOW, RPOST_FAST };
		struct rpost_hidden;
		struct rpost_pair { int low; int high; };
		struct rpost_passed { int count; };
		struct rpost_options { size_t size; int first; int second; void (*hook)(int); enum rpost_mode mode; };
		int rpost_open(const struct rpost_options *options, struct rpost_hidden *hidden);
		int rpost_send(struct rpost_pair *pair, int size);
	END
	{
		echo '#include "sample.h"'
		echo 'struct rpost_hidden { char bytes[1]; };'
		sed -n '/^int rpost_/s/;/ { return __LINE__; }/p' "$1/include/sample.h"
	} | sed -E "/^struct rpost_hidden/ { $2 }" >"$1/sample.c"
	echo 'SAMPLE_1 { global: rpost_*; };' | sed -E "$2" >"$1/sample.map"
	cc -shared -fPIC -I "$1/include" -o "$1/sample.so" "$1/sample.c" -Wl,--version-script="$1/sample.map"
}

setup_file() {
	command -v abidw >/dev/null || return 0
	make_sample "$work/old" ''
	"$top/tools/abi" record "$work"/old/{sample.so,include,record}
}

setup() {
	needs abidw
	cd "$BATS_TEST_TMPDIR" || return
}

# Usage: check_change SED-SCRIPT
check_change() {
	make_sample new "$1"
	! diff -rq -x '*.so' -x record "$work/old" new || fail "that changed nothing: $1" || return 2
	"$top/tools/abi" check new/{sample.so,include} "$work/old/record"
}

# Usage: refused SED-SCRIPT WORDS
refused() {
	run check_change "$1"
	[[ $status == 1 && $output == *"$2"* ]] || fail "$1 gave status $status: $output"
}

append='s/mode; \};/mode; long added; };/'

@test "programs built for the recorded interface work with this library" {
	"$top/tools/abi" check "$build/libringpost.so"
}

@test "this library is refused by a record with one field elsewhere" {
	cp -r "$top/tests/package/abi" record
	sed -i "/class-decl name='rpost_node_options'/,/<.class-decl>/s/in-bits='64'/in-bits='96'/" record/headers.abi
	run "$top/tools/abi" check "$build/libringpost.so" "$top/engine/include" record
	[[ $status == 1 && $output == *"offset changed from 96 to 64"* ]]
}

@test "the record has no private type, and no path" {
	cat "$top"/tests/package/abi/*.abi >record
	grep -q "class-decl name='rpost_node' .*is-declaration-only='yes'" record
	[[ -z $(grep -oP "(class|union|enum)-decl name='\K(?!rpost_|__anonymous)\w+|path='[^']*/" record || true) ]]
}

@test "a new call, type, enumerator or constant passes, and so does a private change" {
	check_change 's/^int rpost_send.*/&\nint rpost_new(void);\nstruct rpost_more { int a; };\n#define RPOST_NEW 1/
		s/RPOST_FAST/&, RPOST_FASTER/; s/bytes\[1\]/bytes[9]/'
}

@test "a field appended to a sized struct passes" {
	check_change "$append"
}

@test "a field appended to another struct, or in a sized one's padding, fails" {
	refused 's/int high;/& int added;/' rpost_pair
	refused 's/int count;/& int added;/' rpost_passed
	refused 's/mode; \};/mode; int added; };/' rpost_options
}

@test "a removed call fails, and so does one under another symbol version" {
	refused '/^int rpost_send/d' rpost_send
	refused 's/SAMPLE_1/SAMPLE_2/' rpost_open
}

@test "a changed signature fails" {
	refused 's/int size/long size/' rpost_send
	refused 's/int size/&, int flags/' rpost_send
	refused 's/hook\)\(int/hook)(long/' hook
}

@test "a moved, changed or removed field fails, also beside an appended one" {
	refused 's/int first; int second;/int second; int first;/' 'offset changed'
	refused "$append; s/int first; int second;/int second; int first;/" 'offset changed'
	refused "$append; s/int first/float first/" first
	refused 's/ int second;//' second
}

@test "a changed or removed enumerator or constant fails" {
	refused 's/RPOST_SLOW, RPOST_FAST/RPOST_FAST, RPOST_SLOW/' 'RPOST_FAST is no longer 1'
	refused 's/, RPOST_FAST//' 'RPOST_FAST is no longer 1'
	refused 's/8U/9U/' 'RPOST_LIMIT is no longer 16'
	refused 's/RPOST_LIMIT/RPOST_OTHER/' 'RPOST_LIMIT is no longer 16'
}
