#!/usr/bin/env bats
# `ringpost serve` on the poll-mode drivers of real PCI cards, which QEMU emulates.
# shellcheck disable=SC2016 # The guest's shell expands $server.
# shellcheck source=tests/lab/guest.bash
source "$BATS_TEST_DIRNAME/guest.bash"

# The guest's kernel is asked, not ringpost.
uses_its_pmd_vfio_and_hugepages() {
	in_guest readlink "/sys/bus/pci/devices/0000:00:${slot[$card]}.0/driver" | grep '/vfio-pci$'
	in_guest 'cat /proc/$server/maps /proc/$server/numa_maps' >maps
	[[ $(grep -o 'librte_net_[a-z0-9]*' maps | sort -u) == "librte_net_${pmd[$card]}" ]]
	grep -qF '[vfio-device]' maps
	(($(grep -c 'memfd.* huge .*kernelpagesize_kB=2048' maps) >= 4))
}

wrong_checksums_at_client() {
	on client_host nstat --ignore --noupdate --zeros UdpInCsumErrors | awk '/^Udp/ { print $2 }'
}

# The bridge changes a byte in the middle of some packets, which only their checksums can reveal.
offloads_checksums_and_refuses_damage() {
	# Bit 2 is RTE_ETH_RX_OFFLOAD_UDP_CKSUM, and RTE_ETH_TX_OFFLOAD_UDP_CKSUM too.
	port_has info '.rx_offloads % 8 >= 4 and .tx_offloads % 8 >= 4'
	count damaged "iifname client udp length > 1000 numgen inc mod 20 == 0" "@th,6400,8 set 0xba"
	echoes 15 --size 30001
	has_counted damaged 15
	reports load '.packets_resent >= 10'
	(($(wrong_checksums_at_client) == 0))
}

# Usage: serves_every_byte CARD PMD
serves_every_byte() {
	serve_on "$1"
	says server "($2)"
	uses_its_pmd_vfio_and_hugepages
	on client_host ping -c 1 -w 30 "${address[server]}"
	echoes 5000 --size 33
	echoes 100 --size 1401
	echoes 1 --size 3000001
	offloads_checksums_and_refuses_damage
	port_has stats '.ipackets > 2500 and .opackets > 2500'
	server_handled_each_ask_once
}

@test "every byte comes back from e1000e, with vfio-pci, hugepages and checksum offload" {
	serves_every_byte e1000e net_e1000_em
}

@test "every byte comes back from virtio-net-pci, with vfio-pci, hugepages and checksum offload" {
	serves_every_byte virtio net_virtio
}

@test "a wrong device lists the cards that there are" {
	in_guest serve virtio --driver dpdk --dpdk-device 00:09.0 --listen 10.0.0.1:7000 >server.log
	says server "no PCI device 0000:00:09.0" 0000:00:05.0 0000:00:06.0 0000:00:07.0 vfio-pci
	run in_guest end_server TERM
	((status == 1))
}

# Usage: carries_jumbo_frames_for_a_dedicated_core CARD
carries_jumbo_frames_for_a_dedicated_core() {
	serve_on "$1" --cpus 0,1 --dedicated --mtu 9000
	count jumbo_in "iifname client ip length > 8900"
	count jumbo_out "iifname $1 ip length > 8900"
	echoes 50 --size 100001 --mtu 9000 --window 4
	has_counted jumbo_in 200
	has_counted jumbo_out 200
}

@test "e1000e carries jumbo frames for a dedicated second core" {
	carries_jumbo_frames_for_a_dedicated_core e1000e
	server_handled_each_ask_once
}

@test "virtio-net-pci carries jumbo frames for a dedicated second core, from its own queue" {
	carries_jumbo_frames_for_a_dedicated_core virtio
	port_has stats '.q_opackets[1] > 500'
	server_handled_each_ask_once
}

# The card's key is fixed, so these ports hash the same in every run.
@test "virtio-net-pci spreads clients over two cores by RSS, and all are served" {
	local port
	serve_on virtio --cpus 0,1
	port_has info '.nb_rx_queues == 2 and .ethdev_rss_hf > 0'
	for port in {7001..7004}; do
		echoes 2 --size 100001
	done
	port_has stats '.q_ipackets[:2] | min > 100'
	server_handled_each_ask_once
}

# Usage: outlasts_a_pulled_cable CARD
outlasts_a_pulled_cable() {
	serve_on "$1"
	count replies "iifname $1 ip length > 1000"
	start_stream client --set liveness=1min
	await_count replies 100
	set_link off
	eventually server_has_said "the link is down"
	port_has link_status '.status == "DOWN"'
	set_link on
	eventually server_has_said "the link is up"
	await_count replies $(($(counted replies) + 300))
	stop_stream
	stop_server
	handled_the_stream_once
}

@test "a transfer outlasts e1000e's link going down and up" {
	outlasts_a_pulled_cable e1000e
}

@test "a transfer outlasts virtio-net-pci's link going down and up" {
	outlasts_a_pulled_cable virtio
}

# Usage: serves_a_vlan CARD. The client is the guest's own kernel, on the third card, since the
# machine's kernel may have no VLANs.
serves_a_vlan() {
	serve_on "$1" --set vlan=5
	count tagged "iifname $1 vlan id 5"
	count untagged "iifname $1 ether type != 8021q"
	is_deaf_to_ping
	in_guest join_vlan 5 10.0.0.3/24
	in_guest ping -c 1 -w 30 "${address[server]}"
	in_guest ringpost-bench load "$node/echo" --count 20 --size 10000 --json --driver socket \
		--set shm=off --set liveness=1min --timeout 1min '2>/dev/null' >load.out
	reports load '.count == 20 and .failed == 0'
	has_counted tagged 140
	(($(counted untagged) == 0))
	stop_server
}

@test "e1000e serves a kernel client on a VLAN, and nobody outside it" {
	serves_a_vlan e1000e
}

@test "virtio-net-pci serves a kernel client on a VLAN, and nobody outside it" {
	serves_a_vlan virtio
}

# Usage: examine SLOT. Leaves the doctor's report on that card in doctor.log, whatever it finds.
examine() {
	in_guest ringpost doctor --driver dpdk --dpdk-device "00:$1.0" --listen 10.0.0.9:7000 \
		'>/report; cat /report' >doctor.log
}

# It is last, since it takes the third card from the guest's kernel.
@test "the doctor passes a card on vfio-pci, spares one with routes, and its commands bind one" {
	examine "${slot[e1000e]}"
	says doctor "ok    iommu" "ok    vfio" "ok    hugepages" "ok    device" "0 failures"
	in_guest 'ip link delete vlan; ip link set eth0 up && ip address add 192.0.2.3/24 dev eth0'
	examine 07
	says doctor "FAIL  device" "CAUTION: eth0 carries routes"
	in_guest ip link set eth0 down
	examine 07
	says doctor "FAIL  device" "eth0 is down"
	in_guest "sed -n 's/sudo //; /pci/s/^   *//p' /report | sh -e"
	examine 07
	says doctor "0000:00:07.0 is bound to vfio-pci, and this user may open it" "0 failures"
}
