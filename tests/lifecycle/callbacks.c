/* An actor's callbacks. Each checks where and when it runs, waits at its gate, does what the test
 * chose and joins the trace. They run on the node's threads, so a broken promise is only noted. */
#include "actor.h"

static bool runs_alone(enum event event)
{
	return event == START || event == RESTART || event == STOP || event == DESTROY;
}

static void arrive(struct actor *actor, enum event event)
{
	unsigned int others = actor->inside++;
	unsigned int threads = actor->options.threads ? actor->options.threads : 1;

	if (others >= threads)
		actor->breach = "more callbacks ran at once than it has threads";
	if (runs_alone(event) ? actor->alone_inside++ > 0 || others > 0 : actor->alone_inside > 0)
		actor->breach = "a callback that runs alone had company";
	if (actor->entered[DESTROY] > 0)
		actor->breach = "a callback came after on_destroy";
	if (event != START && event != DESTROY && actor->count[START] == 0)
		actor->breach = "a callback came before on_start";
	actor->entered[event]++;
	while (actor->gates & GATE(event))
		nap(RPOST_MICROSECONDS(200));
}

struct actor *actor_enter(struct rpost_endpoint *self, enum event event)
{
	struct actor *actor = rpost_state(self);

	actor->self = self;
	if (!rpost_is_current(rpost_self(self)))
		actor->breach = "a callback ran outside its serial context";
	arrive(actor, event);
	return actor;
}

void actor_leave(struct actor *actor, enum event event)
{
	static atomic_uint clock;
	unsigned int place = actor->traced++;

	actor->ticks[event] = ++clock;
	actor->alone_inside -= runs_alone(event);
	actor->inside--;
	actor->count[event]++;
	if (place < TRACE_MAX)
		actor->trace[place] = (unsigned char)event;
}

static int on_start(struct rpost_endpoint *self)
{
	struct actor *actor = actor_enter(self, START);
	int status = actor->on_start ? actor->on_start(actor) : 0;

	actor_leave(actor, START);
	return status;
}

static void inspect(struct actor *actor, const struct rpost_message *message)
{
	if (!payload_intact(message->data, message->size, message->type))
		actor->breach = "a message was damaged";
	if (message->type >= TYPES_MAX)
		return;
	rig.fates[message->type]++;
	if (actor->options.threads > 1 || actor->act)
		return;
	if (message->type < actor->next_type)
		actor->breach = "messages came out of order";
	actor->next_type = (uint64_t)message->type + 1;
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct actor *actor = actor_enter(self, MESSAGE);
	int status = 0;

	inspect(actor, message);
	if (message->size == POISON)
		status = actor->failure;
	else if (actor->act)
		status = actor->act(actor, message);
	else if (message->is_ask)
		status = rpost_reply(message, message->data, message->size);
	actor_leave(actor, MESSAGE);
	return status;
}

static void on_error(struct rpost_endpoint *self, int failure, const struct rpost_message *message)
{
	struct actor *actor = actor_enter(self, ERROR);

	if (message && !payload_intact(message->data, message->size, message->type))
		actor->breach = "on_error got a damaged message";
	actor->error = failure;
	actor->error_type = message ? (int64_t)message->type : -1;
	actor_leave(actor, ERROR);
}

static void on_restart(struct rpost_endpoint *self, int failure)
{
	struct actor *actor = actor_enter(self, RESTART);

	actor->restart_cause = failure;
	if (actor->on_restart)
		(void)actor->on_restart(actor);
	actor_leave(actor, RESTART);
}

static void on_terminated(struct rpost_endpoint *self, struct rpost_ref ref, int reason)
{
	struct actor *actor = actor_enter(self, NOTICE);

	if (!rpost_ref_equal(ref, actor->next))
		actor->breach = "a notice named an endpoint that was not watched";
	actor->notice_reason = reason;
	actor_leave(actor, NOTICE);
}

void actor_on_result(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	struct actor *actor = actor_enter(self, RESULT);

	if (context != actor)
		actor->breach = "a result came with another context";
	actor->result = result->status;
	actor->noted_ref = result->ref;
	actor_leave(actor, RESULT);
}

static int on_stop(struct rpost_endpoint *self)
{
	struct actor *actor = actor_enter(self, STOP);

	if (actor->stops_later && rpost_defer_stop(self) != 0)
		actor->breach = "on_stop could not put the stop off";
	int status = actor->on_stop ? actor->on_stop(actor) : 0;

	actor_leave(actor, STOP);
	return status;
}

static void on_destroy(void *state)
{
	arrive(state, DESTROY);
	actor_leave(state, DESTROY);
}

void callbacks_install(struct rpost_endpoint_options *options)
{
	options->on_start = on_start;
	options->on_message = on_message;
	options->on_error = on_error;
	options->on_restart = on_restart;
	options->on_terminated = on_terminated;
	options->on_stop = on_stop;
	options->on_destroy = on_destroy;
}
