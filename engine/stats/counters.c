#include "counters.h"

#include "endpoint/shard.h"
#include "node.h"

void counters_add_core(struct rpost_counters *sum, const struct counters *core)
{
#define ADD_COUNTER(name) sum->name += load_relaxed(&core->name);
	CORE_COUNTERS(ADD_COUNTER)
#undef ADD_COUNTER
	sum->packets_overflowed += load_relaxed(&core->drops[DROP_OVERFLOW]);
	sum->packets_foreign += load_relaxed(&core->drops[DROP_FOREIGN]);
	sum->packets_unsent += load_relaxed(&core->drops[DROP_UNSENT]);
	sum->packets_dropped = sum->packets_overflowed + sum->packets_foreign +
			       sum->packets_unsent + sum->packets_core_full + sum->packets_stale;
	sum->dead_letters = sum->dead_letters_expired + sum->dead_letters_no_endpoint +
			    sum->dead_letters_peer_lost + sum->dead_letters_fenced +
			    sum->dead_letters_other;
}

void counters_add_node(struct rpost_counters *sum, const struct node_card *card)
{
	sum->late_replies += card->late_replies;
	sum->packets_captured += card->packets_captured;
	sum->packets_uncaptured += card->packets_uncaptured;
}

void rpost_node_counters(const struct rpost_node *node, struct rpost_counters *counters)
{
	const struct dispatcher *dispatcher = &node->dispatcher;
	struct rpost_counters sum = { .struct_size = counters->struct_size };

	for (uint32_t i = 0; i < dispatcher->shard_count; i++)
		counters_add_core(&sum, &dispatcher->shards[i]->card->counters);
	counters_add_node(&sum, dispatcher->board.card);
	memcpy(counters, &sum, MIN(sum.struct_size, sizeof(sum)));
}
