#!/usr/bin/env bats
# The dissector, on what a real node and the wire fixtures say to each other, whole and damaged.
# shellcheck disable=SC2016,SC2154 # jq has variables, and the sourced files set the others.
# shellcheck source=tests/system/processes.bash
source "$BATS_TEST_DIRNAME/../system/processes.bash"
# shellcheck source=tests/wire/player.bash
source "$BATS_TEST_DIRNAME/../wire/player.bash"
# shellcheck source=tests/capture/tshark.bash
source "$BATS_TEST_DIRNAME/tshark.bash"

# Usage: to_pcap FILE. Reads lines of I or O, 0000 and bytes in hex.
to_pcap() {
	text2pcap -q -F pcap -D -4 10.0.0.2,10.0.0.1 -u 40002,40001 - "$1" >/dev/null 2>text2pcap.log
}

# Usage: record FILE SCRIPTS... Each of SCRIPTS is one conversation.
record() {
	local scripts words
	for scripts in "${@:2}"; do
		read -ra words <<<"$scripts"
		play no-shm "${words[@]}"
		cat played.txt >>"$1.txt"
	done
	to_pcap "$1" <"$1.txt"
}

# Usage: datagram I|O HEX...
datagram() {
	local hex=${*:2}
	hex=${hex// /}
	echo "$1 0000 $(fold -w 2 <<<"$hex" | paste -sd ' ')"
}

# Usage: link NUMBER OFFSET HEX... To the id 1, at the offset 0xfffffc00 + OFFSET, both below 256.
link() {
	datagram I b0000000 01000000 "$1"ffffff "$2"fcffff efffffff 00fcffff "${@:3}"
}

# Usage: shows FILE FIELD=VALUE...
shows() {
	local pairs=("${@:2}") missing
	mapfile -t names < <(printf '%s\n' "${pairs[@]%%=*}" kind frame malformed | sort -u)
	decode "$1" "${names[@]}"
	missing=$(jq -c '$ARGS.positional - [.[] | to_entries[] | "\(.key)=\(.value[])"]' \
		"$1.json" --args "${pairs[@]}")
	[[ $missing == "[]" ]] || fail "$1 lacks $missing"
}

@test "every kind of frame is decoded, field by field" {
	record run.pcap "open accept confirm serve" "open dial find call" "open dial find refs"
	shows run.pcap frame={1..19} frame=128 type=67305985 body=68656c6c6f size=5 words=9 flow=5 \
		ask_id=0x0807060504030201 failure={1..4} code=-5 may_have_run=1 text=no \
		sender=0x0000000008000002 origin=0xe8e7e6e5e4e3e2e1 timeout=10000000000 \
		deadline=18446744073709551615 token_high=0x0102030405060708 token_low=0x1112131415161718 \
		origin_ip=::ffff:127.0.0.1 total=9002 serial=0x0000000000000051 limit=32768 \
		spent=1048576 need=130 closing=0 watcher=0x0000000004000001 generation=2 slot=2 core=0 \
		fenced=1 endpoint_name={echo,far,nobody} interface=demo.{Echo,Far} interface_version=5 \
		clock=72057594037927936
	holds run.pcap 'values("malformed") == []'
}

@test "every kind of datagram is decoded, with a key as far as it can be" {
	record run.pcap "open accept confirm notices" "open accept packets" refused "open growth"
	shows run.pcap kind=0xb{0..8} version={1,7} to_id=0x11223344 replaces_id=0x11223344 \
		from_id=0x99999999 cookie=0xc8c7c6c5c4c3c2c1 refusal={1,3,4,5,6,8} peers_max=42 farewell=1 \
		node_id=0x0a0b0c0d0e0f1011 message_max=16777216 datagram_max=1400 node_name={player,subject} \
		node_address=ringpost://player.example:7000 from_core=3 to_core=3 number=0xfffffff4 \
		relative_number=4 offset=0xfffffc08 relative_offset=8 acked_number=0xffffffef \
		acked_offset=0xfffffc10 ranges=1 range_start=0xfffffc08 range_end=0xfffffc10 flags=0x{80,40,3e,3f} \
		trial_size=600 trial_number=0xfffffff2 word=0xeeeeeeeeeeeeeeee extension=eeeeeeeeeeeeeeee
	# The two that growth.wire has a node drop, and the frame that ends its peering.
	holds run.pcap 'values("malformed") | length == 3'

	record keyed.pcap "new-key chacha open accept-keyed confirm serve" \
		"new-key chacha open accept-keyed confirm notices-keyed" "new-key open refused-keyed"
	shows keyed.pcap kind=0xb{0,1,2,3,4,6,7,8} suite=1 nonce={1,2} refusal={4,7} relative_number=20
	holds keyed.pcap 'values("frame") + values("malformed") == []'
}

@test "frames are put together from packets that are cut, reordered and repeated" {
	{
		link f0 00 0f01000000000000 a100000000000000 0201020007000000
		link f2 20 6869000000000000 0100000009000000
		link f1 18 a200000000000000
		link f3 18 a200000000000000
		datagram O b0000000 02000000 f0ffffff 00fcffff f3ffffff 30fcffff 0301000000000000 a200000000000000
	} | to_pcap run.pcap
	decode run.pcap frame body begun_in early resent asked_in answered_in
	holds run.pcap '. == [{ frame: ["15"] }, { early: ["1"] },
		{ frame: ["2", "1"], body: ["6869"], begun_in: ["1", "2"], answered_in: ["5"] },
		{ resent: ["1"] }, { frame: ["3"], asked_in: ["3"] }]'
}

@test "a capture that starts late or lacks packets is decoded from the next frame" {
	{
		link f4 40 6869686968696869
		link f5 48 0100000001000000
		link f7 58 0100000003000000
		datagram O b0000000 02000000 f0ffffff 00fcffff f7ffffff 60fcffff
		link f8 60 0100000004000000
	} | to_pcap run.pcap
	decode run.pcap type unframed guessed
	holds run.pcap '. == [{ unframed: ["1"] }, { type: ["1"], guessed: ["1"] }, {}, {},
		{ type: ["3", "4"], guessed: ["1"] }]'
}

@test "a keyed capture with no handshake is seen to be keyed" {
	record run.pcap "new-key chacha open accept-keyed confirm serve"
	editcap run.pcap late.pcap 1-4
	decode late.pcap kind tag
	holds late.pcap 'all(.kind == ["0xb0"]) and length > 40 and (values("tag") | length) > length - 10'
}

@test "other protocols are left alone, and a peer's text stays text" {
	{
		datagram I 1234010000010000 00000000 076578616d706c65 03636f6d00 00010001
		datagram I b0ff0000 01000000 f0ffffff 00fcffff efffffff 00fcffff
		datagram I b1000000 00000000 01000000 00000000 0000000000000000
		datagram I b1010000 00000000 01000000 "$(printf '%056d' 1)" 611b5b324ac29b62ff "$(printf '%0686d' 0)"
	} | to_pcap run.pcap
	shark run.pcap >summary
	[[ $(grep -c ringpost summary) == 1 ]]
	grep -qF 'HELLO from a?[2J?b' summary
	iconv -f UTF-8 -t UTF-8 summary >/dev/null
}

@test "damaged and shortened packets raise no error of Lua" {
	record run.pcap "open accept confirm serve notices" "open accept packets" "open growth" \
		"new-key chacha open accept-keyed confirm notices-keyed"
	# Damage is to the UDP payload, which starts at 42. Each copy follows the streams anew.
	awk 'BEGIN { srand(1) }
	     { lines[NR] = $0 }
	     END {
		for (copy = 1; copy <= 12; copy++)
			for (n = 1; n <= NR; n++) {
				$0 = lines[n]
				$7 = sprintf("%02x", copy)
				if ($3 != "b0")
					$11 = $7
				for (i = 3; i <= NF; i++)
					if (rand() < (i < 60 ? 0.002 : 0.0002) * copy * copy)
						$i = sprintf("%02x", rand() < 0.5 ? rand() * 20 : rand() * 256)
				if (rand() < 0.01 * copy)
					NF = 3 + int(rand() * (NF - 2))
				print
			}
	     }' run.pcap.txt | to_pcap damaged.pcap
	for size in 43 60 70 110; do
		editcap -s "$size" run.pcap "short-$size.pcap"
	done
	mergecap -a -w all.pcap damaged.pcap short-*.pcap
	decode all.pcap frame malformed cut
	holds all.pcap '[values("frame"), values("malformed"), values("cut") | length] | all(. > 100)'
}

@test "an error of Lua would be noticed" {
	link f0 00 0100000001000000 | to_pcap run.pcap
	cp -r "$dissector" broken
	sed -i 's/item:add(fields.words, range(1, 1))/item:add(fields.words, range(9, 1))/' broken/*.lua
	if dissector=broken decode run.pcap frame; then
		fail "it was not"
	fi
	holds run.pcap 'all(has("_ws.lua.error"))'
}

@test "it loads from a plugin folder, and needs no option on a port of its own" {
	record run.pcap "open accept confirm"
	mkdir -p .local/lib/wireshark/plugins
	cp -r "$dissector" .local/lib/wireshark/plugins/ringpost
	HOME=$PWD tshark -n -r run.pcap >summary 2>tshark.log
	grep -q 'ringpost .* WELCOME from subject' summary
	[[ $(grep -ci lua tshark.log) == 0 ]]
}
