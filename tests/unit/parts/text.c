/* What users type: the values that it gives, and the messages when it gives none. */
#include "text.h"

#include "base.h"
#include "refusal.h"

struct quantity {
	const char *text;
	uint64_t value;
};

static struct rpost_error error;

Test(text, names_are_printable_utf8)
{
	static const char *const good[] = { "a", "a b/c", "\xc2\xa0", "\xe6\x97\xa5",
					    "\xf4\x8f\xbf\xbf" };
	static const char *const controls[] = { "a\n", "\x1b[2J", "\x7f", "\xc2\x80", "\xc2\x9f" };
	static const char *const broken[] = {
		"\x80",		"\xc0\xaf",	    "\xe0\x9f\xbf",	"\xf0\x8f\xbf\xbf",
		"\xed\xa0\x80", "\xf4\x90\x80\x80", "\xf8\x88\x80\x80", "\xe6\x97",
		"\xc3(",
	};

	for (size_t i = 0; i < count_of(good); i++)
		cr_expect_null(name_fault(good[i], strlen(good[i]), 255), "%zu", i);
	for (size_t i = 0; i < count_of(controls); i++)
		cr_expect_str_eq(name_fault(controls[i], strlen(controls[i]), 255),
				 "has a control character");
	for (size_t i = 0; i < count_of(broken); i++)
		cr_expect_str_eq(name_fault(broken[i], strlen(broken[i]), 255),
				 "is not valid UTF-8");
}

Test(text, a_name_is_judged_by_its_size_and_not_by_a_terminator)
{
	cr_expect_str_eq(name_fault("a", 0, 3), "is empty");
	cr_expect_null(name_fault("abc\n", 3, 3));
	cr_expect_str_eq(name_fault("abcd", 4, 3), "is too long");
	cr_expect_str_eq(name_fault("a\0b", 3, 3), "has a control character");
	cr_expect_str_eq(name_fault("\xc3\xa9", 1, 3), "is not valid UTF-8");
}

Test(text, durations)
{
	static const struct quantity good[] = {
		{ "0s", 0 },
		{ "7ns", 7 },
		{ "250us", 250000 },
		{ "250\xc2\xb5s", 250000 },
		{ " 5 MS\t", 5000000 },
		{ "1.5s", 1500000000 },
		{ "1,5s", 1500000000 },
		{ "0,250s", 250000000 },
		{ ".5 sec", 500000000 },
		{ "250\u03bcs", 250000 },
		{ "0.99999999h", 3599999964000 },
		{ "1.05s", 1050000000 },
		{ "0.99999999min", 59999999400 },
		{ "18446744073709551615ns", UINT64_MAX },
	};
	static const char *const bad[] = {
		"",
		"5",
		"s",
		"-1s",
		"1.s",
		"1.5ns",
		"1e3s",
		"5m",
		"1s 2ms",
		"18446744074s",
		"18446744073.8s",
		"18446744073709551616ns",
	};
	uint64_t value;

	for (size_t i = 0; i < count_of(good); i++)
		cr_expect(rpost_parse_duration(good[i].text, &value, NULL) == 0 &&
				  value == good[i].value,
			  "%s", good[i].text);
	for (size_t i = 0; i < count_of(bad); i++)
		expect_refusal(rpost_parse_duration(bad[i], &value, &error), &error, bad[i],
			       "is not a duration; write a number and a unit");
}

Test(text, sizes)
{
	static const struct quantity good[] = {
		{ "0", 0 },	    { "4096", 4096 },	      { "010", 10 },	      { "12B", 12 },
		{ "1.5KiB", 1536 }, { " 16 mib ", 16777216 }, { "5GiB", 5368709120 },
	};
	static const char *const bad[] = { "",	 "MiB",	 "1.5", "16 TB",
					   "4q", "0x10", "-1",	"17179869184GiB" };
	uint64_t value;

	for (size_t i = 0; i < count_of(good); i++)
		cr_expect(rpost_parse_size(good[i].text, &value, NULL) == 0 &&
				  value == good[i].value,
			  "%s", good[i].text);
	for (size_t i = 0; i < count_of(bad); i++)
		expect_refusal(rpost_parse_size(bad[i], &value, &error), &error, bad[i],
			       "is not a size; write whole bytes");
}

Test(text, a_unit_or_a_comma_that_could_mean_two_things_is_named)
{
	static const char *const sizes[] = { "16MB", "16 mb", "4k", "1 G", "1,5 kB" };
	uint64_t value;

	for (size_t i = 0; i < count_of(sizes); i++)
		expect_refusal(rpost_parse_size(sizes[i], &value, &error), &error, sizes[i],
			       "could count in 1000s or in 1024s; write KiB, MiB or GiB");
	expect_refusal(rpost_parse_size("65,536", &value, &error), &error, "65,536",
		       "could mark thousands or decimals");
	expect_refusal(rpost_parse_duration("1,500ms", &value, &error), &error, "1,500ms",
		       "could mark thousands or decimals");
}

Test(text, counts)
{
	static const char *const bad[] = { "", "+1", "1 2", "1.0", "18446744073709551616" };
	uint64_t value;

	cr_expect(parse_count(" 42 ", &value, NULL) == 0 && value == 42);
	for (size_t i = 0; i < count_of(bad); i++)
		expect_refusal(parse_count(bad[i], &value, &error), &error, bad[i],
			       "is not a whole number");
}

Test(text, a_message_quotes_input_without_its_control_characters)
{
	uint64_t value;

	expect_refusal(rpost_parse_size("\x1b[2J\xc2\x9b\n", &value, &error), &error, "escapes",
		       "\"?[2J???\" is not");
}

Test(text, cpu_lists)
{
	static const char *const bad[][2] = {
		{ "", "not a CPU list" },      { "1,", "not a CPU list" },
		{ ",1", "not a CPU list" },    { "3-1", "rising" },
		{ "1-", "not a CPU list" },    { "1 2", "not a CPU list" },
		{ "1024", "below 1024" },      { "0-2,1", "names CPU 1 twice" },
		{ "0-4", "more than 4 CPUs" },
	};
	uint16_t cpus[4];

	cr_assert_eq(rpost_parse_cpus("1023, 2 - 3 ,0", cpus, 4, NULL), 4);
	cr_expect(cpus[0] == 1023 && cpus[1] == 2 && cpus[2] == 3 && cpus[3] == 0);
	for (size_t i = 0; i < count_of(bad); i++)
		expect_refusal(rpost_parse_cpus(bad[i][0], cpus, 4, &error), &error, bad[i][0],
			       bad[i][1]);
}

Test(text, an_address_gives_its_node_and_name)
{
	struct endpoint_address address;

	cr_assert_eq(
		parse_endpoint_address("RingPost://192.0.2.1:65535/a/b:c", false, &address, NULL),
		0);
	cr_expect(address.has_node);
	cr_expect_eq(address.nodes.count, 1);
	cr_expect_str_eq(address_print(&address.nodes.at[0]).text, "192.0.2.1:65535");
	cr_expect_str_eq(address.name, "a/b:c");
	cr_assert_eq(parse_endpoint_address("ringpost://localhost:7/a", true, &address, NULL), 0);
	cr_expect_str_eq(address_print(&address.nodes.at[0]).text, "127.0.0.1:7");
	cr_assert_eq(parse_endpoint_address("ringpost://[::1]:7/[a]:b", false, &address, NULL), 0);
	cr_expect_str_eq(address_print(&address.nodes.at[0]).text, "[::1]:7");
	cr_expect_str_eq(address.name, "[a]:b");
	cr_assert_eq(parse_endpoint_address("a:1/b", false, &address, NULL), 0);
	cr_expect_not(address.has_node);
	cr_expect_str_eq(address.name, "a:1/b");
}

Test(text, an_ipv6_address_prints_in_its_one_shortest_form)
{
	static const char *const forms[][2] = {
		{ "[::]:0", "[::]:0" },
		{ "[0:0:0:0:0:0:0:0001]:7", "[::1]:7" },
		{ "[2001:DB8::]:7", "[2001:db8::]:7" },
		{ "[1::3:4:5:6:7:8]:7", "[1:0:3:4:5:6:7:8]:7" },
		{ "[1:0:0:4:0:0:0:8]:7", "[1:0:0:4::8]:7" },
		{ "[1:0:0:4:5:0:0:8]:7", "[1::4:5:0:0:8]:7" },
		{ "[::ffff:192.0.2.1]:7", "192.0.2.1:7" },
		{ "[ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255]:65535",
		  "[ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff]:65535" },
	};
	struct address address;

	for (size_t i = 0; i < count_of(forms); i++) {
		cr_assert_eq(
			parse_host_port(forms[i][0], strlen(forms[i][0]), false, &address, &error),
			0, "%s", error.text);
		cr_expect_str_eq(address_print(&address).text, forms[i][1]);
	}
}

Test(text, a_wrong_address_says_which_part_is_wrong)
{
	static const char *const bad[][2] = {
		{ "", "is empty" },
		{ "udp://127.0.0.1:7/a", "write ringpost://HOST:PORT/NAME" },
		{ "ringpost://127.0.0.1:7", "write ringpost://HOST:PORT/NAME" },
		{ "ringpost://127.0.0.1:7/", "is empty" },
		{ "ringpost://127.0.0.1:7/a\r", "has a control character" },
		{ "ringpost://127.0.0.1/a", "is not HOST:PORT" },
		{ "ringpost://:7/a", "is not HOST:PORT" },
		{ "ringpost://127.0.0.1:/a", "wrong port" },
		{ "ringpost://127.0.0.1:65536/a", "wrong port" },
		{ "ringpost://127.0.0.1:7x/a", "wrong port" },
		{ "ringpost://127.0.0.1:0/a", "zero host or port" },
		{ "ringpost://0.0.0.0:7/a", "zero host or port" },
		{ "ringpost://127.1:7/a", "four numbers" },
		{ "ringpost://127.0.0.256:7/a", "four numbers" },
		{ "ringpost://0127.0.0.1:7/a", "four numbers" },
		{ "ringpost://0x7f.1:7/a", "four numbers" },
		{ "ringpost://127.0.0.1 :7/a", "is not a host" },
		{ "ringpost://me@host:7/a", "is not a host" },
		{ "ringpost://::1:7/a", "in brackets" },
		{ "ringpost://[::1]/a", "is not HOST:PORT" },
		{ "ringpost://[::1]7/a", "wrong port" },
		{ "ringpost://[::1:7/a", "not an IPv6 address" },
		{ "ringpost://[::1]]:7/a", "not an IPv6 address" },
		{ "ringpost://[]:7/a", "not an IPv6 address" },
		{ "ringpost://[127.0.0.1]:7/a", "without brackets" },
		{ "ringpost://[::]:7/a", "zero host or port" },
		{ "ringpost://[fe80::1]:7/a", "link-local" },
		{ "ringpost://[fe80::1%eth0]:7/a", "unique local" },
		{ "ringpost://[fd00::1%2]:7/a", "has a zone" },
		{ "ringpost://localhost:7/a", "without blocking" },
	};
	struct endpoint_address address;

	for (size_t i = 0; i < count_of(bad); i++)
		expect_refusal(parse_endpoint_address(bad[i][0], false, &address, &error), &error,
			       bad[i][0], bad[i][1]);
}

Test(text, the_longest_host_is_253_bytes)
{
	char text[300];
	struct address address;

	for (size_t length = 253; length <= 254; length++) {
		memset(text, 'h', length);
		memcpy(text + length, ":7", 3);
		expect_refusal(parse_host_port(text, length + 2, false, &address, &error), &error,
			       text, length == 253 ? "without blocking" : "is not HOST:PORT");
	}
}
