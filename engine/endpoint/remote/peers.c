/* Core 0 running the peerings: their datagrams, their timer, and what follows when one comes or
 * goes. */
#include "endpoint/lookup.h"
#include "endpoint/watch.h"
#include "link/keyed.h"
#include "route.h"
#include "secure/site.h"
#include "stats/laps.h"
#include "tunnel.h"

static struct dispatcher *dispatcher_of(struct peerings *peerings)
{
	return container_of(peerings, struct dispatcher, peerings);
}

static void tell_cores(struct dispatcher *dispatcher)
{
	for (uint32_t i = 0; i < dispatcher->shard_count; i++)
		trigger_raise(&dispatcher->shards[i]->on_peer_change, &dispatcher->shards[i]->core);
}

static void send(struct peerings *peerings, const struct address *to, const void *datagram,
		 uint32_t size)
{
	struct shard *shard = dispatcher_of(peerings)->shards[0];

	if (tunnel_send(shard->dispatcher, to, datagram, size))
		return;
	uint8_t *space = network_reserve(shard);

	if (!space) {
		shard->card->counters.drops[DROP_UNSENT]++;
		return;
	}
	memcpy(space, datagram, size);
	network_commit(shard, to, size);
}

static bool up(struct peerings *peerings, struct peering *peering)
{
	struct dispatcher *dispatcher = dispatcher_of(peerings);
	struct shard *shard = dispatcher->shards[0];
	bool *places = shard->network.places;
	bool *place = memchr(places, false, dispatcher->options.peers_max);

	if (!place)
		return false;
	bool is_on_shm = tunnel_adopt(dispatcher, peering);

	dispatcher_lock(dispatcher);
	peering->owner = peer_list(dispatcher, peering, (uint32_t)(place - places), is_on_shm);
	dispatcher_unlock(dispatcher);
	if (!peering->owner) {
		tunnel_disown(dispatcher, peering);
		return false;
	}
	*place = true;
	store_relaxed(&shard->heard[place - places], true);
	count_by(&shard->card->counters.shm_peers_connected, is_on_shm);
	count(&shard->card->counters.peers_connected);
	lookups_retry(dispatcher, &peering->address, (struct denial){ 0 });
	return true;
}

static void down(struct peerings *peerings, struct peering *peering, const char *cause)
{
	struct dispatcher *dispatcher = dispatcher_of(peerings);
	struct peer *peer = peering->owner;

	tunnel_disown(dispatcher, peering);
	dispatcher_lock(dispatcher);
	if (cause)
		peer->broken_by = cause;
	peer_unlist(peer, cause ? -ECONNRESET : -ESHUTDOWN);
	if (peering->has_failed)
		listeners_report(dispatcher, RPOST_PEER_ERROR, &peer->identity, cause);
	if (cause)
		listeners_report(dispatcher, RPOST_PEER_LOST, &peer->identity, cause);
	routes_ask_for_review(peer);
	dispatcher_unlock(dispatcher);
	dispatcher->shards[0]->network.places[peer->place] = false;
	if (cause) {
		count(&dispatcher->shards[0]->card->counters.peers_lost);
		dispatcher_log(dispatcher,
			       peering->has_said_goodbye ? RPOST_LOG_INFO : RPOST_LOG_WARNING,
			       "lost the peer \"%s\" at %s: %s", peer->identity.name,
			       address_print(&peer->address).text, cause);
	}
	if (cause && dispatcher->options.on_peer_lost) {
		lap_note(dispatcher->shards[0], RUNNING_HOOK);
		dispatcher->options.on_peer_lost(dispatcher->options.context, &peer->identity,
						 cause);
	}
	peer_release(peer);
}

static bool may_be_own(const struct dispatcher *dispatcher, const struct address *address)
{
	const struct address *bound = &dispatcher->device->bound;

	return address_equal(address, bound) || address_equal(address, &dispatcher->dial_address) ||
	       (address_is_any(bound) && address->port == bound->port);
}

static void refused(struct peerings *peerings, const struct address *by, struct denial denial)
{
	struct dispatcher *dispatcher = dispatcher_of(peerings);

	/* A mirror needs no key to make a node refuse itself. */
	if (denial.refusal == REFUSAL_SELF && peerings_have_key(peerings) &&
	    !may_be_own(dispatcher, by)) {
		count(&dispatcher->shards[0]->card->counters.packets_replayed);
		return;
	}
	/* A lookup says why it failed, but a dial for a ref or after a RESET has no other voice. */
	if (!lookups_retry(dispatcher, by, denial) && refusal_is_about_keys(denial.refusal) &&
	    !denial.is_hearsay)
		dispatcher_log(dispatcher, RPOST_LOG_WARNING, "cannot reach %s: %s",
			       address_print(by).text, refusal_explain_keys(denial.refusal));
}

static void copy_keys(struct peerings *peerings, struct keyring *ring)
{
	struct dispatcher *dispatcher = dispatcher_of(peerings);

	dispatcher_lock(dispatcher);
	*ring = dispatcher->keyring;
	dispatcher_unlock(dispatcher);
}

static bool heard(struct peering *peering)
{
	const struct peer *peer = peering->owner;
	const struct dispatcher *dispatcher = peer->dispatcher;
	bool was_heard = false;

	/* Relaxed: a mark carries nothing with it, and one that is missed counts next time. */
	for (uint32_t i = 0, count = dispatcher->shard_count; i < count; i++) {
		atomic_bool *mark = &dispatcher->shards[i]->heard[peer->place];

		if (load_relaxed(mark)) {
			store_relaxed(mark, false);
			was_heard = true;
		}
	}
	return was_heard;
}

static void ping(struct peerings *peerings, struct peering *peering, bool on_every_link)
{
	struct dispatcher *dispatcher = dispatcher_of(peerings);
	struct peer *peer = peering->owner;
	struct route *route = route_to(dispatcher->shards[0], peer, 0);

	if (on_every_link) {
		dispatcher_lock(dispatcher);
		routes_ask_for_review(peer);
		dispatcher_unlock(dispatcher);
	} else if (route) {
		route_ping(route);
	}
}

static enum peering_need need(struct peering *peering)
{
	struct peer *peer = peering->owner;

	if (load_relaxed(&peer->vigils) == 0)
		return PEERING_IDLE;
	return atomic_exchange(&peer->wants_roll_call, false) ? PEERING_STALLED : PEERING_AWAITED;
}

static void all_present(struct peering *peering)
{
	atomic_fetch_add(&((struct peer *)peering->owner)->roll_calls, 1);
}

static void arm(struct dispatcher *dispatcher)
{
	timer_arm_by(&dispatcher->shards[0]->core.timers, &dispatcher->peerings_timer,
		     peerings_deadline(&dispatcher->peerings));
}

static uint64_t now_of(const struct dispatcher *dispatcher)
{
	return dispatcher->shards[0]->core.now_ns;
}

static void expire(struct timer *timer)
{
	struct dispatcher *dispatcher = container_of(timer, struct dispatcher, peerings_timer);

	peerings_expire(&dispatcher->peerings, now_of(dispatcher));
	arm(dispatcher);
}

static void hurry(struct trigger *trigger)
{
	struct dispatcher *dispatcher = container_of(trigger, struct dispatcher, on_vigil);

	peerings_hurry(&dispatcher->peerings, now_of(dispatcher));
	arm(dispatcher);
}

void peers_open(struct dispatcher *dispatcher, const uint8_t seed[SEED_BYTES], bool listening)
{
	static const struct peering_hooks hooks = { send,  up,	 down, refused,
						    heard, ping, need, all_present };
	struct peering_options options = { .hooks = &hooks,
					   .identity = &dispatcher->identity,
					   .listening = listening,
					   .peers_max = dispatcher->options.peers_max,
					   .message_max = (uint32_t)dispatcher->options.message_max,
					   .datagram_max = dispatcher->device->datagram_max,
					   .liveness_ns = dispatcher->options.liveness_ns };

	if (dispatcher->keyring.count > 0) {
		options.copy_keys = copy_keys;
		options.ciphers = ciphers_available();
		if (options.ciphers & CIPHER_AES)
			gcm_start();
		options.epoch_bits = EPOCH_BITS_MAX;
		options.is_simulated = dispatcher->simulation;
		options.site = site_find(&dispatcher->identity, &dispatcher->device->bound,
					 options.is_simulated);
	}
	memcpy(options.seed, seed, SEED_BYTES);
	peerings_open(&dispatcher->peerings, &options);
	timer_init(&dispatcher->peerings_timer, expire);
	trigger_init(&dispatcher->on_vigil, hurry);
}

void peers_close(struct dispatcher *dispatcher)
{
	peerings_close(&dispatcher->peerings);
	door_shut(dispatcher);
	peers_end_seeking(dispatcher);
}

void peers_count_refusal(struct shard *shard, int status)
{
	struct counters *counters = &shard->card->counters;

	count(status == -EBADMSG    ? &counters->packets_malformed
	      : status == -EACCES   ? &counters->packets_unauthentic
	      : status == -EALREADY ? &counters->packets_replayed
				    : &counters->packets_unknown);
}

void peers_receive(struct shard *shard, const struct address *from, const uint8_t *bytes,
		   uint32_t size)
{
	struct dispatcher *dispatcher = shard->dispatcher;
	int status = peerings_receive(&dispatcher->peerings, from, bytes, size, now_of(dispatcher));

	if (status < 0)
		peers_count_refusal(shard, status);
	arm(dispatcher);
}

bool peers_confirm(struct dispatcher *dispatcher, const struct address *from, uint32_t id)
{
	bool is_up = peerings_confirm(&dispatcher->peerings, from, id, now_of(dispatcher));

	arm(dispatcher);
	return is_up;
}

bool peers_confirm_packet(struct dispatcher *dispatcher, const struct address *from,
			  const uint8_t *bytes, uint32_t size)
{
	bool is_up = peerings_confirm_packet(&dispatcher->peerings, from, bytes, size,
					     now_of(dispatcher));

	arm(dispatcher);
	return is_up;
}

struct peer *peers_dial(struct dispatcher *dispatcher, const struct address *address,
			uint64_t give_up_ns)
{
	/* Sleeping cores must wake to start watching their queues. */
	if (!dispatcher->online) {
		atomic_store(&dispatcher->online, true);
		tell_cores(dispatcher);
	}
	struct peering *peering =
		peerings_dial(&dispatcher->peerings, address, now_of(dispatcher), give_up_ns);

	arm(dispatcher);
	return peering ? peering->owner : NULL;
}
