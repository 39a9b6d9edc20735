#include "sample.h"

#include <stdlib.h>
#include <sys/param.h>

#include "fields.h"

/* However patient a node's own log is, this long looks stuck. */
#define STUCK_NS_MAX RPOST_SECONDS(1)
/* And a shorter run is gone before anyone reads the screen. */
#define STUCK_NS_MIN RPOST_MILLISECONDS(10)
/* Trouble is counted in steps, so that rows do not trade places for nothing. */
#define TROUBLE_STEPS 20

static const struct rpost_counters no_counters;
static const struct rpost_node_stats no_node = { .counters = &no_counters };
static const struct rpost_core_stats no_core = { .counters = &no_counters };
static const struct rpost_endpoint_stats no_endpoint;
static const struct rpost_link_stats no_link;

enum condition endpoint_condition(const struct row *row)
{
	const struct rpost_endpoint_stats *endpoint = row->now;
	const struct watched *watched = row->watched;
	const struct rpost_core_stats *core =
		rpost_stats_core(watched->stats, endpoint->core_index);
	bool waits = endpoint->waiting_bytes > 0 || endpoint->backlog > 0;

	/* Whatever ran when the signal came is not at fault. */
	if (watched->node->is_stopped || !core)
		return endpoint->is_halted ? CONDITION_HALTED : CONDITION_FINE;
	if (endpoint->running_ns >= watched->stuck_ns)
		return endpoint->is_blocking ? CONDITION_BLOCKED : CONDITION_STUCK;
	if (waits && core->running_ns >= watched->stuck_ns)
		return CONDITION_BEHIND;
	if (waits && core->unpolled_ns >= watched->stuck_ns)
		return CONDITION_UNPOLLED;
	return endpoint->is_halted ? CONDITION_HALTED : CONDITION_FINE;
}

double endpoint_held(const struct row *row)
{
	const struct rpost_endpoint_stats *now = row->now;
	const struct rpost_endpoint_stats *before = row->before;
	bool is_stopped = row->watched->node->is_stopped;
	/* A run is added to the sum only when it ends. */
	uint64_t held_ns = growth(now->long_runs_ns + (is_stopped ? 0 : now->running_ns),
				  before->long_runs_ns + before->running_ns);

	return MIN((double)held_ns / 1e9 / row->watched->seconds, 1);
}

/* Who holds a core comes before who is kept waiting by that. */
static double endpoint_trouble(const struct row *row)
{
	const struct rpost_endpoint_stats *now = row->now;
	const struct rpost_endpoint_stats *before = row->before;
	enum condition condition = endpoint_condition(row);
	bool waits = now->waiting_bytes > 0 || now->backlog > 0;
	double queued = MAX(now->fullness, MIN((double)now->backlog / 1000, 1));

	if (condition == CONDITION_STUCK)
		return 10;
	if (now->is_blocking)
		return queued + (condition == CONDITION_BLOCKED ? 0.1 + queued : 0);
	return queued + 4 * endpoint_held(row) + (now->slow_runs != before->slow_runs ? 1.1 : 0) +
	       (condition != CONDITION_FINE && waits ? 0.1 : 0);
}

static void add(struct sample *sample, enum section section, struct row row)
{
	struct rows *rows = &sample->sections[section];

	rows->at[rows->count++] = row;
}

static void add_endpoints(struct sample *sample, const struct watched *watched)
{
	const struct rpost_endpoint_stats *now;
	size_t old = 0;

	for (size_t i = 0; (now = rpost_stats_endpoint(watched->stats, i)); i++) {
		const struct rpost_endpoint_stats *before = NULL;

		while (watched->before && (before = rpost_stats_endpoint(watched->before, old)) &&
		       before->id < now->id)
			old++;
		before = before && before->id == now->id ? before : &no_endpoint;
		struct row row = {
			.watched = watched, .now = now, .before = before, .key = now->id
		};

		row.activity = (double)growth(now->messages_handled, before->messages_handled);
		row.trouble = (uint32_t)(endpoint_trouble(&row) * TROUBLE_STEPS);
		add(sample, SECTION_ENDPOINTS, row);
	}
}

static void add_links(struct sample *sample, const struct watched *watched)
{
	const struct rpost_link_stats *now;
	size_t old = 0;

	for (size_t i = 0; (now = rpost_stats_link(watched->stats, i)); i++) {
		const struct rpost_link_stats *before = NULL;

		while (watched->before && (before = rpost_stats_link(watched->before, old)) &&
		       before->id < now->id)
			old++;
		before = before && before->id == now->id ? before : &no_link;
		add(sample, SECTION_LINKS,
		    (struct row){ watched, now, before, now->id,
				  (double)(growth(now->bytes_sent, before->bytes_sent) +
					   growth(now->bytes_received, before->bytes_received)),
				  (uint32_t)MIN(growth(now->packets_resent, before->packets_resent),
						UINT32_MAX) });
	}
}

/* Returns whether any is stuck. */
static bool add_cores(struct sample *sample, const struct watched *watched)
{
	const struct rpost_core_stats *now;
	bool has_stuck = false;

	for (size_t i = 0; (now = rpost_stats_core(watched->stats, i)); i++) {
		const struct rpost_core_stats *before =
			watched->before ? rpost_stats_core(watched->before, i) : NULL;
		bool is_stuck = !watched->node->is_stopped && now->running_ns >= watched->stuck_ns;

		add(sample, SECTION_CORES,
		    (struct row){ watched, now, before ? before : &no_core, i, 0, is_stuck });
		has_stuck |= is_stuck;
	}
	return has_stuck;
}

static void add_node(struct sample *sample, const struct watched *watched)
{
	const struct rpost_node_stats *before =
		watched->before ? rpost_stats_node(watched->before) : &no_node;
	const struct rpost_counters *counters = watched->node->counters;
	bool is_troubled = add_cores(sample, watched) || watched->node->is_stopped;

	add(sample, SECTION_NODES,
	    (struct row){ watched, watched->node, before, 0, 0, is_troubled });
	add_endpoints(sample, watched);
	add_links(sample, watched);
	for (uint64_t is_shm = 0; is_shm <= (counters->shm_peers_connected > 0); is_shm++)
		add(sample, SECTION_DRIVERS,
		    (struct row){ watched, counters, before->counters, is_shm, 0, 0 });
	for (size_t i = 0; counter_fields[i].key; i++) {
		uint64_t total = field_value(&counter_fields[i], counters);
		uint64_t recent = growth(total, field_value(&counter_fields[i], before->counters));

		if (counter_fields[i].reason && total > 0)
			add(sample, SECTION_DROPS,
			    (struct row){ watched, counters, before->counters, i, (double)recent,
					  0 });
	}
}

static struct watched watch(const struct rpost_stats *stats, const struct rpost_stats *before,
			    size_t number)
{
	const struct rpost_node_stats *node = rpost_stats_node(stats);

	while (before && rpost_stats_node(before)->identity.id != node->identity.id)
		before = rpost_stats_next(before);
	uint64_t span_ns =
		before ? node->taken_ns - rpost_stats_node(before)->taken_ns : node->uptime_ns;

	return (struct watched){ stats,
				 node,
				 before,
				 number,
				 (double)MAX(span_ns, 1) / 1e9,
				 MAX(MIN(node->slow_handler_ns, STUCK_NS_MAX), STUCK_NS_MIN) };
}

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

static int compare_rows(const void *left_row, const void *right_row)
{
	const struct row *left = left_row;
	const struct row *right = right_row;

	if (left->trouble != right->trouble)
		return ORDER(right->trouble, left->trouble);
	if (ORDER(right->activity, left->activity))
		return ORDER(right->activity, left->activity);
	if (left->watched != right->watched)
		return ORDER(left->watched, right->watched);
	return ORDER(left->key, right->key);
}

static bool allocate(struct sample *sample, const struct rpost_stats *first)
{
	size_t counts[SECTIONS] = { 0 };
	bool has_all = true;

	for (const struct rpost_stats *at = first; at; at = rpost_stats_next(at)) {
		const struct rpost_node_stats *node = rpost_stats_node(at);

		counts[SECTION_NODES]++;
		counts[SECTION_ENDPOINTS] += node->endpoint_count;
		counts[SECTION_CORES] += node->core_count;
		counts[SECTION_LINKS] += node->link_count;
		counts[SECTION_DRIVERS] += 2;
		for (const struct field *field = counter_fields; field->key; field++)
			counts[SECTION_DROPS]++;
	}
	for (size_t i = 0; i < SECTIONS; i++) {
		sample->sections[i].at = calloc(counts[i] + 1, sizeof(struct row));
		has_all &= sample->sections[i].at != NULL;
	}
	sample->nodes = calloc(counts[SECTION_NODES] + 1, sizeof(*sample->nodes));
	return has_all && sample->nodes;
}

bool sample_make(struct sample *sample, const struct rpost_stats *now,
		 const struct rpost_stats *before)
{
	*sample = (struct sample){ 0 };
	if (!allocate(sample, now)) {
		sample_free(sample);
		return false;
	}
	for (; now; now = rpost_stats_next(now)) {
		struct watched *watched = &sample->nodes[sample->node_count++];

		*watched = watch(now, before, sample->node_count);
		add_node(sample, watched);
	}
	for (size_t i = 0; i < SECTIONS; i++)
		qsort(sample->sections[i].at, sample->sections[i].count, sizeof(struct row),
		      compare_rows);
	return true;
}

void sample_free(struct sample *sample)
{
	for (size_t i = 0; i < SECTIONS; i++)
		free(sample->sections[i].at);
	free(sample->nodes);
	*sample = (struct sample){ 0 };
}
