/* What happens to a datagram between a send queue and a receive queue. Its fate and its arrival
 * time are drawn when it is sent. */
#include <assert.h>
#include <stdlib.h>

#include "state.h"

struct sim_network *sim_network_open(uint64_t seed)
{
	struct sim_network *network = sim_resize(NULL, sizeof(*network));

	*network = (struct sim_network){ .random = { seed } };
	sim_network_set_faults(network, &(struct sim_faults){ 0 });
	return network;
}

void sim_network_close(struct sim_network *network)
{
	assert(!network->devices);
	flight_clear(&network->unclaimed);
	free(network->cuts);
	free(network);
}

void sim_network_set_time(struct sim_network *network, uint64_t now_ns)
{
	assert(now_ns >= network->now_ns && now_ns != SIM_NEVER);
	network->now_ns = now_ns;
	while (flight_next_arrival(&network->unclaimed) <= now_ns) {
		free(flight_pop(&network->unclaimed));
		network->counters.unreachable++;
	}
}

uint64_t sim_network_time(const struct sim_network *network)
{
	return network->now_ns;
}

uint64_t sim_queue_next_arrival(const struct queue *queue)
{
	return flight_next_arrival(&((const struct sim_queue *)queue)->pending);
}

uint64_t sim_network_next_arrival(const struct sim_network *network)
{
	uint64_t earliest_ns = SIM_NEVER;

	for (const struct sim_device *device = network->devices; device; device = device->next) {
		for (uint32_t i = 0; i < device->queue_count; i++) {
			uint64_t arrival_ns = flight_next_arrival(&device->queues[i].pending);

			if (device->queues[i].is_open && arrival_ns < earliest_ns)
				earliest_ns = arrival_ns;
		}
	}
	return earliest_ns;
}

void sim_network_set_faults(struct sim_network *network, const struct sim_faults *faults)
{
	network->faults = *faults;
	if (faults->holdback_ns == 0)
		network->faults.holdback_ns = 4 * faults->delay_ns + RPOST_MICROSECONDS(100);
	if (faults->send_queue_max == 0 || faults->send_queue_max > SIM_SEND_QUEUE_MAX)
		network->faults.send_queue_max = SIM_SEND_QUEUE_MAX;
}

void sim_network_set_filter(struct sim_network *network, sim_filter_fn *filter, void *context)
{
	network->filter = filter;
	network->filter_context = context;
}

void sim_network_set_tap(struct sim_network *network, sim_tap_fn *tap, void *context)
{
	network->tap = tap;
	network->tap_context = context;
}

const struct sim_counters *sim_network_counters(const struct sim_network *network)
{
	return &network->counters;
}

/* NULL if no device has the address. */
static struct sim_queue *steer(const struct sim_network *network, const struct sim_packet *packet)
{
	struct sim_device *device = sim_network_find(network, &packet->to);

	return device ? sim_path_steer(device, &packet->datagram) : NULL;
}

/* Returns the counter of the reason why the packet cannot be taken, or NULL. */
static uint64_t *refusal(struct sim_network *network, const struct sim_queue *queue,
			 const struct sim_packet *packet)
{
	if (!queue) {
		bool hopeless = packet->arrival_ns <= network->now_ns ||
				network->unclaimed.count == SIM_PENDING_MAX;

		return hopeless ? &network->counters.unreachable : NULL;
	}
	if (packet->datagram.size > queue->device->device.datagram_max)
		return &network->counters.oversize;
	return queue->pending.count == SIM_PENDING_MAX ? &network->counters.overflowed : NULL;
}

static void place(struct sim_network *network, struct sim_queue *queue, struct sim_packet *packet)
{
	uint64_t *counter = refusal(network, queue, packet);

	if (!counter) {
		flight_push(queue ? &queue->pending : &network->unclaimed, packet);
		if (queue && queue->on_due && queue->pending.packets[0] == packet)
			queue->on_due(queue->due_context);
		return;
	}
	++*counter;
	if (queue)
		queue_count_drops(
			&queue->queue,
			counter == &network->counters.overflowed ? DROP_OVERFLOW : DROP_FOREIGN, 1);
	free(packet);
}

void sim_network_redirect(struct sim_network *network, struct flight *flight)
{
	struct flight taken = *flight;

	*flight = (struct flight){ 0 };
	while (taken.count > 0) {
		struct sim_packet *packet = flight_pop(&taken);

		place(network, steer(network, packet), packet);
	}
	flight_clear(&taken);
}

static void launch(struct sim_network *network, struct sim_packet *packet, bool held_back)
{
	const struct sim_faults *faults = &network->faults;
	struct sim_device *device = sim_network_find(network, &packet->to);
	uint64_t wait_ns = 0;
	uint64_t *counter = device ? sim_path_cross(device, packet, &wait_ns) : NULL;

	if (counter) {
		++*counter;
		free(packet);
		return;
	}
	struct sim_queue *queue = device ? sim_path_steer(device, &packet->datagram) : NULL;

	packet->serial = ++network->serial;
	packet->arrival_ns = network->now_ns + wait_ns + faults->delay_ns +
			     sim_random_below(&network->random, faults->jitter_ns + 1);
	if (queue && packet->arrival_ns < queue->ordered_until_ns)
		packet->arrival_ns = queue->ordered_until_ns;
	if (held_back)
		packet->arrival_ns += 1 + sim_random_below(&network->random, faults->holdback_ns);
	else if (queue)
		queue->ordered_until_ns = packet->arrival_ns;
	place(network, queue, packet);
}

/* Returns the counter of the fault that destroys the packet, or NULL. */
static uint64_t *fatal_fault(struct sim_network *network, const struct sim_packet *packet)
{
	if (network->tap)
		network->tap(network->tap_context, &packet->datagram, &packet->to);
	if (network->filter &&
	    network->filter(network->filter_context, &packet->datagram, &packet->to))
		return &network->counters.filtered;
	if (sim_network_is_cut(network, packet))
		return &network->counters.partitioned;
	if (sim_random_chance(&network->random, network->faults.loss))
		return &network->counters.lost;
	return NULL;
}

void sim_network_send(struct sim_network *network, struct sim_packet *packet)
{
	uint64_t *counter = fatal_fault(network, packet);
	struct sim_packet *duplicate = NULL;

	network->counters.sent++;
	if (counter) {
		++*counter;
		free(packet);
		return;
	}
	if (sim_random_chance(&network->random, network->faults.duplication)) {
		duplicate = sim_packet_make(&packet->datagram, &packet->to, 0);
		duplicate->is_extra = true;
		network->counters.duplicated++;
	}
	launch(network, packet, sim_random_chance(&network->random, network->faults.reordering));
	if (duplicate)
		launch(network, duplicate, sim_random_chance(&network->random, 0.5));
}

void sim_network_inject(struct sim_network *network, const struct datagram *datagram,
			const struct address *to, uint64_t delay_ns)
{
	struct sim_packet *packet = sim_packet_make(datagram, to, 0);

	packet->is_extra = true;
	packet->serial = ++network->serial;
	packet->arrival_ns = network->now_ns + delay_ns;
	network->counters.injected++;
	place(network, steer(network, packet), packet);
}
