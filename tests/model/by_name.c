/* Refs to whoever has a name. tests/sim/refs.c has restarts of the peer and the back-off. */
#include <pthread.h>

#include "model.h"

static const struct rpost_interface ledger = { "ledger", 1 };
static const struct rpost_interface newer_ledger = { "ledger", 2 };

static struct rpost_ref by_name(const char *name, const struct rpost_interface *interface)
{
	struct rpost_error error;
	struct rpost_ref ref;

	if (rpost_ref_by_name(rig.away->node, site_address(rig.home, name), interface, &ref,
			      &error))
		cr_assert_fail("no ref for %s: %s", name, error.text);
	return ref;
}

static void await_holder(struct rpost_ref ref)
{
	CHECK_OK(rpost_wait_writable(ref, 8, PATIENCE));
}

/* A ref to another node's name learns that its holder has ended when a message comes back. */
static void await_vacancy(struct rpost_ref ref)
{
	int status;

	while ((status = outcome_wait(rig_try_ask(ref, 8, 0))) == -ENOENT)
		CHECK(rig.next_type < 1000);
	CHECK_EQ(status, -ENOTCONN);
}

PathTest(by_name, reaches_each_holder_of_the_name_in_turn)
{
	struct rpost_ref ref = by_name("post", NULL);

	for (size_t i = 0; i < 3; i++) {
		struct probe *holder = PROBE(.name = "post");

		await_holder(ref);
		STREAM(.to = ref, .count = 300, .mixed = true);
		rig_expect_echo(ref, 8);
		await_arrival(ref);
		probe_expect(holder, 301);
		end_endpoint(holder->local);
		await_vacancy(ref);
	}
	rpost_ref_release(ref);
}

PathTest(by_name, refuses_while_nobody_has_the_name_and_a_notice_follows)
{
	struct rpost_ref ref = by_name("post", NULL);

	CHECK_EQ(rig_tell(ref, 8), -ENOTCONN);
	CHECK_EQ(TELL(.to = ref, .fence = old_token), -ENOTCONN);
	CHECK_EQ(rig_try_ask(ref, 8, 0)->refusal, -ENOTCONN);
	CHECK_EQ(rig_flush(ref, 0)->refusal, -ENOTCONN);
	CHECK_EQ(rpost_wait_writable(ref, 8, SHORT), -ETIMEDOUT);
	CHECK_EQ(rpost_tell_wait(ref, 0, NULL, 0, SHORT), -ETIMEDOUT);
	CHECK(!rig.sender || rig.sender->writables == 0);
	CHECK_EQ(rpost_ref_node_id(ref), 0);
	cr_assert_str_eq(rpost_ref_path(ref), "none");
	struct probe *holder = PROBE(.name = "post");

	if (rig.sender) {
		AWAIT(rig.sender->writables > 0);
		CHECK(rpost_ref_equal(rig.sender->writable_ref, ref));
	} else {
		await_holder(ref);
	}
	CHECK_OK(rig_tell(ref, 8));
	probe_expect(holder, 1);
	CHECK_EQ(rig.dead_letters, 0);
	CHECK_EQ(rpost_ref_node_id(ref), rig.home->identity.id);
	cr_assert_str_eq(rpost_ref_path(ref), rpost_ref_path(holder->ref));
}

EndpointTest(by_name, the_notice_after_no_room_names_the_ref_that_was_used)
{
	struct probe *holder = PROBE(.name = "post", .stalled = true);
	struct rpost_ref ref = by_name("post", NULL);

	await_holder(ref);
	uint32_t waiting = FILL(.to = ref);

	probe_resume(holder);
	AWAIT(rig.sender->writables > 0);
	CHECK_EQ(memcmp(&rig.sender->writable_ref, &ref, sizeof(ref)), 0);
	probe_expect(holder, waiting);
}

struct waiter {
	struct rpost_ref to;
	int status;
	atomic_bool done;
};

static void *ask_waiting(void *argument)
{
	struct waiter *waiter = argument;
	struct rpost_future *future;

	waiter->status = rpost_ask_wait(waiter->to, 0, NULL, 0, PATIENCE, &future);
	rpost_future_release(future);
	waiter->done = true;
	return NULL;
}

PathTest(by_name, a_waiting_call_waits_for_a_holder)
{
	struct waiter waiter = { .to = by_name("post", NULL) };
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, ask_waiting, &waiter));
	settle();
	CHECK(!waiter.done);
	struct probe *holder = PROBE(.name = "post");

	CHECK_OK(pthread_join(thread, NULL));
	CHECK_OK(waiter.status);
	probe_expect(holder, 1);
}

NodeTest(by_name, a_waiting_call_ends_when_the_node_stops)
{
	struct waiter waiter = { .to = by_name("nobody", NULL) };
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, ask_waiting, &waiter));
	settle();
	rpost_node_shutdown(rig.home->node);
	CHECK_OK(pthread_join(thread, NULL));
	CHECK_EQ(waiter.status, -ESHUTDOWN);
}

PathTest(by_name, passes_over_a_holder_that_serves_another_interface)
{
	struct actor *wrong = ACTOR(.name = "post", .options.interface = &newer_ledger);
	struct rpost_ref ref = by_name("post", &ledger);

	CHECK_EQ(rpost_wait_writable(ref, 8, 2 * SHORT), -ETIMEDOUT);
	CHECK_EQ(rig_tell(ref, 8), -ENOTCONN);
	end_endpoint(wrong->local);
	struct actor *right = ACTOR(.name = "post", .options.interface = &ledger);

	await_holder(ref);
	rig_expect_echo(ref, 8);
	actor_expect(right, 1);
}

PathTest(by_name, carries_tokens_and_forwarded_messages)
{
	struct actor *holder = ACTOR(.name = "post", .fence = new_token);
	struct rpost_ref ref = by_name("post", NULL);
	struct probe *relay = PROBE(.site = rig.away, .act = act_forward, .next = ref);

	await_holder(ref);
	CHECK_EQ(outcome_wait(ASK(.to = ref, .fence = old_token)), -EKEYREJECTED);
	CHECK_OK(outcome_wait(ASK(.to = ref, .fence = new_token)));
	CHECK_OK(outcome_wait(ASK(.to = relay->local, .fence = new_token)));
	actor_expect(holder, 2);
}

PathTest(by_name, takes_no_channel_watch_or_command_and_cannot_be_packed)
{
	struct probe *holder = PROBE(.name = "post");
	struct rpost_ref ref = by_name("post", NULL);
	struct rpost_packed_ref packed;
	struct rpost_channel *channel;

	await_holder(ref);
	CHECK_EQ(rpost_channel_open(ref, 0, &channel), -EINVAL);
	CHECK_EQ(actor_run(ACTOR(.site = rig.away), task_watch, &ref), -EINVAL);
	CHECK_EQ(rpost_start(ref), -EINVAL);
	CHECK_EQ(rpost_pause(ref), -EINVAL);
	CHECK_EQ(rpost_stop(ref), -EINVAL);
	CHECK_EQ(rpost_abort(ref), -EINVAL);
	CHECK_EQ(rpost_ref_pack(ref, &packed), -EINVAL);
	rig_expect_echo(ref, 8);
	probe_expect(holder, 1);
}

PathTest(by_name, prints_as_its_address_and_an_address_parses_as_one)
{
	const char *address = site_address(rig.home, "post#1-2");
	char text[RPOST_REF_TEXT_SIZE];
	struct rpost_ref ref;

	CHECK_OK(rpost_ref_parse(rig.away->node, address, &ref, NULL));
	CHECK_OK(rpost_ref_print(ref, text));
	cr_assert_str_eq(text, address);
	CHECK_EQ(rig_tell(ref, 8), -ENOTCONN);
	PROBE(.name = "post#1-2");
	await_holder(ref);
	rig_expect_echo(ref, 8);
}

PathTest(by_name, works_until_the_last_release_and_still_sends_what_it_accepted)
{
	struct probe *holder = PROBE(.name = "post", .stalled = true);
	struct rpost_ref ref = by_name("post", NULL);

	rpost_ref_retain(ref);
	rpost_ref_release(ref);
	await_holder(ref);
	uint32_t waiting = FILL(.to = ref);

	rpost_ref_release(ref);
	CHECK_EQ(rig_tell(ref, 8), -ENOENT);
	probe_resume(holder);
	probe_expect(holder, waiting);
}

struct request {
	const char *address;
	struct rpost_ref ref;
	struct rpost_error error;
};

static int make_by_name(void *argument)
{
	struct request *request = argument;

	return rpost_ref_by_name(rig.away->node, request->address, NULL, &request->ref,
				 &request->error);
}

EndpointTest(by_name, a_core_can_make_one_for_a_numeric_host_only)
{
	struct request numeric = { .address = site_address(rig.home, PROBE()->name) };
	struct request named = { .address = "ringpost://localhost:1/post" };

	CHECK_OK(rig_run(make_by_name, &numeric));
	await_holder(numeric.ref);
	rig_expect_echo(numeric.ref, 8);
	CHECK(rig_run(make_by_name, &named) < 0);
	CHECK_HAS(named.error.text, "localhost");
}

NodeTest(by_name, a_wrong_address_is_refused_at_once)
{
	const char *addresses[] = { "", "ringpost://127.0.0.1/post", "ringpost://127.0.0.1:1/",
				    "line\nbreak" };

	for (size_t i = 0; i < COUNT_OF(addresses); i++) {
		struct request request = { .address = addresses[i] };

		CHECK_EQ(make_by_name(&request), -EINVAL);
		CHECK(request.error.text[0] != '\0');
	}
}

HostTest(by_name, follows_its_name_to_a_node_that_reopens_on_the_port)
{
	struct rpost_ref ref = by_name(PROBE(.name = "post")->name, NULL);

	await_holder(ref);
	rig_expect_echo(ref, 8);
	CHECK_OK(site_close(rig.home));
	AWAIT(rig.away->peers_lost == 1);
	AWAIT(rig_tell(ref, 8) == -ENOTCONN);
	struct site *reborn = site_open(
		rig_format("listen=%s", rig.home->identity.address + strlen("ringpost://")));
	struct probe *successor = PROBE(.name = "post", .site = reborn);

	AWAIT(rig.sender->writables > 0);
	rig_expect_echo(ref, 8);
	probe_expect(successor, 1);
}
