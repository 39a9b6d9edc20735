#!/usr/bin/env bats
# The manual's way to share a card with the kernel.
# shellcheck disable=SC2119 # The flags of start_server are optional.
# shellcheck source=tests/lab/network.bash
source "$BATS_TEST_DIRNAME/network.bash"

# Usage: block LANGUAGE
block() {
	sed -n "/^### af_xdp/,/^## /p" "$BATS_TEST_DIRNAME/../../doc/deploying.md" |
		sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{//!p}"
}

@test "af_xdp serves its own address on a card, while the kernel serves another" {
	needs_dpdk
	command -v clang || skip "needs clang"
	bridged socket socket
	block c >share.c
	block sh | sed -e 's/eth1/eth0/' \
		-e "s|^ringpost .*|exec '$build'/tools/& --idle adaptive --set eal_args=--no-huge|" >steps
	start sharer nsenter --target "${pids[server_host]}" --net bash -e steps
	await_ready sharer
	shared_node=$node

	start_server
	echoes 100 --size 33
	handled_each_ask_once

	address["client"]=192.0.2.20 node=$shared_node
	add_address client_host eth0 192.0.2.20
	echoes 100 --size 33
	echoes 3 --size 200001
	stop sharer
	says sharer "103 messages handled"
}
