/* Closing a node. */
#include "rig.h"

PathTest(shutdown, handles_what_was_accepted_and_stops_every_endpoint_once)
{
	struct probe *probes[] = { PROBE(), PROBE(), PROBE() };

	for (size_t i = 0; i < COUNT_OF(probes); i++)
		STREAM(.to = probes[i]->ref, .count = 1000, .mixed = true);
	STREAM(.to = probes[0]->ref, .count = 1, .size = 2 * MIB);
	CHECK_OK(site_close(rig.away));
	CHECK_OK(site_close(rig.home));
	for (size_t i = 0; i < COUNT_OF(probes); i++) {
		CHECK_EQ(probes[i]->stops, 1);
		probe_expect(probes[i], i == 0 ? 1001 : 1000);
	}
	CHECK_EQ(rig.dead_letters, 0);
	CHECK_EQ(rig.away->peers_lost, 0);
}

PathTest(shutdown, fails_the_asks_and_lookups_that_remain)
{
	struct probe *probe = PROBE(.act = act_keep);
	struct outcome *ask = rig_ask(probe->ref, 8, RPOST_FOREVER);
	struct outcome *lookup =
		rig_lookup(site_address(rig.home, "nobody"), RPOST_LOOKUP_RETRY, RPOST_FOREVER);

	probe_expect(probe, 1);
	CHECK_OK(site_close(rig.away));
	CHECK_EQ(ask->status, -ESHUTDOWN);
	CHECK(ask->may_have_run);
	CHECK_EQ(lookup->status, -ESHUTDOWN);
}

PathTest(shutdown, is_idempotent_and_then_every_call_is_refused)
{
	struct probe *probe = PROBE();
	struct rpost_channel *channel = rig_channel(probe->ref, 0);
	struct rpost_future *future;
	struct rpost_ref ref;

	for (size_t i = 0; i < 2; i++) {
		rpost_node_shutdown(rig.away->node);
		CHECK_OK(rpost_node_wait(rig.away->node));
	}
	CHECK_EQ(rpost_tell(probe->ref, 0, NULL, 0), -ESHUTDOWN);
	CHECK_EQ(rpost_tell_wait(probe->ref, 0, NULL, 0, RPOST_FOREVER), -ESHUTDOWN);
	CHECK_EQ(rpost_channel_tell(channel, 0, NULL, 0), -ESHUTDOWN);
	CHECK_EQ(rpost_ask_wait(probe->ref, 0, NULL, 0, RPOST_FOREVER, &future), -ESHUTDOWN);
	/* What a local endpoint accepted has reached its node. */
	CHECK_EQ(rpost_flush_wait(probe->ref, RPOST_FOREVER), rig.remote ? -ESHUTDOWN : 0);
	CHECK_EQ(rpost_connect(rig.away->node, site_address(rig.home, probe->name), RPOST_FOREVER,
			       &ref, NULL),
		 -ESHUTDOWN);
	rpost_channel_close(channel);
	rpost_ref_release(probe->ref);
	CHECK_OK(rpost_node_close(NULL));
}

static int shut_down_and_reply(struct probe *probe, const struct rpost_message *message)
{
	rpost_node_shutdown(rpost_node_of(probe->self));
	return rpost_reply(message, message->data, message->size);
}

PathTest(shutdown, can_be_asked_for_in_a_handler_whose_reply_still_leaves)
{
	struct probe *probe = PROBE(.act = shut_down_and_reply);
	struct rpost_future *future;

	CHECK_OK(rpost_ask_future(probe->ref, 0, "bye", 4, 0, &future));
	CHECK_OK(rpost_node_wait(rig.home->node));
	CHECK_EQ(probe->stops, 1);
	CHECK_OK(rpost_future_wait(future));
	cr_assert_str_eq(rpost_future_poll(future)->data, "bye");
}

static int stop_with_amount(struct probe *probe)
{
	return -(int)probe->amount;
}

NodeTest(shutdown, reports_the_first_failed_stop_and_waits_for_nobody_in_turn)
{
	struct probe *slow = PROBE(.on_stop = stop_with_amount, .amount = EPIPE, .stalled = true);
	struct probe *quick = PROBE(.on_stop = stop_with_amount, .amount = EIO);
	struct probe *slower = PROBE(.stalled = true);

	CHECK_OK(rig_tell(slow->ref, 8));
	CHECK_OK(rig_tell(slower->ref, 8));
	rpost_node_shutdown(rig.home->node);
	AWAIT(quick->stops == 1);
	CHECK_EQ(slow->stops + slower->stops, 0);
	probe_resume(slow);
	probe_resume(slower);
	CHECK_EQ(rpost_node_wait(rig.home->node), -EIO);
	CHECK_EQ(site_close(rig.home), -EIO);
	CHECK_EQ(slow->handled + slower->handled, 2);
}

LocalTest(shutdown, gives_up_on_a_stalled_endpoint_after_lingering, "linger=50ms")
{
	struct probe *probe = PROBE(.stalled = true);
	struct outcome *ask = rig_ask(probe->ref, 8, RPOST_FOREVER);

	FILL(.to = probe->ref);
	FILL(.channel = rig_channel(probe->ref, 0));
	uint64_t started_ns = now_ns();

	CHECK_EQ(site_close(rig.home), -ETIMEDOUT);
	CHECK(now_ns() - started_ns >= RPOST_MILLISECONDS(50));
	CHECK_EQ(probe->stops, 1);
	rig_expect_fates(rig.next_type);
	CHECK_EQ(rig.dead_letters, rig.next_type);
	CHECK_EQ(rig.dead_reason, -ESHUTDOWN);
	CHECK_EQ(ask->status, -ESHUTDOWN);
}

RemoteTest(shutdown, gives_up_on_a_stalled_peer_after_lingering, "linger=300ms")
{
	struct probe *probe = PROBE(.stalled = true);

	FILL(.to = probe->ref);
	CHECK_EQ(site_close(rig.away), -ETIMEDOUT);
	CHECK(rig.dead_letters > 0);
	CHECK_EQ(rig.dead_reason, -ESHUTDOWN);
	probe_resume(probe);
	(void)site_close(rig.home);
	for (uint32_t type = 0; type < rig.next_type; type++)
		CHECK(rig.fates[type] <= 1);
}

/* Counts are taken with no node open, since a live one opens and closes descriptors as it goes. */
HostTest(shutdown, leaves_no_thread_or_descriptor_and_frees_the_port)
{
	const char *driver = rig_format("%s", rpost_node_driver(rig.home->node));
	const char *listen = "127.0.0.1:0";

	CHECK_OK(site_close(rig.away));
	CHECK_OK(site_close(rig.home));
	size_t threads = count_threads();
	size_t descriptors = count_descriptors();

	for (size_t round = 0; round < 5; round++) {
		struct site *server = site_open(rig_format("driver=%s listen=127.0.0.1:0", driver));
		const char *echo = site_address(server, PROBE(.site = server)->name);
		struct site *site = site_open(
			rig_format("driver=%s listen=%s cpus=%s", driver, listen, cpu_pair().list));
		struct rpost_ref ref = site_connect(site, echo);
		struct rpost_channel *channel;
		struct rpost_future *future;

		/* The node frees the ref, the channel and the future. */
		CHECK_OK(rpost_channel_open(ref, 0, &channel));
		CHECK_OK(rpost_ask_wait(ref, 0, rig_allocate(MIB), MIB, 0, &future));
		CHECK(count_threads() > threads);
		CHECK_OK(site_close(site));
		CHECK_OK(site_close(server));
		listen = site->identity.address + strlen("ringpost://");
	}
	CHECK_EQ(count_descriptors(), descriptors);
	AWAIT(count_threads() <= threads);
}
