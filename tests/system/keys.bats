#!/usr/bin/env bats
# Cluster keys, through the tools.
# shellcheck disable=SC2119,SC2154 # Flags are optional, and processes.bash sets pids and build.
# shellcheck source=tests/system/processes.bash
source "$BATS_TEST_DIRNAME/processes.bash"
# shellcheck source=tests/system/hosts.bash
source "$BATS_TEST_DIRNAME/hosts.bash"

# Usage: serve_on_host HOST:PORT FLAG...
serve_on_host() {
	start server nsenter --target "${pids[host]}" --net "$build/tools/ringpost" serve \
		--set shm=off --listen "$@"
	await_ready server
}

# Sends a datagram that follows all others, and says whether the capture has one yet.
is_captured() {
	on host socat -u - UDP-SENDTO:127.0.0.1:9 <<<"$1"
	grep -qa "$1" capture.out
}

# Usage: capture_ask FLAG...
capture_ask() {
	start capture nsenter --target "${pids[host]}" --net socat -u INTERFACE:lo -
	eventually is_captured first-marker
	serve_on_host 127.0.0.1:7000 --set name=secret-node "$@"
	[[ $(on host "$build/tools/ringpost" ask "$node/echo" secret-text --set shm=off "$@") == secret-text ]]
	stop server
	eventually is_captured last-marker
	crash capture
}

has_reloaded() {
	(($(grep -c '^keys reloaded' server.log) == $1))
}

@test "keygen writes a fresh key with mode 0600, and never overwrites" {
	(umask 0 && ringpost keygen one && ringpost keygen two)
	[[ $(stat -c %a one) == 600 && $(<one) =~ ^ringpost-key-1:[0-9a-f]{64}$ && $(<one) != "$(<two)" ]]
	cp one before
	ln -s nowhere link
	refuses 1 "never overwritten" "choose another name" keygen one
	refuses 1 "never overwritten" "choose another name" keygen link
	refuses 2 "takes one FILE" "ringpost keygen cluster.key" keygen
	cmp one before
}

@test "a key file that others can read is warned of, and one that they can write is refused" {
	ringpost keygen key
	chmod 644 key
	serve --key-file key
	says server "mode 0644" "chmod it to 600"
	chmod 666 key
	refuses 1 "any user can change" "chmod it to 600" ask "$node/echo" x --key-file key
	refuses 1 "cannot read the key file" "ringpost keygen" ask "$node/echo" x --key-file missing
	refuses 2 "over 16 KiB" "ringpost keygen" ask "$node/echo" x --key-file /dev/zero
}

@test "a key on stdin is not also sent as the message" {
	ringpost keygen key
	serve --key-file key
	refuses 2 "stdin is the key file" "give TEXT" ask "$node/echo" --key-file /dev/stdin <key
	refuses 2 "stdin is the key file" "give TEXT" tell "$node/print" --key-file /dev/stdin < <(cat key)
	[[ $(ringpost ask "$node/echo" hello --key-file /dev/stdin <key) == hello ]]
}

@test "SIGHUP changes a running server's keys, and a bad file leaves them" {
	ringpost keygen old
	ringpost keygen new
	cp old keys
	serve --key-file keys --set shm=auto
	answers --key-file old
	refuses 1 "requires a cluster key" "set key_file" ask "$node/echo" x
	cat new old >keys
	signal HUP server
	eventually has_reloaded 1
	answers --key-file old --set shm=off
	answers --key-file new --set shm=off --driver uring
	cat new >keys
	signal HUP server
	eventually has_reloaded 2
	refuses 1 "a different cluster key" "the same key file" ask "$node/echo" x --key-file old
	echo nonsense >keys
	signal HUP server
	eventually grep -q "the keys stay as they were: line 1" server.log
	answers --key-file new
	stop server
	grep -q '^kept out: [1-9]' server.log
}

@test "a capture holds the payload and the names without a key, and none of them with one" {
	add_host host
	on host ip link set lo up
	ringpost keygen key
	capture_ask
	for text in secret-text secret-node echo ringpost://; do
		grep -qa "$text" capture.out
	done
	capture_ask --key-file key
	(($(wc -c <capture.out) > 1500))
	[[ $(grep -caE 'secret-|echo|ringpost://' capture.out) == 0 ]]
}

@test "listening beyond loopback warns once, unless there is a key" {
	add_host host
	on host ip link set lo up
	ringpost keygen key
	for row in "1 0.0.0.0:7000" "0 127.0.0.1:7000" "0 0.0.0.0:7000 --key-file key"; do
		read -ra words <<<"$row"
		serve_on_host "${words[@]:1}"
		stop server
		[[ $(grep -c "warning: listening on .* with no cluster key" server.log) == "${words[0]}" ]]
	done
}
