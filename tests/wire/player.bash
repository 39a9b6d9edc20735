# shellcheck shell=bash disable=SC2154 # build comes from processes.bash.
# Playing the wire fixtures. Source processes.bash first.

fixtures=$BATS_TEST_DIRNAME/../wire/fixtures

# Usage: play SCRIPT... The datagrams go to the file played.txt.
play() {
	local scripts=("${@/#/$fixtures/}") status=0
	install -m 600 "$fixtures/cluster.key" .
	timeout -s KILL 120 "$build/tests/wire/wire-player" "$fixtures/node.wire" \
		"${scripts[@]/%/.wire}" >played.txt || status=$?
	((status != 77)) || skip "this CPU has no AES-GCM"
	return "$status"
}
