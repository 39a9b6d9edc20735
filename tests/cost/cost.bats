#!/usr/bin/env bats
# The engine's own instructions for a message, from its send to the end of its handler or callback,
# with its share of the cores' turns. They do not depend on the machine's load.
# shellcheck source=tests/system/processes.bash
source "$BATS_TEST_DIRNAME/../system/processes.bash"

# Usage: costs KIND INSTRUCTIONS. A gain fails too, so that the figure is lowered and guards it.
costs() {
	[[ -n ${COST_IS_COMPARABLE-} ]] || skip "the counts are for gcc 12's release build on x86-64"
	local count total
	count=$(timeout 120 valgrind --quiet --tool=callgrind --instr-atstart=no \
		--toggle-collect=shard_turn --callgrind-out-file=counts "$build/tests/cost/cost" "$1")
	total=$(callgrind_annotate --auto=no --threshold=100 counts | tr -d , |
		awk '/\.\.\/engine\// && !/engine\/simulator\// { sum += $1 } END { print sum + 0 }')
	echo "one $1 takes $((total / count)) instructions; $2 are expected, within 4%"
	((total * 100 <= count * $2 * 104 && total * 100 >= count * $2 * 96))
}

@test "a tell through the inbox" {
	costs tell 138
}

@test "a tell through a channel" {
	costs channel-tell 80
}

@test "a lone tell within a core, and one back" {
	costs hop 638
}

@test "a lone ask within a core, with its reply" {
	costs ask 831
}

@test "a tell in a stream to another node" {
	costs remote-tell 169
}

@test "an ask in a stream to another node, with its reply" {
	costs remote-ask 458
}

@test "a packet that carries one ask or reply, built and received" {
	costs packet 1161
}
