/* Who is logged and charged for holding a core. A busy machine can stretch any run, so no test here
 * says that a short one was short, unless the core is one that the test's own thread polls. */
#include "watched.h"

#define ANY RPOST_LOG_INFO
#define ONLY(name) "only the endpoint \"" name "\" ran"

TestSuite(slow, .fini = watched_close, .timeout = 120);

static struct rpost_core *core;

static void lend(uint64_t slow_ns)
{
	struct rpost_node_options options = watched_options();

	options.slow_handler_ns = slow_ns;
	OK(rpost_node_open_lent(&options, &node, &core, NULL));
}

static void poll_all(void)
{
	while (rpost_core_poll(core) > 0)
		continue;
}

Test(slow, a_handler_is_logged_by_name_with_a_remedy)
{
	watched_open();
	struct rpost_ref ref = SPAWN("sloth");

	/* It is a warning once the thread's waits for a CPU cannot explain it. */
	for (uint32_t length_ms = 50; !logged(RPOST_LOG_WARNING, ONLY("sloth")); length_ms *= 2) {
		struct rpost_future *future;

		cr_assert_lt(length_ms, 20000);
		OK(rpost_ask_wait(ref, length_ms, NULL, 0, 0, &future));
		rpost_future_release(future);
		AWAIT(look_at("sloth")->longest_run_ns >= RPOST_MILLISECONDS(length_ms));
		AWAIT(logged(ANY, ONLY("sloth")));
	}
	cr_assert(logged(RPOST_LOG_WARNING, "blocking endpoint, or raise slow_handler"));
	cr_assert_geq(look_at("sloth")->slow_runs, 1);
	cr_assert_geq(counters_of(node).slow_runs, 1);
}

Test(slow, of_several_in_a_turn_none_is_blamed_until_it_has_been_timed_alone)
{
	lend(RPOST_MILLISECONDS(200));
	struct rpost_ref refs[] = { SPAWN("before"), SPAWN("sloth"), SPAWN("after") };

	poll_all();
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < COUNT_OF(refs); i++)
			OK(rpost_tell(refs[i], i == 1 ? 250 : 0, NULL, 0));
		poll_all();
		cr_assert_eq(logged(ANY, "these ran on it: the endpoint \"before\", the endpoint "
					 "\"sloth\", the endpoint \"after\""),
			     1);
		cr_assert_eq(logged(ANY, "only"), (unsigned)round);
		cr_assert_eq(look_at("sloth")->slow_runs, (uint64_t)round);
	}
	cr_assert_eq(logged(ANY, ONLY("sloth")), 1);
	cr_assert_eq(look_at("before")->slow_runs + look_at("after")->slow_runs, 0);
}

Test(slow, the_time_between_a_lent_cores_polls_is_nobodys)
{
	lend(RPOST_MILLISECONDS(300));
	struct rpost_ref ref = SPAWN("quick");

	OK(rpost_tell(ref, 0, NULL, 0));
	while (finished == 0)
		rpost_core_poll(core);
	nap(RPOST_MILLISECONDS(400));
	cr_assert_geq(rpost_stats_core(look(), 0)->unpolled_ns, RPOST_MILLISECONDS(400));
	cr_assert_eq(look_at("quick")->running_ns, 0);
	OK(rpost_tell(ref, 0, NULL, 0));
	poll_all();
	cr_assert_eq(finished, 2);
	cr_assert_eq(counters_of(node).slow_runs + logged(ANY, "held"), 0);
}

Test(slow, lines_are_limited_and_every_run_is_counted)
{
	char name[24];

	lend(RPOST_MILLISECONDS(1));
	uint64_t start_ns = now_ns();
	struct rpost_ref ref = { 0 };
	unsigned runs = 0;

	for (; runs < 30 || !logged(ANY, "more were not logged"); runs++) {
		cr_assert_lt(now_ns() - start_ns, PATIENCE);
		(void)snprintf(name, sizeof(name), "sloth-%u", runs / 2);
		if (runs % 2 == 0)
			ref = SPAWN(name, .inbox_bytes = 256);
		OK(rpost_tell(ref, 2, NULL, 0));
		poll_all();
	}
	uint64_t periods = (now_ns() - start_ns) / RPOST_SECONDS(10);

	cr_assert_geq(counters_of(node).slow_runs, runs);
	cr_assert_geq(logged(ANY, "was held"), 2);
	cr_assert_leq(logged(ANY, "was held"), 5 + periods);
}

Test(slow, forever_logs_nothing_and_still_notes_the_longest)
{
	lend(RPOST_FOREVER);
	OK(rpost_tell(SPAWN("sloth"), 150, NULL, 0));
	poll_all();
	cr_assert_geq(look_at("sloth")->longest_run_ns, RPOST_MILLISECONDS(150));
	cr_assert_eq(counters_of(node).slow_runs + logged(ANY, "held"), 0);
}

static int dawdle(struct rpost_endpoint *self)
{
	(void)self;
	nap(RPOST_MILLISECONDS(60));
	return 0;
}

static int dawdle_in_task(struct rpost_endpoint *self, void *context)
{
	(void)context;
	return dawdle(self);
}

static void dawdle_on_result(struct rpost_endpoint *self, const struct rpost_result *result,
			     void *context)
{
	(void)result;
	dawdle_in_task(self, context);
}

static int ask_server(struct rpost_endpoint *self)
{
	return rpost_ask(*(struct rpost_ref *)rpost_state(self), 0, NULL, 0, 0, dawdle_on_result,
			 NULL);
}

Test(slow, a_stop_is_named_though_its_endpoint_has_gone)
{
	lend(RPOST_MILLISECONDS(50));
	OK(rpost_stop(SPAWN("leaver", .on_stop = dawdle)));
	poll_all();
	cr_assert_null(look_at("leaver"));
	cr_assert_eq(logged(ANY, ONLY("leaver")), 1);
}

Test(slow, a_task_is_named)
{
	lend(RPOST_MILLISECONDS(50));
	OK(rpost_schedule_now(SPAWN("worker"), dawdle_in_task, NULL));
	poll_all();
	cr_assert_eq(logged(ANY, ONLY("worker")), 1);
}

Test(slow, a_result_is_its_askers)
{
	lend(RPOST_MILLISECONDS(50));
	struct rpost_ref server = SPAWN("server", .placement = RPOST_BLOCKING);

	SPAWN("asker", .state = &server, .on_start = ask_server);
	AWAIT((poll_all(), logged(ANY, ONLY("asker"))));
}

static void dawdle_in_hook(void *context, const struct rpost_dead_letter *letter)
{
	(void)context;
	(void)letter;
	dawdle(NULL);
}

Test(slow, a_hook_is_not_taken_for_the_endpoint_before_it)
{
	struct rpost_node_options options = watched_options();

	options.on_dead_letter = dawdle_in_hook;
	OK(rpost_node_open_lent(&options, &node, &core, NULL));
	struct rpost_ref quick = SPAWN("quick");
	struct rpost_ref fenced = SPAWN("fenced", .fenced = true);

	poll_all();
	OK(rpost_tell(quick, 0, NULL, 0));
	OK(rpost_tell(fenced, 0, NULL, 0));
	poll_all();
	cr_assert_eq(logged(ANY, "\"quick\", a hook of the node"), 1);
	cr_assert_eq(look_at("quick")->slow_runs, 0);
}

Test(slow, a_blocking_endpoint_is_timed_and_never_logged)
{
	watched_open();
	OK(rpost_tell(SPAWN("reader", .placement = RPOST_BLOCKING), UNTIL_RELEASED, NULL, 0));
	AWAIT(look_at("reader")->running_ns >= RPOST_MILLISECONDS(60));
	cr_assert(look_at("reader")->is_blocking);
	is_released = true;
	AWAIT(look_at("reader")->running_ns == 0);
	cr_assert_geq(look_at("reader")->longest_run_ns, RPOST_MILLISECONDS(59));
	cr_assert_eq(look_at("reader")->slow_runs + logged(ANY, "held"), 0);
}
