/* The senders: endpoints and the plain thread, which find a sink, send to it in bursts, and find it
 * again when their ref has failed. After the healing each must have one more ask answered. */
#include <stdio.h>

#include "state.h"

#define RETRY_NS (100 * MICROSECOND)

static void advance(struct stream *stream);

static bool is_plain(const struct stream *stream)
{
	return !stream->self.mailbox;
}

static int on_timer(struct rpost_endpoint *self, void *context)
{
	struct stream *stream = rpost_state(self);

	(void)context;
	stream->is_waiting = false;
	advance(stream);
	return 0;
}

static void rest(struct stream *stream, uint64_t delay_ns)
{
	struct rpost_task task = RPOST_TASK_INIT;

	stream->due_ns = now() + delay_ns;
	if (is_plain(stream))
		return;
	task.run = on_timer;
	task.delay_ns = delay_ns;
	stream->is_waiting = true;
	check(rpost_schedule(stream->self, &task, &stream->timer) == 0 || stream->life->is_closing,
	      "an endpoint can set a timer");
}

static void back_off(struct stream *stream)
{
	check(storm.climate != MILD || stream->life->is_closing,
	      "under mild faults no lookup or send fails");
	rest(stream, RETRY_NS << MIN(stream->failures, 10));
	stream->failures++;
}

static void take_ref(struct stream *stream, const struct rpost_result *result)
{
	note((uint64_t)(stream - storm.streams), (uint64_t)result->status);
	stream->is_waiting = false;
	if (result->status < 0) {
		back_off(stream);
		return;
	}
	stream->to = result->ref;
	if (stream->wants_channel &&
	    rpost_channel_open(stream->to, 256U << draw(6), &stream->channel) < 0)
		stream->channel = NULL;
	rest(stream, 0);
}

static void on_found(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	(void)context;
	take_ref(rpost_state(self), result);
}

static void look_up(struct stream *stream)
{
	/* In a mild run the first nodes look for the others before those are open. */
	uint32_t flags = storm.climate == MILD || one_in(2) ? RPOST_LOOKUP_RETRY : 0;
	uint64_t timeout_ns = storm.climate == MILD ? 0 : storm.liveness_ns;
	int status = is_plain(stream)
			     ? rpost_lookup_future(stream->life->node, stream->address, NULL, flags,
						   timeout_ns, &stream->lookup, NULL)
			     : rpost_lookup(stream->address, NULL, flags, timeout_ns, on_found,
					    NULL, NULL);

	stream->is_waiting = status == 0;
	if (status == -EAGAIN || status == -ENOBUFS)
		rest(stream, RETRY_NS);
	else if (status < 0)
		back_off(stream);
}

static void take_refusal(struct stream *stream, int status)
{
	if (status == -EAGAIN || status == -ENOTCONN || (status == -ENOBUFS && is_plain(stream))) {
		stream->is_refused = !is_plain(stream);
		storm.totals->refused++;
		return;
	}
	check(status == -ENOENT || status == -ECONNRESET || status == -ESHUTDOWN ||
		      storm.is_damaged,
	      "a send is refused only for a reason that is documented");
	if (!stream->is_by_name) {
		rpost_channel_close(stream->channel);
		rpost_ref_release(stream->to);
		stream->channel = NULL;
		stream->to = (struct rpost_ref){ 0 };
	}
	back_off(stream);
}

static int send_burst(struct stream *stream)
{
	for (uint32_t burst = 1 + draw(storm.burst_max); burst > 0 && stream->left > 0; burst--) {
		int status = send_next(stream, false);

		if (status < 0)
			return status;
		stream->left--;
	}
	if (stream->left > 0)
		rest(stream, storm.is_healed ? 0 : draw_skewed(2 * storm.duration_ns));
	return 0;
}

/* As if the ref had come in a message. False if there is none to have. */
static bool unpack(struct stream *stream)
{
	const struct life *life = stream->target->life;
	struct rpost_result found = { 0 };
	struct rpost_packed_ref packed;

	if (!life || !life->sinks[stream->sink_index].is_running ||
	    rpost_ref_pack(life->sinks[stream->sink_index].ref, &packed) < 0)
		return false;
	found.status = rpost_ref_unpack(stream->life->node, &packed, &found.ref);
	storm.totals->unpacked++;
	take_ref(stream, &found);
	return true;
}

static void begin_leg(struct stream *stream)
{
	stream->leg++;
	stream->leg_start_ns = now();
	stream->last_sent = NULL;
	if (!one_in(4) || !unpack(stream))
		look_up(stream);
}

static void advance(struct stream *stream)
{
	int status = 0;

	if (stream->is_waiting || stream->is_refused || stream->is_proving || stream->is_proved ||
	    stream->life->is_closing)
		return;
	if (!stream->to.mailbox) {
		begin_leg(stream);
		return;
	}
	if (stream->left > 0)
		status = send_burst(stream);
	if (status == 0 && stream->left == 0 && storm.is_healed) {
		status = send_next(stream, true);
		stream->is_proving = status == 0;
	}
	if (status < 0)
		take_refusal(stream, status);
}

void stream_end_proof(struct stream *stream, bool has_succeeded)
{
	stream->is_proving = false;
	stream->is_proved = has_succeeded;
	storm.totals->proofs_of_progress += has_succeeded;
	if (!has_succeeded)
		back_off(stream);
}

static void on_writable(struct rpost_endpoint *self, struct rpost_ref ref)
{
	struct stream *stream = rpost_state(self);

	(void)ref;
	note((uint64_t)(stream - storm.streams), 1);
	stream->is_refused = false;
	advance(stream);
}

static int on_start(struct rpost_endpoint *self)
{
	advance(rpost_state(self));
	return 0;
}

static void open_stream(struct life *life)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct stream *stream = &storm.streams[storm.stream_count++];
	struct host *target = &storm.hosts[draw(storm.host_count)];
	char name[16];

	/* Mostly another node. The first always listens. */
	if (target == life->host && !one_in(4))
		target = &storm.hosts[(uint32_t)(target - storm.hosts + 1) % storm.host_count];
	if (target->sink_count == 0)
		target = storm.hosts;
	*stream = (struct stream){ .life = life, .target = target, .left = 1 + draw(storm.quota) };
	stream->left = MIN(stream->left, MESSAGES_MAX / 2 - storm.planned_count);
	storm.planned_count += stream->left;
	stream->sink_index = draw(host_endpoint_count(target));
	stream->is_relayed = stream->sink_index == target->sink_count;
	(void)snprintf(stream->address, sizeof(stream->address), "ringpost://%s/%c",
		       target->address, (char)('a' + stream->sink_index));
	stream->is_by_name = one_in(6);
	life->has_by_name_ref |= stream->is_by_name;
	stream->wants_channel = !stream->is_by_name && one_in(5);
	if (stream->is_by_name)
		check(rpost_ref_by_name(life->node, stream->address, NULL, &stream->to, NULL) == 0,
		      "a by-name ref can be made");
	if (one_in(3))
		return;
	(void)snprintf(name, sizeof(name), "sender%u", storm.stream_count);
	options.state = stream;
	options.on_start = on_start;
	options.on_writable = on_writable;
	endpoint_spawn_anywhere(life, name, &options, &stream->self);
}

void streams_open(struct life *life)
{
	for (uint32_t i = 0; i < storm.streams_per_life && storm.stream_count < STREAMS_MAX; i++)
		open_stream(life);
}

void streams_tend(void)
{
	for (uint32_t i = 0; i < storm.stream_count; i++) {
		struct stream *stream = &storm.streams[i];
		struct rpost_future *lookup = stream->lookup;

		if (!is_plain(stream) || stream->life->is_closing)
			continue;
		if (lookup && rpost_future_poll(lookup)) {
			stream->lookup = NULL;
			take_ref(stream, rpost_future_poll(lookup));
			rpost_future_release(lookup);
		} else if (now() >= stream->due_ns) {
			advance(stream);
		}
	}
}

/* At the healing. One that rests until much later is called back early. */
void streams_wake(void)
{
	for (uint32_t i = 0; i < storm.stream_count; i++) {
		struct stream *stream = &storm.streams[i];

		if (is_plain(stream))
			stream->due_ns = 0;
		else if (!stream->life->is_closing &&
			 (!stream->is_waiting || rpost_timer_cancel(stream->timer) == 0))
			rest(stream, 0);
	}
}

bool streams_are_proved(void)
{
	for (uint32_t i = 0; i < storm.stream_count; i++)
		if (!storm.streams[i].is_proved && !storm.streams[i].life->is_closing)
			return false;
	return true;
}
