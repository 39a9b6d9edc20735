#!/usr/bin/env bats
# shellcheck disable=SC2154 # processes.bash sets $build and $node.
# ringpost-bench load, against an honest echo and against wrong ones.

load bench

start_echoes() {
	start server "$build/tests/bench/wrong-echo"
	await_ready server
}

# Usage: ask_of STATUS ENDPOINT FLAG...
ask_of() {
	bench "$1" load "$node/$2" --json --set shm=off "${@:3}"
}

@test "an honest echo passes, with every figure" {
	start_echoes
	ask_of 0 echo --count 1000 --driver socket
	holds '.count == 1000 and .sent == 1000 and .bytes == 32000 and .largest == 32
		and .path == "socket" and .failed == 0 and .failures == {} and (.interrupted | not)
		and .asks_per_second > 0 and .megabytes_per_second > 0 and .packets_sent > 0
		and .packets_received > 0 and .packets_resent >= 0
		and (.latency_ns | .samples == 1000 and 0 < .p50 and .p50 <= .p99
			and .p99 <= .p999 and .p999 <= .max)'
	bench 0 load "${node/127.0.0.1/localhost}/echo" --count 10 --size 0
	grep -q '10 correct of 10 sent' bench.out
}

@test "every listed size is sent, however rare" {
	start_echoes
	printf 'size,frequency\r\n10,1\r\n3 MiB,1e-9\r\n70001,1e-9' | iconv -t UTF-16 >sizes.csv
	ask_of 0 echo --count 100 --sizes sizes.csv
	holds '.count == 100 and .largest == 3145728 and .bytes == 980 + 3145728 + 70001'
}

@test "a window far over the endpoint's room waits for it" {
	start_echoes
	ask_of 0 echo --count 5000 --size 4KiB --window 65536
	holds '.count == 5000 and .failed == 0'
}

@test "each kind of wrong reply is counted, and fails the run" {
	start_echoes
	for size in 32 13 100000; do
		for fault in flip:wrong_bytes stale:wrong_bytes short:wrong_size ignore:no_reply \
			fail:handler_failed; do
			ask_of 1 "${fault%:*}" --count 50 --size "$size"
			holds ".count == 45 and .failed == 5 and .failures == { ${fault#*:}: 5 }"
			says bench "5 failed; the first was ask 10, of $size bytes"
		done
	done
	says bench 'out of '
	[[ $(<bench.log) != *$'\e'* ]]
}

@test "a timeout ends the run" {
	start_echoes
	ask_of 1 keep --count 1000000 --window 1 --timeout 2s
	holds '.count == 9 and .failures == { timeout: 1 }'
}

@test "a message over the limit names the setting" {
	start_echoes
	ask_of 1 echo --count 5 --size 17MiB
	holds '.count == 0 and .failures == { too_large: 1 } and .latency_ns == null'
	says bench message_max
}

@test "a rate spaces the asks, and a stall counts against those that were due" {
	start_echoes
	ask_of 0 echo --count 101 --rate 200
	holds '.count == 101 and .seconds >= 0.499'
	# The tenth ask takes 200 ms, and the nine after it fall due meanwhile.
	ask_of 0 stall --count 19 --rate 1000 --window 1
	holds '.count == 19 and .latency_ns.p50 > 150e6'
}

@test "a run of some seconds ends by itself" {
	start_echoes
	ask_of 0 echo --seconds 0.5
	holds '.seconds >= 0.499 and .count == .sent'
}

@test "several cores share the asks, and send every size" {
	needs_two_cpus
	start_echoes
	cpus=$(grep -Po '^Cpus_allowed_list:\s*\K.*' /proc/self/status)
	printf '10 1\n70001 1e-9\n' >sizes.txt
	ask_of 0 echo --count 1001 --sizes sizes.txt --cpus "$cpus"
	holds ".cores == $(nproc) and .count == 1001 and .bytes == 10000 + 70001
		and .latency_ns.samples == 1001"
	ask_of 0 echo --count 1 --cpus "$cpus"
	holds '.count == 1'
	ask_of 1 flip --count 50 --cpus "$cpus"
	holds '.count == 45 and .failures == { wrong_bytes: 5 }'
	ask_of 1 nobody --cpus "$cpus"
	(($(wc -l <bench.log) == 1))
}

@test "over shared memory the summary counts bytes and not packets" {
	start server "$build/tools/ringpost" serve --listen 127.0.0.1:0
	await_ready server
	bench 0 load "$node/echo" --count 100 --json
	holds '.path == "shm" and .shm_bytes_sent >= 3200 and .shm_bytes_received >= 3200'
	bench 0 load "$node/echo" --count 100
	grep -q '^memory ' bench.out
	(($(grep -c packets bench.out) == 0))
}

@test "progress is shown in plain lines, and SIGINT gives the summary so far" {
	start_echoes
	start bench "$build/bench/ringpost-bench" load "$node/echo" --seconds 100 --window 4 --json
	eventually grep -q 'ten asks came' server.log
	eventually grep -Eq '^[0-9]+ s: [0-9]+ correct, 0 failed; now [[:print:]]* each way$' bench.log
	signal INT bench
	await_exit bench 0
	holds '.interrupted and .count > 0 and .count + .abandoned == .sent and .failed == 0'
}

@test "a server that dies fails the run" {
	start_echoes
	start bench "$build/bench/ringpost-bench" load "$node/echo" --seconds 100 --json \
		--timeout 1min --set liveness=2s
	eventually grep -q 'ten asks came' server.log
	crash server
	await_exit bench 1
	holds '.failures.peer_lost > 0 and .failures.peer_lost == .failed'
}

@test "an unknown endpoint fails with its address" {
	start_echoes
	ask_of 1 nobody
	says bench "$node/nobody"
	[[ ! -s bench.out ]]
}

@test "wrong usage exits 2 with the remedy" {
	start_echoes
	printf '8 1\n64\n' >sizes.txt
	printf '8 1\n' | iconv -t UTF-32 >wide.txt
	while IFS='|' read -r remedy flags; do
		read -ra flags <<<"$flags"
		ask_of 2 echo "${flags[@]}"
		says bench "$remedy"
		[[ ! -s bench.out ]]
	done <<-'END'
		from 1 to|--count 0
		from 1 to|--count -1
		digits only|--count 1e6
		from 1 to 65536|--window 65537
		from 1 to|--rate fast
		from 0.001|--seconds nan
		give one|--count 1 --seconds 1
		give one|--size 1 --sizes sizes.txt
		KiB|--size 4k
		at most 1GiB|--size 2GiB
		sizes.txt:2:|--sizes sizes.txt
		save it as UTF-8|--sizes wide.txt
		a readable file|--sizes absent.txt
		a readable file|--sizes .
		--help|--windows-size 3
		one address|extra
	END
	bench 2 load
	bench 2 load ringpost://127.0.0.1/echo
	says bench HOST:PORT
}
