#include "columns.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "fields.h"
#include "line.h"

/* What a name should be left, before other columns are shown. */
#define NAME_COLUMNS_MIN 14
#define STATE_WIDTH 14
#define ADDRESS_WIDTH 21
#define NOT_COUNTED UINT64_MAX

static const char *endpoint_name(const struct rpost_endpoint_stats *endpoint)
{
	return endpoint->name[0] ? endpoint->name : "(the node's tasks)";
}

static void put_state(struct line *line, const char *state, uint64_t for_ns)
{
	put(line, 0, "STATE", -STATE_WIDTH, "%s %s", state,
	    for_ns ? words_for_duration(for_ns).text : "");
}

static enum tone put_node(struct line *line)
{
	const struct rpost_node_stats *now = line->row->now;
	const struct rpost_node_stats *before = line->row->before;
	const char *scheme_end = strstr(now->identity.address, "://");

	put(line, 0, "PID", 7, "%d", now->pid);
	put(line, 0, "STATE", -7, "%s",
	    now->is_stopped	 ? "stopped"
	    : line->row->trouble ? "stuck"
	    : now->is_partial	 ? "partial"
				 : "ok");
	put_duration(line, 2, "UP", now->uptime_ns);
	put_flow(line, 1, "MSG", now->counters->messages_handled,
		 before->counters->messages_handled);
	put_level(line, 3, "ENDPOINTS", now->endpoint_count);
	put_level(line, 4, "LINKS", now->link_count);
	put_foreign(line, 2, "ADDRESS", ADDRESS_WIDTH, scheme_end ? scheme_end + 3 : "");
	put_name(line, "NAME", now->identity.name);
	return line->row->trouble ? TONE_ALARM : TONE_PLAIN;
}

static enum tone put_endpoint(struct line *line)
{
	static const char *const states[] = {
		[CONDITION_FINE] = "ok",	  [CONDITION_HALTED] = "halted",
		[CONDITION_BEHIND] = "behind",	  [CONDITION_UNPOLLED] = "unpolled",
		[CONDITION_BLOCKED] = "blocking", [CONDITION_STUCK] = "STUCK",
	};
	const struct rpost_endpoint_stats *now = line->row->now;
	const struct rpost_endpoint_stats *before = line->row->before;
	enum condition condition = endpoint_condition(line->row);
	uint64_t long_ns = condition >= CONDITION_BLOCKED ? now->running_ns : 0;

	put(line, 3, "CORE", 4, "%u", now->core_index);
	put_state(line, states[condition], long_ns);
	put_flow(line, 1, "MSG", now->messages_handled, before->messages_handled);
	put_level(line, 1, "INBOX", now->waiting_bytes);
	put_share(line, 2, "FULL", now->fullness);
	put_level(line, 3, "BACKLOG", now->backlog);
	put_share(line, 2, "HELD", endpoint_held(line->row));
	put_duration(line, 1, "LONGEST", MAX(now->longest_run_ns, long_ns));
	put_level(line, 4, "SLOW", now->slow_runs);
	put_level(line, 4, "DEAD", now->dead_letters);
	put_name(line, "ENDPOINT", endpoint_name(now));
	if (condition == CONDITION_STUCK)
		return TONE_ALARM;
	return line->row->trouble > 1 ? TONE_WARNING : TONE_PLAIN;
}

static void put_core_state(struct line *line)
{
	const struct rpost_core_stats *core = line->row->now;
	const struct watched *watched = line->row->watched;

	if (watched->node->is_stopped)
		put_state(line, "stopped", 0);
	else if (line->row->trouble)
		put_state(line, "STUCK", core->running_ns);
	else if (core->unpolled_ns >= watched->stuck_ns)
		put_state(line, core->is_asleep ? "asleep" : "unpolled", core->unpolled_ns);
	else
		put_state(line, core->is_asleep ? "asleep" : "awake", 0);
}

static enum tone put_core(struct line *line)
{
	const struct rpost_core_stats *now = line->row->now;
	const struct rpost_core_stats *before = line->row->before;
	const struct rpost_counters *counters = now->counters;
	uint64_t long_ns = line->row->trouble ? now->running_ns : 0;
	uint64_t busy_ns = growth(now->busy_ns + long_ns, before->busy_ns + before->running_ns);

	put(line, 0, "CORE", 4, "%u", now->index);
	put_core_state(line);
	put(line, 2, "ROLE", -9, "%s", now->is_lent ? "lent" : role_name(now->role));
	put(line, 4, "CPU", 3, now->cpu < 0 ? "-" : "%d", now->cpu);
	if (now->is_lent || now->role == RPOST_CORE_BLOCKING)
		put(line, 1, "BUSY", 4, "-");
	else
		put_share(line, 1, "BUSY", (double)busy_ns / 1e9 / line->row->watched->seconds);
	put_flow(line, 1, "MSG", counters->messages_handled, before->counters->messages_handled);
	put_flow(line, 3, "TX", counters->packets_sent, before->counters->packets_sent);
	put_flow(line, 3, "RX", counters->packets_received, before->counters->packets_received);
	put_duration(line, 2, "LONGEST", MAX(now->longest_run_ns, long_ns));
	put_name(line, "RUNNING",
		 now->running	   ? endpoint_name(now->running)
		 : now->running_ns ? "(a hook of the node)"
				   : "-");
	return line->row->trouble ? TONE_ALARM : TONE_PLAIN;
}

static enum tone put_link(struct line *line)
{
	const struct rpost_link_stats *now = line->row->now;
	const struct rpost_link_stats *before = line->row->before;
	bool is_shm = strcmp(now->path, "shm") == 0;

	put(line, 3, "CORES", 5, "%u>%u", now->core_index, now->peer_core_index);
	put_foreign(line, 2, "PATH", 6, now->path);
	put_flow(line, 1, "OUT-B", now->bytes_sent, before->bytes_sent);
	put_flow(line, 1, "IN-B", now->bytes_received, before->bytes_received);
	put_flow(line, 0, "RESENT", is_shm ? NOT_COUNTED : now->packets_resent,
		 before->packets_resent);
	put_duration(line, 0, "RTT", now->rtt_ns);
	put_level(line, 2, "WAITING", now->waiting_bytes);
	put_foreign(line, 4, "ADDRESS", ADDRESS_WIDTH, now->peer_address);
	put_name(line, "PEER", now->peer_name);
	return line->row->trouble ? TONE_WARNING : TONE_PLAIN;
}

static uint64_t all_drops(const struct rpost_counters *counters)
{
	return counters->packets_dropped + counters->packets_malformed + counters->packets_unknown +
	       counters->packets_unauthentic + counters->packets_replayed;
}

static enum tone put_driver(struct line *line)
{
	const struct rpost_counters *now = line->row->now;
	const struct rpost_counters *before = line->row->before;
	bool is_shm = line->row->key;

	put_flow(line, 0, "TX", is_shm ? NOT_COUNTED : now->packets_sent, before->packets_sent);
	put_flow(line, 0, "RX", is_shm ? NOT_COUNTED : now->packets_received,
		 before->packets_received);
	put_flow(line, 1, "RESENT", is_shm ? NOT_COUNTED : now->packets_resent,
		 before->packets_resent);
	put_flow(line, 1, "DROPPED", is_shm ? NOT_COUNTED : all_drops(now), all_drops(before));
	put_flow(line, 2, "OUT-B", is_shm ? now->shm_bytes_sent : NOT_COUNTED,
		 before->shm_bytes_sent);
	put_flow(line, 2, "IN-B", is_shm ? now->shm_bytes_received : NOT_COUNTED,
		 before->shm_bytes_received);
	put_name(line, "DRIVER", is_shm ? "shm" : line->row->watched->node->driver);
	return TONE_PLAIN;
}

static enum tone put_drop(struct line *line)
{
	const struct field *field = &counter_fields[line->row->key];
	uint64_t total = field_value(field, line->row->now);

	if (line->table->has_rates)
		put_flow(line, 0, "DROPS", total, field_value(field, line->row->before));
	put_level(line, 0, line->table->has_rates ? "TOTAL" : "DROPS", total);
	put_name(line, "REASON", field->key);
	return line->row->activity > 0 ? TONE_WARNING : TONE_PLAIN;
}

static const struct {
	const char *name;
	enum tone (*put)(struct line *line);
} sections[SECTIONS] = {
	[SECTION_NODES] = { "nodes", put_node },
	[SECTION_ENDPOINTS] = { "endpoints", put_endpoint },
	[SECTION_CORES] = { "cores", put_core },
	[SECTION_LINKS] = { "links", put_link },
	[SECTION_DRIVERS] = { "drivers", put_driver },
	[SECTION_DROPS] = { "drops", put_drop },
};

const char *section_name(enum section section)
{
	return sections[section].name;
}

static enum tone put_line(struct line *line, size_t index)
{
	const struct table *table = line->table;

	line->row = &table->sample->sections[table->section].at[index];
	if (table->sample->node_count > 1)
		put(line, 0, "NODE", 4, "%zu", line->row->watched->number);
	return sections[table->section].put(line);
}

void table_fit(struct table *table)
{
	char text[LINE_SIZE];

	for (table->detail = RANK_MAX; table->detail > 0; table->detail--) {
		struct line line = { .table = table, .is_heading = true, .text = text };

		put_line(&line, 0);
		if (line.used + NAME_COLUMNS_MIN <= table->width)
			return;
	}
}

void table_heading(const struct table *table, char text[LINE_SIZE])
{
	*text = '\0';
	put_line(&(struct line){ .table = table, .is_heading = true, .text = text }, 0);
}

enum tone table_row(const struct table *table, size_t index, char text[LINE_SIZE])
{
	*text = '\0';
	return put_line(&(struct line){ .table = table, .text = text }, index);
}
