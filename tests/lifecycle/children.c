/* Children: their names, and how they end with their parent. */
#include "actor.h"

SUITE(children);

static int note_family(struct actor *actor)
{
	actor->noted_ref = rpost_parent(actor->self);
	return strcmp(rpost_name(actor->self), actor->name);
}

RoundTest(ON_EVERY, ALL, children, are_addressed_under_their_parent)
{
	struct actor *parent = RUNNING(.name = "job", .minor = true);
	struct actor *child = CHILD(parent, .name = "stage");
	struct actor *grandchild = CHILD(child, .name = "step", .minor = true);
	struct outcome *found = rig_lookup(site_address(rig.home, "job/stage/step"), 0, 0);

	CHECK_OK(outcome_wait(found));
	CHECK(rpost_ref_equal(found->ref, grandchild->ref));
	rig_expect_echo(found->ref, 8);
	rig_expect_echo(child->ref, 8);
	CHECK(!name_is_taken("stage"));
	CHECK_OK(actor_run(grandchild, note_family));
	CHECK(rpost_ref_equal(grandchild->noted_ref, child->local));
	CHECK_OK(actor_run(parent, note_family));
	CHECK(!parent->noted_ref.mailbox && !parent->noted_ref.id);
}

RoundTest(ON_EVERY, ALL, children, are_closed_first_and_handle_their_backlog)
{
	struct actor *parent = RUNNING(.name = "parent");
	struct actor *child = actor_pause(CHILD(parent, .minor = true, .holds = true));
	struct actor *sibling = CHILD(parent, .minor = true);
	struct actor *grandchild = CHILD(sibling, .minor = true);
	struct actor *unstarted = actor_spawn(DRAFT(.minor = true, .waits = true), parent);
	struct outcome *ask = send_backlog(child, 5);

	CHECK_OK(rpost_stop(parent->local));
	CHECK_OK(end_of(parent));
	CHECK_OK(outcome_wait(ask));
	CHECK_TRACE(child, "start message*6 stop destroy");
	CHECK_TRACE(unstarted, "destroy");
	CHECK(grandchild->ticks[DESTROY] < sibling->ticks[STOP]);
	CHECK(sibling->ticks[DESTROY] < parent->ticks[STOP]);
	CHECK(child->ticks[DESTROY] < parent->ticks[STOP]);
	CHECK(!name_is_taken(grandchild->name));
}

static int pass_on(struct actor *actor, const struct rpost_message *message)
{
	return rpost_forward(message, actor->next);
}

RoundTest(ON_NODE, ALL, children, still_serve_while_their_parent_handles_its_backlog)
{
	struct actor *parent = RUNNING(.holds = true, .act = pass_on);

	parent->next = CHILD(parent, .minor = true)->local;
	struct outcome *ask = send_backlog(actor_pause(parent), 5);

	CHECK_OK(rpost_stop(parent->local));
	CHECK_OK(outcome_wait(ask));
	CHECK_TRACE(parent, "start message*6 stop destroy");
}

RoundTest(ON_NODE, ALL, children, one_that_stops_later_holds_up_its_parents_on_stop)
{
	struct actor *parent = RUNNING(.minor = true);
	struct actor *child = CHILD(parent, .stops_later = true);

	CHECK_OK(rpost_stop(parent->local));
	CHECK_TRACE(child, "start stop");
	settle();
	CHECK_TRACE(parent, "start");
	CHECK_OK(rpost_finish_stop(child->local, -EDOM));
	CHECK_OK(end_of(parent));
	CHECK_EQ(end_of(child), -EDOM);
}

RoundTest(ON_EVERY, ALL, children, are_aborted_with_their_parent)
{
	struct actor *parent = RUNNING(.name = "parent");
	struct actor *child = CHILD(parent, .minor = true);
	struct actor *grandchild = actor_pause(CHILD(child, .minor = true, .holds = true));
	struct outcome *ask = send_backlog(grandchild, 5);

	CHECK_OK(rpost_abort(parent->local));
	CHECK_OK(end_of(parent));
	expect_never_ran(ask, -ENOENT);
	CHECK_TRACE(grandchild, "start stop destroy");
	CHECK(child->ticks[DESTROY] < parent->ticks[STOP]);
	AWAIT(rig.dead_letters == 6);
}

RoundTest(ON_NODE, ALL, children, an_abort_reaches_those_that_a_close_is_waiting_for)
{
	struct actor *parent = RUNNING(.name = "parent");
	struct actor *child = CHILD(parent, .minor = true, .stops_later = true);

	CHECK_OK(rpost_stop(parent->local));
	CHECK_TRACE(child, "start stop");
	CHECK_OK(rpost_abort(parent->local));
	CHECK_OK(end_of(parent));
	CHECK_EQ(end_of(child), -ECANCELED);
}

RoundTest(ON_NODE, ALL, children, one_can_end_alone_and_its_name_is_free_again)
{
	struct actor *parent = RUNNING(.minor = true);

	for (size_t i = 0; i < 10; i++) {
		struct actor *child = CHILD(parent, .name = "child");

		CHECK_OK(rpost_stop(child->local));
		CHECK_OK(end_of(child));
	}
	rig_expect_echo(parent->ref, 8);
	CHECK_TRACE(parent, "start message");
}

static int spawn_context(struct actor *actor)
{
	return actor_register(actor->context, actor->self);
}

static int try_child(struct actor *parent, const char *name)
{
	parent->context = DRAFT(.name = name, .minor = true);
	return actor_run(parent, spawn_context);
}

RoundTest(ON_NODE, ALL, children, a_taken_invalid_or_too_long_name_is_refused)
{
	struct actor *parent = RUNNING(.name = "12345");

	CHECK_OK(try_child(parent, "twin"));
	CHECK_EQ(try_child(parent, "twin"), -EEXIST);
	CHECK_EQ(try_child(parent, ""), -EINVAL);
	CHECK_EQ(try_child(parent, "new\nline"), -EINVAL);
	CHECK_OK(try_child(parent, rig_format("%0*d", RPOST_NAME_MAX - 6, 0)));
	CHECK_EQ(try_child(parent, rig_format("%0*d", RPOST_NAME_MAX - 5, 0)), -EINVAL);
	CHECK_OK(rpost_stop(parent->local));
	CHECK_OK(end_of(parent));
}

static int note_spawn(struct actor *actor)
{
	actor->notes[0] = spawn_context(actor);
	return 0;
}

RoundTest(ON_NODE, ALL, children, a_parent_that_has_begun_to_stop_gets_no_more)
{
	struct actor *parent = RUNNING(.on_stop = note_spawn, .context = DRAFT(.minor = true));

	CHECK_OK(rpost_stop(parent->local));
	CHECK_OK(end_of(parent));
	CHECK_EQ(parent->notes[0], -ESHUTDOWN);
}

static int spawn_and_fail(struct actor *actor)
{
	note_spawn(actor);
	return actor->failure;
}

RoundTest(ON_NODE, FLINK, children, end_with_a_parent_whose_start_fails)
{
	struct actor *child = DRAFT(.minor = true);
	struct actor *parent = ACTOR(.on_start = spawn_and_fail, .context = child);

	CHECK_OK(rpost_start(parent->local));
	CHECK_EQ(end_of(parent), -EIO);
	CHECK_OK(parent->notes[0]);
	CHECK_TRACE(child, "destroy");
	CHECK(child->ticks[DESTROY] < parent->ticks[DESTROY]);
}

RoundTest(ON_NODE, ALL, children, end_first_when_the_node_closes)
{
	struct site *site = site_open("");
	struct actor *parent = RUNNING(.site = site, .minor = true);
	struct actor *child = CHILD(parent, .site = site);
	struct actor *grandchild = CHILD(child, .site = site, .minor = true);

	CHECK_OK(site_close(site));
	CHECK_TRACE(grandchild, "start stop destroy");
	CHECK(grandchild->ticks[DESTROY] < child->ticks[STOP]);
	CHECK(child->ticks[DESTROY] < parent->ticks[STOP]);
}
