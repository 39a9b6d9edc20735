/* The turns of lent cores: when their thread polls, and while it waits in a blocking call. */
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "node.h"
#include "stats/laps.h"

/* The most that one poll takes. Falling asleep after some work takes three. */
#define TURNS_PER_POLL 8

static struct node_core *core_of(const struct rpost_core *lent)
{
	return container_of(lent, struct node_core, lent);
}

static bool watch(int epoll_fd, int fd)
{
	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }) ==
	       0;
}

int polling_open(struct node_core *core)
{
	struct sources *sources = &core->shard->core.sources;
	struct rpost_core *lent = &core->lent;

	lent->alarm_ns = NEVER;
	lent->alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	lent->pending_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	lent->fd = epoll_create1(EPOLL_CLOEXEC);
	if (lent->alarm_fd < 0 || lent->pending_fd < 0 || lent->fd < 0 ||
	    !watch(lent->fd, lent->pending_fd) || !watch(lent->fd, sources->fd))
		return -errno;
	return sources_add_waker(sources, lent->alarm_fd);
}

void polling_close(struct node_core *core)
{
	const int fds[] = { core->lent.fd, core->lent.pending_fd, core->lent.alarm_fd };

	for (size_t i = 0; i < count_of(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
}

static void wake(struct node_core *core)
{
	if (core->lent.is_asleep)
		sleep_end(core);
	core->lent.is_asleep = false;
}

/* Each write is a new edge, so an edge-triggered caller comes back too. */
static void ask_for_poll(struct node_core *core)
{
	if (!core->lent.is_watched)
		return;
	core->lent.is_pending = true;
	(void)eventfd_write(core->lent.pending_fd, 1);
}

void polling_interrupt(struct node_core *core)
{
	wake(core);
	ask_for_poll(core);
}

/* The thread may have been away for any length of time, so each turn reads the clock. */
static bool turn(struct node_core *core, bool is_drowsy)
{
	wake(core);
	core->shard->core.drowsy = is_drowsy;
	uint64_t now_ns = monotonic_now();

	lap_begin(core->shard, now_ns);
	bool was_busy = shard_turn(core->shard, now_ns);

	if (core->shard->stopwatch.count > 0 || unlikely(core->shard->stopwatch.line[0]))
		stopwatch_glance(core->shard);
	core->lent.was_roused |= was_busy && !core->shard->core.drowsy;
	if (unlikely(load_relaxed(&core->is_done))) {
		core->lent.has_ended = true;
		node_core_close_queue(core);
		ask_for_poll(core);
	}
	return was_busy;
}

/* An alarm that is set too early stays, since a needless poll is rarer than a moved deadline. */
static void set_alarm(struct rpost_core *lent, uint64_t now_ns)
{
	if (lent->alarm_ns <= now_ns)
		lent->alarm_ns = NEVER;
	if (lent->deadline_ns >= lent->alarm_ns)
		return;
	lent->alarm_ns = MAX(lent->deadline_ns, 1); /* 0 would disarm it */
	timerfd_settime(lent->alarm_fd, TFD_TIMER_ABSTIME,
			&(struct itimerspec){ .it_value = timespec_from(lent->alarm_ns) }, NULL);
}

/* The look at the sources comes last: it clears the descriptor, and whatever it finds may be a
 * wake-up for this very sleep. */
static void try_sleep(struct node_core *core)
{
	if (!shard_try_sleep(core->shard))
		return;
	core->lent.is_asleep = true;
	core->lent.deadline_ns = sleep_prepare(core);
	set_alarm(&core->lent, core->shard->core.now_ns);
	if (sources_wait(&core->shard->core.sources, 0))
		wake(core);
}

/* Works until the core is asleep, but not for long. True if it did anything. */
static bool settle(struct node_core *core)
{
	bool has_worked = false;

	for (int i = 0; i < TURNS_PER_POLL && !core->lent.has_ended; i++) {
		if (turn(core, true))
			has_worked = true;
		else if (!core->lent.has_ended)
			try_sleep(core);
		if (core->lent.is_asleep)
			break;
	}
	return has_worked;
}

static int check_caller(const struct rpost_core *lent)
{
	if (unlikely(load_relaxed(&lent->owner) != lender_self()))
		return -EPERM;
	if (unlikely(core_current))
		return -EDEADLK;
	return unlikely(lent->has_ended) ? -ESHUTDOWN : 0;
}

int rpost_core_spin(struct rpost_core *core)
{
	int status = check_caller(core);

	if (status < 0)
		return status;
	if (unlikely(core->is_asleep))
		polling_interrupt(core_of(core));
	return turn(core_of(core), false);
}

int rpost_core_poll(struct rpost_core *core)
{
	int status = check_caller(core);

	if (status < 0)
		return status;
	if (!core->is_watched)
		return turn(core_of(core), false);
	bool has_worked = settle(core_of(core));

	if (!core->is_asleep) {
		ask_for_poll(core_of(core));
	} else if (core->is_pending) {
		core->is_pending = false;
		(void)eventfd_read(core->pending_fd, &(eventfd_t){ 0 });
	}
	return has_worked;
}

int rpost_core_fd(struct rpost_core *core)
{
	if (load_relaxed(&core->owner) != lender_self())
		return -EPERM;
	if (!core->is_watched) {
		core->is_watched = true;
		ask_for_poll(core_of(core));
	}
	return core->fd;
}

uint64_t rpost_core_deadline(const struct rpost_core *core)
{
	bool is_asleep = load_relaxed(&core->owner) == lender_self() && core->is_asleep &&
			 core_is_asleep(&core_of(core)->shard->core);

	return is_asleep ? core->deadline_ns : 0;
}

/* A blocking call's wait. Handlers cannot lend or take back, so its cores stay the same. */
struct wait {
	struct event_listener listener;
	uint32_t seen;
	uint64_t deadline_ns;
	bool spins;
	uint32_t count;
	struct node_core *cores[LENT_PER_THREAD_MAX];
};

static bool is_over(const struct wait *wait, uint64_t now_ns)
{
	return event_read(wait->listener.event) != wait->seen || now_ns >= wait->deadline_ns;
}

/* True if any of them was roused. */
static bool turn_all(const struct wait *wait, bool is_drowsy)
{
	bool was_roused = false;

	for (uint32_t i = 0; i < wait->count; i++) {
		struct node_core *core = wait->cores[i];

		core->lent.was_roused = false;
		if (is_drowsy)
			settle(core);
		else if (!core->lent.has_ended)
			turn(core, false);
		was_roused |= core->lent.was_roused;
	}
	return was_roused;
}

static void sleep_on_all(struct wait *wait)
{
	struct pollfd fds[LENT_PER_THREAD_MAX + 1] = { { wait->listener.fd, POLLIN, 0 } };
	struct timespec left = timespec_from(time_until(wait->deadline_ns));
	nfds_t count = 1;
	eventfd_t ignored;

	for (uint32_t i = 0; i < wait->count; i++) {
		const struct node_core *core = wait->cores[i];

		if (core->lent.is_asleep) {
			fds[count++] = (struct pollfd){ core->shard->core.sources.fd, POLLIN, 0 };
		} else if (!core->lent.has_ended) {
			sched_yield(); /* A sender was preempted in mid-record. */
			return;
		}
	}
	event_listen(&wait->listener);
	if (event_read(wait->listener.event) == wait->seen)
		ppoll(fds, count, wait->deadline_ns == NEVER ? NULL : &left, NULL);
	event_stop_listening(&wait->listener);
	if (fds[0].revents)
		(void)eventfd_read(fds[0].fd, &ignored);
}

static void take_turns(struct wait *wait)
{
	uint64_t now_ns = monotonic_now();
	uint64_t busy_ns = now_ns;

	do {
		bool is_drowsy = !wait->spins && now_ns - busy_ns >= SPIN_NS;
		bool was_busy = turn_all(wait, is_drowsy);

		if (is_drowsy && !was_busy)
			sleep_on_all(wait);
		now_ns = monotonic_now();
		if (was_busy)
			busy_ns = now_ns;
	} while (!is_over(wait, now_ns));
}

void polling_wait(struct event *event, uint32_t seen, uint64_t deadline_ns, int event_fd)
{
	struct wait wait = { .listener = { .event = event, .fd = event_fd },
			     .seen = seen,
			     .deadline_ns = deadline_ns };

	for (struct core *at = cores_lent; at; at = at->next_lent) {
		struct node_core *core = node_core_of(at);

		wait.cores[wait.count++] = core;
		wait.spins |= !core->lent.has_ended && load_relaxed(&core->spins);
	}
	take_turns(&wait);
	for (uint32_t i = 0; i < wait.count; i++)
		if (!wait.cores[i]->lent.is_asleep)
			ask_for_poll(wait.cores[i]);
}
