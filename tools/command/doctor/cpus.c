/* The CPUs that cores are pinned to: whether they may be used, are left alone and run at speed. */
#include <string.h>

#include "checks.h"

#define CPUS "/sys/devices/system/cpu"

static cpu_set_t online_cpus(void)
{
	return cpus_parse(machine_line(CPUS "/online").text);
}

/* A thread may leave the affinity that it inherited, but not its cgroup's cpuset. */
static cpu_set_t usable_cpus(void)
{
	struct line group = machine_field("/proc/self/cgroup", "0::");
	struct line list = machine_line("/sys/fs/cgroup%s/cpuset.cpus.effective", group.text);

	return list.text[0] ? cpus_parse(list.text) : online_cpus();
}

void check_cpus(const struct needs *needs)
{
	cpu_set_t usable = usable_cpus();
	cpu_set_t missing = cpus_outside(&needs->cpus, &usable);

	if (CPU_COUNT(&usable) == 0) {
		finding(LEVEL_NOTE, "cpus", "the list of CPUs is hidden here");
	} else if (CPU_COUNT(&missing) > 0) {
		finding(LEVEL_FAIL, "cpus", "cpus names %s, which this process cannot use",
			cpus_print(&missing).text);
		advice("Choose cpus from %s.", cpus_print(&usable).text);
	} else if (CPU_COUNT(&needs->cpus) > 0) {
		finding(LEVEL_OK, "cpus", "cores are pinned to %s, of %s",
			cpus_print(&needs->cpus).text, cpus_print(&usable).text);
	} else if (needs->spins) {
		finding(LEVEL_WARN, "cpus",
			"cores spin but are not pinned, so they may share a CPU");
		advice("Choose cpus from %s.", cpus_print(&usable).text);
	} else {
		finding(LEVEL_OK, "cpus", "cores are not pinned, and run on %s",
			cpus_print(&usable).text);
	}
}

/* By isolcpus=, or as a partition of cgroup v2. */
static cpu_set_t isolated_cpus(void)
{
	cpu_set_t at_boot = cpus_parse(machine_line(CPUS "/isolated").text);
	cpu_set_t cpus = cpus_parse(machine_line("/sys/fs/cgroup/cpuset.cpus.isolated").text);

	CPU_OR(&cpus, &cpus, &at_boot);
	return cpus;
}

static void advise_isolation(const cpu_set_t *wanted)
{
	struct line boot = machine_line("/proc/cmdline");
	cpu_set_t cpus = cpus_parse(machine_line(CPUS "/isolated").text);
	cpu_set_t online = online_cpus();

	CPU_OR(&cpus, &cpus, wanted);
	cpu_set_t left = cpus_outside(&online, &cpus);

	if (CPU_ISSET(0, wanted) || CPU_COUNT(&left) == 0)
		advice("Leave CPU 0 to the system: choose other cpus, and then isolate those.");
	else if (strstr(boot.text, "isolcpus=") || strstr(boot.text, "nohz_full="))
		advice("The kernel was booted with isolcpus= or nohz_full=. Make both list %s, and "
		       "reboot.",
		       cpus_print(&cpus).text);
	else
		add_kernel_parameter("isolation",
				     line_of("isolcpus=%s", cpus_print(&cpus).text).text);
}

void check_isolation(const struct needs *needs)
{
	cpu_set_t isolated = isolated_cpus();
	cpu_set_t shared = cpus_outside(&needs->cpus, &isolated);

	if (CPU_COUNT(&shared) > 0) {
		finding(needs->spins ? LEVEL_WARN : LEVEL_NOTE, "isolation",
			"other tasks may run on CPU %s, and delay a core there",
			cpus_print(&shared).text);
		advise_isolation(&shared);
	} else if (CPU_COUNT(&needs->cpus) > 0) {
		finding(LEVEL_OK, "isolation", "CPU %s is isolated", cpus_print(&needs->cpus).text);
	} else if (CPU_COUNT(&isolated) > 0) {
		finding(LEVEL_NOTE, "isolation",
			"CPU %s is isolated, but only a pinned core runs there",
			cpus_print(&isolated).text);
		advice("Choose cpus from %s.", cpus_print(&isolated).text);
	} else {
		finding(LEVEL_OK, "isolation", "no CPU is isolated, and no core is pinned to one");
	}
}

void check_governor(const struct needs *needs)
{
	bool is_pinned = CPU_COUNT(&needs->cpus) > 0;
	cpu_set_t cpus = is_pinned ? needs->cpus : usable_cpus();
	struct line numbers = { "" };
	struct line slowing = { "" };
	bool has_governor = false;
	cpu_set_t slowed;

	CPU_ZERO(&slowed);
	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &cpus))
			continue;
		struct line governor = machine_line(CPUS "/cpu%zu/cpufreq/scaling_governor", cpu);

		has_governor |= governor.text[0] != '\0';
		if (!governor.text[0] || strcmp(governor.text, "performance") == 0)
			continue;
		CPU_SET(cpu, &slowed);
		line_add(&numbers, " %zu", cpu);
		slowing = governor;
	}
	if (CPU_COUNT(&slowed) == 0) {
		finding(LEVEL_OK, "governor", "%s",
			has_governor ? "performance" : "this kernel does not set the CPUs' speed");
		return;
	}
	finding(is_pinned || needs->spins ? LEVEL_WARN : LEVEL_NOTE, "governor",
		"%s may slow down CPU %s", slowing.text, cpus_print(&slowed).text);
	command("for cpu in%s; do", numbers.text);
	command("  echo performance | sudo tee " CPUS "/cpu$cpu/cpufreq/scaling_governor");
	command("done");
}
