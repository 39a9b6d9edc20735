#include "lookup.h"

#include "answer.h"
#include "error.h"
#include "future.h"
#include "link/keyed.h"
#include "remote/outbox.h"
#include "remote/replies.h"
#include "text.h"

#define RETRY_MIN_NS (2 * MILLISECOND)
#define RETRY_MAX_NS (100 * MILLISECOND)
/* How long each of a host's addresses is dialled for at first. It doubles with every round. */
#define ATTEMPT_MIN_NS (50 * MILLISECOND)
#define ATTEMPT_DOUBLINGS_MAX 5U

/* A lookup's answer. */
struct found {
	uint64_t endpoint_id;
	uint64_t peer_id; /* 0 on this node */
};

struct lookup {
	struct task task;
	struct list link; /* in the bucket of `query.node` */
	struct timer timer;
	struct dispatcher *dispatcher;
	uint64_t ask_id;
	uint64_t deadline_ns;
	uint64_t retry_ns;
	uint64_t attempt_end_ns; /* when the host's next address is due */
	uint32_t attempts;
	bool waits;
	bool is_asking;
	uint32_t peer_id;
	struct denial denial;
	int last_status; /* why the last attempt failed, or 0 */
	struct query query;
};

static const char *explain(const struct lookup *lookup, int status)
{
	if (lookup->last_status == -ENOENT)
		return "the node has no such endpoint; check the name, or wait for it to appear";
	if (status != -ESHUTDOWN && refusal_is_about_keys(lookup->denial.refusal))
		return refusal_explain_keys(lookup->denial.refusal);
	if (lookup->last_status == -ECONNREFUSED && lookup->denial.refusal == REFUSAL_OLD_VERSION)
		return "that node no longer speaks this version of the protocol; upgrade ringpost "
		       "here";
	if (lookup->last_status == -ECONNREFUSED && lookup->denial.refusal > REFUSAL_OLD_VERSION)
		return "that node refused for a reason that only a later ringpost knows; see its "
		       "log";
	if (lookup->last_status == -ECONNREFUSED)
		return "the node accepts no peers; give it a listen address";
	if (status == -ETIMEDOUT)
		return "no node answered in time; check that one listens there, and that UDP can "
		       "reach it on a path with an MTU of at least 576";
	return status_text(status);
}

static void end(struct lookup *lookup, const struct answer *answer)
{
	answer_post(lookup->dispatcher, lookup->ask_id, answer);
	/* One that is answered on the caller's thread was never listed or armed. */
	list_remove(&lookup->link);
	timer_disarm(&lookup->dispatcher->shards[0]->core.timers, &lookup->timer);
	free(lookup);
}

static void explain_fullness(const struct lookup *lookup, struct rpost_error *text)
{
	const struct denial *denial = &lookup->denial;

	error_write(text,
		    "cannot reach %s: %s node is at its limit of %u peers%s; raise peers_max %s",
		    lookup->query.text, denial->is_own ? "this" : "that", denial->peers_max,
		    denial->has_handshakes ? ", counting handshakes that have not finished" : "",
		    denial->is_own ? "here" : "there");
}

static void give_up(struct lookup *lookup, int status)
{
	struct rpost_error text;

	if (status == -ESHUTDOWN)
		lookup->last_status = 0;
	if (lookup->last_status == -ECONNREFUSED &&
	    lookup->denial.refusal == REFUSAL_TOO_MANY_PEERS)
		explain_fullness(lookup, &text);
	else
		error_write(&text, "cannot reach %s: %s", lookup->query.text,
			    explain(lookup, status));
	end(lookup,
	    &(struct answer){ .status = status, .data = text.text, .size = strlen(text.text) });
}

static void finish(struct lookup *lookup, const struct finding *finding)
{
	const struct found found = { finding->id, lookup->query.is_local ? 0 : lookup->peer_id };
	struct rpost_error text;
	int status = query_check(&lookup->query, finding, &text);

	if (status < 0)
		end(lookup, &(struct answer){ .status = status,
					      .data = text.text,
					      .size = strlen(text.text) });
	else
		end(lookup, &(struct answer){ .data = &found, .size = sizeof(found) });
}

static void try_again_in(struct lookup *lookup, uint64_t delay_ns)
{
	struct core *core = &lookup->dispatcher->shards[0]->core;

	timer_arm(&core->timers, &lookup->timer, MIN(core->now_ns + delay_ns, lookup->deadline_ns));
}

static void back_off(struct lookup *lookup)
{
	lookup->retry_ns = MIN(MAX(2 * lookup->retry_ns, RETRY_MIN_NS), RETRY_MAX_NS);
	try_again_in(lookup, lookup->retry_ns);
}

static void miss(struct lookup *lookup, int status)
{
	lookup->last_status = status;
	if (lookup->waits)
		back_off(lookup);
	else
		give_up(lookup, status);
}

static void take_answer(void *context, const struct answer *answer)
{
	struct lookup *lookup = context;
	struct finding finding = { 0 };

	lookup->is_asking = false;
	if (answer->status == 0 && answer->size >= sizeof(finding))
		memcpy(&finding, answer->data, sizeof(finding));
	finding.interface[RPOST_INTERFACE_MAX] = '\0';
	if (finding.id)
		finish(lookup, &finding);
	else if (answer->status == -ENOENT)
		miss(lookup, -ENOENT);
	else
		back_off(lookup); /* It may have restarted. The next step sees if time is up. */
}

static void ask_peer(struct lookup *lookup, struct peer *peer)
{
	struct shard *shard = lookup->dispatcher->shards[0];
	struct route *route = route_to(shard, peer, 0);
	struct ask *ask = ask_next(shard, &shard->asks, ASK_INTERNAL);

	if (!route || !ask) {
		back_off(lookup);
		return;
	}
	lookup->is_asking = true;
	lookup->peer_id = peer->local_id;
	ask_open_internal(&shard->asks, ask, lookup->deadline_ns - shard->core.now_ns, take_answer,
			  lookup);
	ask_set_sent(ask, route, &route->awaited);
	replies_send(route, &(struct frame){ .kind = FRAME_LOOKUP,
					     .word_count = 1,
					     .words = &ask->id,
					     .size = (uint32_t)strlen(query_name(&lookup->query)),
					     .body = query_name(&lookup->query) });
}

static void look_locally(struct lookup *lookup)
{
	struct finding finding;

	if (endpoint_find(lookup->dispatcher, query_name(&lookup->query), false, &finding))
		finish(lookup, &finding);
	else
		miss(lookup, -ENOENT);
}

/* A dial must outlast a late turn. Otherwise a core that is busy with many would start each afresh,
 * under a new id, before it had read the answer. */
static uint64_t dial_end(const struct lookup *lookup, uint64_t now_ns)
{
	uint64_t end_ns =
		MIN(now_ns + lookup->dispatcher->options.liveness_ns, lookup->deadline_ns);

	return MAX(end_ns, now_ns + 3 * RETRY_MAX_NS);
}

static struct list *bucket_of(struct dispatcher *dispatcher, const struct address *address)
{
	uint64_t hash = peerings_hash(&dispatcher->peerings, address, sizeof(*address));

	return &dispatcher->lookups[hash % count_of(dispatcher->lookups)];
}

static void turn_to(struct lookup *lookup, const struct address *node)
{
	lookup->query.node = *node;
	list_remove(&lookup->link);
	list_append(bucket_of(lookup->dispatcher, node), &lookup->link);
}

/* Picks the address to dial, and returns until when. A host's addresses are dialled one at a time,
 * so that a node that answers at several gets one peering. */
static uint64_t aim(struct lookup *lookup, uint64_t now_ns)
{
	struct query *query = &lookup->query;
	uint32_t count = query->nodes.count;

	assert(count > 0);
	for (uint32_t i = 0; i < count; i++) {
		if (count == 1 || peering_by_address(&lookup->dispatcher->peerings,
						     &query->nodes.at[i], PEERING_UP)) {
			turn_to(lookup, &query->nodes.at[i]);
			return dial_end(lookup, now_ns);
		}
	}
	if (now_ns >= lookup->attempt_end_ns) {
		uint32_t round = lookup->attempts / count;
		uint32_t index = lookup->attempts++ % count;
		uint64_t span_ns = ATTEMPT_MIN_NS << MIN(round, ATTEMPT_DOUBLINGS_MAX);

		turn_to(lookup, &query->nodes.at[index]);
		lookup->attempt_end_ns =
			now_ns + MIN(span_ns, (lookup->deadline_ns - now_ns) / (count - index));
	}
	return lookup->attempt_end_ns;
}

static void step(struct timer *timer)
{
	struct lookup *lookup = container_of(timer, struct lookup, timer);
	struct dispatcher *dispatcher = lookup->dispatcher;
	uint64_t now_ns = dispatcher->shards[0]->core.now_ns;
	struct peer *peer;

	if (dispatcher->phase >= NODE_FLUSHING) {
		give_up(lookup, -ESHUTDOWN);
	} else if (now_ns >= lookup->deadline_ns ||
		   ((lookup->ask_id & ASK_IS_FUTURE) &&
		    !future_is_pending(dispatcher, lookup->ask_id))) {
		give_up(lookup, -ETIMEDOUT);
	} else if (lookup->query.is_local) {
		look_locally(lookup);
	} else if (lookup->last_status == -ECONNREFUSED && !lookup->waits) {
		give_up(lookup, -ECONNREFUSED);
	} else {
		uint64_t until_ns = aim(lookup, now_ns);

		/* Armed first, since the dial may be refused on the spot and move it. */
		try_again_in(lookup, MIN(RETRY_MAX_NS, until_ns - now_ns));
		peer = peers_dial(dispatcher, &lookup->query.node, until_ns);
		if (peer) {
			timer_disarm(&dispatcher->shards[0]->core.timers, timer);
			ask_peer(lookup, peer);
		}
	}
}

bool lookups_retry(struct dispatcher *dispatcher, const struct address *address,
		   struct denial denial)
{
	const struct list *bucket = bucket_of(dispatcher, address);
	bool is_awaited = false;

	list_for_each(at, bucket) {
		struct lookup *lookup = container_of(at, struct lookup, link);

		if (lookup->is_asking || lookup->query.is_local ||
		    !address_equal(&lookup->query.node, address))
			continue;
		is_awaited = true;
		lookup->denial = denial;
		if (denial.is_hearsay)
			continue;
		lookup->query.is_local = denial.refusal == REFUSAL_SELF;
		lookup->last_status = denial.refusal && !lookup->query.is_local ? -ECONNREFUSED : 0;
		try_again_in(lookup, lookup->last_status && lookup->waits ? RETRY_MAX_NS : 0);
	}
	return is_awaited;
}

/* The routes are closed, so none is waiting for a peer's answer. */
void lookups_shut_down(struct dispatcher *dispatcher)
{
	for (size_t i = 0; i < count_of(dispatcher->lookups); i++)
		list_for_each(at, &dispatcher->lookups[i])
			give_up(container_of(at, struct lookup, link), -ESHUTDOWN);
}

static enum task_state begin(struct task *task)
{
	struct lookup *lookup = container_of(task, struct lookup, task);

	turn_to(lookup, &lookup->query.node);
	step(&lookup->timer);
	return TASK_DONE;
}

int lookup_start(struct dispatcher *dispatcher, const struct query *query, uint32_t flags,
		 uint64_t timeout_ns, uint64_t ask_id, struct rpost_error *error)
{
	struct finding finding;

	if (flags & ~RPOST_LOOKUP_RETRY)
		return fail(error, -EINVAL,
			    "the lookup flags %#x are unknown; pass 0 or RPOST_LOOKUP_RETRY",
			    flags);
	struct lookup *lookup = malloc(sizeof(*lookup));

	if (!lookup)
		return fail(error, -ENOMEM, "there is no memory for a lookup");
	*lookup = (struct lookup){ .task.run = begin,
				   .dispatcher = dispatcher,
				   .ask_id = ask_id,
				   .deadline_ns = dispatcher_deadline(dispatcher, timeout_ns),
				   .waits = flags & RPOST_LOOKUP_RETRY,
				   .query = *query };
	list_init(&lookup->link);
	timer_init(&lookup->timer, step);
	if (query->is_local && dispatcher->phase == NODE_OPEN) {
		if (endpoint_find(dispatcher, query_name(query), false, &finding)) {
			finish(lookup, &finding);
			return 0;
		}
		if (!lookup->waits) {
			miss(lookup, -ENOENT);
			return 0;
		}
	}
	dispatcher_lock(dispatcher);
	int status = dispatcher->phase == NODE_OPEN ? 0 : -ESHUTDOWN;
	if (status == 0)
		core_post(&dispatcher->shards[0]->core, &lookup->task);
	dispatcher_unlock(dispatcher);
	if (status == 0)
		return 0;
	free(lookup);
	return fail(error, status, "cannot look up %.600s: the node is closing", query->text);
}

void lookup_resolve(struct shard *shard, struct rpost_result *result)
{
	struct found found;

	if (result->status != 0)
		return;
	memcpy(&found, result->data, sizeof(found));
	result->size = 0;
	if (!found.peer_id) {
		result->ref = dispatcher_ref(shard->dispatcher, found.endpoint_id);
		return;
	}
	struct peer *peer = peer_by_id(shard->dispatcher, (uint32_t)found.peer_id);

	result->status = peer ? outbox_acquire(shard, peer, found.endpoint_id, &result->ref)
			 : shard->dispatcher->phase == NODE_OPEN ? -ECONNRESET
								 : -ESHUTDOWN;
	if (result->status < 0)
		result->text = status_text(result->status);
	if (peer)
		peer_release(peer);
}

void lookup_answer_peer(struct route *route, uint64_t ask_id, const char *name, uint32_t size)
{
	char terminated[RPOST_NAME_MAX + 1] = "";
	struct finding finding;

	if (!name_fault(name, size, RPOST_NAME_MAX) &&
	    endpoint_find(route->shard->dispatcher, memcpy(terminated, name, size), true, &finding))
		replies_send_bytes(route, ask_id, &finding, sizeof(finding));
	else
		replies_answer(route, ask_id, &(struct answer){ .status = -ENOENT });
}
