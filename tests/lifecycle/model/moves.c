/* Chooses the next move, for a plain thread or for an endpoint's callback. */
#include "records.h"

#define CROWD 6

enum move {
	SPAWN,
	TELL,
	BURST,
	ASK,
	START,
	PAUSE,
	CLOSE,
	ABORT,
	FINISH_STOP,
	RESUME,
	SCHEDULE,
	CANCEL_TIMER,
	WATCH,
	USE_TOKEN,
	POLL,
	SHUT_DOWN,
	MOVES
};

static enum move pick_move(struct model *model)
{
	static const uint32_t weights[MOVES] = {
		[SPAWN] = 14,  [TELL] = 30,	  [BURST] = 4,	   [ASK] = 50,
		[START] = 16,  [PAUSE] = 6,	  [CLOSE] = 5,	   [ABORT] = 2,
		[RESUME] = 10, [FINISH_STOP] = 4, [SCHEDULE] = 10, [CANCEL_TIMER] = 6,
		[WATCH] = 6,   [USE_TOKEN] = 8,	  [POLL] = 8,	   [SHUT_DOWN] = 1,
	};
	uint32_t total = 0;
	enum move move = 0;

	for (size_t i = 0; i < MOVES; i++)
		total += weights[i];
	for (uint32_t left = draw(model, total); left >= weights[move]; move++)
		left -= weights[move];
	return move;
}

/* One of the last `span` of `count` records. */
static uint32_t pick_recent(struct model *model, uint32_t count, uint32_t span)
{
	return count == 0 ? 0 : count - 1 - draw(model, count < span ? count : span);
}

struct member *pick_member(struct model *model)
{
	uint32_t count = used(&model->member_count, MEMBERS_MAX);
	struct member *found = NULL;

	for (int tries = 0; tries < 4 && (!found || PEEK(found->destroys) > 0); tries++) {
		struct member *member =
			&model->members[pick_recent(model, count, (uint32_t)CROWD << tries)];

		if (member->is_registered)
			found = member;
	}
	return found;
}

static void command(struct member *member, int (*call)(struct rpost_ref), enum sighting sighting)
{
	saw_if(PEEK(member->destroys) == 0, sighting);
	EXPECT(member->model, member, call(member->refs[member->node]) == 0);
}

static void watch(struct rpost_endpoint *watcher, const struct member *watched)
{
	struct member *member = rpost_state(watcher);
	struct rpost_ref ref = watched->refs[member->node];

	(void)(draw(member->model, 4) ? rpost_watch(watcher, ref) : rpost_unwatch(watcher, ref));
}

static void shut_down(struct model *model, uint32_t node)
{
	if (!model->may_shut_down || PEEK(model->letter_count) < 30)
		return;
	saw(SAW_SHUTDOWN);
	model_shut_down(model, node);
}

static void tend_letters(struct model *model, enum move move)
{
	uint32_t count = used(&model->letter_count, LETTERS_MAX);

	for (uint32_t i = pick_recent(model, count, 40); i < count; i++)
		if (move == USE_TOKEN)
			letter_use_token(&model->letters[i]);
		else
			letter_poll(&model->letters[i], draw(model, 16) == 0);
}

void make_move(struct model *model, struct rpost_endpoint *mover)
{
	struct member *member = pick_member(model);
	enum move move = member ? pick_move(model) : SPAWN;

	switch (move) {
	case SPAWN:
		member_spawn(model, mover);
		break;
	case TELL:
	case ASK:
		letter_send(model, mover, member, move == ASK);
		break;
	case BURST:
		for (uint32_t left = draw(model, 24); left > 0; left--)
			letter_send(model, mover, member, draw(model, 3) == 0);
		break;
	case START:
		command(member, rpost_start, SAW_START);
		break;
	case PAUSE:
		command(member, rpost_pause, SAW_PAUSE);
		atomic_store_explicit(&member->needs_start, true, memory_order_release);
		break;
	case CLOSE:
		command(member, rpost_stop, SAW_CLOSE);
		POKE(member->must_end, true);
		break;
	case ABORT:
		command(member, rpost_abort, SAW_ABORT);
		POKE(member->must_end, true);
		break;
	case FINISH_STOP:
		member_finish_stop(member);
		break;
	case RESUME:
		member_resume(member);
		break;
	case SCHEDULE:
		job_schedule(member);
		break;
	case CANCEL_TIMER:
		job_cancel(&model->jobs[pick_recent(model, used(&model->job_count, JOBS_MAX), 4)]);
		break;
	case WATCH:
		if (mover)
			watch(mover, member);
		break;
	case USE_TOKEN:
	case POLL:
		tend_letters(model, move);
		break;
	default:
		shut_down(model, member->node);
	}
}
