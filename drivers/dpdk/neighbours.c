/* Resolving IPv4 addresses to Ethernet ones. Every held frame has a request that will release
 * it. */
#include "neighbours.h"

/* How often the epoch changes by itself, which brings busy senders back to neighbours_find(). */
#define EPOCH_NS 1000000000ULL

static struct neighbour *set_of(struct neighbours *neighbours, uint32_t ip)
{
	return neighbours->table[ntohl(ip) * 0x9e3779b1U >> (32 - NEIGHBOUR_SET_BITS)];
}

static struct neighbour *entry_of(struct neighbours *neighbours, uint32_t ip)
{
	struct neighbour *set = set_of(neighbours, ip);

	for (uint32_t way = 0; way < NEIGHBOUR_WAYS; way++)
		if (set[way].ip == ip)
			return &set[way];
	return NULL;
}

static struct neighbour *entry_to_replace(struct neighbours *neighbours, uint32_t ip)
{
	struct neighbour *set = set_of(neighbours, ip);
	struct neighbour *oldest = set;

	for (uint32_t way = 0; way < NEIGHBOUR_WAYS; way++) {
		if (!set[way].ip)
			return &set[way];
		if (set[way].heard_ns < oldest->heard_ns)
			oldest = &set[way];
	}
	return oldest;
}

static struct neighbour_request *request_of(struct neighbours *neighbours, uint32_t ip)
{
	for (uint32_t i = 0; i < neighbours->request_count; i++)
		if (neighbours->requests[i].ip == ip)
			return &neighbours->requests[i];
	return NULL;
}

static void wake_by(struct neighbours *neighbours, uint64_t due_ns)
{
	if (due_ns < neighbours->due_ns)
		neighbours->due_ns = due_ns;
}

static void request_send(struct neighbours *neighbours, struct neighbour_request *request,
			 uint64_t now_ns)
{
	request->due_ns = now_ns + (NEIGHBOUR_RETRY_NS << request->tries++);
	wake_by(neighbours, request->due_ns);
	neighbours->hooks.ask(neighbours->hooks.context, request->ip);
}

/* The last request takes this one's place. */
static void request_end(struct neighbours *neighbours, struct neighbour_request *request,
			const struct mac *mac)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < neighbours->held_count; i++) {
		struct held_frame held = neighbours->held[i];

		if (held.ip == request->ip)
			neighbours->hooks.release(neighbours->hooks.context, held.frame, mac);
		else
			neighbours->held[kept++] = held;
	}
	neighbours->held_count = kept;
	*request = neighbours->requests[--neighbours->request_count];
}

const struct mac *neighbours_find(struct neighbours *neighbours, uint32_t ip, uint64_t now_ns)
{
	const struct neighbour *entry = entry_of(neighbours, ip);
	bool fresh = entry && now_ns < entry->heard_ns + NEIGHBOUR_FRESH_NS;

	if (!fresh && neighbours->request_count < NEIGHBOUR_REQUESTS_MAX &&
	    !request_of(neighbours, ip)) {
		struct neighbour_request *request =
			&neighbours->requests[neighbours->request_count++];

		*request = (struct neighbour_request){ .ip = ip };
		request_send(neighbours, request, now_ns);
	}
	return entry ? &entry->mac : NULL;
}

bool neighbours_hold(struct neighbours *neighbours, uint32_t ip, void *frame)
{
	struct neighbour_request *request = request_of(neighbours, ip);

	if (!request || request->held == NEIGHBOUR_HELD_EACH_MAX ||
	    neighbours->held_count == NEIGHBOUR_HELD_MAX)
		return false;
	request->held++;
	neighbours->held[neighbours->held_count++] = (struct held_frame){ frame, ip };
	return true;
}

void neighbours_learn(struct neighbours *neighbours, const struct host *host,
		      const struct arp_frame *arp, uint64_t now_ns)
{
	uint32_t ip = arp->sender_ip;

	if (!ip || host_next_hop(host, ip) != ip)
		return;
	struct neighbour *entry = entry_of(neighbours, ip);
	struct neighbour_request *request = request_of(neighbours, ip);

	/* Talk between others only corrects what is known (RFC 826), or answers what was asked. */
	if (!entry && !request && arp->target_ip != host->ip)
		return;
	if (!entry)
		entry = entry_to_replace(neighbours, ip);
	else if (memcmp(&entry->mac, &arp->sender_mac, sizeof(entry->mac)) != 0)
		neighbours->epoch++;
	*entry = (struct neighbour){ .ip = ip, .mac = arp->sender_mac, .heard_ns = now_ns };
	if (request)
		request_end(neighbours, request, &entry->mac);
}

static void give_up(struct neighbours *neighbours, struct neighbour_request *request)
{
	struct neighbour *entry = entry_of(neighbours, request->ip);

	if (entry)
		entry->ip = 0;
	request_end(neighbours, request, NULL);
}

void neighbours_tick(struct neighbours *neighbours, uint64_t now_ns)
{
	neighbours->epoch++;
	neighbours->due_ns = now_ns + EPOCH_NS;
	for (uint32_t i = neighbours->request_count; i-- > 0;) {
		struct neighbour_request *request = &neighbours->requests[i];

		if (now_ns < request->due_ns)
			wake_by(neighbours, request->due_ns);
		else if (request->tries < NEIGHBOUR_TRIES)
			request_send(neighbours, request, now_ns);
		else
			give_up(neighbours, request);
	}
}

void neighbours_abandon(struct neighbours *neighbours)
{
	while (neighbours->request_count)
		request_end(neighbours, neighbours->requests, NULL);
}
