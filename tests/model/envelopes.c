/* rpost_send(): tails, waiting and the size limit; and refusals, by a send or by a handler. */
#include <pthread.h>

#include "model.h"

PathTest(envelopes, a_tail_arrives_straight_after_the_head)
{
	const size_t sizes[] = { 0, 1, 7, 8, 100, 1399, 5001, 70 * KIB };
	struct probe *probe = PROBE();

	for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(sizes); i++) {
		struct post post = { .to = probe->ref,
				     .size = sizes[i / COUNT_OF(sizes)],
				     .tail_size = sizes[i % COUNT_OF(sizes)] };

		CHECK_OK(post_tell(post));
		probe_expect(probe, rig.next_type);
		post.fence = old_token;
		post.ttl_ns = PATIENCE;
		struct outcome *echo = post_ask(post);

		CHECK_OK(outcome_wait(echo));
		CHECK_EQ(echo->size, post.size + post.tail_size);
		CHECK(echo->intact);
	}
	probe_expect(probe, rig.next_type);
	CHECK_EQ(probe->asks, rig.next_type / 2);
}

PathTest(envelopes, stay_in_order_with_plain_tells_and_name_their_sender)
{
	struct probe *probe = PROBE(.stalled = true);

	for (size_t i = 0; i < 30; i++) {
		CHECK_OK(rig_tell(probe->ref, i));
		CHECK_OK(TELL(.to = probe->ref, .tail_size = i, .fence = old_token));
		CHECK_OK(TELL(.to = probe->ref, .size = i, .ttl_ns = PATIENCE));
	}
	probe_resume(probe);
	probe_expect(probe, 90);
	CHECK_EQ(probe->sender_node, rig.away->identity.id);
}

PathTest(envelopes, the_size_limit_counts_head_and_tail_and_nothing_else, "message_max=64KiB")
{
	struct probe *probe = PROBE();
	struct post post = { .to = probe->ref,
			     .fence = old_token,
			     .ttl_ns = PATIENCE,
			     .size = 32 * KIB,
			     .tail_size = 32 * KIB + 1 };

	CHECK_EQ(post_tell(post), -EMSGSIZE);
	CHECK_EQ(post_ask(post)->refusal, -EMSGSIZE);
	post.tail_size--;
	CHECK_OK(outcome_wait(post_ask(post)));
	probe_expect(probe, 1);
	CHECK_EQ(rig.dead_letters, 0);
}

PathTest(envelopes, sizes_whose_sum_wraps_are_too_large)
{
	struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;

	envelope.to = PROBE()->ref;
	envelope.data = envelope.tail = "sixteen bytes ..";
	envelope.size = 16;
	envelope.tail_size = SIZE_MAX - 7;
	CHECK_EQ(rpost_send(&envelope), -EMSGSIZE);
}

EndpointTest(envelopes, no_room_is_refused_and_a_notice_follows)
{
	struct probe *probe = PROBE(.stalled = true);
	unsigned int notices;
	int status;

	do {
		FILL(.to = probe->ref);
		notices = rig.sender->writables;
		status = TELL(.to = probe->ref, .size = FILL_SIZE, .ttl_ns = PATIENCE);
	} while (status == 0 || rig.sender->writables != notices);
	CHECK_EQ(status, -EAGAIN);
	probe_resume(probe);
	AWAIT(rig.sender->writables > notices);
	probe_expect(probe, rig.next_type);
}

#define ON_THREADS(...) ON_THREAD(__VA_ARGS__) ON_REMOTE_THREAD(__VA_ARGS__)

TESTS(ON_THREADS, envelopes, can_wait_for_room_and_for_the_result)
{
	struct probe *probe = PROBE(.stalled = true);
	struct post post = {
		.to = probe->ref, .size = FILL_SIZE, .timeout_ns = SHORT, .wait = true
	};
	pthread_t resumer;
	int status;

	while ((status = post_tell(post)) == 0)
		CHECK(rig.next_type < TYPES_MAX);
	CHECK_EQ(status, -ETIMEDOUT);
	CHECK_OK(pthread_create(&resumer, NULL, probe_resume_soon, probe));
	post.timeout_ns = PATIENCE;
	struct outcome *echo = post_ask(post);

	CHECK_OK(pthread_join(resumer, NULL));
	CHECK_OK(echo->refusal);
	CHECK(outcome_ended(echo));
	CHECK(echo->intact);
	probe_expect(probe, rig.next_type);
}

TESTS(ON_CORES, envelopes, cannot_wait_on_a_core)
{
	CHECK_EQ(TELL(.to = PROBE()->ref, .wait = true), -EDEADLK);
}

NodeTest(envelopes, a_callback_needs_an_endpoint_and_no_waiting)
{
	struct probe *probe = PROBE();
	struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;

	envelope.to = probe->ref;
	envelope.on_result = outcome_note;
	CHECK_EQ(rpost_send(&envelope), -EPERM);
	envelope.wait = true;
	CHECK_EQ(rpost_send(&envelope), -EINVAL);
	settle();
	CHECK_EQ(probe->handled, 0);
}

PathTest(envelopes, to_an_endpoint_that_is_gone_are_refused)
{
	struct probe *probe = PROBE();

	CHECK_EQ(TELL(.size = 8), -ENOENT);
	end_endpoint(probe->local);
	CHECK_EQ(outcome_wait(ASK(.to = probe->ref, .fence = old_token, .ttl_ns = PATIENCE)),
		 -ENOENT);
}

/* Echoes, with the first `amount` bytes as the head, at once or through a token. */
static int reply_in_parts(struct probe *probe, const struct rpost_message *message)
{
	const char *tail = (const char *)message->data + probe->amount;
	size_t tail_size = message->size - probe->amount;
	struct rpost_token token;

	if (message->type % 2)
		return rpost_reply_parts(message, message->data, probe->amount, tail, tail_size);
	int status = rpost_keep(message, &token);

	return status != 0 ? status
			   : rpost_token_reply_parts(token, message->data, probe->amount, tail,
						     tail_size);
}

PathTest(envelopes, a_replys_tail_arrives_straight_after_its_head)
{
	const size_t sizes[] = { 0, 3, 1400, 70 * KIB };

	for (size_t head = 0; head < COUNT_OF(sizes); head++) {
		struct probe *probe = PROBE(.act = reply_in_parts, .amount = sizes[head]);

		for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++)
			rig_expect_echo(probe->ref, sizes[head] + sizes[i / 2]);
	}
}

static int refuse_twice(struct probe *probe, const struct rpost_message *message)
{
	probe->notes[0] |= rpost_refuse(message, -EBADMSG, "not in this form");
	probe->notes[1] = rpost_refuse(message, -EBADMSG, "nor in that");
	return 0;
}

PathTest(refusing, makes_a_dead_letter_and_fails_an_ask_as_one_that_never_ran)
{
	struct probe *probe = PROBE(.act = refuse_twice);

	CHECK_OK(rig_tell(probe->ref, 8));
	struct outcome *ask = rig_ask(probe->ref, 100 * KIB, 0);

	CHECK_EQ(outcome_wait(ask), -EREMOTEIO);
	CHECK_EQ(ask->code, -EBADMSG);
	CHECK(!ask->may_have_run);
	CHECK_HAS(ask->text, "not in this form");
	probe_expect(probe, 2);
	CHECK_OK(probe->notes[0]);
	CHECK_EQ(probe->notes[1], -EALREADY);
	CHECK_EQ(rig.dead_letters, 2);
	CHECK_EQ(rig.dead_reason, -EBADMSG);
}

PathTest(explain, names_the_size_and_the_limit, "message_max=100000")
{
	struct probe *probe = PROBE();
	struct rpost_error error;

	rpost_explain_send(rig_tell(probe->ref, 123456), probe->ref, 123456, &error);
	CHECK_HAS(error.text, "123456");
	CHECK_HAS(error.text, "100000");
	CHECK_HAS(error.text, "message_max");
}

NodeTest(explain, names_a_peers_lower_limit)
{
	struct site *strict = site_open(LOOPBACK " message_max=100000");
	const char *address = site_address(strict, PROBE(.site = strict)->name);
	struct rpost_ref ref = site_connect(rig.home, address);
	struct rpost_error error;

	rpost_explain_send(rig_tell(ref, 123456), ref, 123456, &error);
	CHECK_HAS(error.text, "123456");
	CHECK_HAS(error.text, "100000");
}

NodeTest(explain, has_other_words_for_each_refusal_and_needs_no_live_ref)
{
	const int statuses[] = { -EAGAIN, -ENOENT,    -ECONNRESET, -ENOTCONN,
				 -ENXIO,  -ESHUTDOWN, -EMSGSIZE,   -ENOMEM };
	struct rpost_error *errors = rig_allocate(COUNT_OF(statuses) * sizeof(*errors));

	for (size_t i = 0; i < COUNT_OF(statuses); i++) {
		rpost_explain_send(statuses[i], (struct rpost_ref){ 0 }, 8, NULL);
		rpost_explain_send(statuses[i], (struct rpost_ref){ 0 }, 8, &errors[i]);
		CHECK(errors[i].text[0] != '\0');
		for (size_t k = 0; k < i; k++)
			cr_assert_str_neq(errors[i].text, errors[k].text);
	}
}

TESTS(ON_THREADS, raised_limit, lets_64_mib_through_and_ends_at_1_gib, "message_max=1GiB")
{
	struct probe *probe = PROBE();

	CHECK_EQ(rpost_tell(probe->ref, 0, "", 1024 * MIB + 1), -EMSGSIZE);
	CHECK_OK(rig_tell(probe->ref, 64 * MIB));
	probe_expect(probe, 1);
}
