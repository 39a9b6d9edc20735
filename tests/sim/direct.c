/* Senders that pass an outbox of their own core by, taking turns at one stream. */
#include "endpoint/endpoint.h"
#include "pair.h"

#define SENDERS 2U
#define TARGETS 2U
#define BURSTS 300

/* Every message begins with this. */
struct label {
	uint64_t sender_id;
	uint32_t sender;
	uint32_t target;
};

static struct rpost_ref targets[TARGETS];
static uint32_t sent[SENDERS][TARGETS];
static uint32_t handled[SENDERS][TARGETS];
static uint32_t unanswered;
static uint32_t passed_by;
static struct sim_random choices;
static uint32_t numbers[] = { 0, 1 };

static uint32_t choose(uint32_t bound)
{
	return (uint32_t)(sim_random_next(&choices) % bound);
}

static int check(struct rpost_endpoint *self, const struct rpost_message *message)
{
	const struct label *label = message->data;

	cr_assert_eq(label->target, *(uint32_t *)rpost_state(self));
	cr_assert_eq(label->sender_id, container_of(message, struct letter, message)->sender);
	cr_assert_eq(message->type, handled[label->sender][label->target]++);
	cr_assert_eq(memcmp(label + 1, pattern(), message->size - sizeof(*label)), 0);
	return message->is_ask ? rpost_reply(message, label, sizeof(*label)) : 0;
}

static void take_result(struct rpost_endpoint *self, const struct rpost_result *result,
			void *context)
{
	(void)context;
	cr_assert_eq(result->status, 0, "%s", result->text);
	cr_assert_eq(((const struct label *)result->data)->sender_id, self->id);
	unanswered--;
}

static int send_somehow(struct rpost_ref to, uint32_t type, const void *bytes, size_t size)
{
	struct rpost_draft draft;
	uint32_t way = choose(8);
	int status;

	if (way > 2)
		return rpost_tell(to, type, bytes, size);
	if (way > 0) {
		status = rpost_ask(to, type, bytes, size, way * 10 * SECOND, take_result, NULL);
		unanswered += status == 0;
		return status;
	}
	status = rpost_reserve(to, type, size, &draft);
	if (status < 0)
		return status;
	memcpy(draft.data, bytes, size);
	return rpost_draft_commit(&draft, size);
}

static int send_burst(struct rpost_endpoint *self, void *context)
{
	static uint64_t words[40000 / 8];
	struct label label = { self->id, *(uint32_t *)rpost_state(self), choose(TARGETS) };

	(void)context;
	memcpy((uint8_t *)words + sizeof(label), pattern(), sizeof(words) - sizeof(label));
	for (uint32_t left = choose(30); left > 0; left--) {
		label.target ^= choose(8) == 0;
		const struct mailbox *outbox = targets[label.target].mailbox;
		uint32_t bound = choose(100) == 0 ? 39000 : choose(8) == 0 ? 2000 : 32;

		memcpy(words, &label, sizeof(label));
		int status = send_somehow(targets[label.target], sent[label.sender][label.target],
					  words, sizeof(label) + choose(bound));

		cr_assert(status == 0 || status == -EAGAIN);
		sent[label.sender][label.target] += status == 0;
		passed_by += status == 0 && mpsc_is_drained(&outbox->inbox.mpsc);
	}
	return 0;
}

static struct rpost_ref spawn(struct rpost_node *node, uint32_t number)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref ref;

	options.core = 1;
	options.on_message = check;
	options.state = &numbers[number];
	cr_assert_eq(rpost_spawn(node, number ? "b" : "a", &options, &ref, NULL), 0);
	return ref;
}

static void run_seed(uint64_t seed)
{
	pair_open(seed, 2, "2");
	struct rpost_ref senders[SENDERS] = { spawn(pair.client, 0), spawn(pair.client, 1) };

	choices = (struct sim_random){ seed };
	spawn(pair.server, 0);
	spawn(pair.server, 1);
	targets[0] = world_connect(pair.world, pair.client, AT(SERVER, "a"));
	targets[1] = world_connect(pair.world, pair.client, AT(SERVER, "b"));
	world_set_faults(pair.world,
			 (struct rpost_sim_faults){ .delay_ns = DELAY_NS, .loss = 0.02 });
	for (int burst = 0; burst < BURSTS; burst++) {
		cr_assert_eq(rpost_schedule_now(senders[choose(SENDERS)], send_burst, NULL), 0);
		/* The long rests let the stream's buffer be trimmed. */
		rpost_sim_run(pair.world, choose(50) == 0 ? 3 * SECOND : choose(100) * MICROSECOND);
	}
	rpost_sim_run(pair.world, 3 * SECOND);
	cr_assert_arr_eq(handled, sent, sizeof(sent));
	cr_assert_eq(unanswered, 0);
	cr_assert_gt(counters_of(pair.client).packets_resent, 0);
	pair_close();
}

Test(direct, each_message_keeps_its_sender_target_order_and_bytes)
{
	const struct seeds seeds = seeds_to_run(4);

	for (uint64_t seed = seeds.first; seed < seeds.end; seed++) {
		cr_log_info("seed %ju", (uintmax_t)seed);
		passed_by = 0;
		run_seed(seed);
		cr_assert_gt(passed_by, BURSTS);
	}
}
