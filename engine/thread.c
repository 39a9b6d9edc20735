/* A core's thread: turns, for ever, and what it does between them when there is no work. */
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>

#include "error.h"
#include "node.h"
#include "stats/laps.h"

/* A clock read costs as much as an idle turn, and would delay what arrives during it. */
#define IDLE_TURNS_PER_CLOCK 16
/* The default of 50 us would be added to every probe and delayed ack. */
#define TIMER_SLACK_NS 5000

struct launch {
	struct node_core *core;
	struct rpost_error *error;
	int status;
	sem_t is_ready;
};

static void take_turns(struct node_core *core)
{
	struct shard *shard = core->shard;
	uint64_t now_ns = monotonic_now();
	uint64_t busy_ns = now_ns;

	for (uint32_t idle_turns = 0; !load_relaxed(&core->is_done);) {
		if (shard_turn(shard, now_ns)) {
			now_ns = lap_end(shard);
			idle_turns = 0;
			if (!shard->core.drowsy)
				busy_ns = now_ns;
		} else if (shard->core.drowsy || ++idle_turns % IDLE_TURNS_PER_CLOCK == 0) {
			if (shard->core.drowsy && shard_try_sleep(shard))
				sleep_for(core, time_until(sleep_prepare(core)));
			else if (shard->core.drowsy)
				sched_yield(); /* A sender was preempted in mid-record. */
			now_ns = monotonic_now();
			lap_begin(shard, now_ns);
			shard->core.drowsy =
				now_ns - busy_ns >= SPIN_NS && !load_relaxed(&core->spins);
		}
	}
}

/* The crews' threads take the mutex between turns, so it is never held for longer than one. */
static void take_turns_for_crews(struct node_core *core)
{
	struct shard *shard = core->shard;
	struct pollfd sources = { .fd = shard->core.sources.fd, .events = POLLIN };

	for (bool is_asleep = false; !load_relaxed(&core->is_done);) {
		pthread_mutex_lock(&shard->turn_lock);
		if (is_asleep)
			sleep_for(core, 0);
		shard->core.drowsy = true;
		is_asleep = !shard_turn(shard, monotonic_now()) && shard_try_sleep(shard);
		uint64_t wait_ns = is_asleep ? time_until(sleep_prepare(core)) : 0;
		struct timespec wait = timespec_from(wait_ns);

		pthread_mutex_unlock(&shard->turn_lock);
		if (is_asleep)
			ppoll(&sources, 1, wait_ns == NEVER ? NULL : &wait, NULL);
		else
			sched_yield();
	}
}

static void *run(void *argument)
{
	struct launch *launch = argument;
	struct node_core *core = launch->core;
	char name[16];

	(void)snprintf(name, sizeof(name), "ringpost/%u", core->shard->index);
	prctl(PR_SET_NAME, name);
	prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
	bool is_for_crews = core->role == ROLE_CREWS;
	int status = 0;

	if (core->lent.owner)
		node_core_reopen_queue(core);
	else
		status = launch->status = node_core_join(core, launch->error);
	sem_post(&launch->is_ready);
	if (status < 0)
		return NULL;
	if (is_for_crews)
		take_turns_for_crews(core);
	else
		take_turns(core);
	node_core_close_queue(core);
	return NULL;
}

/* The application's signals are never delivered to the library's threads. */
int thread_create(pthread_t *thread, const cpu_set_t *cpus, void *(*function)(void *),
		  void *argument, struct rpost_error *error)
{
	pthread_attr_t attributes;
	sigset_t blocked;

	sigfillset(&blocked);
	for (const int *fault =
		     (const int[]){ SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF, 0 };
	     *fault; fault++)
		sigdelset(&blocked, *fault);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &blocked);
	pthread_attr_setaffinity_np(&attributes, sizeof(*cpus), cpus);
	int status = -pthread_create(thread, &attributes, function, argument);
	size_t cpu = 0;

	pthread_attr_destroy(&attributes);
	while (cpu < CPU_SETSIZE - 1 && !CPU_ISSET(cpu, cpus))
		cpu++;
	if (status == -EINVAL)
		return fail(
			error, status,
			"CPU %zu is not there, or this process may not use it (%ld are online); "
			"choose cpus from those that lscpu lists and its cpuset allows",
			cpu, sysconf(_SC_NPROCESSORS_ONLN));
	if (status < 0)
		return fail(error, status,
			    "cannot start a thread (%s); raise the limit on processes, or on "
			    "locked memory if memory is locked",
			    strerrordesc_np(-status));
	return 0;
}

int thread_start(struct node_core *core, const cpu_set_t *cpus, struct rpost_error *error)
{
	struct launch launch = { .core = core, .error = error };

	sem_init(&launch.is_ready, 0, 0);
	int status = thread_create(&core->thread, cpus, run, &launch, error);

	if (status == 0) {
		while (sem_wait(&launch.is_ready) < 0)
			continue;
		status = launch.status;
		if (status < 0)
			pthread_join(core->thread, NULL);
	}
	sem_destroy(&launch.is_ready);
	return status;
}

static void *do_nothing(void *argument)
{
	return argument;
}

/* A named CPU need not be in the caller's own mask, since isolated ones never are. So try it. */
int thread_check_cpu(uint16_t cpu, struct rpost_error *error)
{
	pthread_t thread;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	int status = thread_create(&thread, &cpus, do_nothing, NULL, error);

	if (status == 0)
		pthread_join(thread, NULL);
	return status;
}
