/* The rest of the API, from the callbacks of a blocking endpoint. The other tests of this program
 * play their own calls in blocking rounds too. */
#include "actor.h"

SUITE(blocking);

#define ON_OUTWARD(...) ON_THREAD(__VA_ARGS__) ON_REMOTE(__VA_ARGS__)

/* An actor on the sender's node, whose `next` is a probe at home. */
static struct actor *caller_of(struct probe *probe)
{
	return RUNNING(.site = rig.away, .next = probe->ref);
}

static int keep(struct actor *actor, const struct rpost_message *message)
{
	actor->notes[0] = rpost_keep(message, &actor->token);
	actor->notes[1] = rpost_reply(message, NULL, 0);
	return 0;
}

static int use_token(struct actor *actor)
{
	return rpost_token_fail(actor->token, 7, "on second thoughts");
}

RoundTest(ON_EVERY, THREADED, blocking, replies_of_any_size_and_kept_ones_arrive)
{
	struct actor *keeper = RUNNING(.act = keep);
	struct actor *echo = RUNNING(.name = "echo");
	struct outcome *kept = rig_ask(keeper->ref, 8, 0);

	rig_expect_echo(echo->ref, 0);
	rig_expect_echo(echo->ref, 300 * KIB);
	CHECK_TRACE(keeper, "start message");
	CHECK_OK(keeper->notes[0]);
	CHECK_EQ(keeper->notes[1], -EALREADY);
	CHECK(!outcome_ended(kept));
	CHECK_OK(actor_run(keeper, use_token));
	CHECK_EQ(outcome_wait(kept), -EREMOTEIO);
	CHECK_HAS(kept->text, "second thoughts");
}

static int reply_and_sleep(struct actor *actor, const struct rpost_message *message)
{
	int status = rpost_reply(message, message->data, message->size);

	while (actor->gates & GATE(NOTICE))
		nap(RPOST_MILLISECONDS(1));
	return status;
}

RoundTest(ON_EVERY, THREADED | SPARK, blocking, a_reply_does_not_wait_for_its_handler_to_return)
{
	struct actor *actor = RUNNING(.act = reply_and_sleep, .gates = GATE(NOTICE));

	rig_expect_echo(actor->ref, 100);
	CHECK_EQ(actor->count[MESSAGE], 0);
}

static int say_nothing(struct actor *actor, const struct rpost_message *message)
{
	(void)actor;
	(void)message;
	return 0;
}

RoundTest(ON_EVERY, THREADED | SPARK, blocking, an_unanswered_ask_fails_at_once)
{
	struct actor *actor = RUNNING(.act = say_nothing);

	CHECK_EQ(outcome_wait(rig_ask(actor->ref, 8, RPOST_FOREVER)), -ENOMSG);
}

static int forward(struct actor *actor, const struct rpost_message *message)
{
	actor->notes[0] = rpost_sender(message, &actor->noted_ref);
	return rpost_forward(message, actor->next);
}

RoundTest(ON_EVERY, THREADED | SPARK, blocking, forwarding_keeps_the_sender_and_the_reply_target)
{
	struct probe *last = PROBE();
	struct actor *relay = RUNNING(.act = forward, .next = last->local);

	rig_expect_echo(relay->ref, 100);
	probe_expect(last, 1);
	CHECK_EQ(last->sender_node, rig.away->identity.id);
	CHECK_TRACE(relay, "start message");
	CHECK_EQ(relay->notes[0], rig.sender ? 0 : -ENOENT);
	if (rig.sender)
		rpost_ref_release(relay->noted_ref);
}

static int answer_the_sender(struct probe *probe, const struct rpost_message *message)
{
	struct rpost_ref sender;

	probe->notes[0] = rpost_sender(message, &sender);
	if (probe->notes[0] == 0) {
		probe->notes[1] = rpost_tell(sender, 0, NULL, 0);
		rpost_ref_release(sender);
	}
	return 0;
}

static int tell_next(struct actor *actor)
{
	return rpost_tell(actor->next, 0, NULL, 0);
}

RoundTest(ON_OUTWARD, THREADED | SPARK, blocking, a_tell_names_it_as_the_sender)
{
	struct probe *probe = PROBE(.act = answer_the_sender);
	struct actor *actor = caller_of(probe);

	CHECK_OK(actor_run(actor, tell_next));
	probe_expect(probe, 1);
	CHECK_OK(probe->notes[0]);
	CHECK_OK(probe->notes[1]);
	CHECK_TRACE(actor, "start message");
}

static int ask_next(struct actor *actor)
{
	return rpost_ask(actor->next, 0, NULL, 0, (uint64_t)actor->notes[0], actor_on_result,
			 actor);
}

static int flush_next(struct actor *actor)
{
	return rpost_flush(actor->next, 0, actor_on_result, actor);
}

RoundTest(ON_OUTWARD, THREADED | SPARK, blocking, asks_and_flushes_end_in_its_own_context)
{
	struct probe *probe = PROBE();
	struct actor *actor = caller_of(probe);

	CHECK_OK(actor_run(actor, ask_next));
	CHECK_TRACE(actor, "start result");
	CHECK_OK(actor->result);
	CHECK_OK(actor_run(actor, flush_next));
	CHECK_TRACE(actor, "start result*2");
	CHECK_OK(actor->result);
	actor->next = PAUSED(.name = "silent")->ref;
	actor->notes[0] = RPOST_MILLISECONDS(2);
	CHECK_OK(actor_run(actor, ask_next));
	CHECK_TRACE(actor, "start result*3");
	CHECK_EQ(actor->result, -ETIMEDOUT);
	CHECK_OK(actor_run(actor, flush_next));
	CHECK_TRACE(actor, "start result*4");
}

static int look_up(struct actor *actor)
{
	return rpost_lookup(actor->context, NULL, 0, 0, actor_on_result, actor, NULL);
}

RoundTest(ON_OUTWARD, THREADED | SPARK, blocking, a_lookup_ends_in_its_own_context)
{
	struct probe *probe = PROBE();
	struct actor *actor = caller_of(probe);

	actor->context = (char *)site_address(rig.home, probe->name);
	CHECK_OK(actor_run(actor, look_up));
	CHECK_TRACE(actor, "start result");
	CHECK_OK(actor->result);
	actor->next = actor->noted_ref;
	CHECK(rpost_ref_equal(actor->next, probe->ref));
	CHECK_OK(actor_run(actor, tell_next));
	probe_expect(probe, 1);
	rpost_ref_release(actor->next);
}

#define WAITED_TELLS 500U

static int make_blocking_calls(struct actor *actor)
{
	struct rpost_future *future = NULL;
	struct rpost_ref found = { 0 };
	int status = rpost_connect(rpost_node_of(actor->self), actor->context, 0, &found, NULL);

	for (uint32_t type = 0; type < WAITED_TELLS && status == 0; type++)
		status = rpost_tell_wait(found, type, NULL, 0, 0);
	if (status == 0)
		status = rpost_flush_wait(found, 0);
	if (status == 0)
		status = rpost_ask_wait(found, WAITED_TELLS, NULL, 0, 0, &future);
	rpost_future_release(future);
	rpost_ref_release(found);
	return status;
}

RoundTest(ON_OUTWARD, THREADED | SPARK, blocking, may_connect_wait_for_room_flush_and_ask_blocking)
{
	struct probe *probe = PROBE(.inbox_bytes = 256);
	struct actor *actor = caller_of(probe);

	actor->context = (char *)site_address(rig.home, probe->name);
	CHECK_OK(actor_run(actor, make_blocking_calls));
	probe_expect(probe, WAITED_TELLS + 1);
}

static int await_next(struct actor *actor)
{
	struct rpost_future *end;
	int status = rpost_termination_future(actor->next, PATIENCE, &end);

	if (status < 0)
		return status;
	(void)rpost_stop(actor->next);
	status = rpost_future_wait(end);
	rpost_future_release(end);
	return status;
}

RoundTest(ON_NODE, ALL, blocking, only_it_may_wait_for_another_endpoints_end)
{
	struct actor *other = RUNNING(.minor = true);
	struct actor *actor = RUNNING(.next = other->local);

	CHECK_EQ(actor_run(actor, await_next), this_round.seat & THREADED ? 0 : -EDEADLK);
}

static int close_own_node(struct actor *actor)
{
	return rpost_node_close(rpost_node_of(actor->self));
}

static int wait_for_own_node(struct actor *actor)
{
	return rpost_node_wait(rpost_node_of(actor->self));
}

RoundTest(ON_NODE, THREADED | SPARK, blocking, may_not_wait_for_its_own_node_to_stop)
{
	struct actor *actor = RUNNING(.name = "impatient");

	CHECK_EQ(actor_run(actor, wait_for_own_node), -EDEADLK);
	CHECK_EQ(actor_run(actor, close_own_node), -EDEADLK);
}

static int watch_next(struct actor *actor)
{
	return rpost_watch(actor->self, actor->next);
}

RoundTest(ON_OUTWARD, THREADED | SPARK, blocking, a_watch_ends_in_its_own_context)
{
	struct probe *probe = PROBE();
	struct actor *actor = caller_of(probe);

	CHECK_OK(actor_run(actor, watch_next));
	CHECK_OK(rpost_stop(probe->local));
	CHECK_TRACE(actor, "start notice");
	CHECK_OK(actor->notice_reason);
}

static int take_token(struct actor *actor)
{
	return rpost_set_fence(actor->self, (struct rpost_fence){ 0, (uint64_t)++actor->notes[0] });
}

static int ask_under(struct actor *actor, uint64_t token)
{
	struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;
	struct rpost_future *future;

	envelope.to = actor->ref;
	envelope.fence.low = token;
	envelope.future = &future;
	CHECK_OK(rpost_send(&envelope));
	return result_of(future).status;
}

RoundTest(ON_OUTWARD, THREADED | SPARK, blocking, its_fence_checks_each_message_and_can_change)
{
	struct actor *actor = RUNNING(.fenced = true, .act = reply_and_sleep);

	CHECK_EQ(ask_under(actor, 1), -ENOKEY);
	CHECK_OK(actor_run(actor, take_token));
	CHECK_OK(ask_under(actor, 1));
	CHECK_EQ(ask_under(actor, 0), -EACCES);
	CHECK_OK(actor_run(actor, take_token));
	CHECK_EQ(ask_under(actor, 1), -EKEYREJECTED);
	CHECK_OK(ask_under(actor, 2));
	CHECK_TRACE(actor, "start message*2");
	AWAIT(rig.dead_letters == 3);
}

static int hold_once(struct actor *actor, const struct rpost_message *message)
{
	if (actor->count[MESSAGE] == 0 && (actor->notes[0] = rpost_hold(message, PATIENCE)) == 0)
		return 0;
	return message->is_ask ? rpost_reply(message, message->data, message->size) : 0;
}

RoundTest(ON_EVERY, BLOCKING | SPARK, blocking, with_one_thread_it_can_hold_a_message)
{
	struct actor *actor = RUNNING(.act = hold_once);
	struct outcome *held = rig_ask(actor->ref, 100, 0);
	struct outcome *behind = send_backlog(actor, 2);

	CHECK_TRACE(actor, "start message");
	CHECK_OK(actor->notes[0]);
	CHECK(!outcome_ended(held));
	CHECK_OK(rpost_retry_held(actor->local));
	CHECK_OK(outcome_wait(held));
	CHECK(held->intact);
	CHECK_OK(outcome_wait(behind));
	CHECK_TRACE(actor, "start message*5");
}

RoundTest(ON_NODE, POOL | SPARK, blocking, with_several_threads_it_cannot_hold_a_message)
{
	struct actor *actor = RUNNING(.act = hold_once);

	rig_expect_echo(actor->ref, 8);
	CHECK_TRACE(actor, "start message");
	CHECK_EQ(actor->notes[0], -EPERM);
}

static void trace_writable(struct rpost_endpoint *self, struct rpost_ref ref)
{
	(void)ref;
	actor_leave(actor_enter(self, NOTICE), NOTICE);
}

static int fill_and_sleep(struct actor *actor)
{
	for (uint32_t type = 0; rpost_tell(actor->next, type, NULL, 0) == 0;)
		type++;
	(void)rpost_start(actor->next);
	while (actor->gates & GATE(RESULT))
		nap(RPOST_MILLISECONDS(1));
	return 0;
}

RoundTest(ON_NODE, THREADED, blocking, room_that_comes_during_on_start_is_noticed_after_it)
{
	struct actor *full = PAUSED(.inbox_bytes = 256);
	struct actor *actor =
		DRAFT(.next = full->local, .on_start = fill_and_sleep, .gates = GATE(RESULT));

	actor->options.on_writable = trace_writable;
	CHECK_OK(rpost_start(actor_spawn(actor, NULL)->local));
	AWAIT(full->count[MESSAGE] > 0);
	settle();
	actor->gates = 0;
	CHECK_TRACE(actor, "start notice");
}

static int wait_for_room(struct actor *actor)
{
	struct rpost_ref nobody;
	int status = rpost_ref_by_name(rpost_node_of(actor->self), "nobody", NULL, &nobody, NULL);

	if (status < 0)
		return status;
	status = rpost_tell_wait(nobody, 0, NULL, 0, RPOST_FOREVER);
	rpost_ref_release(nobody);
	return status;
}

static int wait_for_name(struct actor *actor)
{
	struct rpost_ref ref;

	return rpost_lookup_wait(rpost_node_of(actor->self), "nobody", NULL, RPOST_LOOKUP_RETRY,
				 RPOST_FOREVER, &ref, NULL);
}

static int wait_for_reply(struct actor *actor)
{
	struct rpost_future *future;
	int status = rpost_ask_wait(actor->next, 0, NULL, 0, RPOST_FOREVER, &future);

	rpost_future_release(future);
	return status;
}

static int run_context(struct actor *actor, const struct rpost_message *message)
{
	(void)message;
	actor->notes[0] = (*(actor_fn **)actor->context)(actor);
	return 0;
}

RoundTest(ON_NODE, THREADED | SPARK, blocking, a_closing_node_ends_the_waits_of_its_handlers)
{
	static actor_fn *waits[] = { wait_for_room, wait_for_name, wait_for_reply };
	struct probe *keeper = PROBE(.act = act_keep);
	struct site *site = site_open("linger=20ms");
	struct rpost_ref silent = site_connect(site, site_address(rig.home, keeper->name));
	struct actor *actors[COUNT_OF(waits)];

	for (size_t i = 0; i < COUNT_OF(waits); i++) {
		actors[i] = RUNNING(.site = site, .act = run_context, .context = &waits[i],
				    .next = silent);
		CHECK_OK(rig_tell(actors[i]->local, 8));
		AWAIT(actors[i]->entered[MESSAGE] == 1);
	}
	AWAIT(keeper->handled == 1);
	rpost_node_shutdown(site->node);
	for (size_t i = 0; i < COUNT_OF(waits); i++) {
		CHECK_TRACE(actors[i], "start message stop destroy");
		CHECK_EQ(actors[i]->notes[0], -ESHUTDOWN);
	}
	(void)rpost_token_reply(keeper->tokens[0], NULL, 0);
	CHECK_EQ(site_close(site), -ETIMEDOUT);
}
