#!/usr/bin/env bats
# `ringpost top`, in a terminal of tmux's.
# shellcheck source=tests/monitor/scenes.bash
source "$BATS_TEST_DIRNAME/scenes.bash"

terminal() {
	LC_ALL=C.UTF-8 tmux -f /dev/null -S tmux.socket "$@" 3>&-
}

teardown() {
	terminal kill-server 2>/dev/null || true
	end_processes
}

# Usage: top COLUMNS LINES ARGUMENT... The shell then writes its status and the terminal's modes.
top() {
	# shellcheck disable=SC2016 # The inner shell expands these.
	terminal new-session -d -x "$1" -y "$2" env "LC_ALL=${locale:-C.UTF-8}" bash -c \
		'trap : INT; stty -g >modes.before; "$@" 2>top.log; status=$?; stty -g >modes.after
		echo "$status" >status; read -r' - "$build/tools/ringpost" top --interval 100ms "${@:3}"
}

# Usage: shows PATTERN...
shows() {
	local pattern
	terminal capture-pane -p >screen.log
	for pattern; do
		LC_ALL=C.UTF-8 grep -qE -- "$pattern" screen.log || return
	done
}

lacks() {
	! shows "$1"
}

is_first() {
	shows ENDPOINT && grep -A 1 'ENDPOINT$' screen.log | tail -n 1 | grep -qE -- "$1"
}

ends_with() {
	eventually test -s status
	[[ $(<status) == "$1" ]]
	cmp modes.before modes.after
}

@test "the stuck endpoint is on top in red, until it goes on" {
	scene jam
	top 110 30 "$pid"
	eventually is_first 'STUCK [0-9.]+m?s .* 1\.6k .* culprit$'
	eventually shows ' behind .* 9[0-9]% .* victim$' 'STUCK.* culprit$' ' 7 packets_malformed$' \
		'RESENT/S +RTT' "socket .*[0-9]+(us|ms) .* $(own_name)\$"
	terminal capture-pane -e -p | grep -q $'\033\\[31m.*STUCK.*culprit'
	signal USR1 jam
	eventually lacks STUCK
	eventually shows ' ok .* 0 +0% .* [0-9.]+m?s +[1-9] +0 culprit$'
	terminal send-keys q
	ends_with 0
}

@test "an endpoint that takes most of its core is on top, though another is busier" {
	scene hog
	top 100 20 "$pid"
	eventually is_first ' ([5-9][0-9]|100)% .* hog$'
	eventually shows ' [0-9]% +[^ ]+ +[0-9]+ +0 chatter$'
}

@test "rates are shown, with the busiest first, and Space holds them" {
	scene ticking
	top 100 20 "$pid"
	eventually is_first ' ok +([1-9][0-9]|1[0-2][0-9]) .* ticker$'
	shows ' ok +0 .* idle$'
	terminal send-keys Space
	eventually shows paused
	crash ticking
	sleep 0.3
	shows ticker
	terminal send-keys Space
	eventually shows "of process $pid has ended"
	terminal send-keys C-c
	ends_with 0
}

@test "it waits for a name, and follows it through a stop, a kill and a restart" {
	top 100 20 "$(own_name)"
	eventually shows 'no node is named'
	scene ticking
	eventually shows "^ *$pid ok " ticker
	signal STOP ticking
	eventually shows "^ *$pid stopped "
	crash ticking
	eventually shows "the node \"$(own_name)\" of process $pid has ended"
	lacks ticker
	scene lent
	eventually is_first 'unpolled.* waiter$'
}

@test "a terminal of any size keeps the culprit for as long as it can" {
	scene jam
	top 40 3 "$pid"
	eventually is_first 'STUCK.* culprit$'
	for size in '1 1' '7 2' '200 50' '21 5'; do
		terminal resize-window -x "${size% *}" -y "${size#* }"
		sleep 0.15
	done
	terminal resize-window -x 80 -y 24
	eventually shows 'LONGEST.* ENDPOINT$' 'STUCK.* culprit$' ' REASON$' ' PEER$' ' DRIVER$'
	terminal send-keys q
	ends_with 0
}

@test "names stay in their line and steer nothing" {
	scene names
	top 72 30 "$pid"
	eventually shows 'say "hi"$' '\\u\{202e\}gnp.exe$' ' 日本語の.*~$' '%s%n$' ' DRIVER$'
	lacks '^[^ ]*[はのすよ]'
	terminal resize-window -x 130
	eventually shows 'ここで切れますよ$' 'bad\\xff\\xc3\\u\{1b\}\[2J\\u\{a\}\\u\{9b\}!$' ' DRIVER$'
}

@test "outside UTF-8, names are escaped" {
	scene names
	locale=C top 100 30 "$pid"
	eventually shows ' \\u\{65e5\}\\u\{672c\}' ' e\\u\{301\}t\\u\{e9\}$'
}

@test "pages and keys reach every one of many endpoints" {
	scene many "$(own_name)" 20000
	top 100 20 "$pid"
	eventually is_first 'STUCK.* worker-20000$'
	terminal send-keys Tab
	eventually shows 'nodes 1-1 of 1'
	terminal send-keys Tab NPage Down
	eventually shows 'endpoints 20-37 of 20000'
	terminal send-keys End
	eventually shows 'endpoints 19983-20000 of 20000'
	terminal send-keys Home
	eventually is_first 'worker-20000$'
}

@test "without a terminal, a process or a sane interval it says so" {
	refuses 1 "needs a terminal" "ringpost stats" top
	refuses 2 "out of range" "50ms to 60min" top --interval 1ms
	refuses 2 "--interval" "soon" top --interval soon
	scene ticking
	crash ticking
	top 80 24 "$pid"
	ends_with 1
	says top "no process $pid"
}

@test "a terminal that cannot place its cursor is refused" {
	# shellcheck disable=SC2016 # The inner shell expands these.
	terminal new-session -d bash -c 'for TERM in dumb unheard-of; do "$0" top 2>>top.log; echo $? >>ends; done
		mv ends status' "$build/tools/ringpost"
	eventually test -s status
	[[ $(<status) == $'1\n1' ]]
	says top '"dumb"' '"unheard-of"' "set TERM"
}
