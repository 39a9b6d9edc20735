/* Refs as bytes and as text. Damaged ones that could name any host are tried in tests/sim/refs.c,
 * where no packet can leave. */
#include "model.h"

static struct rpost_packed_ref pack(struct rpost_ref ref)
{
	struct rpost_packed_ref packed;

	CHECK_OK(rpost_ref_pack(ref, &packed));
	return packed;
}

static struct rpost_ref unpack(const struct site *site, struct rpost_packed_ref packed)
{
	struct rpost_ref ref;

	CHECK_OK(rpost_ref_unpack(site->node, &packed, &ref));
	return ref;
}

static const char *print(struct rpost_ref ref)
{
	char *text = rig_allocate(RPOST_REF_TEXT_SIZE);

	CHECK_OK(rpost_ref_print(ref, text));
	return text;
}

static struct rpost_ref parse(const struct site *site, const char *text)
{
	struct rpost_error error;
	struct rpost_ref ref;

	if (rpost_ref_parse(site->node, text, &ref, &error) != 0)
		cr_assert_fail("cannot parse %s: %s", text, error.text);
	return ref;
}

PathTest(packing, a_ref_means_the_same_on_every_node)
{
	struct probe *probe = PROBE();
	struct rpost_ref there = unpack(rig.away, pack(probe->local));
	struct rpost_ref back = unpack(rig.home, pack(probe->ref));

	CHECK(rpost_ref_equal(there, probe->ref));
	CHECK(rpost_ref_equal(back, probe->local));
	CHECK(!rpost_ref_equal(there, PROBE()->ref));
	CHECK_EQ(rpost_ref_node_id(there), rig.home->identity.id);
	CHECK_EQ(rpost_ref_node_id(back), rig.home->identity.id);
	cr_assert_str_eq(rpost_ref_path(back), "local");
	rig_expect_echo(there, 8);
	rpost_ref_release(there);
	rig_expect_echo(probe->ref, 8);
	rpost_ref_release(probe->ref);
	CHECK_EQ(rig_tell(there, 8), rig.remote ? -ENOENT : 0);
}

/* Tells the endpoint that the message names, at once and from the handler. */
static int use_enclosed_ref(struct probe *probe, const struct rpost_message *message)
{
	struct rpost_ref ref;
	int status = rpost_ref_unpack(rpost_node_of(probe->self), message->data, &ref);

	if (status != 0)
		return status;
	for (uint32_t type = 0; type < 50 && status == 0; type++)
		status = rpost_tell(ref, type, NULL, 0);
	rpost_ref_release(ref);
	probe->notes[0] = status;
	return status;
}

static int send_ref_to_third(void *argument)
{
	const struct rpost_ref *refs = argument;
	struct rpost_packed_ref packed;
	int status = rpost_ref_pack(refs[0], &packed);

	return status != 0 ? status : rpost_tell(refs[1], 0, &packed, sizeof(packed));
}

RoutedTest(packing, a_third_node_can_use_a_ref_that_came_in_a_message)
{
	struct site *third = site_open(LOOPBACK);
	struct probe *user = PROBE(.site = third, .act = use_enclosed_ref);
	struct probe *target = PROBE();
	struct rpost_ref refs[] = { target->ref,
				    site_connect(rig.away, site_address(third, user->name)) };

	CHECK_OK(rig_run(send_ref_to_third, refs));
	AWAIT(user->handled == 1);
	CHECK_OK(user->notes[0]);
	probe_expect(target, 50);
	CHECK_EQ(target->sender_node, third->identity.id);
}

PathTest(packing, a_ref_prints_alike_everywhere_and_parses_back)
{
	struct probe *probe = PROBE();
	const char *text = print(probe->ref);

	cr_assert_eq(strstr(text, rig_format("%s#", rig.home->identity.address)), text, "%s", text);
	cr_assert_str_eq(print(probe->local), text);
	cr_assert_str_neq(print(PROBE()->ref), text);
	CHECK(rpost_ref_equal(parse(rig.home, text), probe->local));
	CHECK(rpost_ref_equal(parse(rig.away, text), probe->ref));
	rig_expect_echo(parse(rig.away, text), 8);
}

NodeTest(packing, a_printed_ref_dials_from_a_node_that_never_met_its_own)
{
	struct probe *probe = PROBE();
	struct rpost_ref ref = parse(site_open(""), print(probe->local));

	STREAM(.to = ref, .count = 500, .mixed = true);
	rig_expect_echo(ref, 8);
	probe_expect(probe, 501);
}

PathTest(packing, a_packed_ref_never_reaches_a_successor)
{
	struct probe *old = PROBE(.name = "post");
	struct rpost_packed_ref packed = pack(old->ref);
	const char *text = print(old->ref);

	rpost_ref_release(old->ref);
	end_endpoint(old->local);
	struct probe *successor = PROBE(.name = "post");

	CHECK_EQ(outcome_wait(rig_try_ask(unpack(rig.away, packed), 8, 0)), -ENOENT);
	CHECK_EQ(outcome_wait(rig_try_ask(parse(rig.away, text), 8, 0)), -ENOENT);
	CHECK_EQ(successor->handled, 0);
}

RemoteTest(packing, does_not_open_a_local_only_endpoint_to_other_nodes)
{
	struct probe *hidden = PROBE(.local_only = true);
	struct rpost_packed_ref packed = pack(hidden->local);

	CHECK_EQ(outcome_wait(rig_try_ask(unpack(rig.away, packed), 8, 0)), -ENOENT);
	CHECK_EQ(hidden->handled, 0);
	CHECK(rpost_ref_equal(unpack(rig.home, packed), hidden->local));
}

NodeTest(packing, a_node_that_does_not_listen_is_reached_by_its_peers)
{
	struct site *client = site_open("");
	struct probe *probe = PROBE(.site = client);

	site_connect(client, site_address(rig.home, PROBE()->name));
	rig_expect_echo(unpack(rig.home, pack(probe->local)), 8);
	rig_expect_echo(parse(rig.home, print(probe->local)), 8);
	CHECK(rpost_ref_equal(parse(client, print(probe->local)), probe->local));
}

RemoteTest(packing, a_zeroed_or_released_ref_is_refused)
{
	struct rpost_ref refs[] = { { 0 }, PROBE()->ref };
	struct rpost_packed_ref packed;
	char text[RPOST_REF_TEXT_SIZE];

	rpost_ref_release(refs[1]);
	for (size_t i = 0; i < COUNT_OF(refs); i++) {
		CHECK_EQ(rpost_ref_pack(refs[i], &packed), -ENOENT);
		CHECK_EQ(rpost_ref_print(refs[i], text), -ENOENT);
		CHECK_EQ(rpost_ref_node_id(refs[i]), 0);
	}
}

NodeTest(packing, unpacking_is_refused_past_the_limit_on_peers, "peers_max=1")
{
	struct probe *known = PROBE(.site = site_open(LOOPBACK));
	struct rpost_packed_ref second = pack(PROBE(.site = site_open(LOOPBACK))->local);
	struct rpost_ref ref;

	site_connect(rig.home, site_address(known->site, known->name));
	CHECK_EQ(rpost_ref_unpack(rig.home->node, &second, &ref), -ENOBUFS);
	rig_expect_echo(unpack(rig.home, pack(known->local)), 8);
}

NodeTest(packing, unpacking_is_refused_by_a_node_that_has_stopped)
{
	struct rpost_packed_ref packed = pack(PROBE(.site = site_open(LOOPBACK))->local);
	struct rpost_ref ref;

	rpost_node_shutdown(rig.home->node);
	CHECK_OK(rpost_node_wait(rig.home->node));
	CHECK_EQ(rpost_ref_unpack(rig.home->node, &packed, &ref), -ESHUTDOWN);
}

NodeTest(packing, malformed_text_is_refused_in_printable_words)
{
	const char *good = print(PROBE()->local);
	const char *node = rig.home->identity.address;
	const char *ids = strchr(good, '#');
	const char *texts[] = {
		"",
		"ringpost://",
		node,
		rig_format("%s#", node),
		rig_format("%s#-", node),
		rig_format("%s#12", node),
		rig_format("%s#12-", node),
		rig_format("%s#-12", node),
		rig_format("%s#-1--1", node),
		rig_format("%s#zz-zz", node),
		rig_format("%s#123456789012345678901234567890-1", node),
		rig_format("%s-1", good),
		rig_format("%sz", good),
		rig_format("%s\033[2J", good),
		rig_format("ringpost://127.0.0.1%s", ids),
		rig_format("ringpost://127.0.0.1:65536%s", ids),
		rig_format("http://127.0.0.1:1%s", ids),
	};

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		struct rpost_error error = { "" };
		struct rpost_ref ref;

		cr_assert_eq(rpost_ref_parse(rig.home->node, texts[i], &ref, &error), -EINVAL,
			     "\"%s\" was not refused as invalid", texts[i]);
		CHECK(error.text[0] != '\0');
		CHECK(!strchr(error.text, '\033'));
	}
}
