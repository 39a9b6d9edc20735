/* Buffers that change hands. The sanitizer build shows that each is freed exactly once. */
#include "rig.h"

static const size_t sizes[] = { 0, 100, 9000, 3 * MIB };

struct gift {
	struct rpost_ref to;
	void *buffer;
	size_t size;
};

static void *filled(size_t size, uint32_t type)
{
	void *buffer = rpost_buffer_new(size + 5);

	if (!buffer)
		abort();
	payload_fill(buffer, size, type);
	return buffer;
}

static int give(void *argument)
{
	struct gift *gift = argument;

	return rpost_tell_buffer(gift->to, rig.next_type, gift->buffer, gift->size);
}

static int act_take(struct probe *probe, const struct rpost_message *message)
{
	((void **)probe->context)[message->type] = rpost_buffer_take(message);
	return 0;
}

PathTest(buffers, arrive_and_can_be_kept_past_the_handler_uncopied_within_a_node)
{
	void *given[COUNT_OF(sizes)];
	void *taken[COUNT_OF(sizes) + 1];
	struct probe *probe = PROBE(.act = act_take, .context = (void *)taken);

	for (size_t i = 0; i < COUNT_OF(sizes); i++, rig.next_type++) {
		given[i] = filled(sizes[i], rig.next_type);
		CHECK_OK(rig_run(give, &(struct gift){ probe->ref, given[i], sizes[i] }));
	}
	CHECK_OK(rig_tell(probe->ref, 50));
	probe_expect(probe, COUNT_OF(taken));
	CHECK_OK(site_close(rig.away));
	for (uint32_t i = 0; i < COUNT_OF(taken); i++) {
		CHECK(payload_intact(taken[i], i < COUNT_OF(sizes) ? sizes[i] : 50, i));
		CHECK(rig.remote || i == COUNT_OF(sizes) || taken[i] == given[i]);
		rpost_buffer_free(taken[i]);
	}
}

static int act_give_back(struct probe *probe, const struct rpost_message *message)
{
	(void)probe;
	return rpost_reply_buffer(message, rpost_buffer_take(message), message->size);
}

PathTest(buffers, go_back_as_replies)
{
	struct probe *probe = PROBE(.act = act_give_back);

	for (size_t i = 0; i < COUNT_OF(sizes); i++)
		rig_expect_echo(probe->ref, sizes[i]);
}

NodeTest(buffers, make_a_round_trip_with_no_copy_also_through_a_blocking_endpoint)
{
	for (int blocks = 0; blocks < 2; blocks++) {
		struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;
		struct rpost_future *future;

		envelope.to = PROBE(.act = act_give_back,
				    .placement = blocks ? RPOST_BLOCKING : RPOST_SHARED)
				      ->ref;
		envelope.data = filled(MIB, 0);
		envelope.size = MIB;
		envelope.ttl_ns = PATIENCE;
		envelope.future = &future;
		envelope.is_buffer = envelope.wait = true;
		CHECK_OK(rpost_send(&envelope));
		CHECK(rpost_future_poll(future)->data == envelope.data);
		CHECK(payload_intact(envelope.data, rpost_future_poll(future)->size, 0));
		rpost_future_release(future);
	}
}

static int act_pass_on(struct probe *probe, const struct rpost_message *message)
{
	return rpost_tell_buffer(probe->next, message->type, rpost_buffer_take(message),
				 message->size);
}

LocalTest(buffers, pass_down_a_chain_uncopied)
{
	void *taken = NULL;
	struct probe *last = PROBE(.act = act_take, .context = (void *)&taken);
	struct gift gift = { PROBE(.act = act_pass_on, .next = last->ref)->ref, filled(MIB, 0),
			     MIB };

	CHECK_OK(rig_run(give, &gift));
	probe_expect(last, 1);
	CHECK(taken == gift.buffer);
	rpost_buffer_free(taken);
}

PathTest(buffers, stay_the_callers_when_they_are_refused, "message_max=1MiB")
{
	struct probe *probe = PROBE();
	struct gift gift = { probe->ref, filled(2 * MIB, 0), 2 * MIB };

	CHECK_EQ(rig_run(give, &gift), -EMSGSIZE);
	gift.size = 3 * MIB;
	CHECK_EQ(rig_run(give, &gift), -EINVAL);
	CHECK_EQ(rig_run(give, &(struct gift){ probe->ref, NULL, 0 }), -EINVAL);
	CHECK_EQ(rig_run(give, &(struct gift){ .buffer = gift.buffer }), -ENOENT);
	CHECK(payload_intact(gift.buffer, 2 * MIB, 0));
	gift.size = MIB;
	payload_fill(gift.buffer, MIB, 0);
	CHECK_OK(rig_run(give, &gift));
	probe_expect(probe, 1);
	CHECK(!rpost_buffer_new(((size_t)1 << 30) + 1));
}

NodeTest(buffers, that_are_never_handled_are_dead_letters)
{
	struct probe *probe = PROBE(.stalled = true);

	for (; rig.next_type < 3; rig.next_type++)
		CHECK_OK(give(&(struct gift){ probe->ref, filled(MIB, rig.next_type), MIB }));
	CHECK_OK(rpost_abort(probe->ref));
	rig_expect_fates(3);
	CHECK_EQ(rig.dead_letters, 3);
}

/* As a relay does whose next hop has no room for the buffer. */
static int act_take_and_hold(struct probe *probe, const struct rpost_message *message)
{
	void *buffer = rpost_buffer_take(message);
	int status = rpost_hold(message, probe->holds++ ? RPOST_FOREVER : RPOST_MILLISECONDS(50));

	rpost_buffer_free(buffer);
	return status;
}

NodeTest(buffers, taking_a_held_message_does_not_move_its_deadline)
{
	struct probe *probe = PROBE(.act = act_take_and_hold);

	CHECK_OK(rig_tell(probe->ref, MIB));
	AWAIT(probe->holds == 1);
	CHECK_OK(rpost_retry_held(probe->local));
	AWAIT(rig.dead_letters == 1);
	CHECK_EQ(rig.dead_reason, -ETIMEDOUT);
}

NodeTest(buffers, one_whose_ask_was_accepted_is_gone_even_if_the_wait_fails)
{
	struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;
	struct rpost_future *future;

	envelope.to = PROBE(.act = act_keep)->ref;
	envelope.data = filled(MIB, 0);
	envelope.size = MIB;
	envelope.timeout_ns = RPOST_MILLISECONDS(1);
	envelope.future = &future;
	envelope.is_buffer = envelope.wait = true;
	CHECK_EQ(rpost_send(&envelope), -ETIMEDOUT);
	CHECK(future);
	rpost_future_release(future);
}

static int free_and_fail(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	rpost_buffer_free(rpost_buffer_take(message));
	return -EIO;
}

static void note_error(struct rpost_endpoint *self, int failure,
		       const struct rpost_message *message)
{
	*(atomic_int *)rpost_state(self) =
		message->size == 0 && message->type == 7 && rpost_message_fence(message).low == 9
			? failure
			: 1;
}

NodeTest(buffers, one_that_a_failed_handler_took_is_not_shown_to_on_error)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;
	static atomic_int noted;

	options.state = &noted;
	options.on_message = free_and_fail;
	options.on_error = note_error;
	CHECK_OK(rpost_spawn(rig.home->node, "failing", &options, &envelope.to, NULL));
	envelope.type = 7;
	envelope.fence.low = 9;
	envelope.data = filled(MIB, 7);
	envelope.size = MIB;
	envelope.is_buffer = true;
	CHECK_OK(rpost_send(&envelope));
	AWAIT(noted != 0);
	CHECK_EQ(noted, -EIO);
}
