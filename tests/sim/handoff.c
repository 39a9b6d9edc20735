/* A tell that is handed straight to an endpoint of the same core keeps its place in line. */
#include <semaphore.h>

#include "endpoint/endpoint.h"
#include "world.h"

static struct rpost_sim *world;
static struct rpost_node *node;
static struct witness witness;
static struct rpost_ref sender;
static struct rpost_ref receiver;
static bool holds;

/* A message is noted as its type, and each other callback of the receiver as a sign of its own. */
static char story[16];

static void note(char event)
{
	cr_assert_lt(strlen(story), sizeof(story) - 1);
	story[strlen(story)] = event;
}

static int receive(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	cr_assert_eq(message->size, sizeof(uint64_t));
	cr_assert_eq(*(const uint64_t *)message->data, message->type);
	if (holds)
		return rpost_hold(message, RPOST_FOREVER);
	note((char)message->type);
	return message->type == 'F' ? -EIO : 0;
}

static int note_stop(struct rpost_endpoint *self)
{
	(void)self;
	note('.');
	return 0;
}

static void note_restart(struct rpost_endpoint *self, int failure)
{
	(void)self;
	(void)failure;
	note('^');
}

static void note_death(struct rpost_endpoint *self, struct rpost_ref ref, int reason)
{
	(void)self;
	(void)ref;
	(void)reason;
	note('+');
}

static int note_task(struct rpost_endpoint *self, void *context)
{
	(void)self;
	(void)context;
	note('*');
	return 0;
}

static int watch_sender(struct rpost_endpoint *self, void *context)
{
	(void)context;
	return rpost_watch(self, sender);
}

static int spawn_receiver(struct rpost_endpoint *self)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	options.core = 1;
	options.on_message = receive;
	options.on_stop = note_stop;
	options.on_restart = note_restart;
	options.on_terminated = note_death;
	return rpost_spawn_child(self, "receiver", &options, &receiver, NULL);
}

static void settle(void)
{
	rpost_sim_run(world, 100 * MILLISECOND);
}

static void open_scene(void)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	world = world_open(1);
	node = world_add(world, SERVER, 1, &witness, NULL);
	options.core = 1;
	cr_assert_eq(rpost_spawn(node, "sender", &options, &sender, NULL), 0);
	options.on_start = spawn_receiver;
	options.supervision.directive = RPOST_RESTART;
	cr_assert_eq(rpost_spawn(node, "parent", &options, NULL, NULL), 0);
	settle();
}

static void close_scene(void)
{
	rpost_sim_close(world);
}

TestSuite(handoff, .init = open_scene, .fini = close_scene);

static void tell(struct rpost_endpoint *self, uint32_t type)
{
	bool was_free = !self->shard->handoff.to;

	cr_assert_eq(rpost_tell(receiver, type, &(uint64_t){ type }, 8), 0);
	cr_assert_eq(was_free && self->shard->handoff.to, type < 'a', "%c went the other way",
		     type);
}

static void tell_by_draft(uint32_t type)
{
	struct rpost_draft draft;

	cr_assert_eq(rpost_reserve(receiver, type, 8, &draft), 0);
	*(uint64_t *)draft.data = type;
	cr_assert_eq(rpost_draft_commit(&draft, 8), 0);
}

/* A capital letter is a tell that must be handed off, and a small one a tell that must not. */
static int act(struct rpost_endpoint *self, void *context)
{
	for (const char *step = context; *step; step++) {
		if (*step == '*')
			cr_assert_eq(rpost_schedule_now(receiver, note_task, NULL), 0);
		else if (*step == '.')
			rpost_stop(receiver);
		else if (*step == '!')
			rpost_abort(receiver);
		else if (*step == '|')
			rpost_pause(receiver);
		else if (*step == '+')
			rpost_stop(sender);
		else if (*step == '$')
			rpost_node_shutdown(node);
		else if (*step == '1')
			tell_by_draft('1');
		else
			tell(self, (uint32_t)*step);
	}
	return 0;
}

/* In one callback of the sender. */
static void play(const char *steps, const char *expected)
{
	cr_assert_eq(rpost_schedule_now(sender, act, (void *)steps), 0);
	settle();
	cr_assert_str_eq(story, expected, "%s gave %s", steps, story);
}

Test(handoff, keeps_its_order_among_tells_drafts_and_tasks)
{
	const char *const plays[] = { "Abc", "A1b", "1ab", "A*b", "*ab" };

	for (size_t i = 0; i < count_of(plays); i++) {
		memset(story, 0, sizeof(story));
		play(plays[i], plays[i]);
	}
}

Test(handoff, is_handled_before_a_stop_that_follows)
{
	play("Ab.", "Ab.");
	cr_assert_eq(witness.dead_letters, 0);
}

Test(handoff, is_handled_before_its_node_closes)
{
	play("Ab$", "Ab.");
	cr_assert_eq(witness.dead_letters, 0);
}

Test(handoff, is_a_dead_letter_once_after_an_abort)
{
	play("A!", ".");
	cr_assert_eq(witness.dead_letters, 1);
}

Test(handoff, waits_first_in_line_through_a_pause)
{
	play("Ab|c", "");
	rpost_start(receiver);
	play("", "Abc");
}

Test(handoff, is_not_made_to_a_paused_endpoint)
{
	play("|", "");
	play("a", "");
	rpost_start(receiver);
	play("", "a");
}

Test(handoff, that_is_held_is_not_overtaken)
{
	holds = true;
	play("A", "");
	holds = false;
	play("b", "");
	rpost_retry_held(receiver);
	play("", "Ab");
}

Test(handoff, that_fails_restarts_the_endpoint_before_the_next_message)
{
	play("Fb", "F^b");
}

Test(handoff, comes_before_the_notice_of_its_senders_death)
{
	cr_assert_eq(rpost_schedule_now(receiver, watch_sender, NULL), 0);
	settle();
	play("A+", "A+");
}

static struct rpost_ref relays[2];
static uint64_t hops_left = 1000;
static uint32_t handed_on;

static int relay(struct rpost_endpoint *self, const struct rpost_message *message)
{
	const uint64_t next = --hops_left;

	if (next > 0) {
		cr_assert_eq(rpost_tell(relays[next % 2], 0, &next, sizeof(next)), 0);
		handed_on += self->shard->handoff.to != NULL;
	}
	cr_assert_eq(*(const uint64_t *)message->data, next + 1);
	return 0;
}

Test(handoff, leaves_the_bytes_of_a_handler_that_hands_on)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	options.core = 1;
	options.on_message = relay;
	cr_assert_eq(rpost_spawn(node, "even", &options, &relays[0], NULL), 0);
	cr_assert_eq(rpost_spawn(node, "odd", &options, &relays[1], NULL), 0);
	settle();
	cr_assert_eq(rpost_tell(relays[0], 0, &hops_left, sizeof(hops_left)), 0);
	settle();
	cr_assert_eq(hops_left, 0);
	cr_assert_gt(handed_on, 400);
}

static sem_t told;
static bool went_by_inbox;

/* A blocking handler runs beside its core, so the mailbox may pass to a plain endpoint between one
 * look and the next. This shows it the `attention` that it would then find. */
static int tell_as_the_slot_is_reused(struct rpost_endpoint *self, void *context)
{
	struct mailbox *mailbox = receiver.mailbox;
	struct mpsc *mpsc = &mailbox->inbox.mpsc;

	(void)self;
	(void)context;
	while (!rpost_is_running(receiver) ||
	       !mpsc_is_open_and_idle(mpsc, id_generation(receiver.id)))
		sched_yield();
	uint64_t position = claim_position(mpsc->claim);
	uint32_t attention = atomic_exchange(&mailbox->attention, 0);

	went_by_inbox = rpost_tell(receiver, 0, &position, 8) == 0 &&
			claim_position(mpsc->claim) != position;
	atomic_fetch_or(&mailbox->attention, attention);
	return sem_post(&told);
}

Test(blocking_handoff, is_never_made, .timeout = 120)
{
	struct rpost_node_options node_options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	sem_init(&told, 0, 0);
	options.placement = RPOST_BLOCKING;
	cr_assert_eq(rpost_node_open(&node_options, &node, NULL), 0);
	cr_assert_eq(rpost_spawn(node, "receiver", &options, &receiver, NULL), 0);
	cr_assert_eq(rpost_spawn(node, "sender", &options, &sender, NULL), 0);
	cr_assert_eq(rpost_schedule_now(sender, tell_as_the_slot_is_reused, NULL), 0);
	cr_assert_eq(sem_wait(&told), 0);
	cr_assert(went_by_inbox);
	cr_assert_eq(rpost_node_close(node), 0);
}
