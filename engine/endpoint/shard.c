#include "shard.h"

#include "answer.h"
#include "mailbox.h"
#include "remote/route.h"
#include "writable.h"

#define ANSWERS_BYTES (256 * 1024U)
#define PACKETS_BYTES (1024 * 1024U)
/* How soon a sleeping core tries a full device again. */
#define BACKED_UP_RETRY_NS (50 * MICROSECOND)
/* Polling a kernel queue is a system call, so a core with no use for its queue stops after this. */
#define REST_AFTER_NS (10 * MILLISECOND)

int shard_open(struct dispatcher *dispatcher, struct shard **opened)
{
	struct arena *arena = arena_open();

	if (!arena)
		return -ENOMEM;
	struct shard *shard = arena_take(arena, sizeof(*shard));

	/* The shard is what holds it from here on. */
	arena_close(arena);
	if (!shard)
		return -ENOMEM;
	shard->arena = arena;
	shard->dispatcher = dispatcher;
	shard->index = dispatcher->shard_count;
	shard->answers.task.run = answers_run;
	shard->packets.task.run = packets_run;
	shard->handoff.task.run = handoff_run;
	trigger_init(&shard->on_signal, mailboxes_heed);
	trigger_init(&shard->on_peer_change, routes_review);
	pthread_mutex_init(&shard->turn_lock, NULL);
	list_init(&shard->signalled);
	waiters_open(shard);
	list_init(&shard->outboxes);
	parcel_cache_open(&shard->parcels);
	tidy_open(&shard->tidy);
	list_init(&shard->to_review);
	if (dispatcher->simulation)
		shard->core.on_wake = dispatcher->simulation->wake;

	int status = core_open(&shard->core);

	shard->card = board_add(&dispatcher->board, CARD_CORE, sizeof(*shard->card), 1, 0);
	if (status == 0 && !shard->card)
		status = -ENOMEM;
	if (status == 0)
		status = network_open(shard);
	if (status == 0)
		status = asks_open(shard);
	if (status == 0)
		status = mpsc_open(&shard->answers.mpsc, arena, ANSWERS_BYTES, SHARD_GENERATION, 0);
	if (status == 0)
		status = mpsc_open(&shard->packets.mpsc, arena, PACKETS_BYTES, SHARD_GENERATION, 0);
	if (status < 0)
		shard_close(shard);
	else
		*opened = shard;
	return status;
}

void shard_publish(struct shard *shard)
{
	card_publish(&shard->card->id, shard->index + 1);
	shard->dispatcher->shards[shard->index] = shard;
	atomic_store(&shard->dispatcher->shard_count, shard->index + 1);
	if (shard->dispatcher->simulation)
		shard->dispatcher->simulation->adopt(shard);
}

void shard_close(struct shard *shard)
{
	arena_retire(shard->arena);
	ring_close(&shard->packets.mpsc.ring);
	ring_close(&shard->answers.mpsc.ring);
	asks_close(shard);
	network_close(shard);
	core_close(&shard->core);
	waiters_close(shard);
	parcel_cache_empty(&shard->parcels);
	pthread_mutex_destroy(&shard->turn_lock);
	arena_give(shard->arena, shard, sizeof(*shard));
}

HOT_INLINE bool poll_queue(struct shard *shard)
{
	struct network *network = &shard->network;

	if (!load_relaxed(&shard->dispatcher->online) || !network->queue || network->is_resting ||
	    network->is_closed)
		return false;
	uint32_t received = shard->dispatcher->device->driver->receive(
		network->queue, network->burst, RECEIVE_BURST, shard->core.now_ns);

	if (received > 0)
		network_sort(shard, received);
	else if (unlikely(network->datagram_routes == 0) && network->queue->fd >= 0 &&
		 shard->core.now_ns - network->used_ns >= REST_AFTER_NS)
		network->is_resting = network_watch(shard);
	network->is_behind = received == RECEIVE_BURST;
	return received > 0;
}

/* The kernel joins up to two bursts of datagrams, and an ack for each would cost a system call at
 * both ends (kernel-bulk). */
OUT_OF_LINE static void finish_batch(struct shard *shard)
{
	if (shard->network.queue && shard->network.queue->fd >= 0)
		poll_queue(shard);
}

bool shard_turn(struct shard *shard, uint64_t now_ns)
{
	struct core *core = &shard->core;
	struct core *outer = core_current;

	core_current = core;
	core->now_ns = now_ns;
	if (shard->asks.unstamped)
		asks_stamp(shard);
	bool busy = unlikely(lookout_is_due(&core->lookout, now_ns)) &&
		    lookout_look(&core->lookout, &core->sources, now_ns);

	if (poll_queue(shard)) {
		busy = true;
		if (unlikely(shard->network.is_behind))
			finish_batch(shard);
	}
	if (shard->network.lanes.count > 0)
		busy |= lanes_receive(shard);
	if (core_has_tasks(core) && core_run_tasks(core)) {
		core->drowsy = false;
		busy = true;
	}
	if (unlikely(timers_deadline(&core->timers) <= now_ns)) {
		timers_fire(&core->timers, now_ns);
		busy = true;
	}
	if (network_has_output(&shard->network))
		busy |= network_flush(shard);
	core_current = outer;
	return busy;
}

bool shard_try_sleep(struct shard *shard)
{
	if (shard->asks.unstamped || !lanes_doze(&shard->network.lanes) ||
	    !core_try_sleep(&shard->core))
		return false;
	count(&shard->card->counters.sleeps);
	return true;
}

uint64_t shard_deadline(const struct shard *shard)
{
	uint64_t deadline_ns = timers_deadline(&shard->core.timers);

	if (network_has_output(&shard->network))
		return MIN(deadline_ns, shard->core.now_ns + BACKED_UP_RETRY_NS);
	return deadline_ns;
}

bool shard_finish_tasks(struct shard *shard)
{
	struct core *outer = core_current;

	core_wake(&shard->core);
	if (!core_has_tasks(&shard->core))
		return false;
	core_current = &shard->core;
	shard->core.drowsy = true;
	core_run_tasks(&shard->core);
	core_current = outer;
	return true;
}
