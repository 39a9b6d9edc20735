#include "sealing.h"

#include "link/keyed.h"

static bool copy_session(struct peer *peer, struct session *session)
{
	dispatcher_lock(peer->dispatcher);
	bool is_up = peer->session;

	if (is_up)
		*session = *peer->session;
	dispatcher_unlock(peer->dispatcher);
	return is_up;
}

/* A route closes only after its peering has ended or its core has stopped sending, so no second
 * seal can ever count through the same numbers. */
bool sealing_open(struct route *route)
{
	struct session session;

	if (!copy_session(route->peer, &session))
		return false;
	route->seal = allocate_lines(sizeof(*route->seal));
	if (route->seal) {
		seal_open(route->seal, &session, (uint8_t)route->shard->index, route->remote_core,
			  FIRST_NUMBER);
		seal_speed_up(route->seal);
	}
	wipe(&session);
	return route->seal;
}

void sealing_close(struct route *route)
{
	if (route->seal)
		seal_close(route->seal);
	free(route->seal);
}

bool sealing_admits(struct shard *shard, struct peer *peer, const uint8_t *bytes, uint32_t size)
{
	struct session session;
	bool is_authentic =
		copy_session(peer, &session) && session_vouches_for(&session, bytes, size);

	wipe(&session);
	if (!is_authentic)
		count(&shard->card->counters.packets_unauthentic);
	return is_authentic;
}

void sealing_receive(struct route *route, const uint8_t *bytes, uint32_t size)
{
	struct shard *shard = route->shard;
	int plain_size = seal_unwrap(route->seal, shard->network.incoming, bytes, size);
	bool is_marked = route->is_marked;

	route->is_marked = false;
	if (unlikely(plain_size < 0)) {
		count(plain_size == -EALREADY ? &shard->card->counters.packets_replayed
					      : &shard->card->counters.packets_unauthentic);
		return;
	}
	if (unlikely(is_marked))
		link_echo_mark(&route->link);
	route_receive(route, shard->network.incoming, (uint32_t)plain_size);
}

/* The packet is built aside, since others may be able to read the device's memory. */
uint32_t sealing_build(struct route *route, uint8_t *datagram, bool *is_resend)
{
	uint8_t *packet = route->shard->network.outgoing;
	uint64_t number = route->link.next_number;
	uint32_t size = link_build(&route->link, packet, route->shard->core.now_ns, is_resend);

	assert(route->link.next_number == number + 1);
	seal_wrap(route->seal, number, datagram, packet, size);
	return size;
}
