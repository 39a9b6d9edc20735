#include "alias.h"

#include "answer.h"
#include "endpoint.h"
#include "error.h"
#include "lookup.h"
#include "writable.h"

/* One attempt lasts a little longer after a longer pause, in case the path is merely slow. */
#define LOOK_NS (300 * MILLISECOND)
#define PAUSE_MIN_NS (2 * MILLISECOND)
#define PAUSE_MAX_NS (3 * SECOND)

struct alias {
	struct mailbox *mailbox;
	struct shard *home; /* of its targets' outboxes */
	struct timer timer;
	uint64_t pause_ns;
	bool is_looking;
	bool has_warned;
	uint32_t holders; /* under the lock */
	struct query query;
};

struct rpost_ref alias_target(struct rpost_ref ref)
{
	const struct mailbox *mailbox = ref.mailbox;
	uint64_t id = mailbox->target_id;

	/* Read second, so that the target was this generation's if the generation still is. */
	if (!id || !mpsc_is_open(&mailbox->inbox.mpsc, id_generation(ref.id)))
		return (struct rpost_ref){ 0 };
	return dispatcher_ref(mailbox->dispatcher, id);
}

/* Under the lock. False if it has a target already, or needs none. */
static bool set_target(struct mailbox *mailbox, uint64_t id)
{
	if (mailbox->target_id || mailbox->refusal)
		return false;
	atomic_store(&mailbox->target_id, id);
	waiters_wake(mailbox->dispatcher, ring_take_waiters(&mailbox->inbox.mpsc.ring));
	return true;
}

/* A name on this node is looked up on the spot, so a successor is reached with no refusal. */
static void look_locally(struct rpost_ref ref)
{
	struct mailbox *mailbox = mailbox_lock(ref);

	if (!mailbox)
		return;
	uint64_t id = query_find_locally(mailbox->dispatcher, &mailbox->alias->query);

	if (id)
		set_target(mailbox, id);
	dispatcher_unlock(mailbox->dispatcher);
}

int alias_resolve(struct rpost_ref ref, struct rpost_ref *target)
{
	const struct mailbox *mailbox = ref.mailbox;

	*target = alias_target(ref);
	if (!target->mailbox) {
		look_locally(ref);
		*target = alias_target(ref);
	}
	if (target->mailbox)
		return 0;
	if (mpsc_is_open(&mailbox->inbox.mpsc, id_generation(ref.id)) &&
	    mailbox->dispatcher->phase == NODE_OPEN)
		return -ENOTCONN;
	return mailbox_refusal(mailbox, ref.id);
}

bool alias_drop_if_dead(struct rpost_ref ref, struct rpost_ref target, int status)
{
	if (status != -ENOENT && status != -ECONNRESET)
		return false;
	struct mailbox *mailbox = mailbox_lock(ref);

	if (!mailbox)
		return false;
	bool is_first = mailbox->target_id == target.id;

	if (is_first) {
		atomic_store(&mailbox->target_id, 0);
		mailbox_signal(mailbox, SIGNAL_COMMAND);
	}
	dispatcher_unlock(mailbox->dispatcher);
	if (is_first)
		rpost_ref_release(target);
	return true;
}

static void wake(struct timer *timer)
{
	mailbox_kick(container_of(timer, struct alias, timer)->mailbox);
}

static void back_off(struct alias *alias)
{
	struct core *core = &alias->mailbox->shard->core;

	alias->pause_ns = MIN(MAX(2 * alias->pause_ns, PAUSE_MIN_NS), PAUSE_MAX_NS);
	timer_arm(&core->timers, &alias->timer, core->now_ns + alias->pause_ns);
}

static void take_answer(void *context, const struct answer *answer)
{
	struct alias *alias = context;
	struct dispatcher *dispatcher = alias->mailbox->dispatcher;
	struct rpost_result result = { .status = answer->status, .data = answer->data };

	alias->is_looking = false;
	lookup_resolve(alias->home, &result);
	dispatcher_lock(dispatcher);
	bool is_kept = result.status == 0 && set_target(alias->mailbox, result.ref.id);

	dispatcher_unlock(dispatcher);
	if (!is_kept)
		rpost_ref_release(result.ref);
	if (result.status == -EPROTOTYPE && !alias->has_warned)
		dispatcher_log(dispatcher, RPOST_LOG_WARNING, "%.*s", (int)answer->size,
			       (const char *)answer->data);
	alias->has_warned = result.status == -EPROTOTYPE;
	if (result.status < 0)
		back_off(alias);
	else
		alias->pause_ns = 0;
	mailbox_kick(alias->mailbox);
}

static void look(struct alias *alias)
{
	struct shard *shard = alias->mailbox->shard;
	struct ask *ask = ask_next(shard, &shard->asks, ASK_INTERNAL);

	alias->is_looking = ask && lookup_start(shard->dispatcher, &alias->query, 0,
						LOOK_NS + alias->pause_ns / 4, ask->id, NULL) == 0;
	if (alias->is_looking)
		ask_open_internal(&shard->asks, ask, PAUSE_MAX_NS, take_answer, alias);
	else
		back_off(alias);
}

static enum task_state run(struct task *task)
{
	struct mailbox *mailbox = mailbox_of(task);
	struct dispatcher *dispatcher = mailbox->dispatcher;
	struct alias *alias = mailbox->alias;
	struct timers *timers = &mailbox->shard->core.timers;

	dispatcher_lock(dispatcher);
	uint64_t target_id = mailbox->target_id;
	bool is_wanted = alias->holders > 0;
	bool is_freed = !is_wanted && !alias->is_looking && mailbox_try_free(mailbox);

	dispatcher_unlock(dispatcher);
	if (is_freed) {
		if (target_id)
			rpost_ref_release(dispatcher_ref(dispatcher, target_id));
		timer_disarm(timers, &alias->timer);
		free(alias);
		return TASK_DONE;
	}
	if (is_wanted && !target_id && !alias->is_looking && alias->timer.due_ns == NEVER &&
	    dispatcher->phase == NODE_OPEN)
		look(alias);
	return mailbox_park(mailbox, true);
}

int alias_open(struct dispatcher *dispatcher, const char *address,
	       const struct rpost_interface *interface, struct rpost_ref *ref,
	       struct rpost_error *error)
{
	struct alias *alias = calloc(1, sizeof(*alias));
	int status = alias ? query_make(dispatcher, address, interface, &alias->query, error)
			   : fail(error, -ENOMEM, "there is no memory for a ref");

	*ref = (struct rpost_ref){ 0 };
	if (status < 0) {
		free(alias);
		return status;
	}
	alias->home = endpoint_home(dispatcher);
	alias->holders = 1;
	timer_init(&alias->timer, wake);
	dispatcher_lock(dispatcher);
	status = dispatcher->phase == NODE_OPEN ? -ENOMEM : -ESHUTDOWN;
	if (dispatcher->phase == NODE_OPEN)
		alias->mailbox =
			mailbox_open(&(struct mailbox_options){ .shard = dispatcher->shards[0],
								.run = run,
								.capacity = RING_BYTES_MIN,
								.id_bits = ID_ALIAS,
								.alias = alias });
	if (alias->mailbox) {
		*ref = mailbox_ref(alias->mailbox);
		mailbox_start(alias->mailbox);
	}
	dispatcher_unlock(dispatcher);
	if (ref->mailbox)
		return 0;
	free(alias);
	return fail(error, status, "cannot make a ref to %.600s: %s", address, status_text(status));
}

void alias_retain(struct alias *alias)
{
	alias->holders += alias->holders > 0;
}

void alias_release(struct alias *alias)
{
	if (alias->holders == 1)
		alias_abandon(alias);
	else if (alias->holders > 1)
		alias->holders--;
}

void alias_abandon(struct alias *alias)
{
	alias->holders = 0;
	mailbox_refuse(alias->mailbox, -ENOENT);
	mailbox_signal(alias->mailbox, SIGNAL_CLOSE);
}

const char *alias_address(const struct alias *alias)
{
	return alias->query.text;
}
