#!/usr/bin/env bats
# Capture files of real nodes, read with tshark.
# shellcheck disable=SC2016,SC2119,SC2154 # jq has variables, and processes.bash sets pids and build.
# shellcheck source=tests/system/processes.bash
source "$BATS_TEST_DIRNAME/../system/processes.bash"
# shellcheck source=tests/capture/tshark.bash
source "$BATS_TEST_DIRNAME/tshark.bash"

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	[[ -e $build/ringpost-pcap.so ]] || skip "the build has no libpcap"
}

# Usage: use_driver NAME. Sets the flags of a server and its client.
use_driver() {
	server=(--driver "$1")
	client=(--driver "$1" --set shm=off)
	[[ $1 == dpdk ]] || return 0
	needs_dpdk
	local memif=net_memif0,socket=/ringpost-test-$$-$RANDOM
	local dpdk=(--idle adaptive --set eal_args=--no-huge)
	server+=("${dpdk[@]}" --listen 10.0.0.1:7000 --dpdk-device "$memif,role=server")
	client+=("${dpdk[@]}" --listen 10.0.0.2:7000 --dpdk-device "$memif,role=client")
}

# Usage: logged captured|missed
logged() {
	sed -n "/captured [0-9]* packets and missed/ s/.*$1 \([0-9]*\).*/\1/p" server.log
}

# Usage: has_what_was_logged FILE
has_what_was_logged() {
	[[ $(capinfos -T -r -c "$1") == "$1	$(logged captured)" ]]
}

# Usage: echo_noise SIZE FLAG...
echo_noise() {
	head -c "$1" /dev/urandom >message
	ringpost ask "$node/echo" --set shm=off "${@:2}" <message >reply
	cmp reply message
}

# The message goes in batches of many datagrams, each way.
decodes_a_large_ask() {
	use_driver "$1"
	serve "${server[@]}" --set capture=run.pcap --set name=the-server --verbose
	echo_noise 100000 "${client[@]}" --set name=the-client
	stop server
	has_what_was_logged run.pcap
	decode run.pcap sll.pkttype udp.{length,srcport,dstport,checksum.status} ip.checksum.status \
		kind node_name frame total body endpoint_name asked_in malformed unframed
	holds run.pcap 'all(.kind and .["udp.checksum.status"] + .["ip.checksum.status"] == ["1", "1"])'
	holds run.pcap 'values("udp.length") | map(tonumber) | max == 1408'
	holds run.pcap 'values("malformed") + values("unframed") == []'
	holds run.pcap 'values("node_name") | unique == ["the-client", "the-server"]'
	holds run.pcap '(values("endpoint_name") | unique) == ["echo"] and (values("asked_in") | length) >= 2'
	# Packet types 0 and 4 are in and out, and frames 6 and 7 begin a message and a reply.
	holds run.pcap '[["0", "udp.dstport", "6"], ["4", "udp.srcport", "7"]][] as [$way, $own, $begin]
		| map(select(.["sll.pkttype"] == [$way]))
		| if (values($own) | unique) == [$port] and any(values("frame")[]; . == $begin) and
		     values("total") == ["100000"] and (values("body") | add) == $bytes
		  then true else error("direction " + $way) end' \
		--arg port "${node##*:}" --rawfile bytes <(od -An -v -tx1 message | tr -d ' \n')
}

# Usage: capture_secrets DRIVER FILE FLAG...
capture_secrets() {
	use_driver "$1"
	serve "${server[@]}" --set "capture=$2" --set name=secret-node "${@:3}"
	[[ $(ringpost ask "$node/echo" secret-text "${client[@]}" "${@:3}") == secret-text ]]
	stop server
}

hides_all_with_a_key() {
	ringpost keygen key
	capture_secrets "$1" plain.pcap
	capture_secrets "$1" keyed.pcap --key-file key
	# The endpoint's name is short, so it is sought with a byte of the padding that follows it.
	for text in secret-text secret-node 'echo\x00' ringpost://; do
		grep -qaP "$text" plain.pcap
		[[ $(grep -caP "$text" keyed.pcap) == 0 ]]
	done
	decode keyed.pcap kind suite ephemeral tag frame node_name malformed
	holds keyed.pcap '(values("suite") | unique) == ["1"] and (values("ephemeral") | unique | length) >= 2'
	holds keyed.pcap 'map(select(.kind == ["0xb0"])) | length >= 4 and all(.tag)'
	holds keyed.pcap 'values("frame") + values("node_name") + values("malformed") == []'
}

@test "socket: every datagram of a large ask is captured and decoded" {
	decodes_a_large_ask socket
}

@test "uring: every datagram of a large ask is captured and decoded" {
	decodes_a_large_ask uring
}

@test "dpdk: every datagram of a large ask is captured and decoded" {
	decodes_a_large_ask dpdk
}

@test "socket: a capture holds the payload and the names without a key, and none with one" {
	hides_all_with_a_key socket
}

@test "uring: a capture holds the payload and the names without a key, and none with one" {
	hides_all_with_a_key uring
}

@test "dpdk: a capture holds the payload and the names without a key, and none with one" {
	hides_all_with_a_key dpdk
}

@test "one file has IPv4, IPv6, several cores, and many messages to a packet" {
	start server "$build/tools/ringpost" serve --listen '[::]:0' --set shm=off \
		--set shared_cores=3 --set capture=run.pcap --verbose
	eventually has_settled server
	local port
	port=$(sed -n 's/^ready .*://p' server.log)
	seq 3000 >lines
	ringpost tell "ringpost://[::1]:$port/sink" --lines --set shm=off <lines
	ringpost ask "ringpost://127.0.0.1:$port/echo" x --set shm=off
	ringpost ask "ringpost://127.0.0.1:$port/print" x --set shm=off
	stop server
	has_what_was_logged run.pcap
	decode run.pcap ip.src ipv6.src udp.checksum.status frame.time_epoch to_core frame endpoint_name
	holds run.pcap '(values("ip.src") + values("ipv6.src") | unique) == ["0.0.0.0", "127.0.0.1", "::", "::1"]'
	holds run.pcap '(values("udp.checksum.status") | unique) == ["1"]'
	holds run.pcap '(values("to_core") | unique) == ["0", "1", "2"]'
	holds run.pcap 'map([.frame[]? | select(. == "1")] | length) | add == 3000 and max > 3'
	holds run.pcap '(values("endpoint_name") | unique) == ["echo", "print", "sink"]'
	holds run.pcap 'values("frame.time_epoch") | all(tonumber - now | fabs < 600)'
}

has_shown_the_ask() {
	grep -qa "still here" run.pcap && shark run.pcap | grep -q 'ringpost.* ASK'
}

@test "the file has mode 0600, and can be read while the node runs" {
	umask 0
	serve --set capture=run.pcap
	[[ $(stat -c %a run.pcap) == 600 ]]
	capinfos run.pcap
	answers --set shm=off
	eventually has_shown_the_ask
	is_running server
}

@test "the writing thread keeps off a dedicated CPU" {
	(($(nproc) > 1)) || skip "this needs two CPUs"
	serve --set capture=run.pcap --dedicated --cpus "$(first_cpu)" --idle adaptive
	local thread
	thread=$(grep -lx ringpost/pcap "/proc/${pids[server]}"/task/*/comm)
	[[ $(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' "${thread%/comm}/status") -gt $(first_cpu) ]]
}

@test "shared memory is said to carry no packets, and carries none" {
	serve --set shm=auto --set capture=run.pcap --verbose
	says server "warning: shared memory carries no packets" "set shm to off"
	answers
	stop server
	(($(logged captured) == 0))
	serve --set capture=other.pcap
	[[ $(grep -c "shared memory" server.log) == 0 ]]
}

@test "nothing that exists is overwritten, and a bad path is refused" {
	local command=(serve --listen 127.0.0.1:0 --set)
	echo precious >old.pcap
	ln -s elsewhere link
	mkfifo pipe
	for path in old.pcap link pipe; do
		refuses 1 "exists, and is never overwritten" "name a folder" "${command[@]}" "capture=$path"
	done
	[[ $(<old.pcap) == precious && ! -e elsewhere ]]
	refuses 1 "No such file or directory" "a folder that exists" "${command[@]}" capture=no/run.pcap
	refuses 1 "Not a directory" "a folder that exists" "${command[@]}" capture=old.pcap/run.pcap
	refuses 2 "capture_max cannot be" "64KiB to 1024GiB" "${command[@]}" capture_max=1KiB
}

@test "a node that fails to open leaves no file to block the next try" {
	refuses 2 "CPU 1023" "choose cpus" serve --listen 127.0.0.1:0 --cpus 1023 --set capture=run.pcap
	[[ ! -e run.pcap ]]
}

@test "a folder gets a new file from each node" {
	mkdir folder
	serve --set capture=folder
	answers --set shm=off --set capture=folder/
	stop server
	local files=(folder/ringpost-????????T??????Z-??????.pcap)
	[[ $(stat -c %a "${files[@]}") == $'600\n600' && $(grep -la "still here" "${files[@]}" | wc -l) == 2 ]]
}

@test "at capture_max the file ends whole, and the node carries on and counts the rest" {
	serve --set capture=run.pcap --set capture_max=64KiB
	echo_noise 200000
	eventually grep -q "has reached capture_max, 65536 bytes" server.log
	answers --set shm=off
	stop server
	(($(stat -c %s run.pcap) <= 65536 && $(stat -c %s run.pcap) > 64000 && $(logged missed) > 200))
	has_what_was_logged run.pcap
}

@test "on a full disk the file ends whole, the node carries on, and another does not start" {
	unshare --mount true 2>/dev/null || skip "making a mount namespace needs root"
	mkdir small
	start server unshare --mount sh -c 'mount -t tmpfs -o size=400k none small && exec "$@"' sh \
		"$build/tools/ringpost" serve --listen 127.0.0.1:0 --set shm=off --set capture=small/run.pcap
	await_ready server
	local disk=/proc/${pids[server]}/cwd/small
	echo_noise 1000000
	eventually grep -q "cannot be written (No space left on device)" server.log
	answers --set shm=off
	cp "$disk/run.pcap" .
	cat /dev/zero >"$disk/filler" 2>/dev/null || true
	refuses 1 "No space left on device" "make room" ask "$node/echo" x --set "capture=$disk/other.pcap"
	[[ ! -e $disk/other.pcap ]]
	stop server
	(($(logged captured) > 0 && $(logged missed) > 1000))
	has_what_was_logged run.pcap
}

@test "a disk that stands still costs packets of the capture, and no messages" {
	touch frozen
	LD_PRELOAD=$build/tests/capture/frozen-disk.so \
		ASAN_OPTIONS=${ASAN_OPTIONS-}:verify_asan_link_order=0 serve --set capture=run.pcap
	answers --set shm=off
	eventually test -e waiting
	echo_noise 6000000
	rm frozen
	eventually grep -q "packets are missing from run.pcap" server.log
	stop server
	(($(logged captured) > 5000 && $(logged missed) > 1000))
	has_what_was_logged run.pcap
}
