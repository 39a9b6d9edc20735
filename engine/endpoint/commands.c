/* Steering a local endpoint from any thread. What senders must see at once, such as a refusal,
 * takes effect here under the lock; the rest is a signal that the endpoint's core acts on. */
#include "lifecycle.h"

static void set_paused(struct rpost_endpoint *endpoint, bool is_paused)
{
	struct mailbox *mailbox = endpoint->mailbox;

	if (is_paused)
		atomic_fetch_or(&mailbox->attention, ATTEND_PAUSE);
	else
		atomic_fetch_and(&mailbox->attention, ~(uint32_t)ATTEND_PAUSE);
	if (endpoint->traits->refuse_until_started)
		mailbox_set_gate(mailbox, is_paused);
	mailbox_signal(mailbox, SIGNAL_COMMAND);
}

void endpoint_close(struct rpost_endpoint *endpoint, int reason)
{
	if (endpoint->orders & ORDER_CLOSE)
		return;
	if (!(endpoint->orders & ORDER_START))
		mailbox_discard(endpoint->mailbox, reason);
	else if (!endpoint->traits->serve_while_stopping)
		mailbox_refuse(endpoint->mailbox, reason);
	endpoint->orders |= ORDER_CLOSE;
	endpoint->annex->close_marker =
		(struct parcel){ .letter.kind = LETTER_CLOSE, .waits_for_channels = true };
	mailbox_add_arrival(endpoint->mailbox, &endpoint->annex->close_marker);
	set_paused(endpoint, false);
}

void endpoint_abort(struct rpost_endpoint *endpoint, int reason)
{
	mailbox_discard(endpoint->mailbox, reason);
	endpoint_close(endpoint, reason);
}

void endpoint_note_stop(struct rpost_endpoint *endpoint, int status)
{
	endpoint->orders |= ORDER_FINISH;
	if (status < 0 && !endpoint->cause)
		endpoint->cause = status;
	if (status < 0 && !endpoint->dispatcher->stop_status)
		endpoint->dispatcher->stop_status = status;
}

enum command {
	COMMAND_START,
	COMMAND_PAUSE,
	COMMAND_RESUME,
	COMMAND_CLOSE,
	COMMAND_ABORT,
};

static int command(struct rpost_ref ref, enum command command)
{
	if (!ref_is_local_endpoint(ref))
		return -EINVAL;
	struct rpost_endpoint *endpoint = endpoint_lock(ref);

	if (!endpoint)
		return 0;
	if (command == COMMAND_ABORT) {
		endpoint_abort(endpoint, -ENOENT);
	} else if (command == COMMAND_CLOSE) {
		endpoint_close(endpoint, -ENOENT);
	} else if (command == COMMAND_RESUME) {
		mailbox_signal(endpoint->mailbox, SIGNAL_RESUME);
	} else if (!(endpoint->orders & ORDER_CLOSE)) {
		endpoint->orders |= command == COMMAND_START ? ORDER_START : 0;
		set_paused(endpoint, command == COMMAND_PAUSE);
	}
	dispatcher_unlock(endpoint->dispatcher);
	return 0;
}

int rpost_start(struct rpost_ref ref)
{
	return command(ref, COMMAND_START);
}

int rpost_pause(struct rpost_ref ref)
{
	return command(ref, COMMAND_PAUSE);
}

int rpost_retry_held(struct rpost_ref ref)
{
	return command(ref, COMMAND_RESUME);
}

int rpost_stop(struct rpost_ref ref)
{
	return command(ref, COMMAND_CLOSE);
}

int rpost_abort(struct rpost_ref ref)
{
	return command(ref, COMMAND_ABORT);
}

int rpost_finish_stop(struct rpost_ref ref, int status)
{
	if (!ref_is_local_endpoint(ref) || status > 0)
		return -EINVAL;
	struct rpost_endpoint *endpoint = endpoint_lock(ref);

	if (!endpoint)
		return 0;
	bool is_put_off = endpoint->is_put_off;

	if (is_put_off && !(endpoint->orders & ORDER_FINISH) && !endpoint->mailbox->discard) {
		endpoint_note_stop(endpoint, status);
		mailbox_discard(endpoint->mailbox, -ENOENT);
	}
	dispatcher_unlock(endpoint->dispatcher);
	return is_put_off ? 0 : -EINVAL;
}

bool rpost_is_running(struct rpost_ref ref)
{
	struct rpost_endpoint *endpoint = endpoint_lock(ref);

	if (!endpoint)
		return false;
	bool is_running = endpoint->is_serving && !(endpoint->mailbox->attention & ATTEND_PAUSE);

	dispatcher_unlock(endpoint->dispatcher);
	return is_running;
}
