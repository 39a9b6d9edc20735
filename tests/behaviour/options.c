/* Node options from text, and what a wrong one is told. */
#include "rig.h"

struct quantity {
	const char *text;
	uint64_t value;
};

static struct rpost_error error;

NodeTest(options, durations_are_read_as_people_write_them)
{
	const struct quantity good[] = {
		{ "7ns", 7 },		{ "250us", 250000 },	 { "500ms", 500000000 },
		{ "1.5s", 1500000000 }, { " 2 s ", 2000000000 }, { "2min", 120000000000 }
	};
	const char *bad[] = { "", "5", "s", "-1s", "1.5.1s", "2m", "1e3s", "99999999999min" };
	uint64_t value;

	for (size_t i = 0; i < COUNT_OF(good); i++) {
		CHECK_OK(rpost_parse_duration(good[i].text, &value, NULL));
		CHECK_EQ(value, good[i].value);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		CHECK_EQ(rpost_parse_duration(bad[i], &value, NULL), -EINVAL);
		CHECK_EQ(rpost_parse_duration(bad[i], &value, &error), -EINVAL);
		CHECK_HAS(error.text, rig_format("\"%s\"", bad[i]));
		CHECK_HAS(error.text, "ms");
	}
}

NodeTest(options, sizes_are_read_as_people_write_them)
{
	const struct quantity good[] = {
		{ "0", 0 },	    { "4096", 4096 },	    { "12B", 12 },
		{ "1.5KiB", 1536 }, { "16 MiB", 16 * MIB }, { "5GiB", 5 * KIB * MIB }
	};
	const char *bad[] = { "", "MiB", "-1", "1.5", "16MB", "0x10", "18446744073709551616" };
	uint64_t value;

	for (size_t i = 0; i < COUNT_OF(good); i++) {
		CHECK_OK(rpost_parse_size(good[i].text, &value, NULL));
		CHECK_EQ(value, good[i].value);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		CHECK_EQ(rpost_parse_size(bad[i], &value, &error), -EINVAL);
		CHECK_HAS(error.text, rig_format("\"%s\"", bad[i]));
		CHECK_HAS(error.text, "KiB");
	}
}

#define EXPECT_KEY(key, field, text, expected)                                 \
	do {                                                                   \
		CHECK_OK(rpost_node_options_set(&options, key, text, &error)); \
		CHECK_EQ(options.field, expected);                             \
	} while (0)
#define EXPECT_SET(field, text, expected) EXPECT_KEY(#field, field, text, expected)

NodeTest(options, each_field_is_set_by_its_own_name)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	const struct {
		const char *key;
		const char *value;
		const char **field;
	} strings[] = {
		{ "name", "alpha", &options.name },
		{ "listen", "127.0.0.1:0", &options.listen },
		{ "advertise", "127.0.0.1:7000", &options.advertise },
		{ "driver", "socket", &options.driver },
		{ "shm", "off", &options.shm },
		{ "cpus", "0,2-3", &options.cpus },
		{ "dpdk_device", "net_null0", &options.dpdk_device },
		{ "eal_args", "-m 64", &options.eal_args },
		{ "gateway", "192.0.2.1", &options.gateway },
	};

	error.text[0] = '\0';
	for (size_t i = 0; i < COUNT_OF(strings); i++) {
		CHECK_OK(
			rpost_node_options_set(&options, strings[i].key, strings[i].value, &error));
		cr_assert_str_eq(*strings[i].field, strings[i].value);
	}
	EXPECT_SET(shared_cores, "2", 2);
	EXPECT_SET(shared_cores, "0", RPOST_NONE);
	EXPECT_SET(idle, "spin", RPOST_IDLE_SPIN);
	EXPECT_SET(idle, "adaptive", RPOST_IDLE_ADAPTIVE);
	EXPECT_SET(mtu, "9000", 9000);
	EXPECT_SET(asks_max, "100", 100);
	EXPECT_SET(peers_max, "10", 10);
	EXPECT_SET(message_max, "64MiB", 64 * MIB);
	EXPECT_KEY("timeout", timeout_ns, "2s", RPOST_SECONDS(2));
	EXPECT_KEY("liveness", liveness_ns, "500ms", RPOST_MILLISECONDS(500));
	EXPECT_KEY("linger", linger_ns, "1min", RPOST_SECONDS(60));
	EXPECT_SET(prefix_length, "16", 16);
	cr_assert_str_eq(error.text, "");
	rpost_node_options_release(&options);
}

NodeTest(options, an_unknown_key_is_named_as_plain_text)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;

	CHECK_EQ(rpost_node_options_set(&options, "livenes\x1b[2J\n", "1s", &error), -EINVAL);
	CHECK_HAS(error.text, "livenes");
	CHECK_HAS(error.text, "liveness");
	CHECK(!strpbrk(error.text, "\x1b\n"));
	CHECK_EQ(rpost_node_options_set(&options, "size", "1", NULL), -EINVAL);
	CHECK_EQ(rpost_node_options_set(&options, "context", "1", NULL), -EINVAL);
}

/* A value may be refused when it is set, or when the node opens. */
static int open_with(const char *key, const char *value)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_node *node = NULL;
	int status = rpost_node_options_set(&options, key, value, &error);

	if (status == 0)
		status = rpost_node_open(&options, &node, &error);
	if (status == 0)
		CHECK_OK(rpost_node_close(node));
	rpost_node_options_release(&options);
	return status;
}

NodeTest(options, a_wrong_value_is_refused_with_its_key_and_a_remedy)
{
	const char *wrong[][2] = {
		{ "name", rig_format("%064d", 0) },
		{ "name", "new\nline" },
		{ "listen", "7000" },
		{ "listen", "127.0.0.1:70000" },
		{ "advertise", "127.0.0.1" },
		{ "driver", "tcp" },
		{ "shm", "maybe" },
		{ "cpus", "3-1" },
		{ "cpus", "0,0" },
		{ "cpus", "1023" },
		{ "shared_cores", "999" },
		{ "idle", "lazy" },
		{ "mtu", "20" },
		{ "mtu", "9001" },
		{ "mtu", "4294968724" },
		{ "asks_max", "-1" },
		{ "peers_max", "many" },
		{ "message_max", "2GiB" },
		{ "timeout", "10" },
		{ "liveness", "1ns" },
		{ "linger", "soon" },
		{ "prefix_length", "33" },
		{ "gateway", "1.2.3" },
	};

	for (size_t i = 0; i < COUNT_OF(wrong); i++) {
		error.text[0] = '\0';
		int status = open_with(wrong[i][0], wrong[i][1]);
		const char *subject = strcmp(wrong[i][0], "cpus") == 0 ? "CPU" : wrong[i][0];

		cr_expect(status == -EINVAL && strstr(error.text, subject) &&
				  strchr(error.text, ';') && !strchr(error.text, '\n'),
			  "%s=%s gave %d: %s", wrong[i][0], wrong[i][1], status, error.text);
	}
}

NodeTest(options, values_at_their_limits_are_accepted)
{
	CHECK_OK(open_with("name", rig_format("%063d", 0)));
	CHECK_OK(open_with("message_max", "1GiB"));
	CHECK_OK(open_with("mtu", "9000"));
	CHECK_OK(open_with("driver", "auto"));
	CHECK_OK(open_with("shm", "auto"));
}

NodeTest(options, need_their_size_and_are_copied)
{
	struct rpost_node_options options = { 0 };
	struct rpost_node *node;
	char name[] = "alpha";

	CHECK_EQ(rpost_node_open(&options, &node, &error), -EINVAL);
	CHECK_HAS(error.text, "RPOST_NODE_OPTIONS_INIT");
	options.struct_size = sizeof(options);
	options.name = name;
	CHECK_OK(rpost_node_open(&options, &node, NULL));
	name[0] = 'o';
	cr_assert_str_eq(rpost_node_identity(node)->name, "alpha");
	CHECK_OK(rpost_node_close(node));
}
