/* The model's endpoints: their random options, and the order of their callbacks. */
#include "records.h"

/* Few enough that names are taken and used again. */
#define NAMES 24

static void enter(struct member *member, bool alone)
{
	uint32_t threads = alone || !member->options.threads ? 1 : member->options.threads;

	EXPECT(member->model, member, RAISE(member->inside) < threads);
	EXPECT(member->model, member, PEEK(member->destroys) == 0);
	if (threads == 1)
		member->serial++;
	else
		EXPECT(member->model, member, member->serial > 0);
}

struct member *member_enter(struct rpost_endpoint *self)
{
	struct member *member = rpost_state(self);

	enter(member, false);
	EXPECT(member->model, member, rpost_is_current(rpost_self(self)));
	EXPECT(member->model, member, PEEK(member->starts) > 0);
	saw_if(PEEK(member->inside) > 1, SAW_CONCURRENT);
	if (whim(member->model, 3))
		make_move(member->model, self);
	return member;
}

void member_leave(struct member *member)
{
	LOWER(member->inside);
}

static void leave_alone(struct member *member)
{
	EXPECT(member->model, member, LOWER(member->inside) == 1);
}

static int on_start(struct rpost_endpoint *self)
{
	struct member *member = rpost_state(self);
	struct model *model = member->model;
	bool fails = whim(model, 12);

	enter(member, true);
	EXPECT(model, member, RAISE(member->starts) == PEEK(member->restarts));
	EXPECT(model, member, PEEK(member->stops) == 0 && !PEEK(member->failed_to_start));
	while (whim(model, 3))
		member_spawn(model, self);
	if (whim(model, 2))
		make_move(model, self);
	saw_if(fails, member->options.survive_failed_start ? SAW_SURVIVED_START : SAW_FAILED_START);
	POKE(member->failed_to_start, fails && !member->options.survive_failed_start);
	leave_alone(member);
	return fails ? -EPIPE : 0;
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct member *member = member_enter(self);
	bool is_stopping = PEEK(member->stops) > 0;

	EXPECT(member->model, member, !PEEK(member->failed_to_start));
	EXPECT(member->model, member,
	       !is_stopping || (member->options.serve_while_stopping && PEEK(member->stops_later)));
	saw_if(is_stopping, SAW_SERVED_WHILE_STOPPING);
	int status = letter_handle(member, message);

	member_leave(member);
	return status;
}

static void on_error(struct rpost_endpoint *self, int failure, const struct rpost_message *message)
{
	struct member *member = member_enter(self);

	EXPECT(member->model, member, failure < 0);
	/* Only handlers fail with this. */
	saw_if(failure == -EIO && !message, SAW_ESCALATION);
	member_leave(member);
}

static void on_terminated(struct rpost_endpoint *self, struct rpost_ref ref, int reason)
{
	(void)ref;
	saw_if(reason == 0, SAW_DEATH_NOTICE);
	member_leave(member_enter(self));
}

static void on_restart(struct rpost_endpoint *self, int failure)
{
	struct member *member = rpost_state(self);

	enter(member, true);
	saw(SAW_RESTART);
	EXPECT(member->model, member, failure < 0 && member->parent);
	EXPECT(member->model, member, RAISE(member->restarts) + 1 == PEEK(member->starts));
	EXPECT(member->model, member, PEEK(member->children) == 0 && PEEK(member->stops) == 0);
	leave_alone(member);
}

static int on_stop(struct rpost_endpoint *self)
{
	struct member *member = rpost_state(self);
	struct model *model = member->model;
	bool later = whim(model, 2);

	enter(member, true);
	EXPECT(model, member, RAISE(member->stops) == 0);
	EXPECT(model, member, PEEK(member->starts) > 0 && !PEEK(member->failed_to_start));
	EXPECT(model, member, PEEK(member->children) == 0);
	if (later) {
		saw(SAW_STOP_PUT_OFF);
		EXPECT(model, member, rpost_defer_stop(self) == 0);
		POKE(member->stops_later, true);
		member->needs_finish = true;
	}
	while (whim(model, 2))
		make_move(model, self);
	leave_alone(member);
	return !later && whim(model, 30) ? -EDOM : 0;
}

static void on_destroy(void *state)
{
	struct member *member = state;

	enter(member, true);
	EXPECT(member->model, member, PEEK(member->children) == 0);
	if (member->parent)
		LOWER(member->parent->children);
	RAISE(member->destroys);
	leave_alone(member);
}

static struct rpost_endpoint_options draw_options(struct model *model)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	options.on_start = on_start;
	options.on_message = on_message;
	options.on_error = on_error;
	options.on_terminated = on_terminated;
	options.on_restart = on_restart;
	options.on_stop = on_stop;
	options.on_destroy = on_destroy;
	options.inbox_bytes = 256U << draw(model, 6);
	options.explicit_start = draw(model, 3) == 0;
	options.refuse_until_started = draw(model, 2);
	options.survive_failed_start = draw(model, 2);
	options.serve_while_stopping = draw(model, 2);
	options.supervision.directive = draw(model, 2) ? RPOST_RESTART : draw(model, 4);
	options.supervision.restarts_max = draw(model, 4);
	if (model->host.has_threads && draw(model, 2)) {
		options.placement = RPOST_BLOCKING;
		options.threads = draw(model, 2) ? 1 : 3;
	} else {
		options.core = draw(model, 1 + model->host.cores);
	}
	return options;
}

/* The other node's ref stays zeroed if either node is too far gone to make one. */
static void publish(struct member *member)
{
	struct model *model = member->model;
	struct rpost_ref ref = member->refs[member->node];
	uint32_t other = 1 - member->node;
	struct rpost_packed_ref packed;

	if (rpost_ref_pack(ref, &packed) == 0)
		(void)rpost_ref_unpack(model->places[other].node, &packed, &member->refs[other]);
	if (draw(model, 2) ||
	    rpost_termination_future(ref, RPOST_FOREVER, &member->termination) != 0)
		member->termination = NULL;
	member->channel_node = draw(model, MODEL_NODES);
	if (draw(model, 3) == 0 &&
	    rpost_channel_open(member->refs[member->channel_node], 1024, &member->channel) == 0)
		member->channel_slot = SLOT_FULL;
	saw(member->parent ? SAW_CHILD : SAW_REGISTERED);
	saw_if(member->options.threads > 0, SAW_BLOCKING);
	POKE(member->needs_start, member->options.explicit_start);
	member->is_registered = true;
}

void member_spawn(struct model *model, struct rpost_endpoint *parent)
{
	uint32_t index = RAISE(model->member_count);
	char name[16];
	int status;

	if (index >= MEMBERS_MAX)
		return;
	struct member *member = &model->members[index];

	member->model = model;
	member->parent = parent ? rpost_state(parent) : NULL;
	member->node = parent ? member->parent->node : draw(model, MODEL_NODES);
	member->options = draw_options(model);
	member->options.state = member;
	(void)snprintf(name, sizeof(name), "%u", draw(model, NAMES));
	struct rpost_ref *ref = &member->refs[member->node];

	if (parent) {
		RAISE(member->parent->children);
		status = rpost_spawn_child(parent, name, &member->options, ref, NULL);
	} else {
		status = rpost_spawn(model->places[member->node].node, name, &member->options, ref,
				     NULL);
	}
	EXPECT(model, member, status == 0 || status == -EEXIST || status == -ESHUTDOWN);
	if (status == 0)
		publish(member);
	else if (parent)
		LOWER(member->parent->children);
	saw_if(status < 0, status == -EEXIST ? SAW_NAME_TAKEN : SAW_SPAWN_TOO_LATE);
}

void member_start(struct member *member)
{
	if (atomic_exchange(&member->needs_start, false))
		EXPECT(member->model, member, rpost_start(member->refs[member->node]) == 0);
}

void member_resume(struct member *member)
{
	if (atomic_exchange(&member->needs_resume, false))
		(void)rpost_retry_held(member->refs[member->node]);
}

void member_finish_stop(struct member *member)
{
	if (!atomic_exchange(&member->needs_finish, false))
		return;
	int status = draw(member->model, 30) ? 0 : -EDOM;

	saw_if(PEEK(member->destroys) == 0, SAW_STOP_FINISHED);
	EXPECT(member->model, member, rpost_finish_stop(member->refs[member->node], status) == 0);
}

static void check_termination(struct member *member, const struct rpost_result *result)
{
	EXPECT(member->model, member, result->status == 0 || result->status == -EREMOTEIO);
	EXPECT(member->model, member, PEEK(member->destroys) == 1);
	EXPECT(member->model, member, !PEEK(member->failed_to_start) || result->code < 0);
	saw_if(result->code < 0, SAW_FAILED_TERMINATION);
}

void member_collect(struct member *member)
{
	const struct rpost_result *result =
		member->termination ? rpost_future_poll(member->termination) : NULL;

	if (!result)
		return;
	/* A closing node ends every future once its time has run out. */
	if (result->status != -ESHUTDOWN || !PEEK(member->model->places[member->node].is_shut_down))
		check_termination(member, result);
	rpost_future_release(member->termination);
	member->termination = NULL;
}

void member_audit(struct member *member)
{
	bool has_started = PEEK(member->starts) > 0;

	EXPECT(member->model, member, PEEK(member->destroys) == member->is_registered);
	EXPECT(member->model, member, member->is_registered || member->serial == 0);
	EXPECT(member->model, member,
	       PEEK(member->stops) == (has_started && !PEEK(member->failed_to_start)));
	saw_if(member->is_registered && !has_started, SAW_NEVER_STARTED);
}
