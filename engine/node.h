/* A node: a dispatcher, a device, and the cores that run them.
 *
 * node_build() can make one with no threads, which the simulator drives turn by
 * turn. rpost_node_open() adds a real device and a thread for each core. */
#pragma once

#include <sched.h>

#include "endpoint/shard.h"
#include "lent.h"
#include "settings.h"

#define NO_CPU (-1)

enum role {
	ROLE_SHARED,
	ROLE_DEDICATED,
	ROLE_LENT,   /* added by the application; it gets only the endpoints that name it */
	ROLE_CREWS,  /* serves the blocking endpoints */
	ROLE_VACANT, /* waits for a dedicated endpoint; its links and outboxes live on meanwhile */
};

struct node_core {
	struct rpost_node *node;
	struct shard *shard;
	atomic_bool spins;
	bool has_queue;

	/* Under the node's `placement` lock. */
	enum role role;
	int cpu;
	uint32_t endpoints;
	bool has_thread;
	pthread_t thread;

	struct rpost_core lent;

	/* Closing. */
	struct trigger on_closing;
	struct timer closing_timer;
	atomic_bool is_flushed;
	atomic_bool is_done; /* it needs no more turns */
};

struct rpost_node {
	struct dispatcher dispatcher;
	struct node_core *cores[CORES_MAX];
	bool has_threads;
	bool locks_memory;

	pthread_mutex_t placement; /* taken before the dispatcher's lock */
	struct cpu_plan plan;
	cpu_set_t allowed;
	struct node_core *crews_core;
	struct rpost_ref own; /* the nameless endpoint that runs the node's tasks */

	uint64_t linger_end_ns;
	uint64_t end_waits_ns;
	bool is_overdue;
	struct event stopped;
};

struct node_parts {
	const struct settings *settings;
	struct device *device; /* the node's, even on failure */
	uint8_t seed[SEED_BYTES];
	uint64_t (*clock)(const void *context);
	const void *clock_context;
	struct simulation *simulation;
	bool has_threads;
	bool is_lent; /* the calling thread is the first core */
};

/* Makes the node and starts its first cores. */
int node_build(const struct node_parts *parts, struct rpost_node **built,
	       struct rpost_error *error);

/* Once every core is done, and its thread joined. */
void node_free(struct rpost_node *node);

/* On the core's thread. Opens its queue, if the device has one to spare, and makes it known to the
 * other cores. -ESHUTDOWN if it is too late for that. */
int node_core_join(struct node_core *core, struct rpost_error *error);
void node_core_close_queue(struct node_core *core);

/* On the core's new thread, under the placement lock. If it fails, it shuts the node down. */
void node_core_reopen_queue(struct node_core *core);

static inline struct node_core *node_core_of(struct core *core)
{
	const struct shard *shard = container_of(core, struct shard, core);

	return shard->dispatcher->node->cores[shard->index];
}

static inline bool node_is_done(const struct rpost_node *node)
{
	return node->cores[0]->is_done;
}

/* placement.c. All but the first two are under the placement lock. */
int placement_start(struct rpost_node *node, bool is_lent, struct rpost_error *error);
void placement_vacate(struct shard *shard);

/* Counts an endpoint on the core that it chooses, until placement_leave(). */
int placement_choose(struct rpost_node *node, const struct rpost_endpoint_options *options,
		     struct node_core **chosen, struct rpost_error *error);
void placement_leave(struct node_core *core);

/* Adds a core that the calling thread is lent as; and starts a thread for one whose loan ends. */
int placement_add_lent(struct rpost_node *node, struct node_core **added,
		       struct rpost_error *error);
int placement_give_thread(struct node_core *core, struct rpost_error *error);

/* Where unpinned threads run. */
cpu_set_t placement_free_cpus(const struct rpost_node *node);

/* thread.c. Returns once the thread has opened its queue and published the core. */
int thread_start(struct node_core *core, const cpu_set_t *cpus, struct rpost_error *error);
int thread_create(pthread_t *thread, const cpu_set_t *cpus, void *(*function)(void *),
		  void *argument, struct rpost_error *error);
int thread_check_cpu(uint16_t cpu, struct rpost_error *error);

/* sleep.c. After shard_try_sleep(): makes the core's sources complete, and returns when it must
 * wake at the latest. */
uint64_t sleep_prepare(struct node_core *core);

/* Marks the core awake, and runs the callbacks of the sources that were found ready. Every sleep
 * ends here. */
void sleep_end(struct node_core *core);

/* Waits for the core's sources, and ends the sleep. */
void sleep_for(struct node_core *core, uint64_t wait_ns);

/* memory.c */
#define MEMLOCK_REMEDY                                                                   \
	"raise the limit (ulimit -l, or LimitMEMLOCK= under systemd), give the program " \
	"CAP_IPC_LOCK, or set memory to lazy"
int memory_lock(struct rpost_node *node, struct rpost_error *error);
void memory_touch_stack(const struct rpost_node *node);

/* keys.c. Logs what is unsafe about a node that has just opened. */
void keys_warn(const struct dispatcher *dispatcher, const struct settings *settings);

/* closing.c */
int node_result(const struct rpost_node *node);
void closing_prepare(struct node_core *core);
void closing_note_stop(struct shard *shard);

/* drivers.c */
/* Fails as device_open() would for options that disagree, and loads and opens nothing. */
int device_check(const struct settings *settings, struct rpost_error *error);
int device_open(const struct settings *settings, struct device **device, struct rpost_error *error);
