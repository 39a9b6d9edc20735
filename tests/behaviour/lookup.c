/* Finding endpoints by name or address, in the three forms. */
#include <unistd.h>

#include "rig.h"

#define SHORT RPOST_MILLISECONDS(50)

static struct rpost_error error;

static int connect_to(const char *address, uint32_t flags, uint64_t timeout_ns)
{
	struct rpost_ref ref;

	error.text[0] = '\0';
	return rpost_lookup_wait(rig.away->node, address, NULL, flags, timeout_ns, &ref, &error);
}

PathTest(lookup, is_answered_while_the_endpoint_is_busy)
{
	struct probe *probe = PROBE(.stalled = true);

	FILL(.to = probe->ref);
	struct outcome *found = rig_lookup(site_address(rig.home, probe->name), 0, 0);

	CHECK_OK(outcome_wait(found));
	CHECK(rpost_ref_equal(found->ref, probe->ref));
	CHECK_OK(connect_to(site_address(rig.home, probe->name), 0, 0));
}

LocalTest(lookup, on_the_own_node_gives_the_local_ref)
{
	struct probe *probe = PROBE(.name = "near");
	const char *addresses[] = { "near", site_address(rig.home, "near") };

	for (size_t i = 0; i < COUNT_OF(addresses); i++) {
		struct outcome *found = rig_lookup(addresses[i], 0, 0);

		CHECK_OK(outcome_wait(found));
		CHECK(rpost_ref_equal(found->ref, probe->local));
		cr_assert_str_eq(rpost_ref_path(found->ref), "local");
	}
}

PathTest(lookup, of_an_unknown_name_fails_at_once_and_names_the_address)
{
	const char *address = site_address(rig.home, "nobody");
	struct outcome *missing = rig_lookup(address, 0, RPOST_FOREVER);

	CHECK_EQ(outcome_wait(missing), -ENOENT);
	CHECK_HAS(missing->text, address);
	CHECK_EQ(connect_to(address, 0, RPOST_FOREVER), -ENOENT);
	CHECK_HAS(error.text, address);
	CHECK_EQ(connect_to("nobody", 0, RPOST_FOREVER), -ENOENT);
	CHECK_HAS(error.text, "nobody");
}

PathTest(lookup, can_wait_for_the_name)
{
	const char *address = site_address(rig.home, "tardy");
	struct outcome *patient = rig_lookup(address, RPOST_LOOKUP_RETRY, 0);
	struct outcome *hasty = rig_lookup(address, RPOST_LOOKUP_RETRY, SHORT);

	CHECK_EQ(outcome_wait(hasty), -ETIMEDOUT);
	CHECK(hasty->elapsed_ns >= SHORT);
	CHECK_HAS(hasty->text, "tardy");
	CHECK(!outcome_ended(patient));
	struct probe *probe = PROBE(.name = "tardy");

	CHECK_OK(outcome_wait(patient));
	rig_expect_echo(patient->ref, 8);
	probe_expect(probe, 1);
}

RoutedTest(lookup, can_wait_for_the_node)
{
	struct mute mute = mute_open();
	const char *address = rig_format("ringpost://%s/tardy", mute.host_port);
	struct outcome *patient = rig_lookup(address, RPOST_LOOKUP_RETRY, 0);

	CHECK_EQ(connect_to(address, 0, SHORT), -ETIMEDOUT);
	CHECK_HAS(error.text, mute.host_port);
	CHECK(!outcome_ended(patient));
	CHECK_OK(close(mute.fd));
	PROBE(.name = "tardy", .site = site_open(rig_format("listen=%s", mute.host_port)));
	CHECK_OK(outcome_wait(patient));
	rig_expect_echo(patient->ref, 8);
	CHECK_EQ(rig.away->peers_lost, 0);
}

LocalTest(lookup, refuses_a_wrong_address)
{
	const char *addresses[] = { "",
				    "bad\nname",
				    "http://127.0.0.1:1/a",
				    "ringpost://127.0.0.1/a",
				    "ringpost://127.0.0.1:1",
				    "ringpost://127.0.0.1:1/",
				    "ringpost://127.0.0.1:0/a",
				    "ringpost://127.0.0.1:65536/a",
				    "ringpost://127.0.0.256:1/a",
				    "ringpost://:1/a" };

	for (size_t i = 0; i < COUNT_OF(addresses); i++) {
		CHECK_EQ(rig_lookup(addresses[i], 0, 0)->refusal, -EINVAL);
		CHECK_EQ(connect_to(addresses[i], 0, 0), -EINVAL);
		CHECK(error.text[0] && !strchr(error.text, '\n'));
	}
	CHECK_EQ(counters_of(rig.away->node).packets_sent, 0);
}

KernelTest(lookup, resolves_host_names_only_off_the_cores)
{
	const char *port = strrchr(rig.home->identity.address, ':');
	const char *address = rig_format("ringpost://localhost%s/%s", port, PROBE()->name);

	CHECK_OK(connect_to(address, 0, 0));
	CHECK_EQ(rig_lookup(address, 0, 0)->refusal, -EINVAL);

	/* No DNS query can hold a label of 70 bytes, so none is sent. */
	CHECK_EQ(connect_to(rig_format("ringpost://x%069d:1/a", 0), 0, 0), -EHOSTUNREACH);
	CHECK_HAS(error.text, "x000");
}

RemoteTest(lookup, that_is_abandoned_leaves_the_node_working)
{
	struct probe *probe = PROBE();
	const char *addresses[] = { site_address(rig.home, probe->name),
				    site_address(rig.home, "nobody") };

	for (size_t i = 0; i < 100; i++) {
		struct rpost_future *future;

		CHECK_OK(rpost_lookup_future(rig.away->node, addresses[i % 2], NULL,
					     RPOST_LOOKUP_RETRY, 0, &future, NULL));
		rpost_future_release(future);
	}
	rig_expect_echo(probe->ref, 8);
}
