#include "handle.h"

#include "lifecycle.h"
#include "task.h"
#include "watch.h"

void endpoint_settle(struct rpost_endpoint *endpoint, struct letter *letter, int status)
{
	letter_fail(endpoint->shard, letter,
		    &(struct answer){ .status = status < 0 ? -EREMOTEIO : -ENOMSG,
				      .code = MIN(status, 0),
				      .may_have_run = true });
	letter->is_settled = true;
	if (status >= 0)
		return;
	struct letter shown = *letter;

	/* The handler may have freed the bytes that it took. */
	if (letter->changes_hands)
		shown.message = (struct rpost_message){ &shown, 0, letter->message.type,
							letter->message.is_ask };
	lifecycle_fail(endpoint, status, letter->changes_hands ? &shown.message : &letter->message);
}

int endpoint_check_fence(const struct rpost_endpoint *endpoint, struct rpost_fence fence)
{
	if (!endpoint->traits->fenced)
		return 0;
	if (!fence_is_set(endpoint->fence))
		return -ENOKEY;
	if (!fence_is_set(fence))
		return -EACCES;
	return fence.high == endpoint->fence.high && fence.low == endpoint->fence.low
		       ? 0
		       : -EKEYREJECTED;
}

bool endpoint_must_leave(struct rpost_endpoint *endpoint, const struct letter *letter)
{
	struct mailbox *mailbox = endpoint->mailbox;
	bool follows_messages = letter->kind == LETTER_CLOSE || letter->kind == LETTER_NOTICE ||
				letter->kind == LETTER_PEER_EVENT;

	/* Something may have been put in line ahead of this letter. */
	if ((mailbox->attention & ATTEND_ARRIVAL) && !letter->is_from_backlog) {
		mailboxes_heed(&endpoint->shard->on_signal);
		if (mailbox_backlog_is_due(mailbox))
			return true;
	}
	endpoint->is_stuck =
		(follows_messages && endpoint->inflows_waiting > 0) ||
		(!mailbox->discard && (mailbox->attention & (ATTEND_HALT | ATTEND_PAUSE)));
	return endpoint->is_stuck;
}

static int reason_to_bury(const struct rpost_endpoint *endpoint, const struct letter *letter)
{
	const struct terms *terms = letter->terms;
	int discard = endpoint->mailbox->discard;

	if (discard)
		return discard;
	if (terms && terms_have_expired(terms, endpoint->dispatcher))
		return -ETIMEDOUT;
	return endpoint_check_fence(endpoint, terms ? terms->fence : (struct rpost_fence){ 0 });
}

static void notify(struct rpost_endpoint *endpoint, const struct letter *letter)
{
	if (letter->kind == LETTER_NOTICE)
		watch_notify(endpoint, letter->parcel);
	else if (!endpoint->mailbox->discard)
		CALL_BACK(endpoint, endpoint->traits->on_peer(endpoint, letter->message.data));
}

enum verdict endpoint_handle_carefully(struct rpost_endpoint *endpoint, struct letter *letter)
{
	int reason;

	if (endpoint_must_leave(endpoint, letter))
		return VERDICT_LEFT;
	switch (letter->kind) {
	case LETTER_MESSAGE:
		reason = reason_to_bury(endpoint, letter);
		if (reason == 0)
			return endpoint_run_handler(endpoint, letter, true);
		letter_bury(endpoint->shard, rpost_self(endpoint), letter, reason);
		return VERDICT_TAKEN;
	case LETTER_CLOSE:
		endpoint->has_reached_close = true;
		lifecycle_review(endpoint);
		return VERDICT_TAKEN_LAST;
	case LETTER_TASK:
		task_take(endpoint, letter_keep(letter));
		return VERDICT_TAKEN;
	default:
		notify(endpoint, letter);
		return VERDICT_TAKEN;
	}
}

void endpoint_put_back(struct rpost_endpoint *endpoint, struct parcel *parcel)
{
	struct mailbox *mailbox = endpoint->mailbox;

	mailbox_prepend(mailbox, parcel);
	/* The backlog is read with the inbox, which must come before the letter's own channel. */
	mailbox->next_source = &mailbox->channels;
}

static struct parcel *take_held(struct rpost_endpoint *endpoint)
{
	struct parcel *parcel = endpoint->held;

	endpoint->held = NULL;
	timer_disarm(&endpoint->shard->core.timers, &endpoint->annex->hold_timer);
	lifecycle_review(endpoint);
	return parcel;
}

void endpoint_resume(struct rpost_endpoint *endpoint)
{
	if (!crew_defer_resume(endpoint) && endpoint->held)
		endpoint_put_back(endpoint, take_held(endpoint));
}

void endpoint_expire_hold(struct rpost_endpoint *endpoint)
{
	if (crew_defer_resume(endpoint))
		return;
	struct parcel *parcel = take_held(endpoint);

	letter_bury(endpoint->shard, rpost_self(endpoint), &parcel->letter, -ETIMEDOUT);
	parcel_free(parcel);
}

static void expire(struct timer *timer)
{
	endpoint_expire_hold(container_of(timer, struct annex, hold_timer)->holder);
}

void endpoint_hold(struct rpost_endpoint *endpoint, struct parcel *parcel)
{
	struct annex *annex = endpoint->annex;

	endpoint->held = parcel;
	annex->holder = endpoint;
	timer_init(&annex->hold_timer, expire);
	timer_arm(&endpoint->shard->core.timers, &annex->hold_timer, parcel->held_until_ns);
}

void endpoint_notify_writable(struct rpost_endpoint *endpoint, struct rpost_ref ref)
{
	endpoint_resume(endpoint);
	if (!endpoint->traits->on_writable)
		return;
	if (endpoint->crew) {
		crew_notify_writable(endpoint, ref);
		return;
	}
	if (!endpoint_takes_notices(endpoint))
		return;
	endpoint_enter(endpoint);
	endpoint_note_run(endpoint);
	endpoint->traits->on_writable(endpoint, ref);
	endpoint_enter(NULL);
}
