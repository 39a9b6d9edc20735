/* A snapshot: the public structs, filled in from a view of a board. */
#pragma once

#include "ringpost_stats.h"
#include "view.h"

struct core_entry {
	struct rpost_core_stats stats;
	struct rpost_counters counters;
	uint64_t running;
};

struct rpost_stats {
	struct rpost_stats *next;
	struct rpost_node_stats node;
	struct rpost_counters counters;
	struct node_card card;
	struct core_entry *cores;
	struct rpost_endpoint_stats *endpoints;
	struct rpost_link_stats *links;
};

/* Copies the node's card, with its texts terminated. False unless the node is open. */
bool snapshot_read_node(const struct view *view, struct node_card *card);

/* -ENOMEM. */
int snapshot_take(const struct view *view, const struct node_card *card, uint64_t now_ns,
		  struct rpost_stats **taken);

/* depth.c. Adds what waits in their inboxes and channels to the sorted endpoints. -ENOMEM. */
int snapshot_add_depths(struct rpost_stats *stats, const struct view *view);

/* NULL if it has no endpoint with this id. */
struct rpost_endpoint_stats *snapshot_endpoint(const struct rpost_stats *stats, uint64_t id);
