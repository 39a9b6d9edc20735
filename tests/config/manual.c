/* The table of settings, its page in the manual and the example file say the same. */
#include <stdlib.h>

#include "scratch.h"

TestSuite(manual, .init = scratch_enter, .fini = scratch_leave);

static const char *read_whole(const char *path)
{
	static char text[1 << 16];
	FILE *file = fopen(path, "re");

	cr_assert_not_null(file, "%s", path);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	cr_assert(feof(file) && fclose(file) == 0);
	return text;
}

static size_t count_settings(void)
{
	size_t count = 0;

	while (rpost_setting_at(count))
		count++;
	return count;
}

Test(manual, has_a_row_for_each_setting_with_its_default_and_range_and_no_other)
{
	const char *rows = strstr(read_whole(SOURCE_FOLDER "/doc/settings.md"), "\n| Key |");
	const struct rpost_setting *setting;
	size_t count = 0;

	cr_assert_not_null(rows);
	for (size_t i = 0; (setting = rpost_setting_at(i)); i++) {
		char row[256];

		(void)snprintf(row, sizeof(row), "\n| `%s` | %s | %s | ", setting->key,
			       setting->by_default, setting->allowed);
		cr_expect_not_null(strstr(rows, row), "the page lacks:%s", row);
	}
	for (const char *row = rows; row && row[1] == '|'; row = strchr(row + 1, '\n'))
		count += strncmp(row, "\n| `", 4) == 0;
	cr_expect_eq(count, count_settings());
}

Test(manual, the_example_loads_and_so_does_each_line_that_it_offers)
{
	static const char path[] = SOURCE_FOLDER "/doc/examples/ringpost.ini";
	const struct rpost_setting *setting;
	const char *text = read_whole(path);

	cr_assert_eq(rpost_node_options_load(&options, path, &error), 0, "%s", error.text);
	cr_expect_eq(rpost_node_options_check(&options, &error), 0, "%s", error.text);
	for (size_t i = 0; (setting = rpost_setting_at(i)); i++) {
		char line[256];

		(void)snprintf(line, sizeof(line), "\n#%s = ", setting->key);
		const char *offer = strstr(text, line);

		cr_assert_not_null(offer, "the example lacks:%s", line);
		(void)snprintf(line, sizeof(line), "%.*s", (int)strcspn(offer + 2, "\n"),
			       offer + 2);
		cr_expect_eq(load(line), 0, "%s", error.text);
	}
}

/* The words of a range are not computed from its numbers, so they could drift. */
Test(manual, a_range_takes_both_its_ends_and_nothing_above)
{
	const struct rpost_setting *setting;
	size_t ranges = 0;

	for (size_t i = 0; (setting = rpost_setting_at(i)); i++) {
		const char *to = strstr(setting->allowed, " to ");
		char least[32];
		char most[32];
		char *end;

		if (!to || strchr("0123456789", setting->allowed[0]) == NULL ||
		    strcmp(setting->key, "name") == 0)
			continue;
		ranges++;
		(void)snprintf(least, sizeof(least), "%.*s", (int)(to - setting->allowed),
			       setting->allowed);
		(void)snprintf(most, sizeof(most), "%.*s", (int)strcspn(to + 4, ","), to + 4);
		cr_expect_eq(rpost_node_options_set(&options, setting->key, least, &error), 0, "%s",
			     error.text);
		cr_expect_eq(rpost_node_options_set(&options, setting->key, most, &error), 0, "%s",
			     error.text);
		unsigned long number = strtoul(most, &end, 10);

		(void)snprintf(least, sizeof(least), "%lu%.8s", number + 1, end);
		cr_expect_eq(rpost_node_options_set(&options, setting->key, least, NULL), -EINVAL,
			     "%s took %s", setting->key, least);
	}
	cr_expect_geq(ranges, 11);
}
