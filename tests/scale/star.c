#include "star.h"

#define SLICE_NS (200 * MICROSECOND)

struct name {
	char text[16];
};

static struct name name_of(uint32_t number)
{
	struct name name;

	(void)snprintf(name.text, sizeof(name.text), "%u", number);
	return name;
}

static struct rpost_node *add(struct star *star, struct rpost_node_options options, uint32_t queues)
{
	struct rpost_node *node;
	struct rpost_error error;

	options.struct_size = sizeof(options);
	cr_assert_eq(rpost_sim_add_node(star->sim, &options, queues, &node, &error), 0, "%s",
		     error.text);
	return node;
}

struct star *star_open(uint32_t cores, uint32_t dedicated, uint32_t queues)
{
	struct star *star = calloc(1, sizeof(*star));

	cr_assert_neq(star, NULL);
	callers_reset();
	star->sim = world_open(1);
	star->cores = cores;
	star->hub = add(
		star,
		(struct rpost_node_options){ .listen = SERVER, .shared_cores = cores - dedicated },
		queues);
	for (uint32_t i = 0; i < cores; i++)
		cr_assert_eq(checker_spawn(&star->checkers[i], star->hub, name_of(i).text,
					   i < cores - dedicated ? i + 1 : CORE_DEDICATED),
			     0);
	return star;
}

void star_close(struct star *star)
{
	cr_assert_eq(rpost_sim_close(star->sim), 0);
	free(star);
}

struct rpost_node *star_add_peer(struct star *star)
{
	static uint32_t added;
	char listen[32];

	added++;
	(void)snprintf(listen, sizeof(listen), "10.1.%u.%u:7000", added / 256, added % 256);
	return add(star, (struct rpost_node_options){ .listen = listen }, 1);
}

/* Asking after every turn would take longer than the turns do. */
static struct tally run_until(struct star *star, uint32_t count, uint32_t connected,
			      uint64_t answered)
{
	uint64_t end_ns = rpost_sim_now(star->sim) + 60 * SECOND;

	for (uint64_t slice_ns = SLICE_NS;; slice_ns += slice_ns / 8) {
		struct tally tally = callers_tally(count);

		cr_assert_eq(tally.failed, 0, "%u callers failed, one with %d", tally.failed,
			     tally.failure);
		if (tally.connected >= connected && tally.answered >= answered)
			return tally;
		cr_assert_lt(rpost_sim_now(star->sim), end_ns, "the callers never finished");
		rpost_sim_run(star->sim, slice_ns);
	}
}

static void call_from_hub(struct star *star, struct caller *caller, uint32_t core,
			  const struct rpost_node *peer)
{
	if (star->on_hub_call)
		star->on_hub_call(true);
	int status = caller_spawn(caller, star->hub, core + 1, rpost_node_identity(peer)->address,
				  "far");

	if (star->on_hub_call)
		star->on_hub_call(false);
	cr_assert_eq(status, 0);
}

static void join(struct star *star, uint32_t count, uint32_t each, bool is_dialled)
{
	for (uint32_t end = star->peer_count + count; star->peer_count < end; star->peer_count++) {
		struct rpost_node *peer = star->peers[star->peer_count] = star_add_peer(star);

		if (!is_dialled)
			cr_assert_eq(checker_spawn(&star->far, peer, "far", 0), 0);
		for (uint32_t i = 0; i < each; i++) {
			struct caller *caller = caller_at(star->caller_count++);
			uint32_t core = (star->peer_count + i) % star->cores;

			if (is_dialled)
				cr_assert_eq(caller_spawn(caller, peer, 0, "ringpost://" SERVER,
							  name_of(core).text),
					     0);
			else
				call_from_hub(star, caller, core, peer);
		}
	}
	run_until(star, star->caller_count, star->caller_count, 0);
}

void star_be_dialled(struct star *star, uint32_t count, uint32_t each)
{
	join(star, count, each, true);
}

void star_dial(struct star *star, uint32_t count, uint32_t each)
{
	join(star, count, each, false);
}

static uint64_t handled(const struct star *star)
{
	uint64_t sum = star->far.handled;

	cr_assert_eq(star->far.wrong, 0);
	for (uint32_t i = 0; i < star->cores; i++) {
		cr_assert_eq(star->checkers[i].wrong, 0, "on core %u", i);
		sum += star->checkers[i].handled;
	}
	return sum;
}

void star_round(struct star *star, uint32_t count, struct round round)
{
	uint64_t messages = (uint64_t)count * round.count;
	uint64_t answered = callers_tally(count).answered + messages / 2;
	uint64_t before = handled(star);

	for (uint32_t i = 0; i < count; i++)
		if (caller_begin(caller_at(i), round) != 0)
			cr_assert_fail("caller %u could not begin", i);
	cr_assert_eq(run_until(star, count, 0, answered).wrong, 0);
	cr_assert_eq(handled(star) - before, messages);
}

void star_set_faults(struct star *star, struct rpost_sim_faults faults)
{
	faults.struct_size = sizeof(faults);
	faults.delay_ns = DELAY_NS;
	cr_assert_eq(rpost_sim_set_faults(star->sim, &faults, NULL), 0);
}

struct rpost_sim_counters star_counters(const struct star *star)
{
	struct rpost_sim_counters counters = RPOST_SIM_COUNTERS_INIT;

	rpost_sim_get_counters(star->sim, &counters);
	return counters;
}
