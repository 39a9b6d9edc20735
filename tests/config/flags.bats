#!/usr/bin/env bats
# --config and the node flags, on real commands.
# shellcheck disable=SC2119 # The flags of serve are optional.
# shellcheck source=tests/system/processes.bash
source "$BATS_TEST_DIRNAME/../system/processes.bash"

# Usage: serve_with FLAG..., which say where it listens.
serve_with() {
	start server "$build/tools/ringpost" serve "$@"
	await_ready server
}

@test "one file sets up a server, its clients and a load, with the key that lies beside it" {
	mkdir etc
	ringpost keygen etc/cluster.key
	printf '[node]\r\nlisten = 127.0.0.1:0\r\nshm = off\r\nkey_file = cluster.key\r\n' >etc/node.ini
	serve_with --config etc/node.ini
	answers --config etc/node.ini
	ringpost tell --config=etc/node.ini "$node/sink" hello
	timeout 60 "$build/bench/ringpost-bench" load "$node/echo" --count 10 --config etc/node.ini
	refuses 1 "key" "$node" ask "$node/echo" hello --config etc/node.ini --unset key_file
	stop server
	says server "kept out:"
}

@test "a flag wins over a file wherever it stands, and a later file over an earlier one" {
	echo "message_max = 4" >small.ini
	echo "message_max = 1KiB" >large.ini
	serve
	local ask=(ask "$node/echo" 0123456789)
	refuses 1 "limit of 4 bytes" "message_max" "${ask[@]}" --config small.ini
	refuses 1 "limit of 4 bytes" "message_max" "${ask[@]}" --config large.ini --config small.ini
	refuses 1 "limit of 5 bytes" "message_max" "${ask[@]}" --message-max 5 --config large.ini
	refuses 1 "limit of 6 bytes" "message_max" "${ask[@]}" --config large.ini --set message-max=6
	answers --config small.ini --config large.ini
	answers --unset message_max --config small.ini
	[[ $(ringpost ask --message-max 64 "$node/echo" --config small.ini -- --config) == --config ]]
	stop server
}

@test "a wrong file is wrong usage for every command, even if a flag would win" {
	printf '# jumbo\nmtu = 90000\n' >node.ini
	for command in serve ask tell doctor; do
		refuses 2 "node.ini:2: mtu" "576 to 9000" "$command" --mtu 900 --config node.ini
	done
	refuses 2 "cannot read absent.ini" "readable" serve --config absent.ini
	refuses 2 "key_file is empty" "give a path" serve --listen 127.0.0.1:0 --key-file ""
}

@test "a path is not taken for a switch, nor a switch for a path" {
	refuses 2 "capture is a path" "./off" serve --listen 127.0.0.1:0 --capture off
	[[ ! -e off ]]
	ringpost keygen off
	echo "key_file = ./off" >node.ini
	serve --key-file ./off
	answers --config node.ini
	stop server
}

@test "each setting of the manual is a flag, with its default in the help" {
	ringpost --help | tr -s ' \n' ' ' >help
	# shellcheck disable=SC2016 # The backquotes are Markdown's.
	sed -n '/^| Key |/,/^$/s/^| `\([a-z_]*\)` | \([^|]*\) | \([^|]*\) |.*/\1|\2|\3/p' \
		"$BATS_TEST_DIRNAME/../../doc/settings.md" >rows
	(($(wc -l <rows) >= 26))
	while IFS='|' read -r key default allowed; do
		grep -qF -- " --${key//_/-} " help
		grep -qF -- "($allowed; default: $default)" help
		refuses 2 "--${key//_/-} needs a value" "--help" serve "--${key//_/-}"
	done <rows
}
