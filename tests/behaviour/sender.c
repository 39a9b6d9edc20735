/* The sending side of a path. An endpoint uses callbacks and writable notices, and the test's
 * thread uses futures and the waiting calls; a test sees the same outcomes from both. */
#include "rig.h"

/* More than every queue on a path holds together. */
#define FILL_BYTES_MAX (128 * MIB)

struct request {
	struct outcome *outcome;
	struct rpost_ref to;
	size_t size;
	uint64_t timeout_ns;
	const char *address;
	uint32_t flags;
};

struct opening {
	struct rpost_ref to;
	uint32_t bytes;
	struct rpost_channel *channel;
};

static struct outcome *outcomes;
/* The sender's count of writable notices when it was last refused. */
static unsigned int writables_at_refusal;

int rig_run(task_fn *task, void *argument)
{
	return rig.sender ? probe_run(rig.sender, task, argument) : task(argument);
}

/* The next message's bytes, at an odd address. */
static char *payload_open(size_t size)
{
	char *block = malloc(size + 1);

	if (!block)
		abort();
	payload_fill(block + 1, size, rig.next_type);
	return block + 1;
}

/* Wipes the bytes, so that a send which kept them instead of a copy shows as damage. */
static int payload_close(char *payload, size_t size, int status)
{
	explicit_bzero(payload, size);
	free(payload - 1);
	if (status == 0)
		rig.next_type++;
	if (status == -EAGAIN && rig.sender)
		writables_at_refusal = rig.sender->writables;
	return status;
}

static size_t next_size(const struct stream *stream)
{
	return stream->mixed ? mixed_size(rig.next_type) : stream->size;
}

static int tell_until_refused(void *argument)
{
	struct stream *stream = argument;

	for (; stream->count > 0; stream->count--) {
		size_t size = next_size(stream);
		char *data = payload_open(size);
		int status = stream->channel ? rpost_channel_tell(stream->channel, rig.next_type,
								  data, size)
					     : rpost_tell(stream->to, rig.next_type, data, size);

		if (payload_close(data, size, status) != 0)
			return status;
	}
	return 0;
}

static void await_room(struct rpost_ref to, size_t size)
{
	if (rig.sender)
		AWAIT(rig.sender->writables > writables_at_refusal);
	else
		CHECK_OK(rpost_wait_writable(to, size, PATIENCE));
}

static void channel_tell_waiting(struct stream *stream)
{
	size_t size = next_size(stream);
	char *data = payload_open(size);
	int status = rpost_channel_tell_wait(stream->channel, rig.next_type, data, size, PATIENCE);

	CHECK_OK(payload_close(data, size, status));
	stream->count--;
}

int rig_tell(struct rpost_ref to, size_t size)
{
	return rig_run(tell_until_refused, &(struct stream){ .to = to, .count = 1, .size = size });
}

void rig_stream(struct stream stream)
{
	int status;

	while ((status = rig_run(tell_until_refused, &stream)) == -EAGAIN) {
		if (stream.channel && !rig.sender)
			channel_tell_waiting(&stream);
		else
			await_room(stream.to, next_size(&stream));
	}
	CHECK_OK(status);
}

uint32_t rig_fill(struct stream stream)
{
	uint32_t first = rig.next_type;
	uint32_t before;

	stream.count = (uint32_t)(FILL_BYTES_MAX / stream.size);
	do {
		before = rig.next_type;
		settle();
		CHECK_EQ(rig_run(tell_until_refused, &stream), -EAGAIN);
	} while (rig.next_type != before);
	CHECK(rig.next_type > first);
	return rig.next_type - first;
}

static int open_channel(void *argument)
{
	struct opening *opening = argument;

	return rpost_channel_open(opening->to, opening->bytes, &opening->channel);
}

struct rpost_channel *rig_channel(struct rpost_ref to, uint32_t bytes)
{
	struct opening opening = { .to = to, .bytes = bytes };

	CHECK_OK(rig_run(open_channel, &opening));
	return opening.channel;
}

void outcome_note(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	struct outcome *outcome = context;

	outcome->elapsed_ns = now_ns() - outcome->started_ns;
	outcome->ended_in = self;
	outcome->status = result->status;
	outcome->code = result->code;
	outcome->may_have_run = result->may_have_run;
	outcome->size = result->size;
	outcome->ref = result->ref;
	outcome->intact = payload_intact(result->data, result->size, outcome->type);
	memcpy(outcome->text, result->text, strnlen(result->text, sizeof(outcome->text) - 1));
	outcome->ends++;
}

static struct outcome *begin(task_fn *start, struct request request)
{
	struct outcome *outcome = rig_allocate(sizeof(*outcome));

	outcome->type = rig.next_type;
	outcome->started_ns = now_ns();
	outcome->older = outcomes;
	outcomes = request.outcome = outcome;
	outcome->refusal = rig_run(start, &request);
	if (outcome->refusal != 0)
		outcome->future = NULL;
	return outcome;
}

static int start_ask(void *argument)
{
	const struct request *ask = argument;
	char *data = payload_open(ask->size);
	int status = rig.sender ? rpost_ask(ask->to, rig.next_type, data, ask->size,
					    ask->timeout_ns, outcome_note, ask->outcome)
				: rpost_ask_future(ask->to, rig.next_type, data, ask->size,
						   ask->timeout_ns, &ask->outcome->future);

	return payload_close(data, ask->size, status);
}

static int start_flush(void *argument)
{
	const struct request *flush = argument;

	if (rig.sender)
		return rpost_flush(flush->to, flush->timeout_ns, outcome_note, flush->outcome);
	return rpost_flush_future(flush->to, flush->timeout_ns, &flush->outcome->future);
}

static int start_lookup(void *argument)
{
	const struct request *lookup = argument;

	if (rig.sender)
		return rpost_lookup(lookup->address, NULL, lookup->flags, lookup->timeout_ns,
				    outcome_note, lookup->outcome, NULL);
	return rpost_lookup_future(rig.away->node, lookup->address, NULL, lookup->flags,
				   lookup->timeout_ns, &lookup->outcome->future, NULL);
}

struct outcome *rig_try_ask(struct rpost_ref to, size_t size, uint64_t timeout_ns)
{
	return begin(start_ask,
		     (struct request){ .to = to, .size = size, .timeout_ns = timeout_ns });
}

struct outcome *rig_ask(struct rpost_ref to, size_t size, uint64_t timeout_ns)
{
	struct outcome *outcome;

	while ((outcome = rig_try_ask(to, size, timeout_ns))->refusal == -EAGAIN)
		await_room(to, size);
	CHECK_OK(outcome->refusal);
	return outcome;
}

struct outcome *rig_flush(struct rpost_ref to, uint64_t timeout_ns)
{
	return begin(start_flush, (struct request){ .to = to, .timeout_ns = timeout_ns });
}

struct outcome *rig_lookup(const char *address, uint32_t flags, uint64_t timeout_ns)
{
	return begin(
		start_lookup,
		(struct request){ .address = address, .flags = flags, .timeout_ns = timeout_ns });
}

bool outcome_ended(struct outcome *outcome)
{
	const struct rpost_result *result =
		outcome->future ? rpost_future_poll(outcome->future) : NULL;

	if (result) {
		outcome_note(NULL, result, outcome);
		rpost_future_release(outcome->future);
		outcome->future = NULL;
	}
	return outcome->ends > 0;
}

int outcome_wait(struct outcome *outcome)
{
	if (outcome->refusal != 0)
		return outcome->refusal;
	AWAIT(outcome_ended(outcome));
	if (outcome->status != 0 && outcome->status != -EREMOTEIO)
		CHECK(outcome->text[0] != '\0');
	return outcome->status;
}

void rig_expect_echo(struct rpost_ref to, size_t size)
{
	struct outcome *echo = rig_ask(to, size, 0);

	CHECK_OK(outcome_wait(echo));
	CHECK_EQ(echo->size, size);
	CHECK(echo->intact);
}

void outcomes_collect(void)
{
	for (struct outcome *outcome = outcomes; outcome; outcome = outcome->older)
		CHECK_EQ(outcome_ended(outcome), outcome->refusal == 0);
}

void outcomes_check(void)
{
	for (struct outcome *outcome = outcomes; outcome; outcome = outcome->older) {
		CHECK_EQ(outcome->ends, outcome->refusal == 0);
		if (outcome->ends > 0 && rig.sender)
			CHECK(outcome->ended_in == rig.sender->self);
	}
}
