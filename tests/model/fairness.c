/* Endpoints that keep each other, or themselves, busy. */
#include "model.h"

/* More than the queues of any path hold. */
#define ASKS 20000

struct rival {
	struct rpost_ref local;
	struct rpost_ref other;
	atomic_uint asked, answered, failed;
	atomic_bool was_refused;
};

static void count_answer(struct rpost_endpoint *self, const struct rpost_result *result,
			 void *context)
{
	struct rival *rival = context;

	(void)self;
	rival->failed += result->status != 0;
	rival->answered++;
}

static void ask_until_refused(struct rpost_endpoint *self, struct rpost_ref to)
{
	static const char data[FILL_SIZE];
	struct rival *rival = rpost_state(self);

	for (; rival->asked < ASKS; rival->asked++) {
		int status = rpost_ask(to, 0, data, sizeof(data), 0, count_answer, rival);

		if (status != 0) {
			rival->failed += status != -EAGAIN;
			rival->was_refused = true;
			return;
		}
	}
}

static int fill_other_and_pause(struct rpost_endpoint *self)
{
	const struct rival *rival = rpost_state(self);
	int status = rpost_pause(rpost_self(self));

	ask_until_refused(self, rival->other);
	return status;
}

static int answer(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	return rpost_reply(message, message->data, message->size);
}

static struct rival *rival_spawn(const struct site *site, const char *name, uint32_t core)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rival *rival = rig_allocate(sizeof(*rival));

	options.state = rival;
	options.core = core;
	options.inbox_bytes = 4 * KIB;
	options.explicit_start = true;
	options.on_start = fill_other_and_pause;
	options.on_message = answer;
	options.on_writable = ask_until_refused;
	CHECK_OK(rpost_spawn(site->node, name, &options, &rival->local, NULL));
	return rival;
}

EndpointTest(fairness, two_that_ask_each_other_with_full_inboxes_do_not_deadlock)
{
	struct rival *left = rival_spawn(rig.home, "left", 1);
	struct rival *right = rival_spawn(rig.away, "right", rig.sender->core);

	left->other = site_connect(rig.home, site_address(rig.away, "right"));
	right->other = site_connect(rig.away, site_address(rig.home, "left"));
	CHECK_OK(rpost_start(left->local));
	CHECK_OK(rpost_start(right->local));
	AWAIT(left->was_refused && right->was_refused);
	settle();
	CHECK(left->asked < ASKS && right->asked < ASKS);
	CHECK_EQ(left->answered + right->answered, 0);
	CHECK_OK(rpost_start(left->local));
	CHECK_OK(rpost_start(right->local));
	AWAIT(left->answered == ASKS && right->answered == ASKS);
	CHECK_EQ(left->failed + right->failed, 0);
}

/* Keeps the inbox of `next` full. */
static int tell_next_twice(struct probe *probe, const struct rpost_message *message)
{
	(void)rpost_tell(probe->next, message->type, NULL, 0);
	(void)rpost_tell(probe->next, message->type, NULL, 0);
	return 0;
}

static int run_again(struct rpost_endpoint *self, void *runs)
{
	++*(atomic_uint *)runs;
	return rpost_schedule_now(rpost_self(self), run_again, runs);
}

static int set_flag(struct rpost_endpoint *self, void *flag)
{
	(void)self;
	*(atomic_bool *)flag = true;
	return 0;
}

PathTest(fairness, endless_messages_and_tasks_starve_no_endpoint_and_no_timer)
{
	struct probe *restless[] = { PROBE(.act = tell_next_twice), PROBE(.act = tell_next_twice),
				     PROBE(.act = tell_next_twice), PROBE() };
	struct probe *other = PROBE();
	struct rpost_task timer = RPOST_TASK_INIT;
	static atomic_bool has_fired;
	static atomic_uint runs;

	restless[0]->next = restless[0]->local;
	restless[1]->next = restless[2]->local;
	restless[2]->next = restless[1]->local;
	CHECK_OK(rig_tell(restless[0]->ref, 0));
	CHECK_OK(rig_tell(restless[1]->ref, 0));
	CHECK_OK(rpost_schedule_now(restless[3]->local, run_again, &runs));
	AWAIT(restless[0]->handled > 5000 && restless[2]->handled > 5000 && runs > 100);
	rig_expect_echo(other->ref, 100 * KIB);
	rig_expect_echo(restless[3]->ref, 8);
	timer.run = set_flag;
	timer.context = &has_fired;
	timer.delay_ns = RPOST_MILLISECONDS(1);
	CHECK_OK(rpost_schedule(restless[0]->local, &timer, NULL));
	AWAIT(has_fired);
	for (size_t i = 0; i < COUNT_OF(restless); i++)
		end_endpoint(restless[i]->local);
}
