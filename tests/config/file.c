/* Settings files as people save them, and who owns their strings. */
#include <ini.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <uchar.h>
#include <unistd.h>

#include "scratch.h"

TestSuite(file, .init = scratch_enter, .fini = scratch_leave);

static void expect_loaded(const char *text)
{
	cr_assert_eq(load(text), 0, "%s\ngave: %s", text, error.text);
}

static void expect_words(int status, int expected, const char *place, const char *words)
{
	cr_expect(status == expected && strstr(error.text, place) && strstr(error.text, words),
		  "wanted \"%s\" and \"%s\", but got %d: %s", place, words, status, error.text);
}

Test(file, reads_the_same_however_it_was_saved)
{
	static const char *const forms[] = {
		"[node]\nname = left one\nmessage_max = 64MiB\ntimeout = 250us\n",
		"name=left one\nmessage_max=67108864\ntimeout=0.25ms",
		"[node]\r\nname = left one\r\nmessage_max = 64MiB\r\ntimeout = 250us\r\n\x1a",
		"[node]\rname = left one\rmessage_max = 64MiB\rtimeout = 250us\r",
		"\ufeff[node]\nname = left one\n\ufeffmessage_max = 64MiB\ntimeout = 250us\n",
		" [ Node ] \n  name = left one  \n    message_max\t=\t64 MiB\n\ttimeout = 250 "
		"us\t\n",
		"\u00a0name\u00a0=\u00a0left\u00a0one\u00a0\nmessage_max = 64\u202fMiB\u200b\n"
		"timeout = 250\u00b5s\n",
		"[NODE]\nNAME = left one\nMessage-Max = 64mib\nTimeout = 250US\n",
		"name: left one\nmessage max: 64Mi\ntimeout: 0,25 ms\n",
		"name = \"left one\"\nmessage_max = '64MiB' # a\ntimeout = "
		"\u201c250\u03bcs\u201d;b\n",
		"; a = b\n# [c]\n[node] ; d\n\nname = left one # e\n  # f\nmessage_max = 64MiB;g\n"
		"timeout = 250us #h\n#timeout = 1s\n",
		"# caf\xe9\nname = left one ;; caf\xe9\n[node]\nmessage_max = 64MiB;\n[node]\n"
		"timeout = 250us\n",
	};

	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		expect_loaded(forms[i]);
		cr_expect_str_eq(options.name, "left one", "form %zu: %s", i, options.name);
		cr_expect(options.message_max == 64 << 20 && options.timeout_ns == 250000, "%zu",
			  i);
	}
}

Test(file, utf16_is_read_in_either_byte_order)
{
	static const char16_t text[] = u"\ufeffname = \u00e9\u65e5\U0001f4e8\r\nmtu = 9000";
	uint8_t bytes[sizeof(text) - sizeof(text[0])];

	for (size_t order = 0; order < 2; order++) {
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (uint8_t)(text[i / 2] >> (i % 2 == order ? 8 : 0));
		save("wide.ini", bytes, sizeof(bytes));
		options.mtu = 0;
		cr_assert_eq(rpost_node_options_load(&options, "wide.ini", &error), 0);
		cr_expect_str_eq(options.name, "\u00e9\u65e5\U0001f4e8");
		cr_expect_eq(options.mtu, 9000);
		save("wide.ini", bytes + 2, sizeof(bytes) - 2);
		expect_words(rpost_node_options_load(&options, "wide.ini", &error), -EINVAL,
			     "UTF-16 with no byte-order mark", "save it as UTF-8");
	}
}

Test(file, a_value_keeps_the_marks_that_are_part_of_it)
{
	static const char *const cases[][2] = {
		{ "eal_args = -a 01:00.0,x=[0;1] --y=#2", "-a 01:00.0,x=[0;1] --y=#2" },
		{ "eal_args = C#", "C#" },
		{ "eal_args = a;b ; c", "a;b" },
		{ "eal_args = a #", "a" },
		{ "eal_args = \" a # b ; c \" # d", " a # b ; c " },
		{ "eal_args = 'say \"a\"'", "say \"a\"" },
		{ "eal_args = it's \"a\"", "it's \"a\"" },
		{ "eal_args = \"a\u00a0b\\\"", "a\u00a0b\\" },
		{ "eal_args = \"\"", "" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		expect_loaded(cases[i][0]);
		cr_expect_str_eq(options.eal_args, cases[i][1], "%zu: %s", i, options.eal_args);
	}
	expect_loaded("listen = [::1]:7000 #1\ncpus = 0, 2-3# two\n");
	cr_expect_str_eq(options.listen, "[::1]:7000");
	cr_expect_str_eq(options.cpus, "0, 2-3");
}

Test(file, a_mistake_is_told_with_its_line_and_what_is_allowed)
{
	static const char *const cases[][3] = {
		{ "\r\n\r\nlivenes = 1s", "my.ini:3: there is no", "the nearest is liveness" },
		{ "\r\rdevice = x", "my.ini:3:", "the nearest is dpdk_device" },
		{ "timeout_ms = 5", "my.ini:1:", "the nearest is timeout" },
		{ "mut = 9000", "my.ini:1:", "the nearest is mtu" },
		{ "--driver=dpdk", "my.ini:1:", "the nearest is driver" },
		{ "colour = red", "my.ini:1:", "choose one of name, listen" },
		{ "= 5", "my.ini:1:", "choose one of name, listen" },
		{ "mtu = 900\n[dpdk]\n", "my.ini:2: there is no section [dpdk]", "under [node]" },
		{ "[node two]\n", "my.ini:1: there is no section", "under [node]" },
		{ "[]\n", "my.ini:1: there is no section", "under [node]" },
		{ "[node\n", "my.ini:1:", "write [node]" },
		{ "[node] mtu = 900\n", "my.ini:1:", "on a line of its own" },
		{ "asks_max = 5\n\nAsks-Max = 5", "my.ini:3:", "already set on line 1" },
		{ "mtu = 9001", "my.ini:1:", "choose 576 to 9000" },
		{ "mtu = jumbo", "my.ini:1:", "576 to 9000" },
		{ "asks_max = 65,536", "my.ini:1:", "digits only" },
		{ "driver = tcp", "my.ini:1:", "auto, socket, uring, dpdk" },
		{ "driver = socket.", "my.ini:1:", "auto, socket, uring, dpdk" },
		{ "shm = yes", "my.ini:1:", "auto, off" },
		{ "timeout = 5", "my.ini:1:", "a number and a unit" },
		{ "timeout = 1,500s", "my.ini:1:", "thousands or decimals" },
		{ "message_max = 16 MB", "my.ini:1:", "in 1000s or in 1024s" },
		{ "\nlisten = 7000", "my.ini:2:", "HOST:PORT" },
		{ "cpus = 0;2", "my.ini:1:", "such as 0,2-3" },
		{ "cpus = 0; 2", "my.ini:1:", "such as 0,2-3" },
		{ "gateway = 10.0.0", "my.ini:1:", "IPv4" },
		{ "key_file =\n", "my.ini:1: key_file has no value", "remove the line" },
		{ "key_file = # none\n", "my.ini:1: key_file has no value", "remove the line" },
		{ "key_file = ''\n", "my.ini:1: key_file is empty", "give a path" },
		{ "key_file = ~/a.key", "my.ini:1:", "only a shell expands" },
		{ "capture = Off", "my.ini:1: capture is a path", "leave it out" },
		{ "key_file = none", "my.ini:1: key_file is a path", "./none" },
		{ "name = worker #1", "my.ini:1: \"#1\" could be a comment", "in quotes" },
		{ "name = a; b", "my.ini:1: \"; b\" could be a comment", "in quotes" },
		{ "name = \"a\nb\"", "my.ini:1:", "closing quote" },
		{ "name = \"a\" b", "my.ini:1:", "after its closing quote" },
		{ "timeout = 250\xb5s", "my.ini:1:", "save the file as UTF-8" },
		{ "eal_args = -m 64 \\\n  --no-huge", "my.ini:1:", "on one line" },
		{ "eal_args = -m 64\n  --no-huge", "my.ini:2:", "whole on one line" },
		{ "listen 127.0.0.1:7000", "my.ini:1:", "is not KEY = VALUE" },
		{ "mtu ; = 9000", "my.ini:1:", "is not KEY = VALUE" },
		{ "// jumbo", "my.ini:1:", "start a comment with # or ;" },
		{ "a\x1b[2J = 1", "my.ini:1:", "\"a?[2J\"" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		expect_words(load(cases[i][0]), -EINVAL, cases[i][1], cases[i][2]);
}

Test(file, a_key_that_was_put_in_the_wrong_place_is_not_repeated)
{
	cr_assert_eq(load("ringpost-key-1:5ec2e75ec2e7\n"), -EINVAL);
	cr_expect_null(strstr(error.text, "5ec2e7"));
	expect_loaded("key_file = ringpost-key-1:5ec2e75ec2e7\n");
	cr_assert_eq(rpost_node_options_check(&options, &error), -EINVAL);
	cr_expect_null(strstr(error.text, "5ec2e7"));
}

/* inih alone would read what lies past byte 199 as another line. */
Test(file, a_long_line_is_one_line)
{
	char text[8192];

	for (int length = 150; length < 450; length++) {
		(void)snprintf(text, sizeof(text),
			       "#%*smtu = 900\neal_args = %0*d # x\n%*svlan%*s= 7", length, "",
			       length, 0, length, "", length, "");
		expect_loaded(text);
		cr_assert(options.mtu == 0 && strlen(options.eal_args) == (size_t)length &&
			  options.vlan == 7);
	}
	(void)snprintf(text, sizeof(text), "eal_args = %04095d\n", 0);
	expect_loaded(text);
	(void)snprintf(text, sizeof(text), "eal_args = %04096d\n", 0);
	expect_words(load(text), -EINVAL, "my.ini:1:", "longer than 4095 bytes");
}

static int note_value(void *last, const char *section, const char *key, const char *value)
{
	(void)section;
	(void)snprintf(last, 64, "%s=%s", key, value);
	return 1;
}

Test(file, the_applications_own_use_of_inih_is_left_as_it_was)
{
	char last[64] = "";

	expect_loaded("name = a # b\n  mtu = 900\n");
	cr_assert_eq(ini_parse_string("a = b\n  c # d\n", note_value, last), 0);
	cr_expect_str_eq(last, "a=c # d");
}

Test(file, a_relative_path_starts_at_the_file)
{
	static const char text[] = "key_file = keys/a.key\ncapture = /var/a.pcap\n";
	char whole[512];
	int ends[2];

	cr_assert_eq(mkdir("etc", 0700), 0);
	save("etc/my.ini", text, strlen(text));
	(void)snprintf(whole, sizeof(whole), "%s", scratch_path("etc/my.ini"));
	const char *const names[] = { "etc/my.ini", whole };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		options.key_file = NULL;
		cr_assert_eq(rpost_node_options_load(&options, names[i], &error), 0);
		cr_expect_str_eq(options.key_file, scratch_path("etc/keys/a.key"));
		cr_expect_str_eq(options.capture, "/var/a.pcap");
	}
	cr_assert(pipe(ends) == 0 && write(ends[1], text, strlen(text)) > 0 && close(ends[1]) == 0);
	(void)snprintf(whole, sizeof(whole), "/dev/fd/%d", ends[0]);
	cr_assert_eq(rpost_node_options_load(&options, whole, &error), 0, "%s", error.text);
	cr_expect_str_eq(options.key_file, scratch_path("keys/a.key"));
	close(ends[0]);
}

Test(file, an_empty_one_sets_nothing)
{
	static const char *const forms[] = { "", "\ufeff", "\xff\xfe", " \r\n", "# a", "[node]" };
	const struct rpost_node_options fresh = RPOST_NODE_OPTIONS_INIT;

	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		expect_loaded(forms[i]);
		cr_expect_arr_eq(&options, &fresh, sizeof(fresh));
	}
}

Test(file, what_is_no_settings_file_is_refused)
{
	static char text[(1 << 20) + 2];

	expect_words(rpost_node_options_load(&options, "absent.ini", &error), -ENOENT, "absent.ini",
		     "No such file");
	expect_words(rpost_node_options_load(&options, ".", &error), -EISDIR, "cannot read .",
		     "Is a directory");
	expect_words(rpost_node_options_load(&options, "/dev/zero", &error), -EINVAL, "/dev/zero",
		     "over 1 MiB");
	memset(text, '\n', 1 << 20);
	expect_loaded(text);
	text[1 << 20] = '\n';
	expect_words(load(text), -EINVAL, "my.ini", "over 1 MiB");
}

Test(file, a_load_that_fails_changes_nothing)
{
	static const char wrong[] = "name = after\nmtu = 900\ncpus = 1\nvlan = 5000\n";

	expect_loaded("name = before\n");
	struct rpost_node_options before = options;

	save("wrong.ini", wrong, strlen(wrong));
	cr_assert_eq(rpost_node_options_load(&options, "wrong.ini", NULL), -EINVAL);
	cr_expect_arr_eq(&options, &before, sizeof(before));
	cr_expect_str_eq(options.name, "before");
	options.struct_size = 0;
	expect_words(rpost_node_options_load(&options, "my.ini", &error), -EINVAL, "size",
		     "RPOST_NODE_OPTIONS_INIT");
	options.struct_size = sizeof(options);
}

Test(file, options_own_their_strings_and_the_node_needs_none)
{
	char cpus[] = "0";
	struct rpost_node *node;

	expect_loaded("name = loaded\nshm = off\nmtu = 900\n");
	options.driver = "socket";
	cr_assert_eq(rpost_node_options_set(&options, "cpus", cpus, NULL), 0);
	cpus[0] = '1';
	cr_expect_str_eq(options.cpus, "0");
	cr_assert_eq(rpost_node_options_set(&options, "cpus", NULL, NULL), 0);
	cr_expect_null(options.cpus);
	cr_assert_eq(rpost_node_open(&options, &node, &error), 0, "%s", error.text);
	rpost_node_options_release(&options);
	cr_expect(!options.name && !options.shm && !options.copies && options.mtu == 900);
	cr_expect_str_eq(options.driver, "socket");
	cr_expect_str_eq(rpost_node_identity(node)->name, "loaded");
	cr_expect_eq(rpost_node_close(node), 0);
}

/* Never edit that file or these values. A release that adds to the format adds another. */
Test(file, one_written_for_1_0_means_what_it_did)
{
	cr_assert_eq(
		rpost_node_options_load(&options, SOURCE_FOLDER "/tests/config/1.0.ini", &error), 0,
		"%s", error.text);
	const char *const texts[][2] = {
		{ options.name, "gate #1" },
		{ options.listen, "192.0.2.7:7000" },
		{ options.advertise, "gate.example:7001" },
		{ options.key_file, SOURCE_FOLDER "/tests/config/keys/cluster.key" },
		{ options.driver, "dpdk" },
		{ options.shm, "off" },
		{ options.memory, "locked" },
		{ options.cpus, "2, 4-6" },
		{ options.dpdk_device, "0000:3b:00.0,rx_low_latency=1" },
		{ options.eal_args, "--file-prefix=a;b -m 512" },
		{ options.gateway, "192.0.2.1" },
		{ options.capture, "/var/tmp/gate.pcap" },
		{ options.stats, "off" },
	};
	const uint64_t numbers[][2] = {
		{ options.shared_cores, RPOST_NONE },
		{ options.idle, RPOST_IDLE_ADAPTIVE },
		{ options.mtu, 9000 },
		{ options.asks_max, 1000 },
		{ options.tasks_max, 2000 },
		{ options.peers_max, 300 },
		{ options.shm_peers_max, 8 },
		{ options.message_max, 1572864 },
		{ options.timeout_ns, 250000 },
		{ options.liveness_ns, 1500000000 },
		{ options.linger_ns, 120000000000 },
		{ options.prefix_length, 25 },
		{ options.vlan, 12 },
		{ options.capture_max, 2147483648 },
		{ options.slow_handler_ns, 20000000 },
	};

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		cr_expect_str_eq(texts[i][0], texts[i][1]);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		cr_expect_eq(numbers[i][0], numbers[i][1], "number %zu", i);
}
