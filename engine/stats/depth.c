/* What waits for each endpoint of a snapshot, read from the mailboxes and channels themselves. */
#include "endpoint/dispatcher.h"
#include "snapshot.h"

/* The tail is read first, so a reader that gets on meanwhile makes the depth seem less, not more.
 */
static void add_ring(struct rpost_endpoint_stats *endpoint, const struct cards *cards,
		     uint32_t index, const struct ring_layout *layout, uint64_t tail)
{
	uint64_t bytes = (tail - cards_field(cards, index, layout->head, 8)) & POSITION_MASK;
	uint64_t capacity = cards_field(cards, index, layout->capacity, 4);
	uint64_t attached = cards_field(cards, index, layout->attached_bytes, 8);

	if (bytes == 0 || bytes > capacity)
		return;
	/* That count is raised after its record is claimed, and so can dip below zero. */
	endpoint->waiting_bytes += bytes + (attached <= INT64_MAX ? attached : 0);
	endpoint->fullness = MAX(endpoint->fullness, (double)bytes / (double)capacity);
}

/* A blocking endpoint's card has a stamp where another's has its slow runs. */
static void read_stamp(struct rpost_endpoint_stats *endpoint, uint64_t now_ns)
{
	uint32_t stamp = (uint32_t)endpoint->slow_runs;
	uint32_t running_ms = run_stamp(now_ns) - stamp;

	endpoint->running_ns = stamp && running_ms <= INT32_MAX ? running_ms * MILLISECOND : 0;
	endpoint->slow_runs = 0;
}

static void add_mailbox(const struct rpost_stats *stats, struct rpost_endpoint_stats *endpoint,
			const struct cards *cards, uint32_t index)
{
	const struct board_layout *layout = &stats->card.layout;
	uint64_t attention = cards_field(cards, index, layout->attention, 4);
	uint64_t backlog = cards_field(cards, index, layout->backlog_count, 4);
	uint64_t claim = cards_field(cards, index, layout->inbox.tail, 8);

	/* It has gone since its card was read. */
	if (id_generation(claim) != id_generation(endpoint->id))
		return;
	add_ring(endpoint, cards, index, &layout->inbox, claim_position(claim));
	endpoint->backlog = backlog;
	endpoint->is_halted = attention & layout->halted_bits;
}

static void add_channel(struct rpost_stats *stats, const struct cards *cards, uint32_t index)
{
	const struct board_layout *layout = &stats->card.layout;
	struct rpost_endpoint_stats *endpoint =
		cards_field(cards, index, offsetof(struct channel_card, id), 8)
			? snapshot_endpoint(stats, cards_field(cards, index, layout->channel_to, 8))
			: NULL;

	if (endpoint)
		add_ring(endpoint, cards, index, &layout->channel,
			 cards_field(cards, index, layout->channel.tail, 8));
}

static bool is_blocking(const struct rpost_stats *stats,
			const struct rpost_endpoint_stats *endpoint)
{
	return endpoint->core_index < stats->node.core_count &&
	       stats->cores[endpoint->core_index].stats.role == RPOST_CORE_BLOCKING;
}

int snapshot_add_depths(struct rpost_stats *stats, const struct view *view)
{
	struct cards *chunks = calloc(SLOTS_MAX / SLOTS_PER_CHUNK, sizeof(*chunks));
	struct cards cards;

	if (!chunks)
		return -ENOMEM;
	for (struct walk walk = { 0 }; view_next(view, &walk, CARD_MAILBOX, &cards);)
		if (cards.first_slot < SLOTS_MAX && cards.count == SLOTS_PER_CHUNK)
			chunks[cards.first_slot / SLOTS_PER_CHUNK] = cards;
	for (size_t i = 0; i < stats->node.endpoint_count; i++) {
		struct rpost_endpoint_stats *endpoint = &stats->endpoints[i];
		uint32_t slot = id_slot(endpoint->id);

		endpoint->is_blocking = is_blocking(stats, endpoint);
		if (endpoint->is_blocking)
			read_stamp(endpoint, stats->node.taken_ns);
		if (slot < SLOTS_MAX && chunks[slot / SLOTS_PER_CHUNK].bytes)
			add_mailbox(stats, endpoint, &chunks[slot / SLOTS_PER_CHUNK],
				    slot % SLOTS_PER_CHUNK);
	}
	free(chunks);
	for (struct walk walk = { 0 }; view_next(view, &walk, CARD_CHANNEL, &cards);)
		for (uint32_t i = 0; i < cards.count; i++)
			add_channel(stats, &cards, i);
	return 0;
}
