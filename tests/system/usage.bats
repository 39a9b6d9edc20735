#!/usr/bin/env bats
# What the command says to a wrong flag, address, CPU or device: the cause, and the remedy.
# shellcheck disable=SC2119 # The flags of serve and answers are optional.
# shellcheck source=tests/system/processes.bash
source "$BATS_TEST_DIRNAME/processes.bash"

listen=(serve --listen 127.0.0.1:0)

@test "help names every command and flag, and version gives a number" {
	ringpost --help >help
	for word in serve ask tell --dedicated --lines --driver --listen --cpus --idle --timeout \
		--mtu --dpdk-device --prefix-length --gateway --set; do
		grep -qF -- "$word" help
	done
	for command in serve ask tell; do
		ringpost "$command" --help >again
		cmp help again
	done
	ringpost --version >version
	grep -qxE 'ringpost [0-9]+\.[0-9]+\.[0-9]+' version
}

@test "a wrong command or operand is wrong usage" {
	serve
	refuses 2 "name a command" "serve, ask or tell"
	refuses 2 '"shout" is not a command' "serve, ask or tell" shout
	refuses 2 "needs an address" "--listen HOST:PORT" serve
	refuses 2 '"127.0.0.1:0"' "after --listen" serve 127.0.0.1:0
	refuses 2 "needs an address" "ringpost://" ask
	refuses 2 '"world"' "quote" tell "$node/print" hello world
	refuses 2 "--lines reads stdin" "either" tell "$node/print" hello --lines
	stop server
	[[ ! -s server.out ]]
}

@test "a wrong flag is named" {
	refuses 2 "--colour" "--help" "${listen[@]}" --colour
	refuses 2 "--lines" "--help" "${listen[@]}" --lines
	refuses 2 "ambiguous flag --d" "--help" "${listen[@]}" --d
	refuses 2 "unknown flag -x" "put -- before" "${listen[@]}" -xyz
	refuses 2 "--cpus needs a value" "--help" "${listen[@]}" --cpus
	refuses 2 "--dedicated takes no value" "leave out" "${listen[@]}" --dedicated=yes
}

@test "a wrong value says what is allowed" {
	refuses 2 "pigeon" "uring" "${listen[@]}" --driver pigeon
	refuses 2 "doze" "adaptive" "${listen[@]}" --idle doze
	refuses 2 '"5" is not a duration' "1.5s" "${listen[@]}" --timeout 5
	refuses 2 "mtu" "9000" "${listen[@]}" --mtu 100000
	refuses 2 '"shm"' "KEY=VALUE" "${listen[@]}" --set shm
	refuses 2 "colour" "message_max" "${listen[@]}" --set colour=red
	refuses 2 "lots" "16MiB" "${listen[@]}" --set message_max=lots
}

@test "a wrong address is explained" {
	serve
	local port=${node##*:}
	refuses 2 "not HOST:PORT" "127.0.0.1:7000" serve --listen 7000
	refuses 2 "wrong port" "65535" serve --listen 127.0.0.1:70000
	refuses 2 "not an IPv4 address" "four numbers" serve --listen 127.1:0
	for address in echo "127.0.0.1:$port/echo" "http://127.0.0.1:$port/echo" "$node"; do
		refuses 2 "\"$address\"" "ringpost://HOST:PORT/NAME" ask "$address" hi
	done
	refuses 2 "is empty" "1 to 255 bytes" ask "$node/" hi
	refuses 2 "zero host or port" "port that it bound" tell ringpost://127.0.0.1:0/sink hi
	stop server
}

@test "a port in use or an unknown endpoint is a failure that names the address" {
	serve
	refuses 1 "${node#*//}" "port" serve --listen "${node#*//}"
	refuses 1 "$node/ecko" "name" ask "$node/ecko" hi --timeout 10min
	refuses 1 "$node/ecko" "name" tell "$node/ecko" hi --timeout 10min
	stop server
}

@test "a wrong CPU is explained" {
	refuses 2 "not a CPU list" "0,2-3" "${listen[@]}" --cpus first
	refuses 2 "not a CPU list" "0,2-3" "${listen[@]}" --cpus 3-1 --dedicated
	refuses 2 "twice" "name each once" "${listen[@]}" --cpus 0,0
	refuses 2 "CPU 1023" "$(first_cpu)" "${listen[@]}" --cpus 1023
	refuses 1 "CPU" "shared_cores" "${listen[@]}" --cpus "$(first_cpu)" --dedicated \
		--set shared_cores=1
}

@test "a wrong DPDK device is explained" {
	needs_dpdk
	local dpdk=(serve --driver dpdk --listen 10.0.0.1:7000 --set eal_args=--no-huge)
	refuses 2 "needs a device" "dpdk_device" "${dpdk[@]}"
	refuses 1 "net_nonesuch0" "Found:" "${dpdk[@]}" --dpdk-device net_nonesuch0
	refuses 1 "no PCI device ffff:ff:1f.7" "Found:" "${dpdk[@]}" --dpdk-device ffff:ff:1f.7
	refuses 2 "10.9.9.9" "prefix_length" "${dpdk[@]}" --dpdk-device net_null0 --gateway 10.9.9.9
	refuses 2 "prefix_length" "32" "${dpdk[@]}" --dpdk-device net_null0 --prefix-length 33
}

@test "what the user typed cannot steer the terminal" {
	refuses 2 '"café\x1b[2J\xc2\x9b\xff\x0a"' "--help" $'caf\xc3\xa9\e[2J\xc2\x9b\xff\n'
}
