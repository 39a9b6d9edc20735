/* Key files as people save them, and keys given as bytes. */
#include <criterion/criterion.h>

#include "settings.h"

#define HEX "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
#define KEY "ringpost-key-1:" HEX
#define BOM "\xef\xbb\xbf"

static struct keyring ring;
static struct rpost_error error;

Test(key_files, give_the_same_key_however_they_were_saved)
{
	static const char *const forms[] = {
		KEY,
		KEY "\n",
		KEY "\r\n",
		KEY "\r",
		BOM KEY "\r\n",
		" \t" KEY " \t\xc2\xa0\n\n",
		"# new\r\n\r\n" KEY " # since May\n#" KEY,
		"ringpost-key-1: " HEX,
		"RINGPOST-KEY-1:000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F",
		KEY "\n" BOM KEY,
	};

	for (size_t i = 0; i < count_of(forms); i++) {
		cr_assert_eq(keyring_parse(&ring, forms[i], strlen(forms[i]), "f", &error), 0,
			     "%zu: %s", i, error.text);
		cr_assert_eq(ring.count, i + 1 < count_of(forms) ? 1 : 2);
		for (uint8_t at = 0; at < KEY_BYTES; at++)
			cr_assert_eq(ring.keys[ring.count - 1].bytes[at], at);
	}
}

Test(key_files, that_are_wrong_are_refused_with_the_line_and_never_quoted)
{
	static const char *const cases[][2] = {
		{ "", "holds no key" },
		{ "# " KEY, "holds no key" },
		{ HEX, "line 1 of the key file f does not start" },
		{ "\r\n\r\n" KEY "0", "line 3 of the key file f does not have exactly 64" },
		{ "ringpost-key-1:000102", "exactly 64" },
		{ "ringpost-key-2:" HEX, "does not know" },
		{ KEY KEY, "goes on after the key" },
		{ KEY "\n" KEY "\n" KEY, "follows two keys" },
	};

	for (size_t i = 0; i < count_of(cases); i++) {
		cr_assert_eq(keyring_parse(&ring, cases[i][0], strlen(cases[i][0]), "f", &error),
			     -EINVAL);
		cr_assert(strstr(error.text, cases[i][1]) && !strstr(error.text, "0102"), "%s",
			  error.text);
		cr_assert(sodium_is_zero((const uint8_t *)&ring, sizeof(ring)));
	}
	cr_assert_eq(keyring_parse(&ring, "\xff\xfer\0i\0", 6, "f", &error), -EINVAL);
	cr_assert(strstr(error.text, "UTF-16"));
}

Test(key_files, and_bytes_that_are_half_given_never_mean_plain_text)
{
	static const struct rpost_key keys[3] = { { { 1 } } };
	static const struct rpost_node_options cases[] = {
		{ .keys = keys },
		{ .key_count = 1 },
		{ .keys = keys, .key_count = 2 },
		{ .keys = keys, .key_count = 3 },
		{ .key_file = "" },
		{ .key_file = KEY },
		{ .key_file = "f", .keys = keys, .key_count = 1 },
	};
	struct settings settings;

	for (size_t i = 0; i < count_of(cases); i++) {
		struct rpost_node_options options = cases[i];

		options.struct_size = sizeof(options);
		cr_assert_lt(settings_make(&options, &settings, &error), 0, "%zu", i);
		cr_assert(strstr(error.text, "key") && !strstr(error.text, "0102"), "%s",
			  error.text);
	}
}
