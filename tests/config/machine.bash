# shellcheck shell=bash disable=SC2034 # The tests use the variables that are set here.
# A made-up machine in the folder `root`, as the doctor reads one. At first nothing is wrong with it:
# two NUMA nodes, a card with the routes, and an E810 on vfio-pci whose cores are isolated.
# shellcheck source=tests/system/processes.bash
source "$BATS_TEST_DIRNAME/../system/processes.bash"

pci=sys/bus/pci/devices
cpu=sys/devices/system/cpu
pool=sys/kernel/mm/hugepages/hugepages-2048kB
near_pool=sys/devices/system/node/node1/hugepages/hugepages-2048kB
ddp=lib/firmware/intel/ice/ddp/ice.pkg
card=0000:3b:00.0
dpdk=(--driver dpdk --dpdk-device "$card" --listen 192.0.2.7:7000 --cpus 6-7)

# Usage: put PATH LINE...
put() {
	[[ -d root/${1%/*} ]] || mkdir -p "root/${1%/*}"
	printf '%s\n' "${@:2}" >"root/$1"
}

# Usage: bind_card ADDRESS DRIVER
bind_card() {
	ln -sfn "../../drivers/$2" "root/$pci/$1/driver"
}

# Usage: add_card ADDRESS CLASS VENDOR MODEL DRIVER GROUP
add_card() {
	put "$pci/$1/class" "$2"
	put "$pci/$1/vendor" "$3"
	put "$pci/$1/device" "$4"
	put "$pci/$1/numa_node" 1
	bind_card "$1" "$5"
	put "sys/kernel/iommu_groups/$6/devices/$1"
	ln -s "../../../../kernel/iommu_groups/$6" "root/$pci/$1/iommu_group"
}

# Usage: give_to_kernel INTERFACE FLAGS
give_to_kernel() {
	bind_card "$card" ice
	put "$pci/$card/net/$1/flags" "$2"
}

remove_iommu() {
	rm -r root/sys/class/iommu/* "root/$pci"/*/iommu_group
}

# Usage: set_pages POOL TOTAL FREE
set_pages() {
	put "$1/nr_hugepages" "$2"
	put "$1/free_hugepages" "$3"
}

# Usage: set_memlock SOFT HARD
set_memlock() {
	put proc/self/limits "Limit                     Soft Limit           Hard Limit           Units" \
		"Max locked memory         $1              $2              bytes"
}

# Usage: grant CAPABILITY-NUMBER
grant() {
	put proc/self/status "Name:"$'\t'"ringpost" "CapEff:"$'\t'"$(printf %016x $((1 << $1)))"
}

make_machine() {
	local number
	put proc/sys/kernel/osrelease 6.12.0-1-amd64
	put proc/sys/kernel/io_uring_disabled 0
	put proc/sys/net/core/rmem_max 4194304
	put proc/sys/net/core/wmem_max 4194304
	put proc/cmdline "root=/dev/sda1 quiet"
	put proc/self/cgroup 0::/app
	put proc/self/uid_map "         0          0 4294967295"
	put proc/net/route $'Iface\tDestination\tGateway' $'eno1\t00000000\t010200C0'
	grant 0
	set_memlock unlimited unlimited
	put "$cpu/online" 0-7
	put "$cpu/isolated" 6-7
	for number in 0 5 6 7; do
		put "$cpu/cpu$number/cpufreq/scaling_governor" performance
	done
	put sys/devices/system/node/online 0-1
	put sys/devices/system/node/node1/cpulist 4-7
	set_pages "$pool" 512 512
	set_pages "$near_pool" 256 256
	put sys/class/iommu/dmar0/uevent
	put sys/bus/pci/drivers/vfio-pci/bind
	add_card 0000:01:00.0 0x020000 0x8086 0x1533 igb 3
	put "$pci/0000:01:00.0/net/eno1/flags" 0x1003
	add_card "$card" 0x020000 0x8086 0x1592 vfio-pci 40
	put dev/vfio/40
	put "$ddp"
}

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	make_machine
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp -a "$BATS_FILE_TMPDIR/root" root
}

# Usage: doctor STATUS FLAG...
# Leaves the report in doctor.log, and in `commands` what a shell would run if it were pasted.
doctor() {
	local status=0
	"${as_user[@]}" "$build/tools/ringpost" doctor --root root "${@:2}" >doctor.log || status=$?
	((status == $1)) || fail "the doctor exited with status $status, not $1" || return
	sed -n '/^ *#/d; s/^   *//p' doctor.log >commands
	bash -n commands
}
as_user=()

# Usage: finds LEVEL SUBJECT TEXT
finds() {
	grep "^$1  *$2 " doctor.log | grep -qF -- "$3" || fail "no finding: $*"
}

# Usage: advises COMMAND..., and no other.
advises() {
	diff <((($# == 0)) || printf '%s\n' "$@") commands
}
