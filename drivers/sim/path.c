/* The last hop to a simulated device: its MTU, its switch port, its checksum and its steering.
 *
 * A port is one number, the time at which it falls idle. What it holds follows from its rate. */
#include "state.h"

#define PICOSECONDS_PER_NS 1000
#define BYTE_PS_AT_ONE_BIT_PER_SECOND UINT64_C(8000000000000)
#define FLIPS_MAX 3
/* Half of all damage falls in this many leading bytes, where headers are. */
#define HEAD_BYTES 48

bool sim_network_set_path(struct sim_network *network, const struct address *to,
			  const struct sim_path *path)
{
	struct sim_device *device = sim_network_find(network, to);

	if (!device)
		return false;
	device->has_path = true;
	device->path = *path;
	return true;
}

static uint64_t picoseconds_for(const struct sim_path *path, uint32_t bytes)
{
	return bytes * (BYTE_PS_AT_ONE_BIT_PER_SECOND / path->bits_per_second);
}

/* False if the buffer has no room. */
static bool pass_port(struct sim_device *device, const struct sim_path *path,
		      struct datagram *datagram, uint64_t *wait_ns)
{
	uint64_t now_ps = device->network->now_ns * PICOSECONDS_PER_NS;
	uint64_t ahead_ps = device->port_free_ps > now_ps ? device->port_free_ps - now_ps : 0;
	uint64_t wait_ps = ahead_ps + picoseconds_for(path, datagram->size + SIM_WIRE_OVERHEAD);

	if (path->buffer_bytes > 0 && wait_ps > picoseconds_for(path, path->buffer_bytes))
		return false;
	if (path->mark_bytes > 0 && ahead_ps > picoseconds_for(path, path->mark_bytes)) {
		datagram->is_congested = true;
		device->network->counters.marked++;
	}
	device->port_free_ps = now_ps + wait_ps;
	*wait_ns = wait_ps / PICOSECONDS_PER_NS;
	return true;
}

/* The bits are neighbours, so that no flip undoes another. */
static void damage(struct sim_network *network, struct sim_packet *packet)
{
	struct sim_random *random = &network->random;
	uint8_t *bytes = packet->storage + (packet->datagram.bytes - packet->storage);
	uint64_t size = packet->datagram.size;
	uint64_t reach = size > HEAD_BYTES && sim_random_chance(random, 0.5) ? HEAD_BYTES : size;
	uint64_t bit = sim_random_below(random, 8 * reach);
	uint64_t end = bit + 1 + sim_random_below(random, FLIPS_MAX);

	for (; bit < end && bit < 8 * size; bit++)
		bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
	network->counters.damaged++;
}

uint64_t *sim_path_cross(struct sim_device *device, struct sim_packet *packet, uint64_t *wait_ns)
{
	struct sim_network *network = device->network;
	const struct sim_path *path = device->has_path ? &device->path : &network->faults.path;

	if (path->mtu > 0 && packet->datagram.size + DATAGRAM_OVERHEAD > path->mtu)
		return &network->counters.over_mtu;
	if (path->bits_per_second > 0 && !pass_port(device, path, &packet->datagram, wait_ns))
		return &network->counters.tail_dropped;
	if (sim_random_chance(&network->random, network->faults.corruption)) {
		queue_count_drops(&device->queues[0].queue, DROP_FOREIGN, 1);
		return &network->counters.corrupted;
	}
	if (sim_random_chance(&network->random, network->faults.damage))
		damage(network, packet);
	return NULL;
}

static uint32_t hash_of(const struct address *address)
{
	struct sim_random random = { (uint64_t)address_ipv4(address) << 16 | address->port };

	return (uint32_t)sim_random_next(&random);
}

static uint32_t open_or_first(const struct sim_device *device, uint32_t index)
{
	return index < device->queue_count && device->queues[index].is_open ? index : 0;
}

struct sim_queue *sim_path_steer(struct sim_device *device, const struct datagram *datagram)
{
	enum sim_steering steering = device->network->faults.steering;
	uint32_t right = datagram->size > DATAGRAM_CORE_OFFSET
				 ? open_or_first(device, datagram->bytes[DATAGRAM_CORE_OFFSET])
				 : 0;
	uint32_t index = 0;

	if (steering == SIM_STEER_RIGHT)
		index = right;
	else if (steering == SIM_STEER_WRONG)
		index = open_or_first(device, right + 1);
	else if (steering == SIM_STEER_BY_SENDER)
		index = open_or_first(device, hash_of(&datagram->from) % device->queue_count);
	device->network->counters.missteered += index != right;
	return &device->queues[index];
}
