/* Endpoints share their traits only when they are alike, and for as long as any of them lives. */
#include "endpoint/endpoint.h"
#include "world.h"

static struct rpost_sim *world;
static struct rpost_node *node;
static struct dispatcher *dispatcher;

static void open_node(void)
{
	struct echo echo;

	world = world_open(1);
	node = world_add(world, SERVER, 1, NULL, NULL);
	echo_spawn(node, "first", 1, &echo);
	dispatcher = ((struct mailbox *)echo.ref.mailbox)->dispatcher;
	rpost_stop(echo.ref);
	rpost_sim_run(world, MILLISECOND);
}

static void close_node(void)
{
	rpost_sim_close(world);
}

TestSuite(traits, .init = open_node, .fini = close_node);

static const struct traits *traits_of(struct rpost_ref ref)
{
	return ((struct mailbox *)ref.mailbox)->endpoint->traits;
}

Test(traits, outlast_the_endpoint_that_brought_them_and_go_with_the_last)
{
	struct echo echoes[2] = { 0 };

	echo_spawn(node, "a", 1, &echoes[0]);
	echo_spawn(node, "b", 1, &echoes[1]);
	cr_assert_eq(traits_of(echoes[0].ref), traits_of(echoes[1].ref));
	rpost_stop(echoes[0].ref);
	rpost_sim_run(world, MILLISECOND);
	cr_assert_not_null(dispatcher->traits);
	cr_assert_eq(world_ask(world, echoes[1].ref, 0, 8), 0);
	cr_assert_eq(echoes[0].handled, 0);
	cr_assert_eq(echoes[1].handled, 1);
	rpost_stop(echoes[1].ref);
	rpost_sim_run(world, MILLISECOND);
	cr_assert_null(dispatcher->traits);
}

#define AT_FIELD(name) offsetof(struct rpost_endpoint_options, name)

/* They are never used, so any bit will do for a callback. */
Test(traits, differ_with_each_option_of_behaviour)
{
	const size_t fields[] = {
		AT_FIELD(on_start),
		AT_FIELD(on_message),
		AT_FIELD(on_writable),
		AT_FIELD(on_stop),
		AT_FIELD(threads),
		AT_FIELD(local_only),
		AT_FIELD(fenced),
		AT_FIELD(refuse_until_started),
		AT_FIELD(survive_failed_start),
		AT_FIELD(serve_while_stopping),
		AT_FIELD(on_error),
		AT_FIELD(on_restart),
		AT_FIELD(on_destroy),
		AT_FIELD(on_terminated),
		AT_FIELD(on_peer),
		AT_FIELD(supervision.directive),
		AT_FIELD(supervision.decide),
		AT_FIELD(supervision.restarts_max),
		AT_FIELD(supervision.window_ns),
		AT_FIELD(interface),
		AT_FIELD(methods),
	};
	const struct rpost_endpoint_options defaults = RPOST_ENDPOINT_OPTIONS_INIT;
	const struct traits *plain = traits_acquire(dispatcher, &defaults);

	for (size_t i = 0; i < count_of(fields); i++) {
		struct rpost_endpoint_options options = defaults;

		((uint8_t *)&options)[fields[i]] = 1;
		const struct traits *traits = traits_acquire(dispatcher, &options);

		cr_assert(traits && traits != plain, "field %zu is left out", i);
		traits_release(dispatcher, traits);
	}
	traits_release(dispatcher, plain);
	cr_assert_null(dispatcher->traits);
}
