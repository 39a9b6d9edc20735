#include "snapshot.h"

#include <unistd.h>

#include "counters.h"
#include "node.h"

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

/* Makes room for one more in an array that doubles whenever its count is a power of two. */
#define MAKE_ROOM(array, count) make_room((void **)&(array), count, sizeof(*(array)))

static bool make_room(void **array, size_t count, size_t size)
{
	if (count & (count - 1))
		return true;
	void *larger = reallocarray(*array, MAX(2 * count, 1), size);

	if (larger)
		*array = larger;
	return larger;
}

static uint64_t age(const struct rpost_stats *stats, uint64_t then_ns)
{
	return stats->node.taken_ns - MIN(then_ns, stats->node.taken_ns);
}

bool snapshot_read_node(const struct view *view, struct node_card *card)
{
	struct cards cards;

	if (!view_next(view, &(struct walk){ 0 }, CARD_NODE, &cards))
		return false;
	cards_copy(&cards, 0, card, sizeof(*card));
	TERMINATE(card->identity.name);
	TERMINATE(card->identity.address);
	TERMINATE(card->driver);
	return card->magic == BOARD_MAGIC;
}

/* `since_ns` is the card's again, after the copy. If that has moved, the core has just got on. */
static void describe_core(struct rpost_stats *stats, struct core_entry *core,
			  const struct core_card *card, uint64_t since_ns)
{
	bool is_timed = card->since_ns != 0 && card->role != RPOST_CORE_BLOCKING;
	uint64_t age_ns = is_timed && since_ns == card->since_ns ? age(stats, since_ns) : 0;

	*core = (struct core_entry){
		.counters = RPOST_COUNTERS_INIT,
		.running = age_ns > 0 && !card->is_asleep ? card->running : 0,
		.stats = { .busy_ns = card->is_lent ? 0 : card->busy_ns,
			   .longest_run_ns = card->longest_run_ns,
			   .index = (uint32_t)card->id - 1,
			   .role = MIN(card->role, RPOST_CORE_BLOCKING),
			   .cpu = card->cpu,
			   .is_lent = card->is_lent,
			   .is_asleep = card->is_asleep,
			   .has_queue = card->has_queue },
	};
	if (core->running)
		core->stats.running_ns = age_ns;
	else if (card->is_lent || !card->is_asleep)
		core->stats.unpolled_ns = age_ns;
	counters_add_core(&core->counters, &card->counters);
	counters_add_core(&stats->counters, &card->counters);
}

static int add_core(struct rpost_stats *stats, const struct cards *cards, uint32_t index)
{
	struct core_card card;

	if (!cards_copy_tenant(cards, index, &card, sizeof(card)))
		return 0;
	uint64_t since_ns = cards_field(cards, index, offsetof(struct core_card, since_ns), 8);

	if (!MAKE_ROOM(stats->cores, stats->node.core_count))
		return -ENOMEM;
	describe_core(stats, &stats->cores[stats->node.core_count++], &card, since_ns);
	return 0;
}

static int add_endpoint(struct rpost_stats *stats, const struct cards *cards, uint32_t index)
{
	union {
		struct endpoint_card card;
		char bytes[sizeof(struct endpoint_card) + RPOST_NAME_MAX + 1];
	} copy;
	const struct endpoint_card *card = &copy.card;

	if (!cards_copy_tenant(cards, index, &copy, sizeof(copy)))
		return 0;
	char *name =
		MAKE_ROOM(stats->endpoints, stats->node.endpoint_count)
			? strndup(copy.bytes + offsetof(struct endpoint_card, name), RPOST_NAME_MAX)
			: NULL;

	if (!name)
		return -ENOMEM;
	stats->endpoints[stats->node.endpoint_count++] = (struct rpost_endpoint_stats){
		.name = name,
		.id = card->id,
		.messages_handled = card->messages_handled,
		.dead_letters = card->dead_letters,
		.longest_run_ns = card->longest_run_us * MICROSECOND,
		.long_runs_ns = card->long_runs_ns,
		.slow_runs = card->slow_runs,
		.core_index = id_core(card->id),
	};
	return 0;
}

static int add_link(struct rpost_stats *stats, const struct cards *cards, uint32_t index)
{
	struct link_card card;

	if (!cards_copy_tenant(cards, index, &card, sizeof(card)))
		return 0;
	if (!MAKE_ROOM(stats->links, stats->node.link_count))
		return -ENOMEM;
	struct rpost_link_stats *link = &stats->links[stats->node.link_count++];

	*link = (struct rpost_link_stats){
		.peer_name = strndup(card.peer_name, sizeof(card.peer_name) - 1),
		.peer_address = strndup(card.peer_address, sizeof(card.peer_address) - 1),
		.path = card.is_on_shm ? "shm" : stats->node.driver,
		.id = card.id,
		.peer_id = card.peer_id,
		.packets_sent = card.packets_sent,
		.packets_received = card.packets_received,
		.packets_resent = card.packets_resent,
		.bytes_sent = card.bytes_sent,
		.bytes_received = card.bytes_received,
		.waiting_bytes = card.bytes_waiting,
		.rtt_ns = card.rtt_ns,
		.core_index = card.core,
		.peer_core_index = card.peer_core,
	};
	return link->peer_name && link->peer_address ? 0 : -ENOMEM;
}

static int add_all(struct rpost_stats *stats, const struct view *view, enum card_kind kind,
		   int (*add)(struct rpost_stats *stats, const struct cards *cards, uint32_t index))
{
	struct walk walk = { 0 };

	for (struct cards cards; view_next(view, &walk, kind, &cards);)
		for (uint32_t i = 0; i < cards.count; i++)
			if (add(stats, &cards, i) < 0)
				return -ENOMEM;
	return 0;
}

static int compare_ids(uint64_t left, uint64_t right)
{
	return (left > right) - (left < right);
}

static int compare_endpoints(const void *left, const void *right)
{
	return compare_ids(((const struct rpost_endpoint_stats *)left)->id,
			   ((const struct rpost_endpoint_stats *)right)->id);
}

static int compare_links(const void *left, const void *right)
{
	return compare_ids(((const struct rpost_link_stats *)left)->id,
			   ((const struct rpost_link_stats *)right)->id);
}

struct rpost_endpoint_stats *snapshot_endpoint(const struct rpost_stats *stats, uint64_t id)
{
	if (!stats->endpoints)
		return NULL;
	return bsearch(&(struct rpost_endpoint_stats){ .id = id }, stats->endpoints,
		       stats->node.endpoint_count, sizeof(*stats->endpoints), compare_endpoints);
}

/* Once the arrays have stopped moving. */
static void connect_parts(struct rpost_stats *stats)
{
	if (stats->endpoints)
		qsort(stats->endpoints, stats->node.endpoint_count, sizeof(*stats->endpoints),
		      compare_endpoints);
	if (stats->links)
		qsort(stats->links, stats->node.link_count, sizeof(*stats->links), compare_links);
	for (size_t i = 0; i < stats->node.core_count; i++) {
		struct core_entry *core = &stats->cores[i];
		struct rpost_endpoint_stats *running = snapshot_endpoint(stats, core->running);

		core->stats.counters = &core->counters;
		core->stats.running = running;
		if (running)
			running->running_ns = core->stats.running_ns;
	}
}

int snapshot_take(const struct view *view, const struct node_card *card, uint64_t now_ns,
		  struct rpost_stats **taken)
{
	struct rpost_stats *stats = allocate_lines(sizeof(*stats));

	*taken = NULL;
	if (!stats)
		return -ENOMEM;
	memcpy(&stats->card, card, sizeof(*card));
	stats->counters = RPOST_COUNTERS_INIT;
	counters_add_node(&stats->counters, card);
	stats->node =
		(struct rpost_node_stats){ .identity = card->identity,
					   .driver = stats->card.driver,
					   .counters = &stats->counters,
					   .taken_ns = now_ns,
					   .slow_handler_ns = card->slow_handler_ns,
					   .pid = card->pid,
					   .is_partial = view->mapped_bytes && card->is_partial };
	stats->node.uptime_ns = age(stats, card->opened_ns);
	if (add_all(stats, view, CARD_CORE, add_core) == 0 &&
	    add_all(stats, view, CARD_LINK, add_link) == 0 &&
	    add_all(stats, view, CARD_ENDPOINT, add_endpoint) == 0) {
		connect_parts(stats);
		if (snapshot_add_depths(stats, view) == 0) {
			*taken = stats;
			return 0;
		}
	}
	rpost_stats_free(stats);
	return -ENOMEM;
}

int rpost_stats_take(const struct rpost_node *node, struct rpost_stats **stats)
{
	struct view view = { node->dispatcher.board.first, 0 };
	struct node_card card = { 0 };

	(void)snapshot_read_node(&view, &card);
	return snapshot_take(&view, &card, dispatcher_now(&node->dispatcher), stats);
}

void rpost_stats_free(struct rpost_stats *first)
{
	for (struct rpost_stats *next; first; first = next) {
		next = first->next;
		for (size_t i = 0; i < first->node.endpoint_count; i++)
			free((void *)first->endpoints[i].name);
		for (size_t i = 0; i < first->node.link_count; i++) {
			free((void *)first->links[i].peer_name);
			free((void *)first->links[i].peer_address);
		}
		free(first->cores);
		free(first->endpoints);
		free(first->links);
		free(first);
	}
}

const struct rpost_stats *rpost_stats_next(const struct rpost_stats *stats)
{
	return stats->next;
}

const struct rpost_node_stats *rpost_stats_node(const struct rpost_stats *stats)
{
	return &stats->node;
}

const struct rpost_core_stats *rpost_stats_core(const struct rpost_stats *stats, size_t index)
{
	return index < stats->node.core_count ? &stats->cores[index].stats : NULL;
}

const struct rpost_endpoint_stats *rpost_stats_endpoint(const struct rpost_stats *stats,
							size_t index)
{
	return index < stats->node.endpoint_count ? &stats->endpoints[index] : NULL;
}

const struct rpost_link_stats *rpost_stats_link(const struct rpost_stats *stats, size_t index)
{
	return index < stats->node.link_count ? &stats->links[index] : NULL;
}
