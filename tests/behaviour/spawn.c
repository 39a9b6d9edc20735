/* Registering endpoints: names, options, and what a refusal leaves behind. */
#include "rig.h"

static atomic_uint starts;
static struct rpost_error error;

static int count_start(struct rpost_endpoint *self)
{
	(void)self;
	starts++;
	return 0;
}

static int spawn(const char *name, struct rpost_endpoint_options options)
{
	options.struct_size = sizeof(options);
	options.on_start = count_start;
	error.text[0] = '\0';
	return rpost_spawn(rig.home->node, name, &options, NULL, &error);
}
#define SPAWN(name, ...) \
	spawn(name, (struct rpost_endpoint_options){ .struct_size = 0, __VA_ARGS__ })

static char *repeat(const char *part, size_t times)
{
	char *text = rig_allocate(strlen(part) * times + 1);

	for (char *end = text; times > 0; times--)
		end = stpcpy(end, part);
	return text;
}

PathTest(spawn, takes_any_printable_name_up_to_255_bytes)
{
	const char *names[] = { "a",
				"A",
				"two words",
				"a/b",
				"100%s:x?#",
				"caf\xc3\xa9",
				"\xf0\x9f\x93\xae",
				repeat("n", 255),
				repeat("\xe2\x82\xac", 85) };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		struct probe *probe = PROBE(.name = names[i]);

		rig_expect_echo(probe->ref, 8);
		probe_expect(probe, 1);
	}
}

NodeTest(spawn, refuses_an_invalid_name_in_printable_words)
{
	const char *names[] = { "",
				"tab\there",
				"line\n",
				"\x1b[2J",
				"\x7f",
				"\xc2\x85",
				"\xff",
				"cut\xc3",
				"\xc0\xaf",
				"\xed\xa0\x80",
				repeat("n", 256),
				repeat("\xc3\xa9", 128),
				repeat("n", 5000) };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		CHECK_EQ(SPAWN(names[i]), -EINVAL);
		CHECK_HAS(error.text, "name");
		CHECK(!strpbrk(error.text, "\t\n\x1b\x7f\xff"));
	}
	settle();
	CHECK_EQ(starts, 0);
}

NodeTest(spawn, refuses_a_name_in_use_and_leaves_its_owner_alone)
{
	struct probe *owner = PROBE(.name = "taken");

	CHECK_EQ(SPAWN("taken"), -EEXIST);
	CHECK_HAS(error.text, "taken");
	CHECK(rpost_ref_equal(site_connect(rig.home, "taken"), owner->local));
	rig_expect_echo(owner->ref, 8);
	CHECK_EQ(starts, 0);
}

NodeTest(spawn, refuses_wrong_options_and_leaves_the_name_free)
{
	CHECK_EQ(SPAWN("it", .inbox_bytes = 255), -EINVAL);
	CHECK_HAS(error.text, "inbox_bytes");
	CHECK_EQ(SPAWN("it", .inbox_bytes = (1U << 30) + 1), -EINVAL);
	CHECK_EQ(SPAWN("it", .core = 2), -EINVAL);
	CHECK_HAS(error.text, "core");
	CHECK_EQ(SPAWN("it", .placement = (enum rpost_placement)99), -EINVAL);
	CHECK_EQ(rpost_spawn(rig.home->node, "it", &(struct rpost_endpoint_options){ 0 }, NULL,
			     NULL),
		 -EINVAL);
	CHECK_OK(SPAWN("it", .inbox_bytes = 257));
	AWAIT(starts == 1);
}

NodeTest(spawn, is_refused_by_a_closing_node)
{
	rpost_node_shutdown(rig.home->node);
	CHECK_EQ(SPAWN("late"), -ESHUTDOWN);
	CHECK(error.text[0]);
	CHECK_OK(rpost_node_wait(rig.home->node));
	CHECK_EQ(SPAWN("later"), -ESHUTDOWN);
	CHECK_EQ(starts, 0);
}

NodeTest(spawn, needs_no_callbacks_and_copies_the_name)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	char name[] = "bare";

	CHECK_OK(rpost_spawn(rig.home->node, name, &options, NULL, NULL));
	name[0] = 'c';
	struct rpost_ref bare = site_connect(rig.home, "bare");

	CHECK_OK(rig_tell(bare, 8));
	CHECK_EQ(outcome_wait(rig_ask(bare, 8, 0)), -ENOMSG);
}

static int spawn_child(void *name)
{
	return SPAWN(name);
}

NodeTest(spawn, works_in_a_handler_and_for_thousands)
{
	struct probe *parent = PROBE();
	char name[32];

	CHECK_OK(probe_run(parent, spawn_child, "child"));
	for (unsigned int i = 0; i < 5000; i++) {
		(void)snprintf(name, sizeof(name), "worker-%u", i);
		CHECK_OK(SPAWN(name, .inbox_bytes = 256));
	}
	AWAIT(starts == 5001);
	CHECK_EQ(SPAWN("worker-0"), -EEXIST);
	CHECK_EQ(SPAWN("worker-4999"), -EEXIST);
}

PathTest(spawn, a_local_only_endpoint_is_out_of_other_nodes_reach)
{
	struct probe *probe = PROBE(.name = "private", .local_only = true);

	CHECK_EQ(outcome_wait(rig_lookup(site_address(rig.home, "private"), 0, 0)),
		 rig.remote ? -ENOENT : 0);
	CHECK(rpost_ref_equal(site_connect(rig.home, "private"), probe->local));
}

static int tell_sender_back(struct probe *probe, const struct rpost_message *message)
{
	if (rpost_sender(message, &probe->noted_ref) == 0)
		(void)rpost_tell(probe->noted_ref, 0, NULL, 0);
	return 0;
}

static int tell_empty(void *to)
{
	return rpost_tell(*(struct rpost_ref *)to, 0, NULL, 0);
}

RemoteTest(spawn, a_local_only_endpoint_is_not_reached_through_its_sender_ref)
{
	struct probe *private = PROBE(.site = rig.away, .local_only = true);
	struct probe *probe = PROBE(.act = tell_sender_back);

	CHECK_OK(probe_run(private, tell_empty, &probe->ref));
	probe_expect(probe, 1);
	(void)rpost_flush_wait(probe->noted_ref, 0);
	settle();
	CHECK_EQ(private->handled, 0);
}
