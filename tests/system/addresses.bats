#!/usr/bin/env bats
# Host names, IPv6 and the choice of a kernel driver, through the tools. Each test has a machine of
# its own with only loopback, where names come from a hosts file and from nothing else.
# shellcheck disable=SC2119,SC2154 # Flags are optional, and processes.bash sets pids and build.
# shellcheck source=tests/system/processes.bash
source "$BATS_TEST_DIRNAME/processes.bash"

without=$build/tests/drivers/without

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	unshare --net --mount true 2>/dev/null || skip "making a namespace needs root"
	cat >hosts <<-END
		::1 localhost six
		127.0.0.1 localhost
		192.0.2.1 many
		2001:db8::1 many
		127.0.0.9 many
		fe80::1 scoped
	END
	echo "hosts: files" >nsswitch.conf
	start machine unshare --net --mount bash -ec '
		mount --bind hosts /etc/hosts
		mount --bind nsswitch.conf /etc/nsswitch.conf
		ip link set lo up
		echo "multi on" >host.conf
		echo ready now >&2
		exec sleep 600'
	eventually has_settled machine
	is_running machine
	export RESOLV_HOST_CONF=$PWD/host.conf
	inside=(nsenter --target "${pids[machine]}" --net --mount --wd="$PWD")
}

# $lacking names what the machine lacks, if anything.
ringpost() {
	timeout -s KILL 60 "${inside[@]}" ${lacking:+"$without" "$lacking"} \
		"$build/tools/ringpost" "$@" --set shm=off
}

# Usage: serve_at HOST:PORT BOUND FLAG...
serve_at() {
	start server "${inside[@]}" ${lacking:+"$without" "$lacking"} \
		"$build/tools/ringpost" serve --listen "$1" --set shm=off "${@:3}"
	eventually has_settled server
	grep -qxF "ready ringpost://$2" server.log
}

# Usage: answers_at HOST:PORT FLAG...
answers_at() {
	node=ringpost://$1 answers "${@:2}"
}

@test "[::] serves both families, and a node that does not listen dials either" {
	noise 300000 1 >request
	for driver in socket uring; do
		serve_at '[::]:7000' '[::]:7000' --driver "$driver" --set shared_cores=2
		for host in '[::1]' 127.0.0.2; do
			ringpost ask "ringpost://$host:7000/echo" --driver "$driver" <request >reply
			cmp request reply
		done
		stop server
	done
}

@test "mtu is the size of the IP packet in either family" {
	noise 100000 2 >request
	"${inside[@]}" nft -f - <<-END
		table inet sizes {
			counter over {}
			counter full {}
			chain input {
				type filter hook input priority 0
				meta length > 1300 counter name over
				meta length > 1292 counter name full
			}
		}
	END
	# So that the counters see each datagram, and not a run of them.
	"${inside[@]}" ip link set lo gso_max_segs 1
	serve_at '[::]:7000' '[::]:7000' --mtu 1300
	for host in '[::1]' 127.0.0.1; do
		ringpost ask "ringpost://$host:7000/echo" <request >reply
		cmp request reply
		"${inside[@]}" nft reset counter inet sizes over | grep -q 'packets 0 '
		"${inside[@]}" nft reset counter inet sizes full | grep -qE 'packets [0-9]{3}'
	done
}

@test "a name with both families reaches a server on either one" {
	for host in '[::1]' 127.0.0.1; do
		serve_at "$host:7000" "$host:7000"
		answers_at localhost:7000
		"${inside[@]}" "$build/bench/ringpost-bench" load ringpost://localhost:7000/echo \
			--count 10 --set shm=off | grep -q '10 correct of 10 sent'
		stop server
	done
}

@test "a name's addresses are tried in turn, to listen and to dial" {
	serve_at many:7000 127.0.0.9:7000
	answers_at many:7000
	stop server
	serve_at six:7000 '[::1]:7000'
	answers_at six:7000
	refuses 1 "no node answered" "listens there" ask ringpost://many:7001/echo x --timeout 300ms
}

@test "a node that is bound in one family says so, and uses the name's address that it can" {
	serve_at '[::1]:7000' '[::1]:7000'
	answers_at localhost:7000 --listen '[::1]:0'
	refuses 1 "only IPv4" "listen on [::]" ask ringpost://six:7000/echo x --listen 0.0.0.0:0
	refuses 1 "only IPv6" "listen on [::]" ask ringpost://127.0.0.1:7000/echo x --listen six:0
}

@test "printed and packed refs carry IPv6, and the address of an advertised name" {
	while read -r expected listen advertise; do
		"${inside[@]}" "$build/tests/drivers/kernel-refs" "$listen" "$advertise" >ref
		grep -qF "ringpost://$expected#" ref
	done <<-END
		[::1]:7000 [::1]:7000
		[::1]:7000 [::]:7000 [0::1]:0
		[::1]:7000 [::]:7000 six:0
		127.0.0.1:7000 0.0.0.0:7000 localhost:7000
		[::1]:7000 [::1]:7000 unknown:7001
	END
}

@test "what cannot be an address is refused with the way to write one" {
	refuses 2 "more than one colon" "in brackets" serve --listen ::1:7000
	refuses 2 "is a URL" "only HOST:PORT" serve --listen ringpost://127.0.0.1:7000
	refuses 2 "link-local" "unique local" serve --listen '[fe80::1%lo]:7000'
	refuses 1 "only link-local" "unique local" ask ringpost://scoped:7000/echo x
	refuses 1 'cannot resolve the host "unknown"' "spelling" ask ringpost://unknown:7000/echo x
}

@test "the dpdk driver refuses IPv6" {
	needs_dpdk
	refuses 1 "only IPv4" "driver auto" serve --listen '[::1]:7000' --driver dpdk \
		--dpdk-device net_null0
	refuses 1 "dpdk driver speaks only IPv4" "driver auto" ask 'ringpost://[::1]:7000/echo' x \
		--listen 10.0.0.2:0 --driver dpdk --dpdk-device net_null0
}

@test "a machine without IPv6 works over IPv4" {
	lacking=ipv6
	serve_at '[::]:7000' 0.0.0.0:7000
	answers_at localhost:7000
	refuses 1 "only IPv4" "a machine that has IPv6" ask 'ringpost://[::1]:7000/echo' x
	refuses 1 "not supported" "listen on an IPv4 address" serve --listen '[::1]:7001'
}

@test "where io_uring is refused, auto says so once and works, and uring fails" {
	while IFS=: read -r lacking cause remedy; do
		serve_at 127.0.0.1:7000 127.0.0.1:7000
		answers_at 127.0.0.1:7000 2>client.log
		says client "using the socket driver" "$cause"
		answers_at 127.0.0.1:7000 --driver socket 2>client.log
		[[ ! -s client.log ]]
		refuses 1 "$cause" "$remedy" ask ringpost://127.0.0.1:7000/echo x --driver uring
		stop server
		[[ $(grep -c "using the socket driver; io_uring is refused.*$cause" server.log) == 1 ]]
	done <<-END
		uring-permission:Operation not permitted:seccomp
		uring:Function not implemented:built with io_uring
		uring-flags:Invalid argument:Linux 6.1
		uring-memory:Cannot allocate memory:ulimit -l
	END
}
