/* What a handler is given: order, bytes, type and sender. */
#include "rig.h"

PathTest(delivery, keeps_order_and_bytes_and_repeats_nothing)
{
	struct probe *probe = PROBE();

	STREAM(.to = probe->ref, .count = 10000, .mixed = true);
	probe_expect(probe, 10000);
	rig_expect_fates(10000);
	CHECK_EQ(probe->asks, 0);
	CHECK_EQ(rig.dead_letters, 0);
}

PathTest(delivery, keeps_tells_and_asks_in_one_order)
{
	struct probe *probe = PROBE();

	for (size_t round = 0; round < 30; round++) {
		STREAM(.to = probe->ref, .count = 9, .mixed = true);
		rig_ask(probe->ref, round % 3 == 0 ? 70 * KIB : round, 0);
	}
	probe_expect(probe, 300);
	CHECK_EQ(probe->asks, 30);
}

PathTest(delivery, carries_any_type_number)
{
	const uint32_t types[] = { 0, 255, 256, 65535, 65536, 1U << 24, 1U << 31, UINT32_MAX };
	struct probe *probe = PROBE();

	for (uint32_t i = 0; i < COUNT_OF(types); i++) {
		rig.next_type = types[i];
		CHECK_OK(rig_tell(probe->ref, 8));
		probe_expect(probe, i + 1);
		CHECK_EQ(probe->next_type - 1, types[i]);
	}
}

static int tell_null(void *to)
{
	return rpost_tell(*(struct rpost_ref *)to, 0, NULL, 0);
}

static int reply_null(struct probe *probe, const struct rpost_message *message)
{
	probe->notes[0] += (int64_t)message->size;
	return message->is_ask ? rpost_reply(message, NULL, 0) : 0;
}

PathTest(delivery, allows_empty_messages_and_replies)
{
	struct probe *probe = PROBE(.act = reply_null);

	CHECK_OK(rig_run(tell_null, &probe->ref));
	rig.next_type = 1;
	rig_expect_echo(probe->ref, 0);
	probe_expect(probe, 2);
	CHECK_EQ(probe->notes[0], 0);
}

PathTest(delivery, names_the_sending_node)
{
	struct probe *probe = PROBE();
	struct rpost_identity identity;

	CHECK_OK(rig_tell(probe->ref, 8));
	probe_expect(probe, 1);
	CHECK_EQ(probe->sender_node, rig.away->identity.id);
	CHECK_OK(rpost_identity_find(rig.home->node, probe->sender_node, &identity));
	CHECK_EQ(identity.id, rig.away->identity.id);
	cr_assert_str_eq(identity.name, rig.remote ? "away" : "home");
	cr_assert_str_eq(identity.address, rig.away->identity.address);
	CHECK_EQ(rpost_identity_find(rig.home->node, ~probe->sender_node, &identity), -ENOENT);
}

static int tell_the_sender(struct probe *probe, const struct rpost_message *message)
{
	struct rpost_ref sender;

	probe->notes[0] = rpost_sender(message, &sender);
	if (probe->notes[0] == 0) {
		probe->notes[1] = rpost_tell(sender, message->type, message->data, message->size);
		rpost_ref_release(sender);
	}
	return 0;
}

PathTest(delivery, gives_a_ref_to_the_sender_if_it_is_an_endpoint)
{
	struct probe *probe = PROBE(.act = tell_the_sender);

	for (uint32_t sent = 1; sent <= 20; sent++) {
		CHECK_OK(rig_tell(probe->ref, 100));
		probe_expect(probe, sent);
		CHECK_EQ(probe->notes[0], rig.sender ? 0 : -ENOENT);
		CHECK_OK(probe->notes[1]);
		if (rig.sender)
			probe_expect(rig.sender, sent);
	}
}

static int count_down(struct probe *probe, const struct rpost_message *message)
{
	if (message->type + 1 == probe->amount)
		return 0;
	return rpost_tell(rpost_self(probe->self), message->type + 1, NULL, 0);
}

NodeTest(delivery, lets_an_endpoint_tell_itself)
{
	struct probe *probe = PROBE(.act = count_down, .amount = 5000, .inbox_bytes = 256);

	CHECK_OK(rig_tell(probe->ref, 0));
	probe_expect(probe, 5000);
}

PathTest(delivery, keeps_each_endpoints_messages_apart)
{
	struct probe *probes[20];

	for (size_t i = 0; i < COUNT_OF(probes); i++)
		probes[i] = PROBE();
	for (size_t round = 0; round < 3; round++)
		for (uint32_t i = 0; i < COUNT_OF(probes); i++)
			STREAM(.to = probes[i]->ref, .count = i + 1, .mixed = true);
	for (uint32_t i = 0; i < COUNT_OF(probes); i++)
		probe_expect(probes[i], 3 * (i + 1));
}
