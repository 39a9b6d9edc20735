/* Snapshots as JSON. Each part is made, written and freed by itself, on a line of its own, since a
 * tree of a million endpoints would take gigabytes. */
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/param.h>

#include "fields.h"
#include "formats.h"
#include "names.h"

/* ASCII, so that no name can steer a terminal that shows the output. */
#define FLAGS (JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(4))

static json_t *text_of(const char *name)
{
	char valid[ESCAPED_SIZE];

	name_as_utf8(name, true, valid);
	return json_string(valid);
}

/* Most readers keep only 53 bits of a number. */
static json_t *id_of(uint64_t id)
{
	return json_sprintf("%016" PRIx64, id);
}

static json_t *with_fields(json_t *object, const struct field *fields, const void *part)
{
	for (const struct field *field = fields; object && field->key; field++) {
		json_t *value = json_integer((json_int_t)MIN(field_value(field, part), INT64_MAX));

		if (json_object_set_new_nocheck(object, field->key, value) < 0) {
			json_decref(object);
			return NULL;
		}
	}
	return object;
}

static json_t *counters_of(const struct rpost_counters *counters)
{
	return with_fields(json_object(), counter_fields, counters);
}

static json_t *node_of(const struct rpost_node_stats *node)
{
	return json_pack("{so so si so so sb sb sI sI sI sI so}", "name",
			 text_of(node->identity.name), "id", id_of(node->identity.id), "pid",
			 node->pid, "address", text_of(node->identity.address), "driver",
			 text_of(node->driver), "is_stopped", node->is_stopped, "is_partial",
			 node->is_partial, "uptime_ns", (json_int_t)node->uptime_ns,
			 "slow_handler_ns", (json_int_t)MIN(node->slow_handler_ns, INT64_MAX),
			 "endpoint_count", (json_int_t)node->endpoint_count, "link_count",
			 (json_int_t)node->link_count, "counters", counters_of(node->counters));
}

static json_t *core_of(const void *part)
{
	const struct rpost_core_stats *core = part;

	return with_fields(json_pack("{sI ss so sb sb sb so so}", "index", (json_int_t)core->index,
				     "role", role_name(core->role), "cpu",
				     core->cpu < 0 ? json_null() : json_integer(core->cpu),
				     "is_lent", core->is_lent, "is_asleep", core->is_asleep,
				     "has_queue", core->has_queue, "running",
				     core->running ? text_of(core->running->name) : json_null(),
				     "counters", counters_of(core->counters)),
			   core_fields, core);
}

static json_t *endpoint_of(const void *part)
{
	const struct rpost_endpoint_stats *endpoint = part;

	return with_fields(json_pack("{so so sI sb sb sf}", "name", text_of(endpoint->name), "id",
				     id_of(endpoint->id), "core_index",
				     (json_int_t)endpoint->core_index, "is_blocking",
				     endpoint->is_blocking, "is_halted", endpoint->is_halted,
				     "fullness", endpoint->fullness),
			   endpoint_fields, endpoint);
}

static json_t *link_of(const void *part)
{
	const struct rpost_link_stats *link = part;

	return with_fields(json_pack("{so so so so so sI sI}", "peer_name",
				     text_of(link->peer_name), "peer_id", id_of(link->peer_id),
				     "peer_address", text_of(link->peer_address), "id",
				     id_of(link->id), "path", text_of(link->path), "core_index",
				     (json_int_t)link->core_index, "peer_core_index",
				     (json_int_t)link->peer_core_index),
			   link_fields, link);
}

/* Takes the object. A failure to write shows on stdout itself. */
static bool dump(json_t *object, size_t flags)
{
	bool is_done = object && json_dumpf(object, stdout, FLAGS | flags) == 0;

	json_decref(object);
	return is_done || ferror(stdout);
}

static bool print_list(const char *key, const struct rows *rows, size_t limit,
		       const struct watched *watched, json_t *(*make)(const void *part))
{
	const char *separator = "\n";

	printf(",\n\"%s\":[", key);
	for (size_t i = 0; i < MIN(rows->count, limit) && !ferror(stdout); i++) {
		if (rows->at[i].watched != watched)
			continue;
		fputs(separator, stdout);
		separator = ",\n";
		if (!dump(make(rows->at[i].now), 0))
			return false;
	}
	putchar(']');
	return true;
}

static bool print_cores(const struct watched *watched)
{
	const struct rpost_core_stats *core;

	fputs(",\n\"cores\":[", stdout);
	for (size_t i = 0; (core = rpost_stats_core(watched->stats, i)); i++) {
		fputs(i > 0 ? ",\n" : "\n", stdout);
		if (!dump(core_of(core), 0))
			return false;
	}
	putchar(']');
	return true;
}

bool print_json(const struct sample *sample, size_t limit)
{
	fputs("{\"nodes\":[", stdout);
	for (size_t i = 0; i < sample->node_count; i++) {
		const struct watched *watched = &sample->nodes[i];

		fputs(i > 0 ? ",\n{" : "\n{", stdout);
		if (!dump(node_of(watched->node), JSON_EMBED) || !print_cores(watched) ||
		    !print_list("endpoints", &sample->sections[SECTION_ENDPOINTS], limit, watched,
				endpoint_of) ||
		    !print_list("links", &sample->sections[SECTION_LINKS], limit, watched, link_of))
			return false;
		putchar('}');
	}
	puts("]}");
	return true;
}
