#!/usr/bin/env bats
# `ringpost doctor` on made-up machines, and on this one. The first test has every check pass, and
# the others each break one thing.
# shellcheck disable=SC2016 # The commands are for the user's shell to expand.
# shellcheck source=tests/config/machine.bash
source "$BATS_TEST_DIRNAME/machine.bash"

binding=("echo vfio-pci | sudo tee /$pci/$card/driver_override"
	"echo $card | sudo tee /$pci/$card/driver/unbind"
	"echo $card | sudo tee /sys/bus/pci/drivers_probe")

@test "a machine that is set up passes every check, with settings from flags or a file" {
	doctor 0 "${dpdk[@]}" --strict
	for subject in settings kernel cpus isolation governor buffers io_uring memlock hugepages \
		iommu vfio nic firmware device numa; do
		finds ok "$subject" ""
	done
	finds ok nic "0000:01:00.0 (8086:1533), igb, NUMA node 1; eno1 carries routes"
	says doctor "0 failures, 0 warnings"
	advises
	printf '%s\n' "driver = dpdk" "dpdk_device = 3B:00.0,rx_low_latency=1" \
		"listen = 192.0.2.7:7000" "cpus = 6,7" >node.ini
	doctor 0 --config node.ini --strict
	finds ok device "$card is bound to vfio-pci"
}

@test "what only DPDK needs is a note to a node that does not use it" {
	remove_iommu
	set_pages "$pool" 0 0
	set_memlock 65536 65536
	rm -r root/sys/bus/pci/drivers/vfio-pci "root/$ddp"
	doctor 0 --strict
	for subject in hugepages iommu vfio firmware; do
		finds note "$subject" ""
	done
	advises "echo 32 | sudo tee /$pool/nr_hugepages" "sudo modprobe vfio-pci"
	doctor 1 "${dpdk[@]}"
	finds FAIL vfio "not loaded"
}

@test "settings that disagree, a missing key and a missing card fail" {
	doctor 1 --dpdk-device "$card"
	finds FAIL settings "set driver to dpdk"
	doctor 1 --driver dpdk
	finds FAIL settings "set dpdk_device"
	doctor 1 "${dpdk[@]}" --unset listen
	finds FAIL settings "give listen one"
	doctor 1 --key-file cluster.key
	finds FAIL settings "cluster.key"
	ringpost keygen cluster.key
	doctor 0 --key-file cluster.key
	add_card 0000:5e:00.0 0x010802 0x144d 0xa808 nvme 41
	for address in 0000:5e:00.0 0000:5f:00.0; do
		doctor 1 "${dpdk[@]}" --dpdk-device "$address"
		finds FAIL device "no network card at $address"
		advises
	done
	refuses 2 '"absent" has no sys and proc' "a copy" doctor --root absent
}

@test "a key file that others can read is a warning, which its command mends" {
	ringpost keygen "our key"
	chmod 640 "our key"
	doctor 0 --key-file "our key"
	doctor 1 --key-file "our key" --strict
	finds warn key "(mode 0640)"
	bash commands
	doctor 0 --key-file "our key" --strict
	advises
}

@test "addresses that the driver would refuse fail" {
	doctor 1 --vlan 5
	finds FAIL settings "vlan is set but the driver is not dpdk"
	doctor 1 "${dpdk[@]}" --listen 0.0.0.0:7000
	finds FAIL settings "an IP address of its own"
	doctor 1 "${dpdk[@]}" --listen '[2001:db8::7]:7000'
	finds FAIL settings "only IPv4"
	for host in 192.0.2.255 224.0.0.1; do
		doctor 1 "${dpdk[@]}" --listen "$host:7000"
		finds FAIL settings "$host/24 is not the address of one host"
	done
	for gateway in 192.0.3.1 192.0.2.7 192.0.2.255; do
		doctor 1 "${dpdk[@]}" --gateway "$gateway"
		finds FAIL settings "the gateway $gateway is not another host"
	done
	doctor 0 "${dpdk[@]}" --vlan 5 --gateway 192.0.3.1 --prefix-length 23
	doctor 0 "${dpdk[@]}" --gateway 192.0.2.6 --prefix-length 31
}

@test "what a container hides is a note" {
	rm -r root/proc/* root/sys/*
	doctor 0 --strict
	for subject in kernel cpus buffers memlock nic; do
		finds note "$subject" ""
	done
}

@test "an old kernel fails, for io_uring only if that driver is chosen" {
	put proc/sys/kernel/osrelease 5.11.0
	doctor 0
	finds note io_uring "Linux 6.1"
	doctor 1 --driver uring
	finds FAIL io_uring "Linux 6.1"
	put proc/sys/kernel/osrelease 5.4.210
	doctor 1
	finds FAIL kernel "older than 5.11"
}

@test "io_uring may be kept for root, or taken from all" {
	put proc/sys/kernel/io_uring_disabled 1
	doctor 1 --driver uring
	advises "sudo sysctl -w kernel.io_uring_disabled=0"
	grant 21
	doctor 0 --driver uring
	put proc/sys/kernel/io_uring_disabled 2
	doctor 1 --driver uring
}

@test "small socket buffers warn, and only what is too low is raised" {
	put proc/sys/net/core/rmem_max 212992
	put proc/sys/net/core/wmem_max 16777216
	doctor 0
	finds warn buffers "208 KiB to receive"
	advises "sudo sysctl -w net.core.rmem_max=4194304"
	doctor 1 --strict
	doctor 0 --strict "${dpdk[@]}"
	grant 12
	doctor 0 --strict
	put proc/self/uid_map "         0       1000          1"
	doctor 1 --strict
}

@test "CPUs must be there, in the cpuset and near the card" {
	doctor 1 --cpus 7-9
	finds FAIL cpus "names 8-9"
	doctor 0 "${dpdk[@]}" --cpus 3,6
	finds warn numa "CPU 3 is not"
	says doctor "Choose cpus from 4-7"
	doctor 0 "${dpdk[@]}" --unset cpus
	finds warn cpus "not pinned"
	put sys/fs/cgroup/app/cpuset.cpus.effective 0-6
	doctor 1 "${dpdk[@]}"
	finds FAIL cpus "names 7,"
}

@test "a spinning core wants an isolated CPU, but never the system's last" {
	put "$cpu/isolated" 2
	doctor 0 --cpus 6-7 --strict
	finds note isolation "CPU 6-7"
	says doctor "Add isolcpus=2,6-7 to"
	put usr/sbin/update-grub
	doctor 1 --cpus 6-7 --shared-cores 1 --strict
	advises "sudo mkdir -p /etc/default/grub.d" \
		"echo 'GRUB_CMDLINE_LINUX=\"\$GRUB_CMDLINE_LINUX isolcpus=2,6-7\"' | sudo tee /etc/default/grub.d/ringpost-isolation.cfg" \
		"sudo update-grub"
	doctor 0 --cpus 0-7 --idle spin
	says doctor "Leave CPU 0"
	advises
	put proc/cmdline "quiet isolcpus=managed_irq,domain,2"
	doctor 0 "${dpdk[@]}"
	says doctor "Make both list 2,6-7"
	advises
	put sys/fs/cgroup/cpuset.cpus.isolated 6-7
	doctor 0 "${dpdk[@]}" --strict
}

@test "the governor matters on the node's own CPUs" {
	put "$cpu/cpu5/cpufreq/scaling_governor" powersave
	doctor 0 "${dpdk[@]}" --strict
	put "$cpu/cpu7/cpufreq/scaling_governor" powersave
	doctor 0 "${dpdk[@]}"
	finds warn governor "powersave may slow down CPU 7"
	advises "for cpu in 7; do" \
		"echo performance | sudo tee /$cpu/cpu\$cpu/cpufreq/scaling_governor" "done"
	rm -r "root/$cpu"/cpu*/cpufreq
	doctor 0 "${dpdk[@]}" --strict
}

@test "hugepages are counted where the card is, for the queues and the MTU, and only added to" {
	set_pages "$near_pool" 100 10
	doctor 0 "${dpdk[@]}"
	finds warn hugepages "20 MiB are free on the device's NUMA node, of the 64"
	advises "echo 122 | sudo tee /$near_pool/nr_hugepages"
	put sys/devices/system/node/online 0
	set_pages "$pool" 40 40
	doctor 0 "${dpdk[@]}" --strict
	doctor 0 "${dpdk[@]}" --mtu 9000
	finds warn hugepages "of the 92 that DPDK wants; some cores get no queue"
	put "$pool/resv_hugepages" 30
	doctor 0 "${dpdk[@]}"
	finds warn hugepages "small pages"
	set_pages "${pool/2048/1048576}" 1 1
	doctor 0 "${dpdk[@]}" --strict
	doctor 0 "${dpdk[@]}" --eal-args --no-huge
	finds warn hugepages "--no-huge"
}

@test "memlock must cover what a card pins, or all of a locked process" {
	set_memlock 8388608 8388608
	doctor 0 --strict
	doctor 1 --memory locked
	finds FAIL memlock "8192 KiB"
	doctor 1 "${dpdk[@]}"
	finds FAIL memlock "the 64 MiB that the device pins"
	advises 'sudo prlimit --pid $$ --memlock=unlimited'
	set_memlock 134217728 unlimited
	doctor 0 "${dpdk[@]}" --strict
	doctor 0 --memory locked
	finds warn memlock "131072 KiB"
	advises "ulimit -l unlimited"
	doctor 1 "${dpdk[@]}" --eal-args --no-huge
	finds FAIL memlock "the 256 MiB"
	set_pages "${pool/2048/1048576}" 1 1
	doctor 0 "${dpdk[@]}" --strict
	set_pages "$pool" 0 0
	doctor 1 "${dpdk[@]}"
	finds FAIL memlock "the 1024 MiB"
	grant 14
	doctor 0 "${dpdk[@]}" --memory locked --strict
}

@test "with no IOMMU nothing is unbound, and the unsafe way is only a comment" {
	remove_iommu
	give_to_kernel ens1 0x1002
	doctor 1 "${dpdk[@]}"
	finds FAIL iommu "refuses $card"
	says doctor "VT-d" "#   echo 1 | sudo tee /sys/module/vfio/parameters/enable_unsafe"
	advises
	put sys/firmware/acpi/tables/DMAR
	put usr/sbin/grubby
	doctor 1 "${dpdk[@]}"
	advises "sudo grubby --update-kernel=ALL --args=intel_iommu=on"
	put proc/cmdline "intel_iommu=off"
	doctor 1 "${dpdk[@]}"
	says doctor "ends in iommu=off"
	advises
}

@test "a card that is bound without an IOMMU needs root and hugepages" {
	mv root/dev/vfio/{,noiommu-}40
	doctor 1 "${dpdk[@]}"
	finds FAIL device "only root"
	grant 21
	doctor 0 "${dpdk[@]}"
	finds warn iommu "can reach all memory"
	remove_iommu
	bind_card "$card" uio_pci_generic
	doctor 0 "${dpdk[@]}"
	finds warn device "no protection"
	set_pages "$pool" 0 0
	doctor 1 "${dpdk[@]}"
	finds FAIL hugepages "cannot do without"
}

@test "a spare card gets the commands that bind it" {
	give_to_kernel ens1 0x1002
	put proc/net/route $'ens10\t00000000\t010200C0'
	doctor 1 "${dpdk[@]}"
	finds FAIL device "bound to ice"
	advises "${binding[@]}"
	rm "root/$pci/$card/driver"
	doctor 1 "${dpdk[@]}"
	advises "${binding[0]}" "${binding[2]}"
}

# Usage: is_spared REASON
is_spared() {
	doctor 1 "${dpdk[@]}"
	says doctor "CAUTION: $1" "#   ${binding[1]}"
	advises
}

@test "a card that the machine may need is unbound only in a comment that says why" {
	bind_card "$card" ice
	is_spared "$card shows no interface here"
	give_to_kernel ens1 0x1003
	put proc/net/ipv6_route "fe800000000000000000000000000000 40 0 00 0 00000100 1 0 1     ens1"
	is_spared "ens1 is up"
	put "$pci/$card/net/ens1/upper_bond0"
	is_spared "ens1 carries bond0"
	put proc/net/ipv6_route "00000000000000000000000000000000 00 0 00 0 00000400 1 0 3     ens1"
	is_spared "ens1 carries routes of this machine"
	rm root/proc/net/ipv6_route
	put proc/net/route $'ens1\t00000000\t010200C0'
	is_spared "ens1 carries routes of this machine"
	bind_card "$card" virtio-pci
	mkdir "root/$pci/$card/virtio2"
	mv "root/$pci/$card"/{,virtio2/}net
	is_spared "ens1 carries routes of this machine"
	put "$pci/$card/sriov_numvfs" 2
	is_spared "$card has virtual functions"
}

@test "the rest of the IOMMU group must be free too, and a disk is never unbound" {
	add_card 0000:3a:00.0 0x060400 0x8086 0x2030 pcieport 40
	doctor 0 "${dpdk[@]}" --strict
	add_card 0000:3b:00.1 0x010802 0x144d 0xa808 nvme 40
	doctor 1 "${dpdk[@]}"
	finds FAIL device "0000:3b:00.1 shares IOMMU group 40"
	says doctor "CAUTION: 0000:3b:00.1 is driven by nvme"
	advises
}

@test "the user must be able to open the group's device" {
	((EUID != 0)) || as_user=(setpriv --bounding-set -dac_override --inh-caps -dac_override)
	chmod 0 root/dev/vfio/40
	doctor 1 "${dpdk[@]}"
	advises 'sudo chown "$(id -u)" /dev/vfio/40'
	rm -f root/dev/vfio/40
	doctor 1 "${dpdk[@]}"
	finds FAIL device "there is no /dev/vfio/40"
}

@test "a Mellanox card stays with the kernel's driver, and needs no IOMMU" {
	remove_iommu
	put "$pci/$card/vendor" 0x15b3
	doctor 1 "${dpdk[@]}"
	says doctor "echo '' | sudo tee /$pci/$card/driver_override"
	bind_card "$card" mlx5_core
	doctor 1 "${dpdk[@]}"
	advises "sudo modprobe -a ib_uverbs mlx5_ib"
	put "$pci/$card/infiniband_verbs/uverbs0/dev"
	doctor 0 "${dpdk[@]}" --strict
}

@test "an E810 needs its DDP package, where DPDK looks and not compressed" {
	ln -sf ice-1.3.30.0.pkg "root/$ddp"
	put etc/os-release ID=debian 'VERSION_ID="12"'
	doctor 1 "${dpdk[@]}"
	finds FAIL firmware "/$ddp"
	advises "sudo apt-get install firmware-misc-nonfree"
	doctor 0 "${dpdk[@]}" --dpdk-device "$card,safe-mode-support=1"
	put "$ddp.zst"
	doctor 0 "${dpdk[@]}"
	advises "zstd -d </$ddp.zst | sudo tee /$ddp >/dev/null"
	put "${ddp/firmware/firmware/updates}"
	doctor 0 "${dpdk[@]}" --strict
	put "$pci/$card/vendor" 0x1077
	put "$pci/$card/device" 0x8070
	doctor 0 "${dpdk[@]}"
	finds warn firmware "qed_init_values"
}

@test "a virtual device needs its interface and its capability" {
	local packet=("${dpdk[@]}" --dpdk-device "net_af_packet0,iface=veth0,qpairs=1")
	doctor 1 "${packet[@]}"
	finds FAIL device 'there is no "veth0"'
	put sys/class/net/veth0/flags 0x1003
	doctor 1 "${packet[@]}"
	finds FAIL device CAP_NET_RAW
	grant 13
	doctor 0 "${packet[@]}" --strict
}

@test "an interface's name is not a device, and its card's address is given" {
	put sys/class/net/eth1/flags 0x1003
	ln -s "../../../$card" root/sys/class/net/eth1/device
	doctor 1 "${dpdk[@]}" --dpdk-device eth1
	finds FAIL device "eth1 is an interface"
	says doctor "set dpdk_device to $card" "net_af_packet0,iface=eth1"
	advises
}

@test "a capture passes only if a node could make its file" {
	mkdir folder
	touch old.pcap
	ln -s absent dangling.pcap
	while read -r level path text; do
		ringpost doctor --capture "$path" >doctor.log || true
		finds "$level" capture "$text"
	done <<-'END'
		ok new.pcap in .
		ok folder in folder
		ok folder/new.pcap in folder
		FAIL old.pcap exists
		FAIL dangling.pcap exists
		FAIL absent/new.pcap No such file
		FAIL absent/ No such file
		FAIL old.pcap/new.pcap Not a directory
	END
	[[ ! -e new.pcap && -z $(ls folder) ]]
}

@test "a name stays text, in the terminal and in a command" {
	local name=$'a\'$(b);`c`\e\xff*'
	put "sys/class/net/$name/flags" 0x1002
	grant 13
	doctor 0 "${dpdk[@]}" --dpdk-device "net_af_packet0,iface=$name"
	[[ -z $(tr -d ' -~\n' <doctor.log) ]]
	bash -c 'sudo() { printf "%s\n" "$@"; }; source ./commands' >words
	printf '%s\n' ip link set dev "$name" up | cmp - words
}

@test "it reads this machine as it is, and makes no call that could change it" {
	command -v strace >/dev/null || skip "strace is missing; run tools/setup tests"
	local device status=0
	device=$(grep -ls '^0x02' /sys/bus/pci/devices/*/class | head -n 1 | cut -d / -f 6)
	# LeakSanitizer cannot run under a tracer. A question mark is for a call that not every CPU has.
	local harmless='read,?readlink,readlinkat,?access,faccessat,faccessat2,?stat,?lstat,fstat'
	harmless+=',newfstatat,statx,getdents64,lseek,pread64,close,chdir,getcwd,fcntl,brk,mmap,munmap'
	harmless+=',mprotect,madvise,futex,rseq,set_tid_address,set_robust_list,?arch_prctl,getrandom'
	harmless+=',rt_sigaction,rt_sigprocmask,sigaltstack,getpid,gettid,clock_gettime,exit_group'
	harmless+=',sched_getaffinity,io_uring_setup'
	ASAN_OPTIONS=detect_leaks=0 strace -f -qq -o calls -e "trace=!$harmless" \
		"$build/tools/ringpost" doctor "${dpdk[@]}" --dpdk-device "${device:-$card}" \
		--cpus "$(first_cpu)" >doctor.log || status=$?
	((status <= 1))
	finds ok kernel "Linux $(uname -r)"
	finds ok cpus "pinned to $(first_cpu),"
	[[ -z $device ]] || finds ok nic "$device"
	grep -q 'proc/sys/net/core/rmem_max", O_RDONLY' calls
	[[ $(grep -c ' execve(' calls) == 1 ]]
	grep -vE '^[0-9]+ +(execve\(|open(at)?\(.*", O_RDONLY[|A-Z_]*\)|write\(1,|ioctl\(., TCGETS)' calls |
		grep -vE 'prlimit64\(0, ([A-Z_]+, NULL|RLIMIT_CORE)' >others || true
	diff /dev/null others
}

@test "a sandbox that refuses io_uring is found by trying" {
	local status=0
	"$build/tests/drivers/without" uring-permission "$build/tools/ringpost" doctor --driver uring \
		>doctor.log || status=$?
	((status == 1))
	finds FAIL io_uring "uring driver"
}
