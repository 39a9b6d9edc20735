#include "machine.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ringpost.h"

/* Fills `line` from the caller's own variable arguments, which follow `format`. */
#define PRINT_INTO(line, format)                                                \
	do {                                                                    \
		va_list arguments;                                              \
                                                                                \
		va_start(arguments, format);                                    \
		vsnprintf((line).text, sizeof((line).text), format, arguments); \
		va_end(arguments);                                              \
	} while (0)

struct line line_of(const char *format, ...)
{
	struct line line;

	PRINT_INTO(line, format);
	return line;
}

void line_add(struct line *line, const char *format, ...)
{
	size_t used = strlen(line->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line->text + used, sizeof(line->text) - used, format, arguments);
	va_end(arguments);
}

bool machine_has(const char *path, ...)
{
	struct line name;

	PRINT_INTO(name, path);
	return access(name.text + 1, F_OK) == 0;
}

bool machine_may_write(const char *path, ...)
{
	struct line name;

	PRINT_INTO(name, path);
	return access(name.text + 1, R_OK | W_OK) == 0;
}

FILE *machine_open(const char *path, ...)
{
	struct line name;

	PRINT_INTO(name, path);
	return fopen(name.text + 1, "re");
}

struct line machine_field(const char *path, const char *start)
{
	FILE *file = machine_open("%s", path);
	struct line line;
	bool is_found = false;

	while (file && !is_found && fgets(line.text, sizeof(line.text), file))
		is_found = strncmp(line.text, start, strlen(start)) == 0;
	if (file)
		fclose(file);
	const char *rest = is_found ? line.text + strlen(start) : "";

	rest += strspn(rest, " \t");
	return line_of("%.*s", (int)strcspn(rest, "\n"), rest);
}

struct line machine_line(const char *path, ...)
{
	struct line name;

	PRINT_INTO(name, path);
	return machine_field(name.text, "");
}

int64_t machine_number(const char *path, ...)
{
	struct line name;
	char *end;

	PRINT_INTO(name, path);
	struct line line = machine_field(name.text, "");
	long long number = strtoll(line.text, &end, 0);

	return end == line.text ? -1 : number;
}

struct line machine_link(const char *path, ...)
{
	struct line name;
	struct line target = { "" };

	PRINT_INTO(name, path);
	if (readlink(name.text + 1, target.text, sizeof(target.text) - 1) < 0)
		return (struct line){ "" };
	return line_of("%s", basename(target.text));
}

glob_t machine_find(const char *pattern, ...)
{
	struct line name;
	glob_t found = { 0 };

	PRINT_INTO(name, pattern);
	(void)glob(name.text + 1, 0, NULL, &found);
	return found;
}

bool machine_has_match(const char *pattern, ...)
{
	struct line name;
	bool is_there = false;

	PRINT_INTO(name, pattern);
	glob_t found = machine_find("%s", name.text);

	/* A link to nothing matches too. */
	for (size_t i = 0; i < found.gl_pathc; i++)
		is_there |= machine_has("/%s", found.gl_pathv[i]);
	globfree(&found);
	return is_there;
}

bool machine_grants(unsigned int capability)
{
	return strtoull(machine_field("/proc/self/status", "CapEff:").text, NULL, 16) >>
		       capability &
	       1;
}

/* The first user namespace maps every user to itself. A kernel with no others has no map. */
bool machine_grants_fully(unsigned int capability)
{
	return machine_grants(capability) &&
	       (!machine_has("/proc/self/uid_map") ||
		strstr(machine_line("/proc/self/uid_map").text, " 4294967295"));
}

cpu_set_t cpus_parse(const char *list)
{
	uint16_t numbers[CPU_SETSIZE];
	int count = rpost_parse_cpus(list, numbers, CPU_SETSIZE, NULL);
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	for (int i = 0; i < count; i++)
		CPU_SET(numbers[i], &cpus);
	return cpus;
}

struct line cpus_print(const cpu_set_t *cpus)
{
	struct line list = { "" };

	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		size_t first = cpu;

		if (!CPU_ISSET(cpu, cpus))
			continue;
		while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
			cpu++;
		line_add(&list, "%s%zu", list.text[0] ? "," : "", first);
		if (cpu > first)
			line_add(&list, "-%zu", cpu);
	}
	return list;
}

cpu_set_t cpus_outside(const cpu_set_t *cpus, const cpu_set_t *others)
{
	cpu_set_t result;

	CPU_AND(&result, cpus, others);
	CPU_XOR(&result, &result, cpus);
	return result;
}
