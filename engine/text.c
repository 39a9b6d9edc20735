#include "text.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#include "error.h"

struct unit {
	const char *names; /* with "|" between them */
	uint64_t scale;	   /* 0 if people disagree on it */
};

struct decimal {
	uint64_t whole;
	uint64_t fraction;
	uint64_t divisor;  /* of the fraction */
	bool is_ambiguous; /* such as 1,500 */
};

enum reading {
	READ_DONE,
	READ_WRONG,
	READ_AMBIGUOUS_COMMA,
	READ_AMBIGUOUS_UNIT,
};

const char *name_fault(const char *name, size_t size, size_t size_max)
{
	if (size == 0)
		return "is empty";
	if (size > size_max)
		return "is too long";
	for (size_t at = 0; at < size;) {
		uint32_t point;
		size_t length = utf8_decode((const uint8_t *)name + at, size - at, &point);

		if (length == 0)
			return "is not valid UTF-8";
		if (is_control_character(point))
			return "has a control character";
		at += length;
	}
	return NULL;
}

static const char *skip_spaces(const char *at)
{
	return at + strspn(at, " \t");
}

/* Reads digits and returns where they end, or NULL if there are none or they overflow. */
static const char *read_digits(const char *at, uint64_t *value)
{
	if (!isdigit((unsigned char)*at))
		return NULL;
	for (*value = 0; isdigit((unsigned char)*at); at++)
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, (uint64_t)(*at - '0'), value))
			return NULL;
	return at;
}

/* strtod() would follow the application's locale. Returns where the number ends, or NULL. */
static const char *read_decimal(const char *at, struct decimal *number)
{
	*number = (struct decimal){ .divisor = 1 };
	if (*at != '.')
		at = read_digits(at, &number->whole);
	if (!at || (*at != '.' && *at != ','))
		return at;
	const char *first = at + 1;
	const char *end = read_digits(first, &number->fraction);

	if (!end || end - first > 8)
		return NULL;
	number->is_ambiguous = *at == ',' && end - first == 3 && number->whole > 0;
	for (; first < end; first++)
		number->divisor *= 10;
	return end;
}

static bool is_one_of(const char *text, const char *words)
{
	text = skip_spaces(text);
	size_t size = strcspn(text, " \t");

	if (*skip_spaces(text + size))
		return false;
	for (size_t length;; words += length + 1) {
		length = strcspn(words, "|");
		if (length == size && strncasecmp(text, words, size) == 0)
			return true;
		if (!words[length])
			return false;
	}
}

/* A decimal number and one of `units`. */
static enum reading read_quantity(const char *text, const struct unit *units, uint64_t *value)
{
	struct decimal number;
	const char *at = read_decimal(skip_spaces(text), &number);

	if (!at)
		return READ_WRONG;
	while (units->names && !is_one_of(at, units->names))
		units++;
	if (!units->names)
		return READ_WRONG;
	if (units->scale == 0)
		return READ_AMBIGUOUS_UNIT;
	if (number.is_ambiguous)
		return READ_AMBIGUOUS_COMMA;
	if (units->scale == 1 && number.divisor > 1)
		return READ_WRONG;
	/* In two parts, since a fraction of an hour in nanoseconds would overflow. */
	uint64_t part = number.fraction * (units->scale / number.divisor) +
			number.fraction * (units->scale % number.divisor) / number.divisor;

	return __builtin_mul_overflow(number.whole, units->scale, value) ||
			       __builtin_add_overflow(*value, part, value)
		       ? READ_WRONG
		       : READ_DONE;
}

static int refuse_comma(const char *text, struct rpost_error *error)
{
	return fail(error, -EINVAL,
		    "the comma in \"%.80s\" could mark thousands or decimals; leave it out, or "
		    "write a point",
		    text);
}

int rpost_parse_duration(const char *text, uint64_t *duration_ns, struct rpost_error *error)
{
	/* The micro sign, and the Greek letter that looks the same. */
	static const struct unit units[] = {
		{ "ns|nsec", 1 },
		{ "us|usec|\u00b5s|\u03bcs", 1000 },
		{ "ms|msec", 1000000 },
		{ "s|sec|secs|second|seconds", 1000000000 },
		{ "min|mins|minute|minutes", 60000000000 },
		{ "h|hour|hours", 3600000000000 },
		{ NULL, 0 },
	};
	enum reading reading = read_quantity(text, units, duration_ns);

	if (reading == READ_DONE)
		return 0;
	if (reading == READ_AMBIGUOUS_COMMA)
		return refuse_comma(text, error);
	return fail(error, -EINVAL,
		    "\"%.80s\" is not a duration; write a number and a unit (ns, us, ms, s, min or "
		    "h), such as 250us or 1.5s",
		    text);
}

int rpost_parse_size(const char *text, uint64_t *bytes, struct rpost_error *error)
{
	static const struct unit units[] = {
		{ "|B|byte|bytes", 1 }, { "KiB|Ki", 1 << 10 },	 { "MiB|Mi", 1 << 20 },
		{ "GiB|Gi", 1 << 30 },	{ "K|KB|M|MB|G|GB", 0 }, { NULL, 0 },
	};
	enum reading reading = read_quantity(text, units, bytes);

	if (reading == READ_DONE)
		return 0;
	if (reading == READ_AMBIGUOUS_COMMA)
		return refuse_comma(text, error);
	if (reading == READ_AMBIGUOUS_UNIT)
		return fail(error, -EINVAL,
			    "\"%.80s\" could count in 1000s or in 1024s; write KiB, MiB or GiB for "
			    "1024s, or whole bytes",
			    text);
	return fail(error, -EINVAL,
		    "\"%.80s\" is not a size; write whole bytes, or a number and KiB, MiB or GiB, "
		    "such as 4096 or 16MiB",
		    text);
}

int parse_count(const char *text, uint64_t *count, struct rpost_error *error)
{
	const char *end = read_digits(skip_spaces(text), count);

	if (end && !*skip_spaces(end))
		return 0;
	return fail(error, -EINVAL, "\"%.80s\" is not a whole number; write digits only", text);
}

int rpost_parse_cpus(const char *text, uint16_t cpus[], uint32_t room, struct rpost_error *error)
{
	cpu_set_t seen;
	uint32_t count = 0;

	CPU_ZERO(&seen);
	for (const char *at = text;; at++) {
		uint64_t first = 0;

		at = read_digits(skip_spaces(at), &first);
		uint64_t last = first;

		if (at && *(at = skip_spaces(at)) == '-')
			at = read_digits(skip_spaces(at + 1), &last);
		if (at)
			at = skip_spaces(at);
		if (!at || (*at && *at != ',') || last < first || last >= CPU_SETSIZE)
			return fail(
				error, -EINVAL,
				"\"%.80s\" is not a CPU list; write numbers below %d and rising "
				"ranges, such as 0,2-3",
				text, CPU_SETSIZE);
		for (size_t cpu = first; cpu <= last; cpu++) {
			if (CPU_ISSET(cpu, &seen))
				return fail(error, -EINVAL,
					    "\"%.80s\" names CPU %zu twice; name each once", text,
					    cpu);
			if (count == room)
				return fail(error, -EINVAL,
					    "\"%.80s\" names more than %u CPUs; name fewer", text,
					    room);
			CPU_SET(cpu, &seen);
			cpus[count++] = (uint16_t)cpu;
		}
		if (!*at)
			return (int)count;
	}
}

/* Resolvers that block a name answer with 0.0.0.0 and [::]. */
static void keep_dialable(struct address_list *list)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < list->count; i++)
		if (list->at[i].port != 0 && !address_is_any(&list->at[i]))
			list->at[count++] = list->at[i];
	list->count = count;
}

int parse_endpoint_address(const char *text, bool resolve, struct endpoint_address *address,
			   struct rpost_error *error)
{
	const char *node = NULL;

	*address = (struct endpoint_address){ .name = text };
	if (strstr(text, "://")) {
		if (strncasecmp(text, ADDRESS_SCHEME, strlen(ADDRESS_SCHEME)) == 0)
			node = text + strlen(ADDRESS_SCHEME);
		if (!node || !strchr(node, '/'))
			return fail(error, -EINVAL,
				    "\"%.300s\" is not an endpoint's address; write "
				    "ringpost://HOST:PORT/NAME",
				    text);
		address->has_node = true;
		address->name = strchr(node, '/') + 1;
	}
	const char *fault = name_fault(address->name, strlen(address->name), RPOST_NAME_MAX);

	if (fault)
		return fail(
			error, -EINVAL,
			"the endpoint name in \"%.300s\" %s; use 1 to %d bytes of printable UTF-8",
			text, fault, RPOST_NAME_MAX);
	if (!node)
		return 0;
	int status = parse_host_addresses(node, (size_t)(address->name - 1 - node), resolve,
					  &address->nodes, error);

	if (status < 0)
		return status;
	keep_dialable(&address->nodes);
	if (address->nodes.count == 0)
		return fail(error, -EINVAL,
			    "\"%.300s\" has a zero host or port, which cannot be dialled; use an "
			    "address of the node's machine and the port that it bound",
			    text);
	return 0;
}
