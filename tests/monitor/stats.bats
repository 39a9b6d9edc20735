#!/usr/bin/env bats
# `ringpost stats`, on nodes in other processes.
# shellcheck disable=SC2016,SC2119 # jq expands these, and the flags of answers are optional.
# shellcheck source=tests/monitor/scenes.bash
source "$BATS_TEST_DIRNAME/scenes.bash"

table() {
	ringpost stats "$@" >table.log
}

# Usage: first_row HEADING
first_row() {
	grep -A 1 " $1\$" table.log | tail -n 1
}

# promtool does not mind a series that comes twice, but a scrape does.
scrape() {
	ringpost stats "$@" --prometheus >metrics
	promtool check metrics <./metrics
	[[ -z $(grep -v '^#' metrics | sed 's/ [^ ]*$//' | sort | uniq -d) ]]
}

await_jam() {
	eventually holds '$e.culprit.running_ns > 100e6'
}

has_no_controls() {
	! grep -aP '[\x00-\x09\x0b-\x1f\x7f]|\xc2[\x80-\x9f]' "$1" && iconv -f UTF-8 -t UTF-8 "$1" >/dev/null
}

@test "a stuck handler is named first, with what waits behind it" {
	scene jam
	await_jam
	holds '$n.cores[0].running == "culprit" and $n.endpoints[0].name == "culprit"'
	holds '$e.culprit.waiting_bytes == 8 + 100 * 16 and $e.victim.fullness > 0.9'
	holds '$e.victim.running_ns == 0 and $e.echo.messages_handled == 50'
	table "$pid"
	[[ $(first_row ENDPOINT) =~ STUCK.*\ 1608\ .*\ culprit$ ]]
	grep -qE ' behind .* victim$' table.log
	grep -qE ' 7 packets_malformed$' table.log
	signal USR1 jam
	eventually holds '$e.culprit | .messages_handled == 101 and .waiting_bytes == 0 and .running_ns == 0'
	holds '$e.culprit | .longest_run_ns > 100e6 and .slow_runs >= 1'
}

@test "links, drivers and drops are counted" {
	scene jam
	holds '$n.driver == "socket" and $n.counters.packets_malformed == 7'
	holds '$n.links[0] | .peer_name == "client" and .path == "socket" and .packets_received >= 50'
	holds '.nodes[1].links[0] | .rtt_ns > 0 and .packets_sent >= 50 and .bytes_sent > 50 * 32'
	holds '.nodes[1].links[0].peer_id == $n.id and $n.cores[0].counters.packets_sent >= 50'
	scrape "$pid"
	grep -qE '^ringpost_packets_dropped_total\{.*driver="socket",reason="malformed"\} 7$' metrics
	grep -qE '^ringpost_endpoint_waiting_bytes\{.*endpoint="culprit".*\} 1608$' metrics
	grep -qE '^ringpost_link_rtt_seconds\{node="client".*\} [0-9]+\.[0-9]*[1-9]' metrics
}

@test "the keys and the metrics of 1.0 are all there" {
	scene jam
	ringpost stats "$pid" --json | jq -r 'paths(type != "object" and type != "array") |
		map(strings) | join(".")' >now
	scrape "$pid"
	grep -v '^#' metrics | sed -E 's/ [^ ]*$//; s/,(reason="[a-z_]*")/,\U\1/; s/="[^"A-Z]*"//g' |
		tr '[:upper:]' '[:lower:]' >>now
	run -1 grep -vxFf now "$BATS_TEST_DIRNAME/formats-1.0.txt"
}

@test "names stay text in every format" {
	scene names
	table "$pid"
	has_no_controls table.log
	for name in 'say "hi"' 'back\\slash\\n' '%s%n' '\u{202e}gnp.exe' 'とても長いのでここで切れますよ' \
		$'e\xcc\x81t\xc3\xa9'; do
		grep -qF -- "$name" table.log
	done
	(($(grep -cF 'bad\xff\xc3\u{1b}[2J\u{a}\u{9b}!' table.log) == 2))
	holds '$e | has("say \"hi\"") and has("back\\slash\\n") and has("\u202egnp.exe")'
	holds '[$n.links[0].peer_name, .nodes[1].name] | unique == ["bad\ufffd\ufffd\u001b[2J\n\u009b!"]'
	run -1 grep -P '[^\x20-\x7e]' stats.log
	scrape "$pid"
	has_no_controls metrics
	grep -qF 'endpoint="a},x=\"1"' metrics
	grep -qF 'endpoint="back\\slash\\n"' metrics
}

@test "nodes and endpoints that share a name are kept apart" {
	scene twins
	first=$pid
	scene ticking
	ringpost stats "$(own_name)" --json >all.log
	jq -e --argjson a "$first" --argjson b "$pid" \
		'([.nodes[].pid] | sort) == ([$a, $a, $b] | sort) and ([.nodes[].id] | unique | length) == 3' all.log
	scrape "$(own_name)"
	(($(grep -c '^ringpost_endpoint_backlog.*endpoint="twin"' metrics) == 3))
	table "$first"
	(($(grep -cE '^ +[12] .* twin$' table.log) == 3))
	ringpost stats --json | jq -e --argjson b "$pid" 'any(.nodes[]; .pid == $b)'
}

@test "a name of digits is found when no such process has a node" {
	scene ticking "$BATS_ROOT_PID"
	ringpost stats "$BATS_ROOT_PID" --json | jq -e --argjson pid "$pid" 'any(.nodes[]; .pid == $pid)'
}

@test "a lent core that nobody polls is seen, and has no thread to show it" {
	scene lent
	eventually holds '$n.cores[0] | .is_lent and .unpolled_ns > 100e6'
	holds '$e.waiter | .waiting_bytes == 16 and .messages_handled == 3'
	table "$pid"
	[[ $(first_row ENDPOINT) =~ unpolled.*waiter$ ]]
	(($(ps -L -o lwp= -p "$pid" | wc -l) == 1))
}

@test "a stopped process is read, and no endpoint is blamed for it" {
	scene jam
	await_jam
	signal STOP jam
	eventually threads_are T jam
	holds '$n.is_stopped and $e.echo.messages_handled == 50'
	table "$pid"
	grep -q ' stopped ' table.log
	run -1 grep -i stuck table.log
}

@test "a process whose main thread has ended is found" {
	scene headless
	eventually grep -q '^State:.Z' "/proc/$pid/status"
	holds '$e | has("ticker")'
}

@test "looking does not wake an idle node" {
	scene twins
	eventually holds '$n.cores[0].is_asleep'
	switches() { cat "/proc/$pid"/task/*/status | grep ctxt_switches; }
	stays_asleep() {
		before=$(switches)
		for _ in 1 2 3; do holds '$e | has("twin")' || return; done
		[[ $(switches) == "$before" ]]
	}
	eventually stays_asleep
}

@test "a killed node is gone, and had no file to leave" {
	scene ticking
	grep -q ' rw-s .* /memfd:rpost-stats (deleted)$' "/proc/$pid/maps"
	run -1 grep -P ' rw-s .* /(?!memfd:)' "/proc/$pid/maps"
	crash ticking
	refuses 1 "no process $pid" "check the pid" stats "$pid"
	refuses 1 "no node is named" "give no NAME" stats "$(own_name)" --json
}

@test "another user sees nothing, and the same user all" {
	((EUID == 0)) || skip "it needs root, to be two users"
	# The build may be in a folder that they cannot enter.
	cp "$build/tools/ringpost" "$build/tests/monitor/scene" "$build"/libringpost.so.1 .
	chmod a+rx . ./*
	export LSAN_OPTIONS=
	as() { LD_LIBRARY_PATH=/proc/self/cwd setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"; }
	start ticking --reuid 61001 --regid 61001 --clear-groups ./scene ticking "$(own_name)"
	await_scene ticking
	as 61001 ./ringpost stats "$pid" | grep -q ticker
	run -1 as 61002 ./ringpost stats "$pid"
	[[ $output == *"another user's"* ]]
	[[ $(as 61002 ./ringpost stats --json) == '{"nodes":[]}' ]]
	[[ -z $(as 61002 ./ringpost stats --prometheus) ]]
	run -1 as 61002 ./ringpost stats
	[[ $output == *"no node is running"* ]]
	holds '$e | has("ticker")'
}

@test "stats=off hides a node" {
	serve --stats off
	refuses 1 "has no open node" "stats=off" stats "${pids[server]}"
	answers
}

@test "a limit on file size hides a node, with a warning, and does not end it" {
	start server prlimit --fsize=100000 "$build/tools/ringpost" serve --listen 127.0.0.1:0 --shm off
	await_ready server
	says server "cannot see this node's counters" "set stats to off"
	answers
}

@test "many endpoints are cut to the worst in a table, and are all in JSON" {
	scene many "$(own_name)" 20000
	is_first() { table "$pid" && [[ $(first_row ENDPOINT) =~ STUCK.*worker-20000$ ]]; }
	eventually is_first
	grep -q '^and 19960 more endpoints' table.log
	table "$pid" --limit all
	(($(grep -c ' worker-' table.log) == 20001))
	ringpost stats "$pid" --json | jq -e '.nodes[0].endpoints | map(.name) | unique | length == 20000'
	ringpost stats "$pid" --json --limit 1 |
		jq -e '.nodes[0] | .endpoint_count == 20000 and (.endpoints | map(.name)) == ["worker-20000"]'
	scrape "$pid" --limit 0
	run -1 grep endpoint= metrics
}

@test "wrong usage and a full stdout are reported" {
	refuses 2 "two formats" "give one" stats --json --prometheus
	refuses 2 "not a count" "or all" stats --limit -1
	refuses 2 "needs a value" "--help" stats --limit
	refuses 2 "no flag --csv" "--help" stats --csv
	refuses 2 "one NAME or PID" "quote" stats my node
	refuses 2 "is empty" "give none" stats ""
	refuses 1 "is an address" "name" stats ringpost://127.0.0.1:7000
	scene ticking
	for format in --json --prometheus --limit=1; do
		run -1 bash -c '"$@" >/dev/full' - "$build/tools/ringpost" stats "$pid" "$format"
		[[ $output == *stdout* ]]
	done
}
