#include "endpoint.h"

#include <search.h>

#include "crew.h"
#include "error.h"
#include "handle.h"
#include "reader.h"

/* Credit for messages from other nodes: this much may be granted in advance, and half as much
 * again, and one message of any size, to senders that are waiting. */
#define ENDPOINT_ADVANCE_BYTES (32 * MIB)
#define HANDLERS_BEFORE_MAX 64

THREAD_LOCAL struct rpost_endpoint *endpoint_current;

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static struct rpost_endpoint *find_locked(struct dispatcher *dispatcher, const char *name)
{
	void **found = tfind((const void *)&name, &dispatcher->names, compare_names);

	return found ? container_of(*found, struct rpost_endpoint, name) : NULL;
}

bool endpoint_find_locked(struct dispatcher *dispatcher, const char *name, bool for_peer,
			  struct finding *finding)
{
	const struct rpost_endpoint *endpoint = find_locked(dispatcher, name);
	bool found = endpoint && !mailbox_is_ending(endpoint->mailbox) &&
		     !(for_peer && endpoint->traits->local_only);

	*finding = (struct finding){ .id = found ? endpoint->id : 0 };
	if (found && endpoint->traits->interface) {
		finding->version = endpoint->traits->interface->version;
		(void)snprintf(finding->interface, sizeof(finding->interface), "%s",
			       endpoint->traits->interface->name);
	}
	return found;
}

bool endpoint_find(struct dispatcher *dispatcher, const char *name, bool for_peer,
		   struct finding *finding)
{
	dispatcher_lock(dispatcher);
	bool found = endpoint_find_locked(dispatcher, name, for_peer, finding);

	dispatcher_unlock(dispatcher);
	return found;
}

struct rpost_endpoint *endpoint_lock(struct rpost_ref ref)
{
	struct mailbox *mailbox = mailbox_lock(ref);
	struct rpost_endpoint *endpoint = mailbox ? mailbox->endpoint : NULL;

	if (mailbox && !endpoint)
		dispatcher_unlock(mailbox->dispatcher);
	return endpoint;
}

struct rpost_endpoint *endpoint_if_public(struct dispatcher *dispatcher, uint64_t id)
{
	struct rpost_endpoint *endpoint = endpoint_lock(dispatcher_ref(dispatcher, id));

	if (!endpoint)
		return NULL;
	bool is_public = !endpoint->traits->local_only;

	dispatcher_unlock(dispatcher);
	return is_public ? endpoint : NULL;
}

void endpoint_give_up_name(struct rpost_endpoint *endpoint)
{
	if (endpoint->is_named)
		tdelete((const void *)&endpoint->name, &endpoint->dispatcher->names, compare_names);
	endpoint->is_named = false;
}

void endpoint_free(struct rpost_endpoint *endpoint)
{
	struct shard *shard = endpoint->shard;

	free((void *)endpoint->handlers_before);
	endpoint_card_give(shard, endpoint_card_of(endpoint));
	arena_give(shard->arena, endpoint->annex, sizeof(struct annex));
	arena_give(shard->arena, endpoint, sizeof(*endpoint));
}

static struct rpost_endpoint *endpoint_new(const struct spawn *spawn)
{
	struct dispatcher *dispatcher = spawn->shard->dispatcher;
	struct arena *arena = spawn->shard->arena;
	struct rpost_endpoint *endpoint = arena_take(arena, sizeof(*endpoint));
	struct annex *annex = arena_take(arena, sizeof(*annex));
	struct endpoint_card *card =
		endpoint && annex ? endpoint_card_take(spawn->shard, spawn->name) : NULL;

	if (!card) {
		arena_give(arena, annex, sizeof(*annex));
		arena_give(arena, endpoint, sizeof(*endpoint));
		return NULL;
	}
	*endpoint = (struct rpost_endpoint){
		.name = card->name,
		.dispatcher = dispatcher,
		.shard = spawn->shard,
		.state = spawn->options->state,
		.annex = annex,
		.budget = { .advance_max = ENDPOINT_ADVANCE_BYTES,
			    .max = ENDPOINT_ADVANCE_BYTES * 3 / 2 +
				   message_cost(dispatcher->options.message_max) },
		.crew = spawn->crew,
		.orders = spawn->options->explicit_start ? 0 : ORDER_START,
		.takes_children = true,
		.parent = spawn->parent,
	};
	struct list *lists[] = { &endpoint->asks,	  &endpoint->waiters,
				 &endpoint->inflows,	  &endpoint->starved,
				 &endpoint->timers,	  &endpoint->peer_watches,
				 &endpoint->children,	  &endpoint->by_parent,
				 &endpoint->by_listeners, &endpoint->watchers,
				 &endpoint->awaiting,	  &endpoint->cancelled_tasks,
				 &endpoint->open_inflows, &endpoint->by_shortage };

	for (size_t i = 0; i < count_of(lists); i++)
		list_init(lists[i]);
	return endpoint;
}

static int check_locked(struct dispatcher *dispatcher, const struct spawn *spawn)
{
	if (dispatcher->phase != NODE_OPEN || (spawn->parent && !spawn->parent->takes_children))
		return -ESHUTDOWN;
	return find_locked(dispatcher, spawn->name) ? -EEXIST : 0;
}

static int open_mailbox(struct rpost_endpoint *endpoint,
			const struct rpost_endpoint_options *options)
{
	struct mailbox *mailbox = mailbox_open(&(struct mailbox_options){
		.shard = endpoint->shard,
		.run = endpoint->crew ? crew_run : reader_run,
		.capacity = options->inbox_bytes,
		.size_max = (uint32_t)endpoint->dispatcher->options.message_max,
		.id_bits = options->fenced ? ID_FENCED : 0,
		.endpoint = endpoint,
	});

	if (!mailbox)
		return -ENOMEM;
	endpoint->mailbox = mailbox;
	endpoint->id = mailbox->id;
	mailbox->signals_seen = SIGNAL_COMMAND;
	mailbox->attention = ATTEND_HALT | (options->fenced ? ATTEND_FENCE : 0) |
			     (endpoint->crew ? ATTEND_CREW : 0);
	if (options->explicit_start && options->refuse_until_started)
		mailbox_set_gate(mailbox, true);
	return 0;
}

static int register_locked(struct rpost_endpoint *endpoint,
			   const struct rpost_endpoint_options *options)
{
	struct dispatcher *dispatcher = endpoint->dispatcher;

	endpoint->traits = traits_acquire(dispatcher, options);
	endpoint->is_named =
		tsearch((const void *)&endpoint->name, &dispatcher->names, compare_names);
	if (!endpoint->traits || !endpoint->is_named || open_mailbox(endpoint, options) < 0) {
		endpoint_give_up_name(endpoint);
		traits_release(dispatcher, endpoint->traits);
		return -ENOMEM;
	}
	endpoint->handler = endpoint->traits->on_message;
	if (endpoint->parent)
		list_append(&endpoint->parent->children, &endpoint->by_parent);
	if (endpoint->traits->on_peer)
		list_append(&dispatcher->listeners, &endpoint->by_listeners);
	dispatcher->endpoints_live++;
	card_publish(&endpoint_card_of(endpoint)->id, endpoint->id);
	return 0;
}

static int explain(int status, const char *name, struct rpost_error *error)
{
	if (status == -EEXIST)
		return fail(
			error, status,
			"the name \"%s\" is in use; choose another, or close that endpoint first",
			name);
	if (status == -ESHUTDOWN)
		return fail(error, status,
			    "the node or the parent is closing, and takes no new endpoints");
	return fail(error, status,
		    "there is no memory for the endpoint \"%s\", or the node has %u endpoints and "
		    "remote refs; close some, or lower inbox_bytes",
		    name, SLOTS_MAX);
}

int endpoint_check_spawn(struct dispatcher *dispatcher, const struct spawn *spawn,
			 struct rpost_error *error)
{
	dispatcher_lock(dispatcher);
	int status = check_locked(dispatcher, spawn);

	dispatcher_unlock(dispatcher);
	return status < 0 ? explain(status, spawn->name, error) : 0;
}

int endpoint_spawn(const struct spawn *spawn, struct rpost_ref *ref, struct rpost_error *error)
{
	struct dispatcher *dispatcher = spawn->shard->dispatcher;
	struct rpost_endpoint *endpoint = endpoint_new(spawn);

	if (!endpoint)
		return explain(-ENOMEM, spawn->name, error);
	dispatcher_lock(dispatcher);
	int status = check_locked(dispatcher, spawn);

	if (status == 0)
		status = register_locked(endpoint, spawn->options);
	if (status == 0) {
		/* Before it starts, so that its callbacks may read the caller's copy. */
		if (ref)
			*ref = rpost_self(endpoint);
		mailbox_start(endpoint->mailbox);
	}
	dispatcher_unlock(dispatcher);
	if (status == 0)
		return 0;
	endpoint_free(endpoint);
	return explain(status, spawn->name, error);
}

static void preset(struct rpost_endpoint_options *options, bool is_flink)
{
	options->explicit_start = is_flink;
	options->refuse_until_started = is_flink;
	options->survive_failed_start = !is_flink;
	options->serve_while_stopping = is_flink;
}

void rpost_preset_spark(struct rpost_endpoint_options *options)
{
	preset(options, false);
}

void rpost_preset_flink(struct rpost_endpoint_options *options)
{
	preset(options, true);
}

void *rpost_state(const struct rpost_endpoint *self)
{
	return self->state;
}

const void *rpost_methods(const struct rpost_endpoint *self)
{
	return self->traits->methods;
}

const struct rpost_interface *rpost_interface_of(const struct rpost_endpoint *self)
{
	return self->traits->interface;
}

struct rpost_ref rpost_self(const struct rpost_endpoint *self)
{
	return (struct rpost_ref){ self->mailbox, self->id };
}

struct rpost_ref rpost_parent(const struct rpost_endpoint *self)
{
	return self->parent ? rpost_self(self->parent) : (struct rpost_ref){ 0 };
}

const char *rpost_name(const struct rpost_endpoint *self)
{
	return self->name;
}

struct rpost_node *rpost_node_of(const struct rpost_endpoint *self)
{
	return self->dispatcher->node;
}

bool rpost_is_current(struct rpost_ref ref)
{
	return endpoint_current && endpoint_current->mailbox == ref.mailbox &&
	       endpoint_current->id == ref.id;
}

int rpost_become_instead(struct rpost_endpoint *self, rpost_handler_fn *handler)
{
	if (is_off_core())
		return ON_CORE(rpost_become_instead(self, handler));
	if (!handler)
		return -EINVAL;
	self->handler = handler;
	return 0;
}

int rpost_become(struct rpost_endpoint *self, rpost_handler_fn *handler)
{
	if (is_off_core())
		return ON_CORE(rpost_become(self, handler));
	if (!handler)
		return -EINVAL;
	if (self->handlers_before_count == HANDLERS_BEFORE_MAX)
		return -ENOSPC;
	if (!self->handlers_before)
		self->handlers_before = calloc(HANDLERS_BEFORE_MAX, sizeof(handler));
	if (!self->handlers_before)
		return -ENOMEM;
	self->handlers_before[self->handlers_before_count++] = self->handler;
	self->handler = handler;
	return 0;
}

int rpost_unbecome(struct rpost_endpoint *self)
{
	if (is_off_core())
		return ON_CORE(rpost_unbecome(self));
	if (self->handlers_before_count == 0)
		return -ENOENT;
	self->handler = self->handlers_before[--self->handlers_before_count];
	return 0;
}

/* Written on the core and under the lock, so either is enough to read it. */
int rpost_set_fence(struct rpost_endpoint *self, struct rpost_fence fence)
{
	if (self != endpoint_current)
		return -EPERM;
	if (!self->traits->fenced)
		return -EINVAL;
	if (is_off_core())
		return ON_CORE(rpost_set_fence(self, fence));
	dispatcher_lock(self->dispatcher);
	self->fence = fence;
	dispatcher_unlock(self->dispatcher);
	return 0;
}

struct rpost_fence rpost_fence_of(const struct rpost_endpoint *self)
{
	if (shard_current() == self->shard)
		return self->fence;
	dispatcher_lock(self->dispatcher);
	struct rpost_fence fence = self->fence;

	dispatcher_unlock(self->dispatcher);
	return fence;
}
