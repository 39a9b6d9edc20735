/* Choosing EAL's arguments and starting it. rte_eal_init() pins its caller and makes it the main
 * lcore, so it runs on a thread of its own, and the application's threads are left as they were. */
#include "eal.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>

#include "appetite.h"
#include "error.h"
#include "log.h"

#define USER_TEXT_MAX 4095
#define USER_WORDS_MAX 128
#define OWN_WORDS_MAX 16

struct arguments {
	char *words[USER_WORDS_MAX + OWN_WORDS_MAX];
	int count;
	char user_text[USER_TEXT_MAX + 1];
	char lcores[sizeof("0@()") + CPU_SETSIZE * sizeof("1023")];
	char megabytes[sizeof("4294967295")];
	int failure; /* rte_errno */
};

/* Static, as EAL may keep pointers into its arguments. */
static struct arguments arguments;
static char started_with[USER_TEXT_MAX + 1];
static bool started_here;
static struct rpost_error first_failure;

static _Thread_local unsigned int thread_entries;
static _Thread_local bool thread_registered;

/* The caller may be pinned to the CPU that will poll, so the main thread's CPUs count too. */
static cpu_set_t process_cpus(void)
{
	cpu_set_t cpus;
	cpu_set_t main_cpus;

	CPU_ZERO(&cpus);
	(void)sched_getaffinity(0, sizeof(cpus), &cpus);
	if (sched_getaffinity(getpid(), sizeof(main_cpus), &main_cpus) == 0)
		CPU_OR(&cpus, &cpus, &main_cpus);
	return cpus;
}

int eal_spawn(pthread_t *thread, void *(*run)(void *), void *argument)
{
	cpu_set_t cpus = process_cpus();
	pthread_attr_t attributes;
	sigset_t blocked;

	/* EAL catches SIGBUS when hugepages run out, and net_tap is woken by a real-time signal. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		sigdelset(&blocked, number);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &blocked);
	pthread_attr_setaffinity_np(&attributes, sizeof(cpus), &cpus);
	int status = pthread_create(thread, &attributes, run, argument);

	pthread_attr_destroy(&attributes);
	return -status;
}

static void add(const char *word)
{
	arguments.words[arguments.count++] = (char *)word;
}

/* Whether an option is there, in any form: "-m", "-m64", "--lcores" or "--lcores=0". */
static bool given(const char *option)
{
	size_t length = strlen(option);

	for (int i = 1; i < arguments.count; i++) {
		const char *word = arguments.words[i];

		if (strncmp(word, option, length) == 0 &&
		    (option[1] != '-' || !word[length] || word[length] == '='))
			return true;
	}
	return false;
}

static int add_user_words(const char *text, struct rpost_error *error)
{
	char *rest = NULL;

	if (strlen(text) > USER_TEXT_MAX)
		return fail(error, -EINVAL, "eal_args is longer than %d bytes; shorten it",
			    USER_TEXT_MAX);
	memcpy(arguments.user_text, text, strlen(text) + 1);
	for (char *word = strtok_r(arguments.user_text, " \t\r\n", &rest); word;
	     word = strtok_r(NULL, " \t\r\n", &rest)) {
		if (arguments.count > USER_WORDS_MAX)
			return fail(error, -EINVAL, "eal_args has more than %d words; give fewer",
				    USER_WORDS_MAX);
		add(word);
	}
	/* The first two end the process, and the last would hide the arguments that follow it. */
	if (given("-h") || given("--help") || given("--"))
		return fail(error, -EINVAL, "eal_args cannot hold -h, --help or --; remove it");
	return 0;
}

/* Mapping reserves the pages, so this also finds a container's limit. */
static bool can_map_hugepages(int page_bits)
{
	size_t size = RTE_MAX((size_t)HUGE_MEGABYTES_MIN << 20, 1UL << page_bits);
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | page_bits << MAP_HUGE_SHIFT;
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	return pages != MAP_FAILED && munmap(pages, size) == 0;
}

bool eal_has_hugepages(const char *eal_args)
{
	if (rte_lcore_count() > 0)
		return rte_eal_has_hugepages();
	if (eal_args && strstr(eal_args, "--no-huge"))
		return false;
	/* A mount may have set its pages aside, or have a size that is not tried here. */
	return (eal_args && strstr(eal_args, "--huge-dir")) || can_map_hugepages(21) ||
	       can_map_hugepages(30);
}

static void add_memory_words(uint32_t pools_megabytes)
{
	if (given("--in-memory") || given("--huge-dir") || given("--huge-unlink") ||
	    given("--legacy-mem") || given("--socket-mem") || given("--numa-mem") ||
	    given("--proc-type"))
		return;
	if (!given("--no-huge") && (can_map_hugepages(21) || can_map_hugepages(30))) {
		add("--in-memory");
		/* virtio_user can share only a few files with its peer. */
		if (!given("--single-file-segments"))
			add("--single-file-segments");
		return;
	}
	if (!given("--no-huge"))
		add("--no-huge");
	if (!given("--no-shconf"))
		add("--no-shconf");
	if (!given("-m") && !given("--memory-size")) {
		add("-m");
		(void)snprintf(arguments.megabytes, sizeof(arguments.megabytes), "%u",
			       small_page_megabytes(pools_megabytes));
		add(arguments.megabytes);
	}
}

/* One lcore that spans every CPU. So EAL starts no workers, and its control threads, which sleep,
 * are free to wake on whichever CPU is idle. */
static void add_lcore_words(void)
{
	cpu_set_t cpus = process_cpus();
	size_t used = 0;

	if (given("-l") || given("-c") || given("--lcores") || given("--coremask"))
		return;
	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus))
			used += (size_t)snprintf(arguments.lcores + used,
						 sizeof(arguments.lcores) - used, "%s%zu",
						 used ? "," : "0@(", cpu);
	memcpy(arguments.lcores + used, ")", sizeof(")"));
	add("--lcores");
	add(arguments.lcores);
}

static int choose_arguments(const char *pci_device, const char *eal_args, uint32_t pools_megabytes,
			    struct rpost_error *error)
{
	arguments.count = 0;
	add("ringpost");
	int status = add_user_words(eal_args, error);

	if (status < 0)
		return status;
	add_memory_words(pools_megabytes);
	add_lcore_words();
	if (!given("--telemetry") && !given("--no-telemetry"))
		add("--no-telemetry");
	if (pci_device) {
		add("-a");
		add(pci_device);
	} else if (!given("-a") && !given("--allow") && !given("--no-pci")) {
		add("--no-pci");
	}
	add(NULL);
	arguments.count--;
	return 0;
}

static void *run_init(void *unused)
{
	log_catch_begin();
	int parsed = rte_eal_init(arguments.count, arguments.words);

	if (parsed < 0)
		arguments.failure = rte_errno > 0 ? rte_errno : EINVAL;
	log_catch_end();
	return unused;
}

/* EAL's threads and its log stream outlive every node, and so must this module's code. */
static void pin_module(void)
{
	Dl_info module;

	if (dladdr(&arguments, &module))
		(void)dlopen(module.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

static int check_running(const char *eal_args, struct rpost_error *error)
{
	if (!*eal_args || (started_here && strcmp(eal_args, started_with) == 0))
		return 0;
	return fail(error, -EINVAL,
		    "eal_args \"%.200s\" cannot take effect, as EAL already runs in this process; "
		    "give them %s",
		    eal_args,
		    started_here ? "to the first node that opens" : "to rte_eal_init() instead");
}

int eal_start(const char *pci_device, const char *eal_args, uint32_t pools_megabytes,
	      struct rpost_error *error)
{
	pthread_t thread;

	if (!eal_args)
		eal_args = "";
	if (arguments.failure)
		return fail(error, -arguments.failure,
			    "EAL gets one try a process, and that failed: %.900s",
			    first_failure.text);
	if (rte_lcore_count() > 0)
		return check_running(eal_args, error);
	int status = choose_arguments(pci_device, eal_args, pools_megabytes, error);

	if (status < 0)
		return status;
	pin_module();
	log_adopt();
	status = eal_spawn(&thread, run_init, NULL);
	if (status < 0)
		return fail(error, status,
			    "cannot start a thread for EAL (%s); raise the limit on processes",
			    strerror(-status));
	pthread_join(thread, NULL);
	if (arguments.failure) {
		error_write(&first_failure,
			    "cannot start DPDK's EAL with eal_args \"%.200s\": %s%s; correct them "
			    "or what DPDK names, and start the process again",
			    eal_args, strerror(arguments.failure), log_errors().text);
		return fail(error, -arguments.failure, "%s", first_failure.text);
	}
	memcpy(started_with, eal_args, strlen(eal_args) + 1);
	started_here = true;
	return 1;
}

void eal_thread_enter(void)
{
	/* If no id is left the pools still work, without a cache. */
	if (thread_entries++ == 0 && rte_lcore_id() == LCORE_ID_ANY)
		thread_registered = rte_thread_register() == 0;
}

void eal_thread_leave(void)
{
	if (--thread_entries == 0 && thread_registered) {
		rte_thread_unregister();
		thread_registered = false;
	}
}
