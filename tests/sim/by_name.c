/* By-name refs whose nodes or names are absent, cut off or restarted. */
#include "ref_scene.h"

TestSuite(by_name, .init = open_scene, .fini = close_scene);

static void name_ref(const char *address)
{
	cr_assert_eq(rpost_ref_by_name(scene.client, address, NULL, &scene.ref, NULL), 0);
}

static int tell_on(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	scene.status = rpost_tell(scene.ref, message->type, NULL, 0);
	return 0;
}

static void count_notice(struct rpost_endpoint *self, struct rpost_ref ref)
{
	(void)self;
	scene.notices += rpost_ref_equal(ref, scene.ref);
}

/* An endpoint of the client that passes each message on to the scene's ref. */
static struct rpost_ref caller_spawn(void)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref caller;

	options.on_message = tell_on;
	options.on_writable = count_notice;
	cr_assert_eq(rpost_spawn(scene.client, "caller", &options, &caller, NULL), 0);
	return caller;
}

static int tell_from(struct rpost_ref caller)
{
	cr_assert_eq(rpost_tell(caller, 0, NULL, 0), 0);
	run(MILLISECOND);
	return scene.status;
}

Test(by_name, follows_its_name_across_restarts_while_a_plain_ref_does_not)
{
	struct rpost_ref plain = world_connect(scene.world, scene.client, AT(SERVER, "echo"));
	struct rpost_ref caller = caller_spawn();

	name_ref(AT(SERVER, "echo"));
	for (uint32_t restarts = 1; restarts <= 4; restarts++) {
		rpost_sim_kill(scene.world, scene.server);
		run(LIVENESS + restarts * restarts * SECOND);
		cr_assert_eq(scene.client_saw.peers_lost, restarts);
		cr_assert_eq(tell_from(caller), -ENOTCONN);
		run(SECOND);
		cr_assert_eq(scene.notices, restarts - 1);
		open_server();
		run(5 * SECOND);
		cr_assert_eq(scene.notices, restarts);
		cr_assert_eq(tell_from(caller), 0);
		cr_assert_eq(rpost_tell(plain, 0, NULL, 0), -ECONNRESET);
		cr_assert_eq(scene.echo.handled, 1);
	}
}

Test(by_name, an_ask_in_flight_at_a_restart_fails_and_is_not_sent_again)
{
	name_ref(AT(SERVER, "echo"));
	run(MILLISECOND);
	cr_assert_eq(world_ask(scene.world, scene.ref, 0, 8), 0);
	rpost_sim_kill(scene.world, scene.server);
	open_server();
	cr_assert_eq(world_ask(scene.world, scene.ref, 1, 8), -ECONNRESET);
	cr_assert_str_eq(scene.client_saw.cause, "it restarted");
	int status = rpost_tell(scene.ref, 0, NULL, 0);

	cr_assert(status == 0 || status == -ENOTCONN, "the status is %d", status);
	run(SECOND);
	cr_assert_eq(scene.echo.handled, status == 0);
	cr_assert_eq(world_ask(scene.world, scene.ref, 0, 8), 0);
}

Test(by_name, finds_the_same_node_again_after_a_long_partition)
{
	name_ref(AT(SERVER, "echo"));
	run(MILLISECOND);
	cr_assert_eq(world_ask(scene.world, scene.ref, 0, 8), 0);
	rpost_sim_partition(scene.world, scene.server, NULL, true);
	run(60 * SECOND);
	cr_assert_eq(scene.client_saw.peers_lost, 1);
	cr_assert_eq(rpost_tell(scene.ref, 1, NULL, 0), -ENOTCONN);
	rpost_sim_partition(scene.world, scene.server, NULL, false);
	run(5 * SECOND);
	cr_assert_eq(world_ask(scene.world, scene.ref, 1, 8), 0);
	cr_assert_eq(scene.echo.handled, 2);
}

Test(by_name, loses_nothing_to_a_holder_that_was_replaced_while_it_lay_idle)
{
	name_ref(AT(SERVER, "echo"));
	for (uint64_t idle_ns = SECOND; idle_ns < 1000 * SECOND; idle_ns *= 8) {
		run(idle_ns);
		cr_assert_eq(rpost_stop(scene.echo.ref), 0);
		run(MILLISECOND);
		echo_spawn(scene.server, "echo", 0, &scene.echo);
		run(SECOND);
		int status = world_ask(scene.world, scene.ref, 0, 8);

		cr_assert(status == 0 || status == -ENOTCONN, "the status is %d", status);
		run(SECOND);
		cr_assert_eq(world_ask(scene.world, scene.ref, 0, 8), 0);
	}
}

Test(by_name, a_flush_alone_makes_it_look_again)
{
	name_ref(AT(SERVER, "echo"));
	run(MILLISECOND);
	cr_assert_eq(world_flush(scene.world, scene.ref), 0);
	rpost_sim_kill(scene.world, scene.server);
	run(2 * LIVENESS);
	cr_assert_eq(world_flush(scene.world, scene.ref), -ENOTCONN);
	open_server();
	run(5 * SECOND);
	cr_assert_eq(world_flush(scene.world, scene.ref), 0);
}

static uint64_t datagrams_in(uint64_t duration_ns)
{
	uint64_t before = world_count(scene.world).sent;

	run(duration_ns);
	return world_count(scene.world).sent - before;
}

/* It tries harder at first than later, and never gives up. */
static void expect_back_off(void)
{
	uint64_t at_first = datagrams_in(SECOND);

	run(600 * SECOND);
	uint64_t later = datagrams_in(60 * SECOND);

	cr_assert_gt(later, 0);
	cr_assert_lt(later, 60 * at_first / 2, "%u a minute", (unsigned int)later);
	cr_assert_lt(later, 60 * 20, "%u a minute", (unsigned int)later);
	cr_assert_eq(rpost_tell(scene.ref, 0, NULL, 0), -ENOTCONN);
}

Test(by_name, backs_off_from_an_absent_node_and_still_finds_it)
{
	name_ref(AT(THIRD, "echo"));
	expect_back_off();
	cr_assert_neq(world_count(scene.world).unreachable, 0);
	echo_spawn(world_add(scene.world, THIRD, 1, NULL, NULL), "echo", 0, &scene.echo);
	run(5 * SECOND);
	cr_assert_eq(world_ask(scene.world, scene.ref, 0, 8), 0);
}

Test(by_name, backs_off_from_an_absent_name_and_still_finds_it)
{
	name_ref(AT(SERVER, "late"));
	expect_back_off();
	echo_spawn(scene.server, "late", 0, &scene.echo);
	run(5 * SECOND);
	cr_assert_eq(world_ask(scene.world, scene.ref, 0, 8), 0);
}

Test(by_name, refused_sends_do_not_defeat_the_back_off)
{
	name_ref(AT(THIRD, "echo"));
	run(30 * SECOND);
	uint64_t datagrams = 0;

	for (uint32_t i = 0; i < 10000; i++) {
		cr_assert_eq(rpost_tell(scene.ref, 0, NULL, 0), -ENOTCONN);
		datagrams += datagrams_in(MILLISECOND);
	}
	cr_assert_lt(datagrams, 200);
}

Test(by_name, stops_dialling_once_released)
{
	name_ref(AT(THIRD, "echo"));
	cr_assert_gt(datagrams_in(10 * SECOND), 0);
	rpost_ref_release(scene.ref);
	run(15 * SECOND);
	cr_assert_eq(datagrams_in(60 * SECOND), 0);
}

Test(by_name, one_that_is_still_looking_does_not_delay_closing)
{
	name_ref(AT(THIRD, "echo"));
	cr_assert_gt(datagrams_in(SECOND), 0);
	uint64_t start_ns = rpost_sim_now(scene.world);

	cr_assert_eq(rpost_node_close(scene.client), 0);
	cr_assert_lt(rpost_sim_now(scene.world) - start_ns, SECOND);
}
