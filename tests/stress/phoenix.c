#include "phoenix.h"

static struct phoenix_plan plan;
static atomic_uint current;
static atomic_bool stopping;

static void send_all(uint32_t thread)
{
	while (!stopping) {
		uint32_t life = current;

		plan.send_to(life, thread);
		AWAIT(current != life || stopping);
	}
}

static void begin_life(struct rpost_node *node, uint32_t life)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref *ref = plan.prepare(life, &options);
	int status;

	options.inbox_bytes = life % 8 == 0 ? 65536 : 1024;
	options.core = 1 + life / 2 % last_core();
	AWAIT((status = rpost_spawn(node, "phoenix", &options, ref, NULL)) != -EEXIST);
	REQUIRE_OK(status);
	current = life;
}

uint32_t phoenix_run(const struct phoenix_plan *given)
{
	struct rpost_node_options options = stress_options();
	uint64_t started_ns = now_ns();
	uint32_t count = 0;
	struct crew crew;

	plan = *given;
	options.on_dead_letter = plan.on_dead_letter;
	struct rpost_node *node = stress_open(&options);

	do {
		begin_life(node, count);
		if (count == 0)
			crew_start(&crew, plan.threads, send_all);
		nap(scramble(count) % RPOST_MICROSECONDS(500));
		REQUIRE_OK(plan.end(count));
	} while (++count < LIVES_MAX &&
		 stress_continues(started_ns, plan.duration_ns, plan.has_seen_all()));
	stopping = true;
	crew_join(&crew);
	REQUIRE_OK(rpost_node_close(node));
	return count;
}
