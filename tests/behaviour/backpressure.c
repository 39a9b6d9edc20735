/* Full queues: the refusal, the notice that follows, the waiting forms, and who else is
 * affected. */
#include <pthread.h>

#include "rig.h"

#define SHORT RPOST_MILLISECONDS(20)

PathTest(backpressure, no_room_is_refused_and_a_notice_follows)
{
	struct probe *probe = PROBE(.stalled = true);
	uint32_t accepted = FILL(.to = probe->ref);

	CHECK_EQ(probe->handled, 0);
	probe_resume(probe);
	STREAM(.to = probe->ref, .count = 2 * accepted, .size = FILL_SIZE);
	probe_expect(probe, 3 * accepted);
	CHECK_EQ(rig.dead_letters, 0);
	if (rig.sender) {
		AWAIT(rig.sender->writables > 0);
		CHECK(rpost_ref_equal(rig.sender->writable_ref, probe->ref));
	}
}

LocalTest(backpressure, an_inbox_holds_what_its_size_says_and_refuses_asks_too)
{
	struct probe *probe = PROBE(.stalled = true, .inbox_bytes = 20000);
	uint32_t accepted = FILL(.to = probe->ref);

	/* The held message may have left the ring. */
	CHECK((size_t)(accepted - 1) * FILL_SIZE <= 32 * KIB);
	CHECK((size_t)accepted * FILL_SIZE > 20000);
	CHECK_EQ(rig_try_ask(probe->ref, FILL_SIZE, 0)->refusal, -EAGAIN);
}

PathTest(backpressure, large_messages_are_bounded_too)
{
	struct probe *probe = PROBE(.stalled = true);
	uint32_t accepted = rig_fill((struct stream){ .to = probe->ref, .size = 2 * MIB });

	probe_resume(probe);
	STREAM(.to = probe->ref, .count = 1, .size = 2 * MIB);
	probe_expect(probe, accepted + 1);
}

EndpointTest(backpressure, a_notice_also_follows_when_the_endpoint_ends)
{
	struct probe *probe = PROBE(.stalled = true);
	unsigned int notices;

	/* With no notice between the count and the refusal, one is still owed. */
	do {
		FILL(.to = probe->ref);
		notices = rig.sender->writables;
	} while (rig_tell(probe->ref, FILL_SIZE) != -EAGAIN || rig.sender->writables != notices);
	CHECK_OK(rpost_abort(probe->local));
	AWAIT(rig.sender->writables > notices);
	AWAIT(rig_tell(probe->ref, FILL_SIZE) == -ENOENT);
}

static int tell_empty_until_refused(void *to)
{
	int status;

	while ((status = rpost_tell(*(struct rpost_ref *)to, 0, NULL, 0)) == 0)
		continue;
	return status;
}

NodeTest(backpressure, every_refused_sender_gets_a_notice)
{
	struct probe *full = PROBE(.stalled = true, .inbox_bytes = 256);
	struct probe *senders[100];

	for (size_t i = 0; i < COUNT_OF(senders); i++) {
		senders[i] = PROBE();
		CHECK_EQ(probe_run(senders[i], tell_empty_until_refused, &full->ref), -EAGAIN);
	}
	probe_resume(full);
	for (size_t i = 0; i < COUNT_OF(senders); i++)
		AWAIT(senders[i]->writables > 0);
}

/* Returns once a waiting tell has timed out. */
static void fill_by_waiting(struct rpost_ref to)
{
	char data[FILL_SIZE];
	uint64_t started_ns;
	int status;

	do {
		payload_fill(data, sizeof(data), rig.next_type);
		started_ns = now_ns();
		status = rpost_tell_wait(to, rig.next_type, data, sizeof(data), SHORT);
	} while (status == 0 && ++rig.next_type < TYPES_MAX);
	CHECK_EQ(status, -ETIMEDOUT);
	CHECK(now_ns() - started_ns >= SHORT);
}

PathTest(backpressure, a_thread_can_wait_for_room)
{
	struct probe *probe = PROBE(.stalled = true);
	struct rpost_future *future;
	char data[FILL_SIZE];
	pthread_t resumer;

	fill_by_waiting(probe->ref);
	payload_fill(data, sizeof(data), rig.next_type);
	CHECK_OK(pthread_create(&resumer, NULL, probe_resume_soon, probe));
	CHECK_OK(rpost_ask_wait(probe->ref, rig.next_type, data, sizeof(data), PATIENCE, &future));
	CHECK_OK(pthread_join(resumer, NULL));
	probe_expect(probe, rig.next_type + 1);
}

static void *abort_soon(void *argument)
{
	nap(SHORT);
	(void)rpost_abort(((struct probe *)argument)->local);
	return NULL;
}

NodeTest(backpressure, a_waiting_thread_times_out_or_hears_of_the_end)
{
	struct probe *probe = PROBE(.stalled = true);
	const char *data = rig_allocate(FILL_SIZE);
	struct rpost_future *future;
	pthread_t aborter;

	FILL(.to = probe->ref);
	AWAIT(probe->holds > 0);
	fill_by_waiting(probe->ref);
	CHECK_EQ(rpost_wait_writable(probe->ref, FILL_SIZE, SHORT), -ETIMEDOUT);
	CHECK_EQ(rpost_ask_wait(probe->ref, 0, data, FILL_SIZE, SHORT, &future), -ETIMEDOUT);
	CHECK(!future);
	CHECK_OK(pthread_create(&aborter, NULL, abort_soon, probe));
	CHECK_EQ(rpost_tell_wait(probe->ref, 0, data, FILL_SIZE, RPOST_FOREVER), -ENOENT);
	CHECK_OK(pthread_join(aborter, NULL));
	CHECK_OK(rpost_wait_writable(probe->ref, FILL_SIZE, RPOST_FOREVER));
}

PathTest(backpressure, a_stalled_endpoint_delays_no_other)
{
	struct probe *stalled = PROBE(.stalled = true);
	struct probe *lively = PROBE();
	uint32_t waiting = FILL(.to = stalled->ref);

	STREAM(.to = lively->ref, .count = 2000, .mixed = true);
	rig_expect_echo(lively->ref, MIB);
	probe_expect(lively, 2001);
	CHECK_EQ(stalled->handled, 0);
	probe_resume(stalled);
	probe_expect(stalled, waiting);
}

static int tell_self(struct probe *probe, const struct rpost_message *message)
{
	return rpost_tell(rpost_self(probe->self), message->type, NULL, 0);
}

PathTest(backpressure, an_endpoint_that_tells_itself_for_ever_starves_nobody)
{
	struct probe *restless = PROBE(.act = tell_self);
	struct probe *other = PROBE();

	CHECK_OK(rig_tell(restless->ref, 0));
	AWAIT(restless->handled > 1000);
	rig_expect_echo(other->ref, 8);
	CHECK_OK(rpost_stop(restless->local));
	AWAIT(restless->stops == 1);
}

EndpointTest(backpressure, a_reply_reaches_an_asker_that_is_holding_with_a_full_inbox)
{
	struct probe *probe = PROBE(.act = act_keep);
	struct outcome *ask = rig_ask(probe->ref, 8, 0);

	probe_expect(probe, 1);
	rig.sender->stalled = true;
	CHECK_OK(rpost_tell(rig.sender->local, 0, NULL, 0));
	AWAIT(rig.sender->holds == 1);
	CHECK_EQ(tell_empty_until_refused(&rig.sender->local), -EAGAIN);
	CHECK_OK(rpost_token_reply(probe->tokens[0], NULL, 0));
	CHECK_OK(outcome_wait(ask));
	CHECK_EQ(rig.sender->handled, 0);
}
