/* Connecting to a gateway, when the two sides have the same declaration and when they have not. */
#include "scene.h"

ON_BOTH_PATHS(an_old_client_works_with_a_server_that_has_more_methods)
{
	spawn("counter", serve_counter);
	struct older_gateway old = older_connect(client, address_of("counter"), 0, NULL);

	CHECK_STATUS(old.status, 0);
	cr_assert_eq(total_of(older_add_ask_wait(old, amount_of(4)).reply).sum, 4);
	CHECK_STATUS(older_reset_ask_wait(old).status, 0);
	cr_assert_eq(tally.sum, 0);
}

ON_BOTH_PATHS(a_new_method_fails_cleanly_on_an_old_server)
{
	struct counter_gateway counter = start(serve_older);
	struct counter_echo_result result = counter_echo_ask_wait(counter, rpost_bytes_of("x", 1));

	CHECK_STATUS(result.status, -EREMOTEIO);
	CHECK_STATUS(result.code, -ENOSYS);
	check_says(result.text, "no method 3");
	cr_assert_eq(total_of(counter_add_ask_wait(counter, amount_of(4)).reply).sum, 4);
}

ON_BOTH_PATHS(connecting_to_another_name_or_version_names_both_sides)
{
	spawn("target", serve_counter);
	struct stranger_gateway stranger =
		stranger_connect(client, address_of("target"), 0, &problem);

	CHECK_STATUS(stranger.status, -EPROTOTYPE);
	check_says(problem.text, "test.stranger");
	check_says(problem.text, "test.counter");
	CHECK_STATUS(stranger_reset_tell(stranger), -ENOENT);
	CHECK_STATUS(stranger_reset_ask_wait(stranger).status, -ENOENT);
	CHECK_STATUS(stranger_reset_wait(stranger_reset_ask_future(stranger)).status, -ENOENT);

	CHECK_STATUS(next_version_connect(client, address_of("target"), 0, &problem).status,
		     -EPROTOTYPE);
	check_says(problem.text, "version 3");
	check_says(problem.text, "version 4");
}

static void serve_stranger(struct rpost_endpoint_options *options)
{
	serve_counter(options);
	options->interface = &stranger_interface;
}

static void on_found(struct rpost_endpoint *self, struct counter_lookup_result result, void *found)
{
	(void)self;
	*(struct counter_gateway *)found = result.gateway;
	if (result.status)
		snprintf(problem.text, sizeof(problem.text), "%s", result.text);
	sem_post(&event);
}
RPOST_CALLBACK(counter_lookup, on_found);

static int look_up_own_name(struct rpost_endpoint *self)
{
	return counter_lookup(address_of(rpost_name(self) + strlen("seeker-of-")), 0, 0,
			      on_found_callback, rpost_state(self), NULL);
}

ON_BOTH_PATHS(a_lookup_with_a_callback_checks_the_interface)
{
	struct counter_gateway found;

	spawn("right", serve_counter);
	spawn("wrong", serve_stranger);
	run_in_endpoint("seeker-of-right", look_up_own_name, &found);
	CHECK_STATUS(found.status, 0);
	cr_assert_eq(total_of(counter_add_ask_wait(found, amount_of(2)).reply).sum, 2);

	run_in_endpoint("seeker-of-wrong", look_up_own_name, &found);
	CHECK_STATUS(found.status, -EPROTOTYPE);
	check_says(problem.text, "test.stranger");
	check_says(problem.text, "test.counter");
}

ON_BOTH_PATHS(a_by_name_gateway_passes_over_another_interface)
{
	struct rpost_ref impostor = spawn("counter", serve_stranger);
	struct counter_gateway counter = counter_by_name(client, address_of("counter"), NULL);
	struct rpost_future *ended;

	CHECK_STATUS(counter.status, 0);
	counter.timeout_ns = RPOST_MILLISECONDS(200);
	CHECK_STATUS(counter_add_tell_wait(counter, amount_of(1)), -ETIMEDOUT);

	CHECK_STATUS(rpost_termination_future(impostor, 0, &ended), 0);
	CHECK_STATUS(rpost_stop(impostor), 0);
	CHECK_STATUS(rpost_future_wait(ended), 0);
	spawn("counter", serve_counter);
	counter.timeout_ns = 0;
	struct counter_add_result result = counter_add_ask_wait(counter, amount_of(20));
	CHECK_STATUS(result.status, 0);
	cr_assert_eq(total_of(result.reply).sum, 20);
	CHECK_STATUS(counter_pack(counter).status, -EINVAL);
	rpost_ref_release(counter.to.ref);
}

ON_BOTH_PATHS(a_packed_gateway_carries_its_token_and_interface)
{
	struct counter_gateway original = counter_of(spawn("counter", serve_fenced));

	original.to.fence = token;
	struct counter_packed packed = counter_pack(original);
	CHECK_STATUS(packed.status, 0);
	struct counter_gateway copy = counter_unpack(client, packed, NULL);
	CHECK_STATUS(copy.status, 0);
	CHECK_STATUS(counter_reset_ask_wait(copy).status, 0);
	rpost_ref_release(copy.to.ref);

	struct stranger_packed as_stranger;
	memcpy(&as_stranger, &packed, sizeof(packed));
	CHECK_STATUS(stranger_unpack(client, as_stranger, &problem).status, -EPROTOTYPE);
	check_says(problem.text, "\"test.counter\" version 3, not \"test.stranger\" version 3");

	struct next_version_packed as_next;
	memcpy(&as_next, &packed, sizeof(packed));
	CHECK_STATUS(next_version_unpack(client, as_next, &problem).status, -EPROTOTYPE);
	check_says(problem.text, "version 3, not \"test.counter\" version 4");

	memset(&packed, '\033', sizeof(packed));
	CHECK_STATUS(counter_unpack(client, packed, &problem).status, -EPROTOTYPE);
	cr_assert_null(strchr(problem.text, '\033'));
}
