/* Giving the node, its endpoints, channels and routes their cards, and taking those back. */
#pragma once

#include "board.h"

#define ENDPOINT_CARD_STEP 16U
#define ENDPOINT_CARD_SIZES \
	((sizeof(struct endpoint_card) + RPOST_NAME_MAX + 1) / ENDPOINT_CARD_STEP + 2)

struct dispatcher;
struct peer;
struct rpost_channel;
struct shard;

/* A core has racks of its own, so no two cores write to one line. */
struct racks {
	struct rack endpoints[ENDPOINT_CARD_SIZES];
	struct rack links;
};

/* Once the node is open. From here on other processes find it, unless board_open() gave a
 * `refusal`, which this logs. */
void node_card_publish(struct dispatcher *dispatcher, int refusal);

/* The three that take return NULL without memory. An endpoint's card is the home of its name, and
 * is published by the caller. */
struct endpoint_card *endpoint_card_take(struct shard *shard, const char *name);
void endpoint_card_give(struct shard *shard, struct endpoint_card *card);

/* Zeroed, but for `to`. */
struct rpost_channel *channel_card_take(struct rpost_ref to);
void channel_card_give(struct rpost_channel *channel);

struct link_card *link_card_take(struct shard *shard, const struct peer *peer, uint8_t remote_core);
void link_card_give(struct shard *shard, struct link_card *card);

/* On the core. Counts a dead letter under its reason, and for its endpoint if that is here. */
void count_dead_letter(struct shard *shard, struct rpost_ref recipient, int reason);
