/* Dialling a node that a ref names, and that this one has no peering with. Core 0 does it. */
#include "route.h"

#define SEEK_AGAIN_NS (20 * MILLISECOND)

static void end_seeking(struct peer *peer, int status)
{
	struct dispatcher *dispatcher = peer->dispatcher;
	bool has_failed = !peer->is_up && !peer->end_status;

	timer_disarm(&dispatcher->shards[0]->core.timers, &peer->seek_timer);
	list_remove(&peer->sought);
	dispatcher_lock(dispatcher);
	if (has_failed) {
		peer->broken_by = "it was not found where its ref says";
		peer_unlist(peer, status);
		peer->holders--;
	}
	dispatcher_unlock(dispatcher);
	if (has_failed && status == -ECONNRESET)
		dispatcher_log(
			dispatcher, RPOST_LOG_WARNING,
			"the node that a ref names was not found at %s; it has ended, does not "
			"listen or cannot be reached%s",
			address_print(&peer->dial_address).text,
			!peer->dial_address.port || address_reaches(&dispatcher->device->bound,
								    &peer->dial_address)
				? ""
				: ", since this node lacks that IP version");
	peer_release(peer);
}

static void seek(struct timer *timer)
{
	struct peer *peer = container_of(timer, struct peer, seek_timer);
	struct dispatcher *dispatcher = peer->dispatcher;
	struct shard *shard = dispatcher->shards[0];
	uint64_t now_ns = shard->core.now_ns;
	bool is_over = peer->is_up || peer->end_status || !peer->dial_address.port ||
		       address_is_any(&peer->dial_address) ||
		       !address_reaches(&dispatcher->device->bound, &peer->dial_address) ||
		       now_ns >= peer->since_ns + dispatcher->options.liveness_ns;
	struct peer *other =
		is_over ? NULL
			: peers_dial(dispatcher, &peer->dial_address, now_ns + 10 * SEEK_AGAIN_NS);

	/* Another node has answered there since the ref came. */
	if (is_over || (other && other->since_ns >= peer->since_ns)) {
		end_seeking(peer, -ECONNRESET);
		return;
	}
	/* An older peering there may be with its predecessor, which a ping will show. */
	struct route *route = other ? route_to(shard, other, 0) : NULL;

	if (route)
		route_ping(route);
	timer_arm(&shard->core.timers, timer, now_ns + SEEK_AGAIN_NS);
}

static enum task_state begin_seeking(struct task *task)
{
	struct peer *peer = container_of(task, struct peer, seek_task);

	list_append(&peer->dispatcher->sought, &peer->sought);
	if (!peer->is_up)
		peer->since_ns = peer->dispatcher->shards[0]->core.now_ns;
	timer_init(&peer->seek_timer, seek);
	seek(&peer->seek_timer);
	return TASK_DONE;
}

static int seek_locked(struct dispatcher *dispatcher, uint64_t node_id,
		       const struct address *address, struct peer **found)
{
	*found = peer_by_node_locked(dispatcher, node_id);
	if (*found) {
		peer_retain(*found);
		return 0;
	}
	if (dispatcher->phase >= NODE_FLUSHING)
		return -ESHUTDOWN;
	if (dispatcher->peer_count >= dispatcher->options.peers_max)
		return -ENOBUFS;
	struct peer *peer = peer_new(dispatcher, node_id, 0);

	if (!peer)
		return -ENOMEM;
	peer->dial_address = *address;
	peer->seek_task.run = begin_seeking;
	*found = peer_retain(peer);
	core_post(&dispatcher->shards[0]->core, &peer_retain(peer)->seek_task);
	return 0;
}

int peer_seek(struct dispatcher *dispatcher, uint64_t node_id, const struct address *address,
	      struct peer **found)
{
	dispatcher_lock(dispatcher);
	int status = seek_locked(dispatcher, node_id, address, found);

	dispatcher_unlock(dispatcher);
	return status;
}

void peers_end_seeking(struct dispatcher *dispatcher)
{
	list_for_each(at, &dispatcher->sought)
		end_seeking(container_of(at, struct peer, sought), -ESHUTDOWN);
}
