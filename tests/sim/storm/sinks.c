/* The endpoints that receive. Sinks hold some messages, and answer asks in each way that there is.
 * A relay forwards all to a
 * sink. */
#include <stdio.h>

#include "state.h"

static int answer(struct sink *sink, struct message *message, const struct rpost_message *arrived)
{
	struct life *life = sink->life;
	uint32_t kind = message->is_proof ? 100 : draw(100);

	message->response = kind < 4 ? RESPONSE_FAIL : kind < 6 ? RESPONSE_IGNORE : RESPONSE_REPLY;
	if (message->response == RESPONSE_FAIL)
		return rpost_fail(arrived, FAILURE_CODE, FAILURE_TEXT);
	if (message->response == RESPONSE_IGNORE)
		return 0;
	if (kind < 20 && life->kept_count < TOKENS_MAX &&
	    rpost_keep(arrived, &life->kept[life->kept_count].token) == 0) {
		life->kept[life->kept_count++].message = message;
		storm.totals->kept++;
		return 0;
	}
	return rpost_reply(arrived, reply_of(message), message->reply_size);
}

/* So that more arrives before the core's next turn, while its inbox is half drained. */
static void dawdle(const struct sink *sink)
{
	uint64_t duration_ns = draw_skewed(MILLISECOND);

	rpost_sim_pause(storm.sim, sink->life->node, sink->core, duration_ns);
	sink->life->paused_ns += duration_ns;
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *arrived)
{
	struct sink *sink = rpost_state(self);
	struct message *message = ledger_identify(arrived);

	check(!rpost_sim_is_killing(storm.sim), "a killed node handles nothing more");
	if (!message)
		return 0;
	if (!storm.is_healed && one_in(storm.hold_odds)) {
		sink->is_holding = message->was_held = true;
		storm.totals->held++;
		return rpost_hold(arrived, is_wild() && one_in(2) ? 1 + draw_skewed(MILLISECOND)
								  : RPOST_FOREVER);
	}
	if (storm.has_slow_handlers && one_in(16))
		dawdle(sink);
	ledger_note_handled(message, sink);
	if (arrived->is_ask)
		check(answer(sink, message, arrived) == 0, "a handler can answer");
	return 0;
}

static int relay(struct rpost_endpoint *self, const struct rpost_message *arrived)
{
	struct sink *sink = rpost_state(self);
	struct message *message = ledger_identify(arrived);
	int status = rpost_forward(arrived, sink->life->onward);

	if (status == 0 && message) {
		check(!message->relay || storm.is_damaged, "a message is forwarded once");
		message->relay = sink->life;
		storm.totals->forwarded++;
	}
	if (status == 0)
		return 0;
	check(status == -EAGAIN || status == -ENOTCONN || status == -ENOBUFS ||
		      sink->life->is_closing || storm.is_damaged,
	      "a forward is refused only for a reason that is documented");
	/* After the other refusals a writable notice must end the hold. */
	sink->is_holding |= status == -ENOBUFS;
	return rpost_hold(arrived, RPOST_FOREVER);
}

static void on_destroy(void *state)
{
	struct sink *sink = state;

	sink->is_running = false;
}

static void open_sink(struct life *life, uint32_t index)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct sink *sink = &life->sinks[index];
	const char name[] = { (char)('a' + index), '\0' };

	*sink = (struct sink){ .life = life,
			       .generation = sink->generation + 1,
			       .is_running = true };
	options.state = sink;
	options.on_message = index < life->host->sink_count ? on_message : relay;
	options.on_destroy = on_destroy;
	endpoint_spawn_anywhere(life, name, &options, &sink->ref);
	sink->core =
		options.core ? options.core + life->host->has_no_shared_cpu : RPOST_SIM_EVERY_CORE;
}

void sinks_open(struct life *life)
{
	const struct host *onward = life->host->onward;
	char address[48];

	if (onward) {
		(void)snprintf(address, sizeof(address), "ringpost://%s/a", onward->address);
		check(rpost_ref_by_name(life->node, address, NULL, &life->onward, NULL) == 0,
		      "a by-name ref can be made");
		life->has_by_name_ref = true;
	}
	sinks_tend(life);
}

void sinks_tend(struct life *life)
{
	for (uint32_t i = 0; i < host_endpoint_count(life->host); i++) {
		struct sink *sink = &life->sinks[i];

		if (!sink->is_running && (!is_wild() || one_in(2)))
			open_sink(life, i);
		if (sink->is_paused && (storm.is_healed || one_in(2))) {
			sink->is_paused = false;
			rpost_start(sink->ref);
		} else if (!storm.is_healed && sink->is_running && one_in(40)) {
			sink->is_paused = rpost_pause(sink->ref) == 0;
			storm.totals->endpoint_pauses++;
		}
		if (sink->is_holding && (storm.is_healed || one_in(2))) {
			sink->is_holding = false;
			rpost_retry_held(sink->ref);
		}
	}
	while (life->kept_count > 0 && (storm.is_healed || !one_in(4))) {
		const struct kept_ask *kept = &life->kept[--life->kept_count];

		check(rpost_token_reply(kept->token, reply_of(kept->message),
					kept->message->reply_size) == 0,
		      "a token can be used once");
	}
}
