#include "tunnel.h"

#include <unistd.h>

#include "link/keyed.h"
#include "peer.h"
#include "shm/shm_socket.h"

#define REVIEW_NS (20 * MILLISECOND)
#define MESSAGES_PER_CALL 16

/* A tunnel's own messages. The others are the handshake's datagrams. */
enum note_kind {
	NOTE_INTRODUCTION = 1, /* the first from the dialling end */
	NOTE_OFFER,	       /* with a ring, and its writer's eventfd */
};

struct note {
	uint8_t kind;
	uint8_t to_core;
	uint8_t from_core;
	uint8_t unused;
	uint32_t to_id;
	struct address from; /* where the dialling end's datagrams would come from */
	uint8_t unused_too[6];
};

static_assert(sizeof(struct note) == 32, "doc/shared-memory.md gives this size");

/* An offer between nodes that have a key. */
struct proven_note {
	struct note note;
	struct sealed_notice proof;
};

struct tunnel {
	struct source source;
	struct list link;
	struct door *door;
	struct address address;
	uint32_t id; /* of the peering that it dials for, or belongs to */
	bool is_adopted;
	bool is_ended; /* its peering has; the function that is reading it then closes it */
	uint64_t give_up_ns;
	struct list offers; /* that the socket had no room for */
};

static void tunnel_close(struct tunnel *tunnel)
{
	struct door *door = tunnel->door;

	tunnel->is_ended = true;
	if (tunnel == door->reading)
		return;
	for (struct list *at; (at = list_pop(&tunnel->offers));)
		offer_free(container_of(at, struct offer, link));
	door_close_source(door, &tunnel->source);
	list_remove(&tunnel->link);
	door->tunnel_count--;
	door_plan_review(door, 0);
	free(tunnel);
}

static struct tunnel *tunnel_by_id(const struct door *door, uint32_t id)
{
	list_for_each(at, &door->tunnels)
		if (container_of(at, struct tunnel, link)->id == id)
			return container_of(at, struct tunnel, link);
	return NULL;
}

/* What a proof says, so that it fits no other offer. */
static struct notice notice_of(const struct note *note)
{
	return (struct notice){ .kind = NOTE_OFFER,
				.version = WIRE_VERSION,
				.to_id = note->to_id,
				.cookie = note->from_core * 256U + note->to_core };
}

static bool is_proven(struct dispatcher *dispatcher, const struct shm_message *message)
{
	const struct proven_note *offer = message->bytes;
	const struct notice expected = notice_of(&offer->note);
	struct peering *peering = peering_by_id(&dispatcher->peerings, offer->note.to_id);
	struct notice notice;
	int status = peering ? peering_unseal(peering, &offer->proof,
					      message->size - sizeof(offer->note), &notice)
			     : -ENOENT;

	if (status == 0 && memcmp(&notice, &expected, sizeof(notice)) != 0)
		status = -EACCES;
	if (status < 0)
		peers_count_refusal(dispatcher->shards[0], status);
	return status == 0;
}

static void take_offer(struct tunnel *tunnel, const struct note *note, struct shm_message *message)
{
	struct dispatcher *dispatcher = tunnel->door->dispatcher;

	if (peerings_have_key(&dispatcher->peerings) && !is_proven(dispatcher, message))
		return;
	/* The first one stands for the link packet that confirms a handshake. */
	if (!tunnel->is_adopted)
		peers_confirm(dispatcher, &tunnel->address, note->to_id);
	struct peer *peer = tunnel->is_adopted ? peer_by_id(dispatcher, tunnel->id) : NULL;
	struct offer *offer = malloc(sizeof(*offer));

	if (!peer || !offer || note->to_id != tunnel->id ||
	    note->to_core >= dispatcher->shard_count) {
		if (peer)
			peer_break(peer, offer ? CAUSE_PROTOCOL : CAUSE_MEMORY);
		if (peer)
			peer_release(peer);
		free(offer);
		return;
	}
	*offer = (struct offer){ .task.run = lane_take_offer,
				 .peer = peer,
				 .ring_fd = message->fds[0],
				 .wake_fd = message->fds[1],
				 .owns_wake_fd = true,
				 .remote_core = note->from_core };
	message->fd_count = 0;
	core_post(&dispatcher->shards[note->to_core]->core, &offer->task);
}

/* False if it is none that this end can be sent now. A later version's kinds are skipped. */
static bool take_message(struct tunnel *tunnel, struct shm_message *message)
{
	const struct note *note = message->bytes;
	bool is_note = message->size >= sizeof(*note);

	if (!tunnel->address.port) {
		if (is_note && note->kind == NOTE_INTRODUCTION)
			tunnel->address = note->from;
		return tunnel->address.port;
	}
	if (is_note && note->kind == NOTE_OFFER && message->fd_count == SHM_FDS_MAX)
		take_offer(tunnel, note, message);
	else if (note->kind <= NOTE_OFFER || note->kind == PACKET_LINK)
		return false;
	else if (note->kind > PACKET_LINK && (!tunnel->is_adopted || note->kind == PACKET_BYE))
		peers_receive(tunnel->door->dispatcher->shards[0], &tunnel->address, message->bytes,
			      (uint32_t)message->size);
	return true;
}

static void read_tunnel(struct source *source)
{
	struct tunnel *tunnel = container_of(source, struct tunnel, source);
	struct door *door = tunnel->door;
	int status = 0;

	door->reading = tunnel;
	for (int i = 0; i < MESSAGES_PER_CALL && status == 0 && !tunnel->is_ended; i++) {
		uint64_t words[DATAGRAM_MIN / 8];
		struct shm_message message = { .bytes = words, .size = sizeof(words) };

		status = shm_socket_receive(source->fd, &message);
		if (status == 0 && !take_message(tunnel, &message)) {
			count(&door->dispatcher->shards[0]->card->counters.packets_malformed);
			status = -EPROTO;
		}
		shm_message_close_fds(&message);
	}
	if (status == -EMFILE)
		door_rest(door, status);
	if (status < 0 && status != -EAGAIN && tunnel->is_adopted && !tunnel->is_ended)
		peerings_end(&door->dispatcher->peerings, tunnel->id,
			     status == -EPIPE	 ? "its process ended, or gave this node up"
			     : status == -EMFILE ? "this process is out of descriptors"
						 : "it broke the protocol");
	door->reading = NULL;
	if (tunnel->is_ended || (status < 0 && status != -EAGAIN))
		tunnel_close(tunnel);
}

struct tunnel *tunnel_open(struct door *door, int fd)
{
	struct tunnel *tunnel = fd < 0 ? NULL : calloc(1, sizeof(*tunnel));
	int status = fd < 0 ? fd : -ENOMEM;

	if (tunnel) {
		tunnel->source.on_readable = read_tunnel;
		status = door_open_source(door, &tunnel->source, fd);
	} else if (fd >= 0) {
		close(fd);
	}
	if (status == -EMFILE || status == -ENFILE || status == -ENOMEM || status == -ENOSPC ||
	    status == -ENOBUFS)
		door_rest(door, status);
	if (!tunnel || status < 0) {
		free(tunnel);
		return NULL;
	}
	tunnel->door = door;
	tunnel->give_up_ns = door_core(door)->now_ns + door->dispatcher->options.liveness_ns;
	list_init(&tunnel->offers);
	list_append(&door->tunnels, &tunnel->link);
	door->tunnel_count++;
	door_plan_review(door, 0);
	return tunnel;
}

static struct tunnel *dial(struct door *door, const struct address *to, uint32_t id)
{
	struct note note = { .kind = NOTE_INTRODUCTION, .from = door->dispatcher->device->bound };
	struct tunnel *tunnel =
		door_has_room(door) ? tunnel_open(door, shm_socket_connect(to, &note.from)) : NULL;

	if (tunnel) {
		tunnel->address = *to;
		tunnel->id = id;
		shm_socket_send(tunnel->source.fd,
				&(struct shm_message){ .bytes = &note, .size = sizeof(note) });
	}
	return tunnel;
}

bool tunnel_send(struct dispatcher *dispatcher, const struct address *to, const void *datagram,
		 uint32_t size)
{
	const struct notice *notice = datagram;
	struct door *door = dispatcher->door;

	if (!door)
		return false;
	/* All else is an answer to what is being read. */
	struct tunnel *tunnel = notice->kind == PACKET_HELLO || notice->kind == PACKET_BYE
					? tunnel_by_id(door, notice->from_id)
					: door->reading;

	if (!tunnel && notice->kind == PACKET_HELLO)
		tunnel = dial(door, to, notice->from_id);
	/* What finds no room is lost, as a datagram may be. */
	if (tunnel)
		shm_socket_send(tunnel->source.fd,
				&(struct shm_message){ .bytes = (void *)datagram, .size = size });
	return tunnel;
}

bool tunnel_adopt(struct dispatcher *dispatcher, const struct peering *peering)
{
	struct door *door = dispatcher->door;
	struct tunnel *dialled = door ? tunnel_by_id(door, peering->local_id) : NULL;

	/* An earlier HELLO went by the network, and its WELCOME has come first. */
	if (dialled && dialled != door->reading)
		tunnel_close(dialled);
	if (!door || !door->reading)
		return false;
	door->reading->id = peering->local_id;
	door->reading->is_adopted = true;
	return true;
}

void tunnel_disown(struct dispatcher *dispatcher, const struct peering *peering)
{
	struct tunnel *tunnel =
		dispatcher->door ? tunnel_by_id(dispatcher->door, peering->local_id) : NULL;

	if (tunnel)
		tunnel_close(tunnel);
}

static void send_offers(struct tunnel *tunnel)
{
	struct peerings *peerings = &tunnel->door->dispatcher->peerings;
	bool has_key = peerings_have_key(peerings);

	list_for_each(at, &tunnel->offers) {
		struct offer *offer = container_of(at, struct offer, link);
		struct proven_note sent = { .note = { .kind = NOTE_OFFER,
						      .to_core = offer->remote_core,
						      .from_core = offer->local_core,
						      .to_id = offer->peer->remote_id } };

		if (has_key)
			sent.proof = peering_seal(peering_by_id(peerings, tunnel->id),
						  notice_of(&sent.note));
		if (shm_socket_send(
			    tunnel->source.fd,
			    &(struct shm_message){ &sent,
						   has_key ? sizeof(sent) : sizeof(sent.note),
						   { offer->ring_fd, offer->wake_fd },
						   SHM_FDS_MAX }) < 0) {
			door_plan_review(tunnel->door, REVIEW_NS);
			return;
		}
		list_remove(at);
		offer_free(offer);
	}
}

enum task_state tunnel_send_offer(struct task *task)
{
	struct offer *offer = container_of(task, struct offer, task);
	struct peer *peer = offer->peer;
	struct tunnel *tunnel =
		peer->end_status ? NULL : tunnel_by_id(peer->dispatcher->door, peer->local_id);

	if (tunnel) {
		list_append(&tunnel->offers, &offer->link);
		send_offers(tunnel);
	} else {
		offer_free(offer);
	}
	return TASK_DONE;
}

void tunnels_review(struct door *door)
{
	list_for_each(at, &door->tunnels) {
		struct tunnel *tunnel = container_of(at, struct tunnel, link);

		if (tunnel->is_adopted)
			send_offers(tunnel);
		else if (tunnel->id ? !peering_by_id(&door->dispatcher->peerings, tunnel->id)
				    : door_core(door)->now_ns >= tunnel->give_up_ns)
			tunnel_close(tunnel);
		else
			door_plan_review(door, REVIEW_NS);
	}
}

void tunnels_close(struct door *door)
{
	list_for_each(at, &door->tunnels)
		tunnel_close(container_of(at, struct tunnel, link));
}
