/* A core's tasks, triggers and sleep. With `core_current` unset, a post is as from another
 * thread. */
#include "core/core.h"

#include <criterion/criterion.h>
#include <sys/eventfd.h>

#include "core/inbox.h"

struct probe {
	struct task task;
	char letter;
	enum task_state state;
	struct probe *posts;
};

static struct core core;
static struct trigger trigger;
static char trace[4096];

static void open_core(void)
{
	cr_assert_eq(core_open(&core), 0);
}

static void close_core(void)
{
	core_close(&core);
}

static void note(char letter)
{
	size_t length = strlen(trace);

	cr_assert_lt(length, sizeof(trace) - 1, "the turn does not end");
	trace[length] = letter;
}

static enum task_state run_probe(struct task *task)
{
	struct probe *probe = container_of(task, struct probe, task);

	note(probe->letter);
	if (probe->posts)
		core_post(&core, &probe->posts->task);
	return probe->state;
}

static struct probe probe_make(char letter, enum task_state state)
{
	return (struct probe){ .task.run = run_probe, .letter = letter, .state = state };
}

static bool take_turn(void)
{
	memset(trace, 0, sizeof(trace));
	core_current = &core;
	bool busy = core_run_tasks(&core);

	core_current = NULL;
	return busy;
}

static eventfd_t take_wake_ups(void)
{
	eventfd_t count;

	return eventfd_read(core.wake_fd, &count) == 0 ? count : 0;
}

TestSuite(core, .init = open_core, .fini = close_core);

Test(core, tasks_run_once_a_turn_in_the_order_posted_until_they_leave)
{
	struct probe probes[] = { probe_make('a', TASK_DONE), probe_make('b', TASK_BUSY),
				  probe_make('c', TASK_ASIDE), probe_make('d', TASK_IDLE) };

	for (size_t i = 0; i < count_of(probes); i++)
		core_post(&core, &probes[i].task);
	take_turn();
	cr_assert_str_eq(trace, "abcd");
	cr_assert_eq(core.polled, 2);
	core_post(&core, &probes[0].task);
	probes[1].state = probes[3].state = TASK_DONE;
	take_turn();
	cr_assert_str_eq(trace, "bda");
	cr_assert_not(core_has_tasks(&core));
}

Test(core, a_turn_is_busy_only_if_a_task_did_something)
{
	struct probe probe = probe_make('a', TASK_IDLE);

	cr_assert_not(take_turn());
	core_post(&core, &probe.task);
	cr_assert_not(take_turn());
	probe.state = TASK_BUSY;
	cr_assert(take_turn());
	probe.state = TASK_ASIDE;
	cr_assert_not(take_turn());
	probe.state = TASK_DONE;
	core_post(&core, &probe.task);
	cr_assert(take_turn());
}

Test(core, a_follow_on_runs_in_the_same_turn_after_those_waiting)
{
	struct probe a = probe_make('a', TASK_DONE), b = probe_make('b', TASK_DONE);
	struct probe follower = probe_make('f', TASK_DONE);

	a.posts = &follower;
	core_post(&core, &a.task);
	core_post(&core, &b.task);
	take_turn();
	cr_assert_str_eq(trace, "abf");
	cr_assert(a.task.from_afar && !follower.task.from_afar);
}

Test(core, an_endless_chain_starves_nobody)
{
	struct probe a = probe_make('a', TASK_DONE), b = probe_make('b', TASK_DONE);
	struct probe polled = probe_make('p', TASK_IDLE), visitor = probe_make('v', TASK_DONE);

	a.posts = &b;
	b.posts = &a;
	core_post(&core, &a.task);
	core_post(&core, &polled.task);
	for (int turn = 0; turn < 5; turn++) {
		core_post(&core, &visitor.task);
		take_turn();
		cr_assert(trace[turn == 0] == 'p' && trace[2] == 'v' && !strpbrk(trace + 3, "pv"),
			  "%s", trace);
		cr_assert(strlen(trace) > 10 && strlen(trace) < 100, "%s", trace);
	}
}

Test(core, only_the_first_post_to_a_sleeper_wakes_it)
{
	struct probe a = probe_make('a', TASK_DONE), b = probe_make('b', TASK_DONE);

	cr_assert(core_try_sleep(&core) && core_is_asleep(&core));
	core_post(&core, &a.task);
	core_post(&core, &b.task);
	cr_assert_eq(take_wake_ups(), 1);
	core_wake(&core);
	take_turn();
	cr_assert_str_eq(trace, "ab");
	cr_assert(core_try_sleep(&core));
	core_wake(&core);
	core_post(&core, &a.task);
	cr_assert_eq(take_wake_ups(), 0);
}

Test(core, does_not_sleep_with_a_task_posted_or_polled)
{
	struct probe probe = probe_make('a', TASK_IDLE);

	core_post(&core, &probe.task);
	cr_assert_not(core_try_sleep(&core));
	take_turn();
	cr_assert_not(core_try_sleep(&core));
}

static void note_trigger(struct trigger *raised)
{
	(void)raised;
	note('t');
}

static void raise_again_once(struct trigger *raised)
{
	note('r');
	raised->run = note_trigger;
	trigger_raise(raised, &core);
}

Test(core, raises_before_a_run_share_it)
{
	trigger_init(&trigger, note_trigger);
	for (int round = 0; round < 2; round++) {
		trigger_raise(&trigger, &core);
		trigger_raise(&trigger, &core);
		take_turn();
		cr_assert_str_eq(trace, "t");
		cr_assert_not(core_has_tasks(&core));
	}
}

Test(core, a_raise_during_a_run_gets_another)
{
	trigger_init(&trigger, raise_again_once);
	trigger_raise(&trigger, &core);
	take_turn();
	cr_assert_str_eq(trace, "rt");
}

Test(core, an_empty_inbox_is_polled_only_while_that_is_cheap)
{
	struct inbox inbox = { .task.from_afar = true };
	uint32_t turns = 1;

	core.polled = INBOXES_POLLED + 1;
	while (turns < 1000 && inbox_should_stay(&inbox, &core, false))
		turns++;
	cr_assert_eq(turns, INBOX_IDLE_TURNS);
	core.polled = INBOXES_POLLED;
	cr_assert(inbox_should_stay(&inbox, &core, false));
	core.drowsy = true;
	cr_assert_not(inbox_should_stay(&inbox, &core, true));
	core.drowsy = inbox.task.from_afar = false;
	cr_assert_not(inbox_should_stay(&inbox, &core, true));
}
