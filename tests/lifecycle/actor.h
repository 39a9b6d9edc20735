/* The fixture of the lifecycle tests, on top of the rig.
 *
 * An actor is an endpoint that keeps a trace of its callbacks, and a chore is a task that counts
 * its runs. A test's body is played once a round, and a round is a placement and a preset. After
 * each round every actor is ended and held to what all endpoints are promised: callbacks in its
 * serial context, on_stop at most once, on_destroy once and last, and each task released once.
 * Only the test's thread asserts. */
#pragma once

#include "rig.h"

/* ---- Rounds (rounds.c) ---- */

enum seat {
	SHARED = 1,
	DEDICATED = 2,
	BLOCKING = 4, /* on one thread */
	POOL = 8,     /* blocking, on POOL_THREADS */
};
enum preset {
	SPARK = 16,
	FLINK = 32,
};
#define POOL_THREADS 4U

/* Sets of rounds. One that names no placement has them all, and the same goes for presets. */
#define ALL 0
#define SERIAL (SHARED | DEDICATED | BLOCKING)
#define THREADED (BLOCKING | POOL)
#define ONCE (SHARED | SPARK)

struct round {
	enum seat seat;
	enum preset preset;
	uint32_t threads;
};
extern struct round this_round;

void rounds_play(unsigned int rounds, void (*body)(void));

/* Names the round in which a test failed. */
void rounds_report(void);

#define SUITE(suite) TestSuite(suite, .fini = rounds_report)

/* Takes the paths, the rounds, a suite, a name and perhaps settings, and then the body. */
#define RoundTest(paths, rounds, suite, name, ...)           \
	static void suite##_##name##_round(void);            \
	TESTS(paths, suite, name, __VA_ARGS__)               \
	{                                                    \
		rounds_play(rounds, suite##_##name##_round); \
	}                                                    \
	static void suite##_##name##_round(void)

/* The paths whose sender goes on while an actor on the first core waits at a gate. */
#define ON_APART(...)                                   \
	TEST_ON(OTHER_CORE, _across_cores, __VA_ARGS__) \
	ON_THREAD(__VA_ARGS__) ON_REMOTE(__VA_ARGS__)

/* ---- Actors (actor.c) ---- */

enum event {
	START = 1,
	MESSAGE,
	TASK,
	RESULT,
	NOTICE,
	ERROR,
	RESTART,
	STOP,
	DESTROY,
	EVENTS
};
#define GATE(event) (1U << (event))
#define TRACE_MAX 2048

/* The handler fails a message of this size with the actor's `failure`. */
#define POISON 13

struct actor;
typedef int actor_fn(struct actor *actor);
typedef int act_fn(struct actor *actor, const struct rpost_message *message);

struct actor {
	/* The test's choices, all optional. */
	const char *name;
	struct site *site;
	bool minor;	  /* leaves the one spare CPU to another: shared in a dedicated round */
	bool holds;	  /* holds messages while it is not started, whatever the preset */
	bool waits;	  /* for rpost_start(), whatever the preset */
	bool stops_later; /* calls rpost_defer_stop(), before `on_stop` */
	bool fenced;
	bool local_only;
	uint32_t inbox_bytes;
	struct rpost_supervision supervision;
	actor_fn *on_start, *on_restart, *on_stop;
	act_fn *act;	    /* by default, echoes asks */
	atomic_int failure; /* default -EIO */
	atomic_uint gates;  /* callbacks wait for as long as theirs is set */
	struct rpost_ref next;
	void *context;

	struct rpost_endpoint_options options;
	struct rpost_ref local;
	struct rpost_ref ref; /* as the sender has it, if the actor is at home */
	atomic_bool registered;

	/* Callbacks write these. One is counted and traced as it returns, which publishes notes. */
	struct rpost_endpoint *_Atomic self;
	atomic_uint entered[EVENTS], count[EVENTS];
	atomic_uint
		ticks[EVENTS]; /* when the last one returned, on a clock that all actors share */
	atomic_uint traced;
	atomic_uchar trace[TRACE_MAX];
	atomic_uint inside, alone_inside;
	const char *_Atomic breach; /* a promise that was broken */
	uint64_t next_type;
	atomic_int error, restart_cause, result, notice_reason;
	_Atomic int64_t error_type; /* of the message that on_error last got, or -1 for none */
	int64_t notes[16];
	struct rpost_ref noted_ref;
	struct rpost_token token;

	struct actor *older;
};

/* An actor with the round's options, not registered yet. */
#define DRAFT(...) actor_draft(&(struct actor){ __VA_ARGS__ })
struct actor *actor_draft(const struct actor *choices);

/* From any thread, or with a `parent` from its callbacks. Returns what spawning did. */
int actor_register(struct actor *actor, struct rpost_endpoint *parent);

/* Registered, and looked up by the sender. A RUNNING one is past on_start too. A PAUSED one was
 * running and holds its messages, and a CHILD is running. */
#define ACTOR(...) actor_spawn(DRAFT(__VA_ARGS__), NULL)
#define RUNNING(...) actor_start(ACTOR(__VA_ARGS__))
#define PAUSED(...) actor_pause(RUNNING(.holds = true, __VA_ARGS__))
#define CHILD(parent, ...) actor_start(actor_spawn(DRAFT(__VA_ARGS__), parent))
struct actor *actor_spawn(struct actor *actor, struct actor *parent);
struct actor *actor_start(struct actor *actor);
struct actor *actor_pause(struct actor *actor);

/* Runs `run` in the actor's serial context, untraced, and returns its result. */
int actor_run(struct actor *actor, actor_fn *run);

/* Shuts the gate for messages, and asks until each of the actor's threads waits at it. Returns the
 * first ask. */
struct outcome *actor_occupy(struct actor *actor);

/* Ends every actor and checks it. Returns whether any terminated with a failure. */
bool actors_end(void);

/* ---- Callbacks (callbacks.c) ---- */

void callbacks_install(struct rpost_endpoint_options *options);

/* Around the body of a traced callback. */
struct actor *actor_enter(struct rpost_endpoint *self, enum event event);
void actor_leave(struct actor *actor, enum event event);

/* A traced result callback, which notes the status in `result`. */
rpost_result_fn actor_on_result;

/* ---- Chores (chore.c) ---- */

struct chore {
	/* The test's choices, all optional. */
	uint64_t delay_ns, period_ns;
	int result;
	int (*act)(struct chore *chore);
	struct rpost_fence fence;
	bool unfenced;

	struct actor *actor; /* NULL on the node's own endpoint */
	struct rpost_task task;
	struct rpost_timer timer;
	uint64_t posted_ns;
	atomic_bool accepted;
	atomic_uint runs, releases;
	const char *_Atomic breach;
	struct chore *older;
};

#define CHORE(owner, ...) chore_draft(&(struct chore){ .actor = owner, __VA_ARGS__ })
struct chore *chore_draft(const struct chore *choices);

/* From any thread. They return what the engine's call did. */
int chore_schedule(struct chore *chore);
int chore_call(struct chore *chore, uint64_t timeout_ns, struct rpost_future **future);

/* A chore that must be accepted. */
#define SCHEDULE(...) chore_must_schedule(CHORE(__VA_ARGS__))
struct chore *chore_must_schedule(struct chore *chore);

void chores_check(void);

/* ---- Expectations (expect.c) ---- */

/* Waits for as many callbacks as `expected` has, such as "start message*3 stop", and compares. */
#define CHECK_TRACE(actor, expected) check_trace(actor, expected, PLACE(#actor))
void check_trace(struct actor *actor, const char *expected, const struct place *place);

/* Waits for the future and releases it. Its `text` and `data` are gone by then. */
struct rpost_result result_of(struct rpost_future *future);

/* Waits for the termination, and returns its cause. */
int end_of(struct actor *actor);

/* A tell and an ask are refused: by the call, or on the actor's node and with a dead letter. */
void expect_refusal(struct actor *actor, int status);

/* The ask fails with `status`, and says that it never ran. */
void expect_never_ran(struct outcome *ask, int status);

/* Sends a poisoned ask, which fails with the actor's `failure`. */
void poison(struct actor *actor);

/* Tells `count` messages and asks one more, and waits until all have reached the actor's node. */
struct outcome *send_backlog(struct actor *actor, uint32_t count);

bool name_is_taken(const char *name);

/* Hooks for actors. */
actor_fn return_failure;
