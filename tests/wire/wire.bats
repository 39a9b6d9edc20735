#!/usr/bin/env bats
# A real node against the recorded format. If one of these fails, released nodes would fail too:
# mend the code, and not the fixture.
# shellcheck source=tests/system/processes.bash
source "$BATS_TEST_DIRNAME/../system/processes.bash"
# shellcheck source=tests/wire/player.bash
source "$BATS_TEST_DIRNAME/player.bash"

@test "a node accepts a peer, serves it and closes" {
	play no-shm lingering open accept confirm serve closing
}

@test "a node dials a peer, calls it and says goodbye" {
	play no-shm open dial find call goodbye
}

@test "failures keep their reasons" {
	play no-shm open dial find failures
}

@test "packed refs and forwarded messages keep their layout" {
	play no-shm open dial find refs
}

@test "credit is granted and recalled" {
	play no-shm open accept confirm credit
}

@test "pings, ranges, echoes and trials are answered" {
	play no-shm open accept packets
}

@test "a stuck link brings trials and a roll call" {
	play no-shm impatient open dial find stuck
}

@test "notices and refusals keep their layout" {
	play no-shm open accept confirm notices
	play no-shm refused
	play one-peer open accept full
}

@test "keyed: a node accepts either key of the stored file, and serves under ChaCha20-Poly1305" {
	play no-shm new-key chacha open accept-keyed core-3 confirm serve
	play no-shm old-key chacha open accept-keyed confirm notices-keyed
}

@test "keyed: a node serves and calls under AES-GCM" {
	play no-shm new-key aes open accept-keyed core-3 confirm serve
	play no-shm new-key aes open accept-keyed confirm notices-keyed
	play no-shm new-key aes open dial-keyed find call
}

@test "keyed: a node dials with the file's first key, and calls" {
	play no-shm new-key chacha open dial-keyed find call
}

@test "keyed: pings, ranges, echoes and refusals keep their layout" {
	play no-shm new-key chacha open accept-keyed packets
	play no-shm new-key open refused-keyed
}

@test "keyed: packets are the recorded ciphertext" {
	play no-shm new-key chacha fixed-keys open accept-keyed chacha-ciphertext
	play no-shm new-key aes fixed-keys open accept-keyed aes-ciphertext
}

@test "shared memory: a node accepts a peer and serves it, with a key and without" {
	play open shm-connect accept shm-offer shm-ring serve
	play new-key chacha open shm-connect accept-keyed shm-offer-keyed shm-ring serve
}

@test "shared memory: a node dials a peer, calls it and says goodbye" {
	play open shm-dial find call goodbye
}

@test "what a later version may add is skipped" {
	play no-shm open growth
	play no-shm new-key open growth-keyed confirm serve
	play open shm-connect accept shm-offer shm-growth
}

# Usage: fails_with SCRIPT SED-COMMAND COMPLAINT SCRIPT...
fails_with() {
	local status=0
	cp -rT "$fixtures" changed
	sed -i "$2" "changed/$1.wire"
	fixtures=changed play "${@:4}" 2>player.log || status=$?
	((status == 1))
	says player "$3"
}

@test "one wrong byte in a fixture is noticed" {
	fails_with accept 's/"subject"/"subjecT"/' "sent another datagram" no-shm open accept
	fails_with serve 's/fbffffff/fcffffff/' "wrote other frames" no-shm open accept confirm serve
	fails_with serve 's/01020304 "hello"/01020305 "hello"/' "the node saw" \
		no-shm open accept confirm serve
	fails_with new-key 's/3e3f$/3e40/' "does not decrypt" no-shm new-key chacha open dial-keyed
}
