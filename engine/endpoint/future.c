#include "future.h"

#include "answer.h"
#include "endpoint.h"
#include "lookup.h"

/* A buffer up to this size stays with the slot, so that reuse calls no malloc(). */
#define BUFFER_KEPT_MAX (16 * KIB + 1) /* with a terminator */
#define SLEEPERS 64

enum phase {
	PENDING,
	WRITING,
	ABANDONED,
	DONE,
	PHASES
};

struct rpost_future {
	_Atomic uint64_t state; /* generation * PHASES + phase; 0 in a slot never used */
	_Atomic(struct event *) sleeper;
	struct dispatcher *dispatcher;
	uint64_t id;
	_Atomic uint64_t deadline_ns;
	bool is_unresolved;
	struct rpost_result result;
	char *buffer;
	size_t capacity;
	struct parcel *parcel; /* a large reply that came in one */
};

/* Threads sleep here rather than on their own stacks, since a waker may come after they have left.
 * Beyond this many they share, and wake each other needlessly. */
static struct event sleepers[SLEEPERS];
static atomic_uint sleepers_used;
static THREAD_LOCAL struct event *own_sleeper;

static uint64_t state_of(uint64_t id, enum phase phase)
{
	return (id & ASK_GENERATION_MASK) * PHASES + phase;
}

int futures_open(struct dispatcher *dispatcher)
{
	return pool_open(&dispatcher->futures, dispatcher->options.asks_max,
			 sizeof(struct rpost_future));
}

void futures_close(struct dispatcher *dispatcher)
{
	for (uint32_t i = 0; i < dispatcher->futures.used; i++) {
		struct rpost_future *future = pool_slot(&dispatcher->futures, i);

		free(future->buffer);
		if (future->parcel)
			parcel_free(future->parcel);
	}
	pool_close(&dispatcher->futures);
}

struct rpost_future *future_open(struct dispatcher *dispatcher, uint64_t timeout_ns, bool is_lookup)
{
	struct rpost_future *future = pool_take(&dispatcher->futures);

	if (!future)
		return NULL;
	future->id = future->id ? ask_id_next(future->id)
				: ASK_IS_FUTURE |
					  ask_id_make(0, pool_index(&dispatcher->futures, future));
	future->dispatcher = dispatcher;
	store_relaxed(&future->deadline_ns, dispatcher_deadline(dispatcher, timeout_ns));
	future->is_unresolved = is_lookup;
	store_relaxed(&future->sleeper, NULL);
	/* Release, paired with the exchange in begin_result(), which then reads the fields above.
	 */
	atomic_store_explicit(&future->state, state_of(future->id, PENDING), memory_order_release);
	return future;
}

uint64_t future_id(const struct rpost_future *future)
{
	return future->id;
}

int future_hand_over(struct rpost_future *future, int status, struct rpost_future **out)
{
	if (status < 0)
		rpost_future_release(future);
	*out = status < 0 ? NULL : future;
	return status;
}

static void give_back(struct rpost_future *future)
{
	if (future->parcel)
		parcel_free(future->parcel);
	future->parcel = NULL;
	if (future->capacity > BUFFER_KEPT_MAX) {
		free(future->buffer);
		future->buffer = NULL;
		future->capacity = 0;
	}
	pool_give(&future->dispatcher->futures, future);
}

/* True for the one caller that may write the result. */
static bool begin_result(struct rpost_future *future, uint64_t id)
{
	uint64_t pending = state_of(id, PENDING);

	return atomic_compare_exchange_strong(&future->state, &pending, state_of(id, WRITING));
}

static struct answer copy_answer(struct rpost_future *future, struct answer answer)
{
	if (answer.size == 0 || (future->parcel = answer_keep(&answer)))
		return answer;
	if (answer.size >= future->capacity) {
		free(future->buffer);
		future->buffer = malloc(answer.size + 1);
		future->capacity = future->buffer ? answer.size + 1 : 0;
		if (!future->buffer)
			return (struct answer){ .status = -ENOMEM, .may_have_run = true };
	}
	answer.data = memcpy(future->buffer, answer.data, answer.size);
	return answer;
}

static void end_result(struct rpost_future *future, const struct answer *answer)
{
	uint64_t id = future->id;
	struct answer copy = copy_answer(future, *answer);

	future->result = answer_result(&copy, future->buffer);
	/* Sequentially consistent, like the sleeper's store and its next look at the state, so
	 * one of us sees the other. From here the slot may be someone else's. */
	if (atomic_exchange(&future->state, state_of(id, DONE)) == state_of(id, ABANDONED)) {
		give_back(future);
		return;
	}
	struct event *sleeper = atomic_load(&future->sleeper);

	if (sleeper)
		event_wake(sleeper);
}

static bool try_fail(struct rpost_future *future, uint64_t id, int status)
{
	if (!begin_result(future, id))
		return false;
	end_result(future, &(struct answer){ .status = status, .may_have_run = true });
	return true;
}

void future_answer(struct dispatcher *dispatcher, uint64_t id, const struct answer *answer)
{
	struct rpost_future *future = pool_slot(&dispatcher->futures, ask_id_slot(id));

	if (!begin_result(future, id)) {
		atomic_fetch_add(&dispatcher->board.card->late_replies, 1);
	} else if (dispatcher_now(dispatcher) < future->deadline_ns) {
		end_result(future, answer);
	} else {
		/* The result does not depend on whether the owner happened to look in time. */
		atomic_fetch_add(&dispatcher->board.card->late_replies, 1);
		end_result(future, &(struct answer){ .status = -ETIMEDOUT, .may_have_run = true });
	}
}

bool future_is_pending(const struct dispatcher *dispatcher, uint64_t id)
{
	struct rpost_future *future = pool_slot(&dispatcher->futures, ask_id_slot(id));

	return future->state == state_of(id, PENDING);
}

bool future_is_awaited(const struct dispatcher *dispatcher, uint64_t id)
{
	struct rpost_future *future = pool_slot(&dispatcher->futures, ask_id_slot(id));

	return dispatcher_now(dispatcher) < future->deadline_ns &&
	       future_is_pending(dispatcher, id);
}

void futures_shut_down(struct dispatcher *dispatcher)
{
	for (uint32_t i = 0; i < dispatcher->futures.used; i++) {
		struct rpost_future *future = pool_slot(&dispatcher->futures, i);
		uint64_t state = future->state;

		if (state != 0 && state % PHASES == PENDING)
			try_fail(future, state / PHASES, -ESHUTDOWN);
	}
}

static bool is_done(const struct rpost_future *future)
{
	return future->state % PHASES == DONE;
}

const struct rpost_result *rpost_future_poll(struct rpost_future *future)
{
	if (!is_done(future) && dispatcher_now(future->dispatcher) >= future->deadline_ns)
		try_fail(future, future->id, -ETIMEDOUT);
	if (!is_done(future))
		return NULL;
	if (future->is_unresolved) {
		future->is_unresolved = false;
		lookup_resolve(shard_of_thread(future->dispatcher), &future->result);
	}
	return &future->result;
}

/* The index of one that has a result. Otherwise -EAGAIN and the earliest deadline, or -EINVAL. */
static int find_done(struct rpost_future *const futures[], size_t count, uint64_t now_ns,
		     uint64_t *deadline_ns)
{
	int status = -EINVAL;

	*deadline_ns = NEVER;
	for (size_t i = 0; i < count; i++) {
		struct rpost_future *future = futures[i];

		if (!future)
			continue;
		if (now_ns >= future->deadline_ns)
			try_fail(future, future->id, -ETIMEDOUT);
		if (is_done(future))
			return (int)i;
		*deadline_ns = MIN(*deadline_ns, future->deadline_ns);
		status = -EAGAIN;
	}
	return status;
}

static void set_sleeper(struct rpost_future *const futures[], size_t count, struct event *sleeper)
{
	for (size_t i = 0; i < count; i++)
		if (futures[i])
			atomic_store(&futures[i]->sleeper, sleeper);
}

struct awaited {
	struct rpost_future *const *futures;
	size_t count;
	size_t found;
};

static bool has_result(void *context)
{
	struct awaited *awaited = context;

	for (awaited->found = 0; awaited->found < awaited->count; awaited->found++)
		if (awaited->futures[awaited->found] &&
		    rpost_future_poll(awaited->futures[awaited->found]))
			return true;
	return false;
}

/* Each deadline is on its own node's clock. A wait that cannot end ends the first future. */
static int wait_in_simulation(struct rpost_future *const futures[], size_t count)
{
	struct simulation *simulation = futures[0]->dispatcher->simulation;
	struct awaited awaited = { futures, count, 0 };
	uint64_t limit_ns = NEVER;

	for (size_t i = 0; i < count; i++) {
		if (!futures[i] || futures[i]->deadline_ns == NEVER)
			continue;
		uint64_t deadline_ns = futures[i]->deadline_ns;
		uint64_t now_ns = dispatcher_now(futures[i]->dispatcher);

		limit_ns = MIN(limit_ns, deadline_ns - MIN(deadline_ns, now_ns));
	}
	if (simulation->run_until(simulation, has_result, &awaited, limit_ns) == 0)
		return (int)awaited.found;
	try_fail(futures[0], futures[0]->id, -EDEADLK);
	return 0;
}

int rpost_future_wait_any(struct rpost_future *const futures[], size_t count)
{
	size_t first = 0;

	if (core_current)
		return -EDEADLK;
	while (first < count && !futures[first])
		first++;
	if (first < count && futures[first]->dispatcher->simulation)
		return (int)first + wait_in_simulation(futures + first, count - first);
	if (!own_sleeper)
		own_sleeper = &sleepers[atomic_fetch_add(&sleepers_used, 1) % SLEEPERS];
	uint64_t spin_end_ns = monotonic_now() + event_spin_ns();

	for (bool is_sleeper = false;;) {
		uint32_t seen = event_read(own_sleeper);
		uint64_t now_ns = monotonic_now();
		uint64_t deadline_ns;
		int found = find_done(futures, count, now_ns, &deadline_ns);

		if (found != -EAGAIN) {
			if (is_sleeper)
				set_sleeper(futures, count, NULL);
			return found;
		}
		if (is_sleeper) {
			event_wait(own_sleeper, seen, deadline_ns);
		} else if (now_ns >= spin_end_ns) {
			set_sleeper(futures, count, own_sleeper);
			is_sleeper = true;
		}
	}
}

int rpost_future_wait(struct rpost_future *future)
{
	int status = rpost_future_wait_any(&future, 1);
	const struct rpost_result *result = status < 0 ? NULL : rpost_future_poll(future);

	return result ? result->status : status;
}

int rpost_future_wait_all(struct rpost_future *const futures[], size_t count)
{
	int first = core_current ? -EDEADLK : 0;

	for (size_t i = 0; i < count; i++) {
		int status = futures[i] ? rpost_future_wait(futures[i]) : 0;

		first = first ? first : status;
	}
	return first;
}

int rpost_future_cancel(struct rpost_future *future)
{
	uint64_t id = future->id;

	if (dispatcher_now(future->dispatcher) >= future->deadline_ns)
		try_fail(future, id, -ETIMEDOUT);
	if (try_fail(future, id, -ECANCELED))
		return 0;
	/* Whoever won is copying the result, which the caller may want to read at once. */
	while (future->state == state_of(id, WRITING))
		sched_yield();
	return -EALREADY;
}

void rpost_future_release(struct rpost_future *future)
{
	if (!future)
		return;
	uint64_t id = future->id;
	uint64_t writing = state_of(id, WRITING);

	if (!is_done(future))
		try_fail(future, id, -ECANCELED);
	/* If another thread is writing the result, it frees the slot when it has. */
	if (!atomic_compare_exchange_strong(&future->state, &writing, state_of(id, ABANDONED)))
		give_back(future);
}
