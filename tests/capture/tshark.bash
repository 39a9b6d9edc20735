# shellcheck shell=bash
# Reading a capture with tshark and the dissector. Source processes.bash first.

dissector=$BATS_TEST_DIRNAME/../../tools/wireshark

# Usage: shark FILE ARGUMENT...
# A port that the kernel picked may be another protocol's, so heuristics go first.
shark() {
	command -v tshark >/dev/null || skip "tshark is not installed"
	HOME=$BATS_TEST_TMPDIR XDG_CONFIG_HOME=$BATS_TEST_TMPDIR tshark -n -r "$@" \
		-X "lua_script:$dissector/ringpost.lua" -o udp.try_heuristic_first:TRUE \
		-o ip.check_checksum:TRUE -o udp.check_checksum:TRUE 2>tshark.log
}

# Usage: decode FILE FIELD...
# Writes FILE.json: for each packet, an object with a list of values for each field that it has.
# A field with no dot is ringpost's. Fails if the file is not whole, or on any error of Lua.
decode() {
	local field flags=()
	for field in "${@:2}" _ws.lua.error _ws.malformed.expert; do
		[[ $field == *.* ]] || field=ringpost.$field
		flags+=(-e "$field")
	done
	shark "$1" -2 -T json "${flags[@]}" >raw.json || return
	jq 'map(._source.layers | with_entries(.key |= ltrimstr("ringpost.")))' raw.json >"$1.json"
	! grep -i lua tshark.log || return
	holds "$1" 'all(has("_ws.lua.error") or has("_ws.malformed.expert") | not)'
}

# Usage: holds FILE CONDITION JQ-FLAG... In the condition, values(NAME) is that field of all packets.
holds() {
	jq -e "${@:3}" 'def values($name): [.[][$name][]?]; '"$2" "$1.json" >/dev/null ||
		fail "$1 does not have: $2"
}
