/* An endpoint's state, and the dispatcher's register of names.
 *
 * reader.c runs it, lifecycle.c takes it from on_start to on_destroy, and commands.c is how other
 * threads steer it. Apart from what is under the lock, only its core touches it. */
#pragma once

#include "link/credit.h"
#include "mailbox.h"
#include "stats/laps.h"
#include "traits.h"

enum __attribute__((packed)) endpoint_phase {
	ENDPOINT_NEW,
	ENDPOINT_RUNNING,
	ENDPOINT_RESTARTING, /* waits for its children to terminate */
	ENDPOINT_CLOSING,    /* has handled what it had accepted, and waits for its children */
	ENDPOINT_STOPPING,   /* on_stop is running, or has put the end off */
	ENDPOINT_ENDING,     /* buries what is left */
};

enum order {
	ORDER_START = 1 << 0,
	ORDER_CLOSE = 1 << 1,
	ORDER_FINISH = 1 << 2,
};

/* Room that is set aside for what must not fail, and that most endpoints leave untouched for most
 * of their lives. Until it is written it is only address space (local-spawn). */
struct annex {
	struct parcel close_marker; /* where the close request stands in line */
	struct timer hold_timer;    /* these two while a letter is held */
	struct rpost_endpoint *holder;
};

struct rpost_endpoint {
	/* All that a plain message needs. */
	char *name; /* in its card, and the key in the dispatcher's names */
	struct dispatcher *dispatcher;
	struct shard *shard;
	struct mailbox *mailbox;
	uint64_t id;
	rpost_handler_fn *handler;
	struct parcel *held;
	void *state;

	const struct traits *traits;
	struct annex *annex;
	bool is_stuck; /* it has left a letter in place, and is kicked when it can go on */
	bool refuses_asks;
	bool has_started;
	bool has_reached_close;
	bool is_in_on_stop;
	bool has_aborted_children;
	enum endpoint_phase phase;
	uint32_t inflows_waiting; /* those with letters set aside until their route has room */
	struct list asks;
	struct list waiters;
	struct list inflows;
	struct list open_inflows;
	struct list by_shortage; /* on its core's `short_of_credit` */
	struct list starved;	 /* inflows that wait for the budget, in order */
	struct budget budget;
	struct list timers;	  /* tasks whose time has not come */
	void *watches;		  /* a tsearch() tree of what it watches */
	struct list peer_watches; /* by other nodes' endpoints */
	struct crew *crew;	  /* its threads, if it is a blocking one */
	rpost_handler_fn **handlers_before;
	uint32_t handlers_before_count;
	int restart_failure;
	uint32_t restarts;
	uint64_t restarts_since_ns;

	/* Written under the lock. */
	uint32_t orders;
	int cause;     /* the termination's result so far */
	int escalated; /* a child's failure that is now its own */
	bool is_named;
	bool is_serving;
	bool is_put_off;
	bool takes_children;
	uint32_t incarnation; /* counts restarts */
	struct rpost_fence fence;
	struct rpost_endpoint *parent; /* outlives it */
	struct list children;
	struct list by_parent;
	struct list by_listeners;
	struct list watchers;
	struct list awaiting; /* futures of its termination */
	struct list cancelled_tasks;
};

static_assert(sizeof(struct rpost_endpoint) <= 7 * CACHE_LINE, "each line counts (local-spawn)");

/* The endpoint whose callback this thread is in, if any. */
extern THREAD_LOCAL struct rpost_endpoint *endpoint_current;

/* Returns the one that it replaces. */
static inline struct rpost_endpoint *endpoint_enter(struct rpost_endpoint *endpoint)
{
	struct rpost_endpoint *outer = endpoint_current;

	endpoint_current = endpoint;
	return outer;
}

static inline struct endpoint_card *endpoint_card_of(const struct rpost_endpoint *endpoint)
{
	return container_of(endpoint->name, struct endpoint_card, name);
}

/* On its core, before any of its callbacks. */
HOT_INLINE void endpoint_note_run(const struct rpost_endpoint *endpoint)
{
	lap_note(endpoint->shard, endpoint->id);
}

/* A run of messages moves only the core's count. This gives what that has of other endpoints, from
 * which endpoint_count_run() works out this one's. */
HOT_INLINE uint64_t endpoint_begin_run(const struct rpost_endpoint *endpoint)
{
	endpoint_note_run(endpoint);
	return load_relaxed(&endpoint->shard->card->counters.messages_handled) -
	       load_relaxed(&endpoint_card_of(endpoint)->messages_handled);
}

HOT_INLINE void endpoint_count_run(const struct rpost_endpoint *endpoint, uint64_t others)
{
	store_relaxed(&endpoint_card_of(endpoint)->messages_handled,
		      load_relaxed(&endpoint->shard->card->counters.messages_handled) - others);
}

/* The running endpoint, unless the mailbox is another node's. */
static inline struct rpost_endpoint *endpoint_sending_to(const struct mailbox *mailbox)
{
	struct rpost_endpoint *endpoint = endpoint_current;

	return endpoint && likely(endpoint->dispatcher == mailbox->dispatcher) ? endpoint : NULL;
}

/* Takes the slot that ask_next() gave, for an ask that ends in one of the endpoint's callbacks. */
HOT_INLINE void endpoint_open_ask(struct rpost_endpoint *endpoint, struct ask *ask,
				  enum ask_kind kind, uint64_t timeout_ns,
				  rpost_result_fn *on_result, void *context)
{
	ask_open(&endpoint->shard->asks, ask, kind, timeout_ns);
	ask_set_owner(ask, endpoint, &endpoint->asks);
	ask->on_result = on_result;
	ask->context = context;
}

HOT_INLINE void ask_call_back(const struct ask *ask, const struct rpost_result *result)
{
	struct rpost_endpoint *outer = endpoint_enter(ask->owner);

	endpoint_note_run(ask->owner);
	ask->on_result(ask->owner, result, ask->context);
	endpoint_enter(outer);
}

/* As ask_end(), for an ASK_CALLBACK that has its reply. */
HOT_INLINE void ask_end_in_reply(struct shard *shard, struct ask *ask, const void *data,
				 size_t size)
{
	ask_free(shard, &shard->asks, ask);
	ask_call_back(ask, &(struct rpost_result){
				   .may_have_run = true, .text = "", .data = data, .size = size });
}

/* Where an endpoint's outboxes go. A blocking one's are on core 0, which it cannot hold up. */
static inline struct shard *endpoint_home_of(const struct rpost_endpoint *endpoint)
{
	return endpoint->crew ? endpoint->dispatcher->shards[0] : endpoint->shard;
}

/* The core that the calling thread is lent as, or else the first. */
static inline struct shard *shard_of_thread(const struct dispatcher *dispatcher)
{
	for (struct core *core = cores_lent; core; core = core->next_lent)
		if (container_of(core, struct shard, core)->dispatcher == dispatcher)
			return container_of(core, struct shard, core);
	return dispatcher->shards[0];
}

/* Where the caller's outboxes go. */
static inline struct shard *endpoint_home(const struct dispatcher *dispatcher)
{
	const struct rpost_endpoint *endpoint = endpoint_current;

	return endpoint && endpoint->dispatcher == dispatcher ? endpoint_home_of(endpoint)
							      : shard_of_thread(dispatcher);
}

static inline bool fence_is_set(struct rpost_fence fence)
{
	return fence.high | fence.low;
}

/* The options are whole and checked. */
struct spawn {
	struct shard *shard;
	const char *name;
	const struct rpost_endpoint_options *options;
	struct rpost_endpoint *parent;
	struct crew *crew;
};

/* May lock. -EEXIST or -ESHUTDOWN if the endpoint could not be registered now. */
int endpoint_check_spawn(struct dispatcher *dispatcher, const struct spawn *spawn,
			 struct rpost_error *error);
int endpoint_spawn(const struct spawn *spawn, struct rpost_ref *ref, struct rpost_error *error);

/* Once nothing refers to it, and it has released its traits. */
void endpoint_free(struct rpost_endpoint *endpoint);

/* Under the lock. */
void endpoint_give_up_name(struct rpost_endpoint *endpoint);

/* What a lookup learns of an endpoint. This is also a FRAME_LOOKUP's reply. */
struct finding {
	uint64_t id;
	uint32_t version;
	char interface[RPOST_INTERFACE_MAX + 1]; /* empty if it declares none */
	uint32_t unused;
};

/* May lock. False unless an endpoint that is not closing has this name. */
bool endpoint_find(struct dispatcher *dispatcher, const char *name, bool for_peer,
		   struct finding *finding);
bool endpoint_find_locked(struct dispatcher *dispatcher, const char *name, bool for_peer,
			  struct finding *finding);

/* May lock. The endpoint with this id, unless it is local only. Only its core may use it. */
struct rpost_endpoint *endpoint_if_public(struct dispatcher *dispatcher, uint64_t id);

/* As mailbox_lock(), for an endpoint that has not terminated. */
struct rpost_endpoint *endpoint_lock(struct rpost_ref ref);

static inline bool ref_is_local_endpoint(struct rpost_ref ref)
{
	return ref.mailbox && id_is_endpoint(ref.id);
}
