#include "tenants.h"

#include <stdio.h>
#include <unistd.h>

#include "endpoint/channel.h"
#include "endpoint/endpoint.h"
#include "endpoint/remote/peer.h"

#define CHANNEL_CARD_BYTES ((uint32_t)(sizeof(struct channel_card) + sizeof(struct rpost_channel)))
#define IN_CHANNEL_CARD(member) \
	(sizeof(struct channel_card) + offsetof(struct rpost_channel, member))
/* A member's offset, which the reader takes to be of this width. */
#define AT(offset, type, member, width)                                                     \
	(uint32_t)((offset) + 0 * sizeof(struct {                                           \
				      static_assert(sizeof(((type *)0)->member) == (width), \
						    #member);                               \
				      int unused;                                           \
			      }))
#define MAILBOX(member, width) AT(offsetof(struct mailbox, member), struct mailbox, member, width)
#define CHANNEL(member, width) AT(IN_CHANNEL_CARD(member), struct rpost_channel, member, width)

static const struct board_layout layout = {
	.inbox = { .tail = MAILBOX(inbox.mpsc.claim, 8),
		   .head = MAILBOX(inbox.mpsc.ring.head, 8),
		   .capacity = MAILBOX(inbox.mpsc.ring.capacity, 4),
		   .attached_bytes = MAILBOX(inbox.mpsc.ring.attached_bytes, 8) },
	.backlog_count = MAILBOX(backlog_count, 4),
	.attention = MAILBOX(attention, 4),
	.halted_bits = ATTEND_HALT | ATTEND_PAUSE,
	.channel = { .tail = CHANNEL(spsc.tail, 8),
		     .head = CHANNEL(spsc.ring.head, 8),
		     .capacity = CHANNEL(spsc.ring.capacity, 4),
		     .attached_bytes = CHANNEL(spsc.ring.attached_bytes, 8) },
	.channel_to = CHANNEL(to.id, 8),
};

void node_card_publish(struct dispatcher *dispatcher, int refusal)
{
	struct node_card *card = dispatcher->board.card;

	card->version = BOARD_VERSION;
	card->pid = getpid();
	card->opened_ns = dispatcher_now(dispatcher);
	card->slow_handler_ns = dispatcher->options.slow_handler_ns;
	card->identity = dispatcher->identity;
	(void)snprintf(card->driver, sizeof(card->driver), "%s", dispatcher->device->driver->name);
	card->layout = layout;
	card->magic = BOARD_MAGIC;
	if (refusal < 0)
		dispatcher_log(dispatcher, RPOST_LOG_WARNING,
			       "other processes cannot see this node's counters (%s); allow "
			       "memfd_create() and files of 1 MiB, or set stats to off",
			       strerrordesc_np(-refusal));
}

static uint32_t endpoint_card_size(const char *name)
{
	return (uint32_t)roundup(offsetof(struct endpoint_card, name) + strlen(name) + 1,
				 ENDPOINT_CARD_STEP);
}

struct endpoint_card *endpoint_card_take(struct shard *shard, const char *name)
{
	uint32_t size = endpoint_card_size(name);
	struct endpoint_card *card =
		board_take(&shard->dispatcher->board,
			   &shard->racks.endpoints[size / ENDPOINT_CARD_STEP], CARD_ENDPOINT, size);

	if (card)
		memcpy(card->name, name, strlen(name) + 1);
	return card;
}

void endpoint_card_give(struct shard *shard, struct endpoint_card *card)
{
	uint32_t size = endpoint_card_size(card->name);

	board_give(&shard->dispatcher->board, &shard->racks.endpoints[size / ENDPOINT_CARD_STEP],
		   card, size);
}

static struct board *board_of(struct rpost_ref ref)
{
	return &((const struct mailbox *)ref.mailbox)->dispatcher->board;
}

struct rpost_channel *channel_card_take(struct rpost_ref to)
{
	struct board *board = board_of(to);
	struct channel_card *card =
		board_take(board, &board->channels, CARD_CHANNEL, CHANNEL_CARD_BYTES);

	if (!card)
		return NULL;
	struct rpost_channel *channel = (struct rpost_channel *)(void *)(card + 1);

	channel->to = to;
	card_publish(&card->id, board_serial(board));
	return channel;
}

void channel_card_give(struct rpost_channel *channel)
{
	struct board *board = board_of(channel->to);

	board_give(board, &board->channels, (struct channel_card *)(void *)channel - 1,
		   CHANNEL_CARD_BYTES);
}

struct link_card *link_card_take(struct shard *shard, const struct peer *peer, uint8_t remote_core)
{
	struct board *board = &shard->dispatcher->board;
	struct link_card *card = board_take(board, &shard->racks.links, CARD_LINK, sizeof(*card));

	if (!card)
		return NULL;
	card->peer_id = peer->node_id;
	card->core = shard->index;
	card->peer_core = remote_core;
	card->is_on_shm = peer->is_on_shm;
	memcpy(card->peer_name, peer->identity.name, sizeof(card->peer_name));
	if (!peer->is_on_shm || peer->dial_address.port)
		(void)snprintf(
			card->peer_address, sizeof(card->peer_address), "%s",
			address_print(peer->is_on_shm ? &peer->dial_address : &peer->address).text);
	card_publish(&card->id, board_serial(board));
	return card;
}

void link_card_give(struct shard *shard, struct link_card *card)
{
	if (card)
		board_give(&shard->dispatcher->board, &shard->racks.links, card, sizeof(*card));
}

static _Atomic uint64_t *dead_letters_for(struct counters *counters, int reason)
{
	switch (reason) {
	case -ETIMEDOUT:
		return &counters->dead_letters_expired;
	case -ENOENT:
	case -ENXIO:
	case -ESHUTDOWN:
		return &counters->dead_letters_no_endpoint;
	case -ECONNRESET:
		return &counters->dead_letters_peer_lost;
	case -ENOKEY:
	case -EKEYREJECTED:
	case -EACCES:
		return &counters->dead_letters_fenced;
	default:
		return &counters->dead_letters_other;
	}
}

void count_dead_letter(struct shard *shard, struct rpost_ref recipient, int reason)
{
	const struct mailbox *mailbox = recipient.mailbox;

	count(dead_letters_for(&shard->card->counters, reason));
	if (ref_is_local_endpoint(recipient) && mailbox->endpoint)
		endpoint_card_of(mailbox->endpoint)->dead_letters++;
}
