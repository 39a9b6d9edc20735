/* The simulated network's faults: each does what it says, and its counter tells the truth. */
#include <criterion/criterion.h>
#include <errno.h>

#include "sim/network.h"
#include "traffic.h"

#define COUNT 2000

/* What a receiver can tell for itself. */
struct tally {
	uint32_t received;
	uint32_t repeated;
	uint32_t late;
	uint32_t misaligned;
	uint32_t marked;
	uint32_t highest;
	uint64_t digest; /* of what came when */
	bool seen[COUNT];
};

static struct sim_network *network;
static const struct sim_counters *counters;
static struct station sender;
static struct station receiver;
static struct address target;

static int open_device(uint16_t port, uint32_t queues, struct device **device)
{
	struct device_options options = { .bind = address_from_ipv4(0, port), .datagram_max = 100 };

	return sim_device_open(network, &options, queues, device);
}

static void open_station(struct station *station, uint16_t port, uint32_t queues)
{
	struct device *device = NULL;

	cr_assert_eq(open_device(port, queues, &device), 0);
	station_open(station, device, 0);
}

static void start_seeded(uint64_t seed)
{
	network = sim_network_open(seed);
	counters = sim_network_counters(network);
	open_station(&sender, 0, 1);
	open_station(&receiver, 7000, 3);
	target = receiver.device->bound;
}

static void start(void)
{
	start_seeded(7);
}

static void stop(void)
{
	station_close(&sender);
	station_close(&receiver);
	sim_network_close(network);
}

static void send_number(struct station *from, const struct address *to, uint8_t core,
			uint32_t number)
{
	const struct driver *driver = from->device->driver;
	uint32_t words[2] = { 0, number };
	uint8_t *bytes;

	while (!(bytes = driver->reserve(from->queue)))
		(void)driver->flush(from->queue);
	memcpy(bytes, words, sizeof(words));
	bytes[DATAGRAM_CORE_OFFSET] = core;
	driver->commit(from->queue, to, sizeof(words));
	(void)driver->flush(from->queue);
}

static uint32_t number_of(const struct datagram *datagram)
{
	uint32_t number;

	memcpy(&number, &datagram->bytes[4], sizeof(number));
	return number;
}

static uint32_t receive(struct station *station)
{
	return station->device->driver->receive(station->queue, station->burst, RECEIVE_BURST, 0);
}

static void note(struct tally *tally, const struct datagram *datagram)
{
	uint32_t number = number_of(datagram);

	tally->received++;
	tally->repeated += tally->seen[number];
	tally->marked += datagram->is_congested;
	tally->late += number < tally->highest;
	tally->misaligned += (uintptr_t)datagram->bytes % 8 != 0;
	tally->digest = (tally->digest * 31 + number) * 31 + sim_network_time(network);
	tally->seen[number] = true;
	if (number > tally->highest)
		tally->highest = number;
}

static void receive_until(struct tally *tally, uint64_t end_ns)
{
	while (sim_network_next_arrival(network) < end_ns) {
		sim_network_set_time(network, sim_network_next_arrival(network));

		uint32_t count = receive(&receiver);

		if (count == 0)
			cr_assert_fail("nothing came at the time of the next arrival");
		for (uint32_t i = 0; i < count; i++)
			note(tally, &receiver.burst[i]);
	}
}

/* Sends COUNT datagrams a microsecond apart. */
static struct tally run(struct sim_faults faults)
{
	struct tally tally = { 0 };

	sim_network_set_faults(network, &faults);
	for (uint32_t i = 0; i < COUNT; i++) {
		uint64_t next_ns = sim_network_time(network) + 1000;

		send_number(&sender, &target, 0, i);
		receive_until(&tally, next_ns);
		sim_network_set_time(network, next_ns);
	}
	while (sender.device->driver->flush(sender.queue))
		;
	receive_until(&tally, SIM_NEVER);
	cr_assert_eq(counters->sent, COUNT);
	cr_assert_eq(counters->delivered, tally.received);
	return tally;
}

static bool is_about_a_tenth(uint64_t count)
{
	return count > COUNT / 14 && count < COUNT / 7;
}

TestSuite(network, .init = start, .fini = stop);

Test(network, a_datagram_arrives_exactly_after_the_delay)
{
	sim_network_set_faults(network, &(struct sim_faults){ .delay_ns = 500 });
	sim_network_set_time(network, 100);
	cr_assert_eq(sim_network_next_arrival(network), SIM_NEVER);
	send_number(&sender, &target, 0, 1);
	cr_assert_eq(sim_queue_next_arrival(receiver.queue), 600);
	cr_assert_eq(sim_queue_next_arrival(sender.queue), SIM_NEVER);
	sim_network_set_time(network, 599);
	cr_assert_eq(receive(&receiver), 0);
	sim_network_set_time(network, 600);
	cr_assert_eq(receive(&receiver), 1);
}

Test(network, jitter_delays_but_keeps_the_order)
{
	struct tally tally = run((struct sim_faults){ .jitter_ns = 50000 });

	cr_assert(tally.received == COUNT && tally.late == 0 && counters->reordered == 0);
	cr_assert_lt(COUNT * 1000 + 10000, sim_network_time(network));
	cr_assert_lt(sim_network_time(network), COUNT * 1000 + 50000);
}

Test(network, loss_is_counted)
{
	struct tally tally = run((struct sim_faults){ .loss = 0.1 });

	cr_assert_eq(counters->lost, COUNT - tally.received);
	cr_assert(is_about_a_tenth(counters->lost));
}

Test(network, duplication_is_counted)
{
	struct tally tally = run((struct sim_faults){ .duplication = 0.1 });

	cr_assert(counters->duplicated == tally.repeated &&
		  tally.received == COUNT + tally.repeated);
	cr_assert(is_about_a_tenth(tally.repeated));
}

Test(network, reordering_is_counted)
{
	struct tally tally = run((struct sim_faults){ .reordering = 0.1 });

	cr_assert(counters->reordered == tally.late && tally.received == COUNT);
	cr_assert(is_about_a_tenth(tally.late));
}

Test(network, misalignment_is_counted)
{
	struct tally tally = run((struct sim_faults){ .misalignment = 0.1 });

	cr_assert_eq(counters->misaligned, tally.misaligned);
	cr_assert(is_about_a_tenth(tally.misaligned));
}

Test(network, a_stalling_send_queue_fills_and_loses_nothing)
{
	struct tally tally = run((struct sim_faults){ .stall = 0.7, .send_queue_max = 4 });

	cr_assert(counters->stalls > 0 && counters->queue_full > 0);
	cr_assert(tally.received == COUNT && tally.late == 0);
}

static uint64_t digest_of_seed(uint64_t seed)
{
	stop();
	start_seeded(seed);
	return run((struct sim_faults){ .loss = 0.1,
					.duplication = 0.1,
					.reordering = 0.1,
					.misalignment = 0.1,
					.stall = 0.1,
					.jitter_ns = 3000 })
		.digest;
}

Test(network, a_seed_replays_exactly)
{
	uint64_t digest = digest_of_seed(1);

	cr_assert_neq(digest_of_seed(2), digest);
	cr_assert_eq(digest_of_seed(1), digest);
}

static bool drop_odd(void *context, const struct datagram *datagram, const struct address *to)
{
	return address_equal(to, context) && number_of(datagram) % 2 == 1;
}

Test(network, a_filter_drops_what_it_chooses)
{
	sim_network_set_filter(network, drop_odd, &target);

	struct tally tally = run((struct sim_faults){ 0 });

	cr_assert(counters->filtered == COUNT / 2 && tally.received == COUNT / 2);
	cr_assert(tally.seen[0] && !tally.seen[1]);
}

Test(network, a_partition_cuts_both_ways_until_it_heals)
{
	for (uint32_t healed = 0; healed <= 1; healed++) {
		sim_network_partition(network, &target, !healed);
		send_number(&sender, &target, 0, 1);
		send_number(&receiver, &sender.device->bound, 0, 2);
		cr_assert(receive(&receiver) == healed && receive(&sender) == healed);
		cr_assert_eq(counters->partitioned, 2);
	}
}

Test(network, an_injected_datagram_passes_every_fault)
{
	struct datagram forged = { (const uint8_t *)"x", 1, address_from_ipv4(99, 99), false };

	sim_network_set_faults(network, &(struct sim_faults){ .loss = 1 });
	sim_network_partition(network, &target, true);
	sim_network_inject(network, &forged, &target, 30);
	cr_assert_eq(receive(&receiver), 0);
	sim_network_set_time(network, 30);
	cr_assert(receive(&receiver) == 1 && counters->injected == 1);
	cr_assert(address_equal(&receiver.burst[0].from, &forged.from));
	cr_assert(receiver.burst[0].size == 1 && receiver.burst[0].bytes[0] == 'x');
}

Test(network, the_core_byte_picks_an_open_queue_or_else_the_first)
{
	struct station second;
	struct queue *none;

	station_open(&second, receiver.device, 1);
	for (uint8_t core = 0; core < 4; core++)
		send_number(&sender, &target, core, core);
	cr_assert(receive(&second) == 1 && number_of(&second.burst[0]) == 1);
	cr_assert_eq(receive(&receiver), 3);
	cr_assert_eq(sender.device->driver->open_queue(sender.device, 1, &none, NULL), -ENOSPC);
	second.device->driver->close_queue(second.queue);
}

Test(network, a_restarted_device_gets_only_what_was_still_on_its_way)
{
	struct device *rival;

	cr_assert_eq(open_device(target.port, 1, &rival), -EADDRINUSE);
	sim_network_set_faults(network, &(struct sim_faults){ .delay_ns = 100 });
	for (uint32_t i = 0; i < 4; i++) {
		sim_network_set_time(network, UINT64_C(40) * i);
		if (i == 3)
			station_close(&receiver);
		send_number(&sender, &target, 0, i);
	}
	sim_network_set_time(network, 150);
	open_station(&receiver, target.port, 1);
	sim_network_set_time(network, 1000);
	cr_assert(receive(&receiver) == 2 && counters->unreachable == 2);
	cr_assert(number_of(&receiver.burst[0]) == 2 && number_of(&receiver.burst[1]) == 3);
}

Test(network, an_unread_queue_is_bounded)
{
	for (uint32_t i = 0; i < SIM_PENDING_MAX + 10; i++)
		send_number(&sender, &target, 0, i);
	cr_assert(counters->overflowed == 10 && station_dropped(&receiver) == 10);
}

/* The datagrams of run() take 74 bytes on the wire, and so 2 us at this rate: twice their
 * spacing. */
#define HALF_RATE 296000000

Test(network, a_port_passes_its_rate_and_drops_what_its_buffer_cannot_hold)
{
	struct tally tally = run((struct sim_faults){
		.path = { .bits_per_second = HALF_RATE, .buffer_bytes = 100 * 74 } });

	cr_assert_eq(tally.received + counters->tail_dropped, COUNT);
	cr_assert(tally.received >= COUNT / 2 + 98 && tally.received <= COUNT / 2 + 100);
	cr_assert(tally.late == 0 && tally.marked == 0);
}

Test(network, a_port_marks_what_finds_a_queue)
{
	struct tally tally = run((struct sim_faults){
		.path = { .bits_per_second = HALF_RATE, .mark_bytes = 100 * 74 } });

	cr_assert_eq(tally.received, COUNT);
	cr_assert_eq(tally.marked, counters->marked);
	cr_assert(tally.marked >= COUNT - 202 && tally.marked <= COUNT - 200);
}

Test(network, a_path_drops_what_is_over_its_mtu_in_one_direction)
{
	cr_assert(sim_network_set_path(network, &target, &(struct sim_path){ .mtu = 35 }));
	send_number(&sender, &target, 0, 0);
	send_number(&receiver, &sender.device->bound, 0, 0);
	cr_assert(receive(&receiver) == 0 && receive(&sender) == 1 && counters->over_mtu == 1);
	cr_assert(sim_network_set_path(network, &target, &(struct sim_path){ .mtu = 36 }));
	send_number(&sender, &target, 0, 0);
	cr_assert_eq(receive(&receiver), 1);
}

Test(network, corruption_is_dropped_by_the_receiver)
{
	struct tally tally = run((struct sim_faults){ .corruption = 0.1 });

	cr_assert(is_about_a_tenth(counters->corrupted));
	cr_assert_eq(tally.received + counters->corrupted, COUNT);
	cr_assert_eq(station_dropped(&receiver), counters->corrupted);
}

Test(network, damage_is_delivered)
{
	const uint64_t zeros = 0;
	uint32_t changed = 0;

	sim_network_set_faults(network,
			       &(struct sim_faults){ .damage = 0.1, .steering = SIM_STEER_NONE });
	for (uint32_t i = 0; i < COUNT; i++) {
		send_number(&sender, &target, 0, 0);
		cr_assert_eq(receive(&receiver), 1);
		changed += memcmp(receiver.burst[0].bytes, &zeros, sizeof(zeros)) != 0;
	}
	cr_assert(is_about_a_tenth(changed) && changed == counters->damaged);
}

Test(network, steering_can_be_wrong_or_missing)
{
	struct station second = { 0 };

	station_open(&second, receiver.device, 1);
	sim_network_set_faults(network, &(struct sim_faults){ .steering = SIM_STEER_WRONG });
	send_number(&sender, &target, 0, 0);
	cr_assert(receive(&receiver) == 0 && receive(&second) == 1);
	sim_network_set_faults(network, &(struct sim_faults){ .steering = SIM_STEER_NONE });
	send_number(&sender, &target, 1, 0);
	cr_assert(receive(&receiver) == 1 && receive(&second) == 0);
	sim_network_set_faults(network, &(struct sim_faults){ .steering = SIM_STEER_BY_SENDER });
	send_number(&sender, &target, 0, 0);
	send_number(&sender, &target, 1, 0);
	uint32_t first = receive(&receiver);

	cr_assert(first != 1 && first + receive(&second) == 2);
	cr_assert_eq(counters->missteered, 3);
	second.device->driver->close_queue(second.queue);
}
