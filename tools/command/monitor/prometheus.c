/* Snapshots in Prometheus's text format, in which each metric's series come together, once. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "fields.h"
#include "formats.h"
#include "names.h"

#define NS_PER_SECOND RPOST_SECONDS(1)

typedef void labels_fn(const struct rows *rows, size_t index);

/* The format escapes only these and the line feed, so other control characters are replaced. */
static void label(const char *key, const char *value)
{
	char valid[ESCAPED_SIZE];

	name_as_utf8(value, false, valid);
	printf("%s=\"", key);
	for (const char *at = valid; *at; at++) {
		if (*at == '"' || *at == '\\')
			putchar_unlocked('\\');
		putchar_unlocked(*at);
	}
	putchar_unlocked('"');
}

static void declare(const char *metric, const char *help)
{
	printf("# HELP ringpost_%s %s\n# TYPE ringpost_%s %s\n", metric, help, metric,
	       strstr(metric, "_total") ? "counter" : "gauge");
}

static void begin(const char *metric, const struct watched *watched)
{
	printf("ringpost_%s{", metric);
	label("node", watched->node->identity.name);
	printf(",node_id=\"%016" PRIx64 "\"", watched->node->identity.id);
}

static void end(const char *metric, uint64_t value)
{
	if (strstr(metric, "_seconds"))
		printf("} %" PRIu64 ".%09" PRIu64 "\n", value / NS_PER_SECOND,
		       value % NS_PER_SECOND);
	else
		printf("} %" PRIu64 "\n", value);
}

static void print_nodes(const struct sample *sample)
{
	static const char *const metrics[][2] = {
		{ "node_uptime_seconds", "Time since the node opened." },
		{ "node_stopped", "1 while its process is stopped by a signal or a debugger." },
		{ "node_endpoints", "Its endpoints, listed or not." },
		{ "node_links", "Its links, listed or not." },
	};
	const struct watched *nodes_end = sample->nodes + sample->node_count;

	declare("node_info", "Always 1. Its labels describe the node.");
	for (const struct watched *at = sample->nodes; at < nodes_end; at++) {
		begin("node_info", at);
		printf(",pid=\"%d\"", at->node->pid);
		label(",address", at->node->identity.address);
		label(",driver", at->node->driver);
		end("node_info", 1);
	}
	for (size_t i = 0; i < sizeof(metrics) / sizeof(metrics[0]); i++) {
		declare(metrics[i][0], metrics[i][1]);
		for (const struct watched *at = sample->nodes; at < nodes_end; at++) {
			const uint64_t values[] = { at->node->uptime_ns, at->node->is_stopped,
						    at->node->endpoint_count,
						    at->node->link_count };

			begin(metrics[i][0], at);
			end(metrics[i][0], values[i]);
		}
	}
}

static void print_counter(const struct field *field, const struct watched *watched)
{
	const struct rpost_core_stats *core;

	if (field->is_of_node) {
		begin(field->metric, watched);
		end(field->metric, field_value(field, watched->node->counters));
		return;
	}
	for (size_t i = 0; (core = rpost_stats_core(watched->stats, i)); i++) {
		begin(field->metric, watched);
		printf(",core=\"%u\"", core->index);
		if (strncmp(field->metric, "packets_", strlen("packets_")) == 0)
			label(",driver", watched->node->driver);
		if (field->reason)
			label(",reason", field->reason);
		end(field->metric, field_value(field, core->counters));
	}
}

static void print_counters(const struct sample *sample)
{
	for (const struct field *field = counter_fields; field->key; field++) {
		if (field->help)
			declare(field->metric, field->help);
		for (size_t i = 0; field->metric && i < sample->node_count; i++)
			print_counter(field, &sample->nodes[i]);
	}
}

static void label_core(const struct rows *rows, size_t index)
{
	printf(",core=\"%u\"", ((const struct rpost_core_stats *)rows->at[index].now)->index);
}

static const struct rpost_endpoint_stats *endpoint_in(const struct row *row)
{
	return row->now;
}

static int compare_names(const void *left_row, const void *right_row)
{
	const struct row *left = left_row;
	const struct row *right = right_row;

	if (left->watched != right->watched)
		return left->watched < right->watched ? -1 : 1;
	return strcmp(endpoint_in(left)->name, endpoint_in(right)->name);
}

/* One that is stopping may have left its name to a successor. Two equal series would fail the whole
 * scrape, so both then carry their ids. */
static void label_endpoint(const struct rows *rows, size_t index)
{
	const struct row *row = &rows->at[index];

	label(",endpoint", endpoint_in(row)->name);
	printf(",core=\"%u\"", endpoint_in(row)->core_index);
	if ((index > 0 && compare_names(row - 1, row) == 0) ||
	    (index + 1 < rows->count && compare_names(row, row + 1) == 0))
		printf(",id=\"%016" PRIx64 "\"", endpoint_in(row)->id);
}

static void label_link(const struct rows *rows, size_t index)
{
	const struct rpost_link_stats *link = rows->at[index].now;

	label(",peer", link->peer_name);
	label(",peer_address", link->peer_address);
	label(",path", link->path);
	printf(",core=\"%u\",peer_core=\"%u\",id=\"%016" PRIx64 "\"", link->core_index,
	       link->peer_core_index, link->id);
}

static void print_parts(const struct field *fields, const struct rows *rows, labels_fn *labels)
{
	for (const struct field *field = fields; field->key && rows->count > 0; field++) {
		declare(field->metric, field->help);
		for (size_t i = 0; i < rows->count && !ferror(stdout); i++) {
			begin(field->metric, rows->at[i].watched);
			labels(rows, i);
			end(field->metric, field_value(field, rows->at[i].now));
		}
	}
}

static void print_fullness(const struct rows *rows)
{
	if (rows->count > 0)
		declare("endpoint_fullness_ratio", "How full its fullest inbox or channel is.");
	for (size_t i = 0; i < rows->count && !ferror(stdout); i++) {
		begin("endpoint_fullness_ratio", rows->at[i].watched);
		label_endpoint(rows, i);
		printf("} %.4g\n", endpoint_in(&rows->at[i])->fullness);
	}
}

bool print_prometheus(const struct sample *sample, size_t limit)
{
	struct rows endpoints = { .count = MIN(sample->sections[SECTION_ENDPOINTS].count, limit) };
	struct rows links = sample->sections[SECTION_LINKS];

	if (sample->node_count == 0)
		return true;
	endpoints.at = calloc(endpoints.count + 1, sizeof(struct row));
	if (!endpoints.at)
		return false;
	memcpy(endpoints.at, sample->sections[SECTION_ENDPOINTS].at,
	       endpoints.count * sizeof(struct row));
	qsort(endpoints.at, endpoints.count, sizeof(struct row), compare_names);
	links.count = MIN(links.count, limit);
	print_nodes(sample);
	print_counters(sample);
	print_parts(core_fields, &sample->sections[SECTION_CORES], label_core);
	print_parts(endpoint_fields, &endpoints, label_endpoint);
	print_fullness(&endpoints);
	print_parts(link_fields, &links, label_link);
	free(endpoints.at);
	return true;
}
