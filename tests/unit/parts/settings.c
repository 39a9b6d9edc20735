/* A node's options: defaults, limits, and what must agree. Nothing here opens a device. */
#include "settings.h"

#include "refusal.h"

static struct rpost_node_options options;
static struct settings settings;
static struct rpost_error error;

static void reset(void)
{
	rpost_node_options_release(&options);
	options = RPOST_NODE_OPTIONS_INIT;
}

static int set(const char *key, const char *value)
{
	return rpost_node_options_set(&options, key, value, &error);
}

static int make(void)
{
	return settings_make(&options, &settings, &error);
}

TestSuite(settings, .init = reset);

Test(settings, defaults_are_those_of_the_header)
{
	const struct rpost_node_options *made = &settings.options;

	cr_assert_eq(settings_make(NULL, &settings, NULL), 0);
	cr_expect_str_eq(made->name, "ringpost");
	cr_expect(made->mtu == 1428 && made->prefix_length == 24);
	cr_expect(made->asks_max == 65536 && made->peers_max == 4096);
	cr_expect_eq(made->message_max, 16 * MIB);
	cr_expect(made->timeout_ns == 10 * SECOND && made->liveness_ns == 3 * SECOND &&
		  made->linger_ns == 5 * SECOND);
	cr_expect(settings.plan.shared_count == 1 && settings.plan.cpu_count == 0);
	cr_expect_not(settings.device.listening);
}

Test(settings, text_reaches_the_field_of_that_name)
{
	static const char *const pairs[][2] = {
		{ "name", "left" },	 { "LISTEN", "127.0.0.1:7000" },
		{ "driver", "uring" },	 { "idle", "Adaptive" },
		{ "mtu", "9000" },	 { "asks_max", "5" },
		{ "peers_max", "6" },	 { "message_max", "64MiB" },
		{ "timeout", "1min" },	 { "linger", "2s" },
		{ "liveness", "500ms" }, { "cpus", "4,1-2" },
	};
	const struct rpost_node_options *made = &settings.options;

	for (size_t i = 0; i < count_of(pairs); i++)
		cr_assert_eq(set(pairs[i][0], pairs[i][1]), 0, "%s", error.text);
	cr_assert_eq(make(), 0, "%s", error.text);
	cr_expect_str_eq(made->name, "left");
	cr_expect_str_eq(made->driver, "uring");
	cr_expect_eq(made->idle, RPOST_IDLE_ADAPTIVE);
	cr_expect(made->asks_max == 5 && made->peers_max == 6 && made->message_max == 64 * MIB);
	cr_expect(made->timeout_ns == 60 * SECOND && made->linger_ns == 2 * SECOND &&
		  made->liveness_ns == 500 * MILLISECOND);
	cr_expect(settings.device.listening && settings.device.datagram_max == 8972);
	cr_expect_str_eq(address_print(&settings.device.bind).text, "127.0.0.1:7000");
	cr_expect(settings.plan.shared_count == 3 && settings.plan.cpus[0] == 4);
}

Test(settings, each_limit_is_taken_and_one_past_it_is_refused)
{
	static const char *const limits[][4] = {
		{ "mtu", "576", "575", "choose 576 to 9000" },
		{ "mtu", "9000", "9001", "choose 576 to 9000" },
		{ "asks_max", "1", "0", "choose 1 to 1048576" },
		{ "asks_max", "1048576", "1048577", "choose 1 to 1048576" },
		{ "peers_max", "65536", "65537", "choose 1 to 65536" },
		{ "peers_max", "1", "4294967297", "choose 1 to 65536" },
		{ "shared_cores", "255", "256", "choose 0 to 255" },
		{ "message_max", "1GiB", "1073741825", "choose 1 byte to 1GiB" },
		{ "timeout", "1ns", "0s", "at least 1ns" },
		{ "liveness", "10ms", "9999999ns", "choose 10ms to 24h" },
		{ "liveness", "24h", "86401s", "choose 10ms to 24h" },
		{ "prefix_length", "32", "33", "choose 1 to 32" },
	};

	for (size_t i = 0; i < count_of(limits); i++) {
		cr_expect(set(limits[i][0], limits[i][1]) == 0 && make() == 0, "%s", error.text);
		struct rpost_node_options before = options;

		expect_refusal(set(limits[i][0], limits[i][2]), &error, limits[i][0], limits[i][3]);
		cr_expect_arr_eq(&options, &before, sizeof(before));
	}
}

Test(settings, a_wrong_key_or_value_names_the_right_ones)
{
	expect_refusal(set("lissen", "x"), &error, "key", "the nearest is listen, among name, ");
	expect_refusal(set("", "x"), &error, "key", ", prefix_length");
	expect_refusal(set("driver", "sock"), &error, "driver", "auto, socket, uring, dpdk");
	expect_refusal(set("idle", ""), &error, "idle", "default, spin, adaptive");
	expect_refusal(set("timeout", "5"), &error, "timeout", "timeout: \"5\" is not a duration");
}

Test(settings, fields_set_directly_are_checked_too)
{
	options.mtu = RPOST_NONE;
	expect_refusal(make(), &error, "mtu", "mtu cannot be 4294967295");
	reset();
	options.liveness_ns = 3;
	expect_refusal(make(), &error, "liveness", "liveness cannot be 3ns");
	reset();
	options.shm = "on";
	expect_refusal(make(), &error, "shm", "choose one of auto, off");
}

Test(settings, zero_shared_cores_means_none_and_not_the_default)
{
	cr_assert_eq(set("shared_cores", "0"), 0);
	expect_refusal(make(), &error, "no cpus", "set cpus");
	options.cpus = "0-1";
	cr_assert_eq(make(), 0);
	cr_expect(settings.plan.shared_count == 0 && settings.plan.cpu_count == 2);
	options.shared_cores = 3;
	expect_refusal(make(), &error, "too many", "shared_cores is 3 but cpus names only 2");
}

Test(settings, a_text_is_checked_when_it_is_set)
{
	static const char *const bad[][3] = {
		{ "name", "", "name is empty" },
		{ "key_file", "", "key_file is empty" },
		{ "listen", "7000", "listen: \"7000\" is not HOST:PORT" },
		{ "cpus", "0-255", "more than 255 CPUs" },
		{ "gateway", "192.0.2", "gateway: \"192.0.2\" is not an IPv4 address" },
	};

	for (size_t i = 0; i < count_of(bad); i++)
		expect_refusal(set(bad[i][0], bad[i][1]), &error, bad[i][0], bad[i][2]);
	options.gateway = "192.0.2";
	expect_refusal(make(), &error, "assigned", "is not an IPv4 address");
}

Test(settings, options_that_disagree_are_refused_when_the_node_is_made)
{
	static const char *const bad[][3] = {
		{ "advertise", "192.0.2.1:7", "set listen too" },
		{ "dpdk_device", "net_null0", "set driver to dpdk" },
	};

	for (size_t i = 0; i < count_of(bad); i++) {
		reset();
		cr_assert_eq(set(bad[i][0], bad[i][1]), 0);
		expect_refusal(make(), &error, bad[i][0], bad[i][2]);
		expect_refusal(rpost_node_options_check(&options, &error), &error, bad[i][0],
			       bad[i][2]);
	}
}

Test(settings, an_advertised_address_must_have_the_right_form)
{
	static const char *const bad[][2] = {
		{ "localhost", "is not HOST:PORT" }, { ":7", "is not HOST:PORT" },
		{ "a/b:7", "is not a host" },	     { "localhost:65536", "wrong port" },
		{ "::1:7", "in brackets" },	     { "[fe80::1]:7", "link-local" },
		{ "0.0.0.0:7", "no peer can dial" }, { "[::]:0", "no peer can dial" },
	};

	options.listen = "127.0.0.1:0";
	options.advertise = "localhost:0";
	cr_expect_eq(make(), 0);
	options.advertise = "[2001:db8::7]:7";
	cr_expect_eq(make(), 0);
	for (size_t i = 0; i < count_of(bad); i++) {
		options.advertise = bad[i][0];
		expect_refusal(make(), &error, bad[i][0], bad[i][1]);
	}
}

Test(settings, options_from_an_older_header_get_defaults_for_the_rest)
{
	options.mtu = 1000;
	options.asks_max = 5;
	options.struct_size = offsetof(struct rpost_node_options, asks_max);
	cr_assert_eq(make(), 0);
	cr_expect(settings.options.mtu == 1000 && settings.options.asks_max == 65536);
	expect_refusal(set("asks_max", "5"), &error, "short", "no room for asks_max");
	options.struct_size = 0;
	expect_refusal(make(), &error, "unsized", "start from RPOST_NODE_OPTIONS_INIT");
}

Test(settings, options_from_a_newer_header_may_not_use_its_new_fields)
{
	struct {
		struct rpost_node_options known;
		uint64_t added;
	} newer = { .known.struct_size = sizeof(newer) };

	cr_expect_eq(settings_make(&newer.known, &settings, NULL), 0);
	newer.added = 1;
	expect_refusal(settings_make(&newer.known, &settings, &error), &error, "newer",
		       "install a newer ringpost");
}
