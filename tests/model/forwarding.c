/* What travels with a forwarded message: its sender, its token and its time to live. */
#include "model.h"

static int note_sender(struct probe *probe, const struct rpost_message *message)
{
	probe->notes[0] = rpost_sender(message, &probe->noted_ref);
	return message->is_ask ? rpost_reply(message, message->data, message->size) : 0;
}

HostTest(forwarding, a_third_node_reaches_a_sender_that_it_has_no_peering_with)
{
	struct site *third = site_open(LOOPBACK);
	struct probe *target = PROBE(.site = third, .act = note_sender);
	struct probe *relay = relay_to(third, target->name);
	struct rpost_identity identity;

	CHECK_EQ(rpost_identity_find(third->node, rig.away->identity.id, &identity), -ENOENT);
	rig_expect_echo(relay->ref, 100 * KIB);
	probe_expect(target, 1);
	CHECK_EQ(target->sender_node, rig.away->identity.id);
	CHECK_OK(target->notes[0]);
	CHECK_OK(rpost_tell(target->noted_ref, 0, NULL, 0));
	probe_expect(rig.sender, 1);
	CHECK_EQ(rig.sender->sender_node, third->identity.id);
	CHECK(rpost_ref_equal(target->noted_ref,
			      site_connect(third, site_address(rig.away, rig.sender->name))));
}

HostTest(forwarding, the_sender_survives_two_relays_on_nodes_of_their_own)
{
	struct site *third = site_open(LOOPBACK);
	struct site *fourth = site_open(LOOPBACK);
	struct probe *target = PROBE(.site = fourth, .act = note_sender);
	struct probe *second =
		PROBE(.site = third, .act = act_forward,
		      .next = site_connect(third, site_address(fourth, target->name)));

	CHECK_OK(rig_tell(relay_to(third, second->name)->ref, 8));
	probe_expect(target, 1);
	CHECK_OK(target->notes[0]);
	CHECK_OK(rpost_tell(target->noted_ref, 0, NULL, 0));
	probe_expect(rig.sender, 1);
}

static int tell_next(void *argument)
{
	return rpost_tell(((struct probe *)argument)->next, 0, NULL, 0);
}

NodeTest(forwarding, a_sender_that_does_not_listen_is_out_of_a_third_nodes_reach)
{
	struct site *client = site_open("");
	struct probe *target = PROBE(.site = site_open(LOOPBACK), .act = note_sender);
	const char *relay = site_address(rig.home, relay_to(target->site, target->name)->name);
	struct probe *sender = PROBE(.site = client, .next = site_connect(client, relay));

	CHECK_OK(probe_run(sender, tell_next, sender));
	probe_expect(target, 1);
	CHECK_EQ(target->sender_node, client->identity.id);
	CHECK_EQ(target->notes[0], -ECONNRESET);
}

static void expect_token_kept(const struct probe *relay, struct actor *target)
{
	CHECK_OK(outcome_wait(ASK(.to = relay->ref, .fence = new_token, .size = 8)));
	CHECK_OK(outcome_wait(ASK(.to = relay->ref, .fence = new_token, .size = 100 * KIB)));
	CHECK_EQ(outcome_wait(ASK(.to = relay->ref, .fence = old_token)), -EKEYREJECTED);
	CHECK_EQ(outcome_wait(ASK(.to = relay->ref)), -EACCES);
	CHECK_OK(TELL(.to = relay->ref, .fence = new_token, .size = 8));
	actor_expect(target, 3);
}

PathTest(forwarding, keeps_the_token)
{
	struct actor *target = ACTOR(.fence = new_token);

	expect_token_kept(PROBE(.act = act_forward, .next = target->local), target);
}

RoutedTest(forwarding, keeps_the_token_to_a_third_node)
{
	struct actor *target = ACTOR(.site = site_open(LOOPBACK), .fence = new_token);

	expect_token_kept(relay_to(target->site, target->name), target);
}

static int note_token(struct probe *probe, const struct rpost_message *message)
{
	struct rpost_fence token = rpost_message_fence(message);

	probe->notes[0] = (int64_t)token.high;
	probe->notes[1] = (int64_t)token.low;
	return rpost_reply(message, NULL, 0);
}

PathTest(forwarding, a_handler_can_read_the_token_that_came_with_its_message)
{
	struct probe *target = PROBE(.act = note_token);
	struct probe *relay = PROBE(.act = act_forward, .next = target->local);

	CHECK_OK(outcome_wait(ASK(.to = relay->ref, .fence = new_token)));
	CHECK_EQ(target->notes[0], new_token.high);
	CHECK_EQ(target->notes[1], new_token.low);
	CHECK_OK(outcome_wait(ASK(.to = relay->ref)));
	CHECK_EQ(target->notes[0] | target->notes[1], 0);
}

static void expect_ttl_kept(const struct probe *relay, struct actor *target)
{
	actor_pause(target);
	struct outcome *brief = ASK(.to = relay->ref, .size = 8, .ttl_ns = 3 * SHORT);
	struct outcome *lasting = ASK(.to = relay->ref, .size = 8, .ttl_ns = PATIENCE);

	nap(4 * SHORT);
	CHECK_OK(rpost_start(target->local));
	CHECK_EQ(outcome_wait(brief), -ETIMEDOUT);
	CHECK_OK(outcome_wait(lasting));
	actor_expect(target, 1);
	AWAIT(rig.dead_letters == 1);
}

PathTest(forwarding, keeps_the_time_to_live)
{
	struct actor *target = ACTOR();

	expect_ttl_kept(PROBE(.act = act_forward, .next = target->local), target);
}

RoutedTest(forwarding, keeps_the_time_to_live_to_a_third_node)
{
	struct actor *target = ACTOR(.site = site_open(LOOPBACK));

	expect_ttl_kept(relay_to(target->site, target->name), target);
}
