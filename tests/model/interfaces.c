/* Lookups that check what the endpoint serves. */
#include "model.h"

static const struct rpost_interface served = { "ledger", 31 };

struct inquiry {
	const char *address;
	const struct rpost_interface *interface;
	uint32_t flags;
	struct outcome *outcome;
};

static int start_lookup(void *argument)
{
	const struct inquiry *inquiry = argument;

	if (rig.sender)
		return rpost_lookup(inquiry->address, inquiry->interface, inquiry->flags, 0,
				    outcome_note, inquiry->outcome, NULL);
	return rpost_lookup_future(rig.away->node, inquiry->address, inquiry->interface,
				   inquiry->flags, 0, &inquiry->outcome->future, NULL);
}

static struct outcome *look_up_as(const char *name, const struct rpost_interface *interface,
				  uint32_t flags)
{
	struct inquiry inquiry = { site_address(rig.home, name), interface, flags,
				   rig_allocate(sizeof(struct outcome)) };

	inquiry.outcome->refusal = rig_run(start_lookup, &inquiry);
	return inquiry.outcome;
}

static int connect_as(const char *name, const struct rpost_interface *interface,
		      struct rpost_ref *ref, struct rpost_error *error)
{
	return rpost_lookup_wait(rig.away->node, site_address(rig.home, name), interface, 0, 0, ref,
				 error);
}

PathTest(interfaces, a_lookup_finds_the_same_name_and_version)
{
	struct actor *actor = ACTOR(.options.interface = &served);
	const struct rpost_interface wanted = { rig_format("ledger"), 31 };
	struct outcome *found = look_up_as(actor->name, &wanted, 0);
	struct rpost_ref ref;

	CHECK_OK(outcome_wait(found));
	CHECK(rpost_ref_equal(found->ref, actor->ref));
	CHECK_OK(connect_as(actor->name, &wanted, &ref, NULL));
	rig_expect_echo(ref, 8);
	CHECK_EQ(outcome_wait(look_up_as("nobody", &wanted, 0)), -ENOENT);
}

static void expect_both_sides(const char *text, const struct rpost_interface *wanted)
{
	CHECK_HAS(text, wanted->name);
	CHECK_HAS(text, rig_format("%u", wanted->version));
	CHECK_HAS(text, "ledger");
	CHECK_HAS(text, "31");
}

PathTest(interfaces, a_mismatch_names_both_sides)
{
	const struct rpost_interface others[] = {
		{ "ledger", 4000000000U }, { "journal", 31 }, { "ledge", 31 }, { "ledgers", 31 }
	};
	struct actor *actor = ACTOR(.options.interface = &served);

	for (size_t i = 0; i < COUNT_OF(others); i++) {
		struct outcome *refused = look_up_as(actor->name, &others[i], 0);
		struct rpost_error error;
		struct rpost_ref ref;

		CHECK_EQ(outcome_wait(refused), -EPROTOTYPE);
		expect_both_sides(refused->text, &others[i]);
		CHECK_EQ(connect_as(actor->name, &others[i], &ref, &error), -EPROTOTYPE);
		expect_both_sides(error.text, &others[i]);
	}
}

PathTest(interfaces, an_endpoint_that_declares_none_matches_none)
{
	struct outcome *refused = look_up_as(PROBE()->name, &served, 0);

	CHECK_EQ(outcome_wait(refused), -EPROTOTYPE);
	CHECK_HAS(refused->text, "ledger");
}

PathTest(interfaces, a_waiting_lookup_checks_the_endpoint_that_appears)
{
	const struct rpost_interface older = { "ledger", 30 };
	struct outcome *right = look_up_as("late", &served, RPOST_LOOKUP_RETRY);
	struct outcome *wrong = look_up_as("late", &older, RPOST_LOOKUP_RETRY);

	settle();
	CHECK(!outcome_ended(right) && !outcome_ended(wrong));
	ACTOR(.name = "late", .options.interface = &served);
	CHECK_OK(outcome_wait(right));
	CHECK_EQ(outcome_wait(wrong), -EPROTOTYPE);
}

PathTest(interfaces, a_name_is_1_to_63_bytes)
{
	const struct rpost_interface longest = { rig_format("%0*d", RPOST_INTERFACE_MAX, 1), 1 };
	const struct rpost_interface wrong[] = { { rig_format("%s1", longest.name), 1 },
						 { "", 1 } };
	struct actor *actor =
		ACTOR(.name = rig_format("%0*d", RPOST_NAME_MAX, 1), .options.interface = &longest);
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	CHECK_OK(outcome_wait(look_up_as(actor->name, &longest, 0)));
	for (size_t i = 0; i < COUNT_OF(wrong); i++) {
		options.interface = &wrong[i];
		CHECK_EQ(rpost_spawn(rig.home->node, "wrong", &options, NULL, NULL), -EINVAL);
		CHECK_EQ(look_up_as(actor->name, &wrong[i], 0)->refusal, -EINVAL);
	}
}
