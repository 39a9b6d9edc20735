/* One core's part of a load run: an endpoint that keeps a window of asks in flight and checks each
 * reply. Its callbacks own the run and its tally until on_stop. */
#include "run.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "payload.h"
#include "report.h"
#include "ticks.h"

/* Up to this size, checking or filling a message takes less time than reading the clock. */
#define SMALL_SIZE 128

static rpost_result_fn on_reply;

static enum cause cause_of(int status)
{
	switch (status) {
	case -EREMOTEIO:
		return CAUSE_HANDLER_FAILED;
	case -ENOMSG:
		return CAUSE_NO_REPLY;
	case -ETIMEDOUT:
		return CAUSE_TIMEOUT;
	case -ENOENT:
		return CAUSE_NO_ENDPOINT;
	case -ECONNRESET:
		return CAUSE_PEER_LOST;
	case -EMSGSIZE:
		return CAUSE_TOO_LARGE;
	default:
		return CAUSE_OTHER;
	}
}

static void end_all(struct run *run)
{
	run->draining = true;
	atomic_store(&run->shared->is_ending, true);
}

static void count_failure(struct run *run, enum cause cause, uint64_t number, const char *text)
{
	const struct deck *deck = &run->plan->deck;
	struct load_tally *tally = &run->tally;

	if (cause >= CAUSE_TIMEOUT)
		end_all(run);
	tally->failures[cause]++;
	if (tally->failed++ == 0)
		snprintf(tally->first_failure.text, sizeof(tally->first_failure.text),
			 "ask %" PRIu64 ", of %u bytes: %.900s", number + 1,
			 deck->cards[number % deck->count], text);
}

static void count_refusal(struct run *run, int status)
{
	count_failure(run, cause_of(status), run->number,
		      status == -EMSGSIZE ? "it is over a node's size limit; raise message_max at "
					    "both ends, such as with --set message_max=1GiB"
		      : status == -ENOENT ? "the endpoint has stopped"
					  : strerror(-status));
}

static void send_next(struct run *run, uint64_t since)
{
	const struct deck *deck = &run->plan->deck;
	struct flight *flight = run->free_flights;

	flight->number = run->number;
	flight->size = deck->cards[run->card];
	if (!run->filled)
		payload_fill(run->words, flight->size, flight->number);
	flight->since = run->plan->rate || flight->size <= SMALL_SIZE ? since : ticks_now();
	int status = rpost_ask(run->echo, 0, run->words, flight->size, 0, on_reply, flight);

	run->filled = status < 0;
	if (status == -EAGAIN) {
		run->blocked_since = ticks_now();
	} else if (status < 0) {
		count_refusal(run, status);
	} else {
		run->free_flights = flight->next_free;
		run->in_flight++;
		run->bytes_in_flight += flight->size;
		run->tally.sent++;
		run->number += run->plan->cores;
		for (run->card += run->plan->cores; run->card >= deck->count;)
			run->card -= deck->count;
		if (run->number >= run->plan->count)
			run->draining = true;
	}
}

static bool has_room(const struct run *run)
{
	return !run->draining && !run->blocked_since && run->free_flights &&
	       run->bytes_in_flight * run->plan->cores < LOAD_BYTES_IN_FLIGHT_MAX;
}

/* Comes back on the core's next turn. If the inbox is full, what fills it does the same. */
static void pace(struct run *run)
{
	if (!run->pacing)
		run->pacing = rpost_tell(run->self, COMMAND_PACE, "", 0) == 0;
}

/* Sends what is due and fits, and ends the run once all is sent and answered. */
static void advance(struct run *run, uint64_t now)
{
	/* Relaxed: the flag carries no data. */
	if (atomic_load_explicit(&run->shared->is_ending, memory_order_relaxed))
		run->draining = true;
	for (bool first = true; has_room(run); first = false) {
		if (!first)
			now = ticks_now();
		uint64_t due =
			run->plan->rate
				? run->began + (uint64_t)((double)run->number * run->ticks_per_ask)
				: now;

		if (now >= run->deadline) {
			run->draining = true;
		} else if (due > now) {
			pace(run);
			break;
		} else {
			send_next(run, due);
		}
	}
	if (run->draining && run->in_flight == 0)
		rpost_stop(run->self);
}

static void check_reply(struct run *run, const struct flight *flight,
			const struct rpost_result *result, uint64_t now)
{
	struct load_tally *tally = &run->tally;

	if (result->status == -ECANCELED && tally->interrupted) {
		tally->abandoned++;
	} else if (result->status < 0) {
		count_failure(run, cause_of(result->status), flight->number, result->text);
	} else if (result->size != flight->size) {
		count_failure(run, CAUSE_WRONG_SIZE, flight->number,
			      "the reply has another size; the address must name an echo endpoint");
	} else if (!payload_matches(result->data, result->size, flight->number)) {
		count_failure(run, CAUSE_WRONG_BYTES, flight->number,
			      "the reply has other bytes; the address must name an echo endpoint");
	} else {
		histogram_add(&tally->latency, now > flight->since ? now - flight->since : 0);
		tally->correct++;
		tally->bytes += flight->size;
		if (flight->size > tally->largest)
			tally->largest = flight->size;
	}
}

static void on_reply(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	uint64_t now = ticks_now();
	struct run *run = rpost_state(self);
	struct flight *flight = context;

	check_reply(run, flight, result, now);
	/* Relaxed: these are only shown. */
	atomic_store_explicit(&run->shown.correct, run->tally.correct, memory_order_relaxed);
	atomic_store_explicit(&run->shown.bytes, run->tally.bytes, memory_order_relaxed);
	atomic_store_explicit(&run->shown.failed, run->tally.failed, memory_order_relaxed);
	run->in_flight--;
	run->bytes_in_flight -= flight->size;
	flight->next_free = run->free_flights;
	run->free_flights = flight;
	advance(run, flight->size <= SMALL_SIZE ? now : ticks_now());
}

static void on_writable(struct rpost_endpoint *self, struct rpost_ref ref)
{
	struct run *run = rpost_state(self);

	if (!rpost_ref_equal(ref, run->echo))
		return;
	run->blocked_since = 0;
	advance(run, ticks_now());
}

/* With nothing in flight there is no ask to time out, so a wait for room needs its own bound. */
static void watch(struct run *run)
{
	if (run->blocked_since && run->in_flight == 0 && !run->draining &&
	    (double)(ticks_now() - run->blocked_since) / run->plan->tick_rate >
		    (double)run->plan->stall_ns)
		count_failure(run, CAUSE_NO_ROOM, run->number,
			      "the endpoint had no room for as long as --timeout; check that it "
			      "is taking messages");
}

static int on_command(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct run *run = rpost_state(self);

	if (message->type == COMMAND_PACE) {
		run->pacing = false;
	} else if (message->type == COMMAND_WATCH) {
		watch(run);
	} else {
		run->tally.interrupted = run->draining = true;
		rpost_stop(run->self);
	}
	if (run->tally.path)
		advance(run, ticks_now());
	return 0;
}

/* The first core to give up says why. */
static void give_up(struct run *run, int exit_status, const char *cause)
{
	if (atomic_exchange(&run->shared->exit_status, exit_status) == EXIT_DONE)
		report(exit_status, "cannot reach %s: %s", run->plan->address, cause);
	end_all(run);
	rpost_stop(run->self);
}

static void on_found(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	struct run *run = context;
	const struct load_plan *plan = run->plan;

	(void)self;
	if (result->status < 0) {
		give_up(run, EXIT_FAILED, run->tally.interrupted ? "interrupted" : result->text);
		return;
	}
	run->echo = result->ref;
	run->tally.path = rpost_ref_path(run->echo);
	run->began = ticks_now();
	run->deadline =
		plan->duration_ns
			? run->began + (uint64_t)((double)plan->duration_ns * plan->tick_rate)
			: UINT64_MAX;
	advance(run, run->began);
}

static int on_start(struct rpost_endpoint *self)
{
	struct run *run = rpost_state(self);
	struct rpost_error error;
	int status = rpost_lookup(run->plan->address, NULL, 0, 0, on_found, run, &error);

	run->self = rpost_self(self);
	if (status < 0)
		give_up(run, status == -EINVAL ? EXIT_USAGE : EXIT_FAILED, error.text);
	return 0;
}

static int on_stop(struct rpost_endpoint *self)
{
	struct run *run = rpost_state(self);

	run->ended = ticks_now();
	rpost_ref_release(run->echo);
	return eventfd_write(run->shared->stopped_event, 1) < 0 ? -errno : 0;
}

struct run *run_new(const struct load_plan *plan, struct run_shared *shared, uint32_t index)
{
	size_t run_size = sizeof(struct run) + plan->window * sizeof(struct flight);
	struct run *run = calloc(1, run_size + plan->deck.largest + sizeof(uint64_t));

	if (!run)
		return NULL;
	run->plan = plan;
	run->shared = shared;
	run->number = index;
	run->card = index % plan->deck.count;
	run->draining = index >= plan->count;
	run->words = (uint64_t *)&run->flights[plan->window];
	run->ticks_per_ask = plan->rate ? plan->tick_rate * 1e9 / (double)plan->rate : 0;
	for (uint32_t i = plan->window; i-- > 0;) {
		run->flights[i].next_free = run->free_flights;
		run->free_flights = &run->flights[i];
	}
	return run;
}

int run_spawn(struct rpost_node *node, struct run *run, struct rpost_ref *ref)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_error error;
	char name[32];

	options.state = run;
	options.on_start = on_start;
	options.on_message = on_command;
	options.on_writable = on_writable;
	options.on_stop = on_stop;
	options.local_only = true;
	options.core = run->plan->cores > 1 ? (uint32_t)run->number + 1 : 0;
	snprintf(name, sizeof(name), "load-%u", options.core);
	int status = rpost_spawn(node, name, &options, ref, &error);

	return status < 0 ? report_error(status, &error) : EXIT_DONE;
}
