#include "callers.h"

/* A message's type is its caller's number above its own. */
#define SEQUENCE_BITS 19
#define SEQUENCE_MASK ((1U << SEQUENCE_BITS) - 1)
#define TIMEOUT RPOST_SECONDS(120)

static struct caller *callers;
static uint32_t expected[CALLERS_MAX];

static const uint8_t *bytes_of(uint32_t sequence)
{
	return pattern() + sequence % 4096;
}

void callers_reset(void)
{
	if (callers)
		munmap(callers, CALLERS_MAX * sizeof(*callers));
	callers = mmap(NULL, CALLERS_MAX * sizeof(*callers), PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	cr_assert_neq(callers, MAP_FAILED);
	memset(expected, 0, sizeof(expected));
	/* Made now, before there are threads, and before memory is measured. */
	(void)pattern();
}

struct caller *caller_at(uint32_t number)
{
	assert(number < CALLERS_MAX);
	callers[number].number = number;
	return &callers[number];
}

static int check(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct checker *checker = rpost_state(self);
	uint32_t sequence = message->type & SEQUENCE_MASK;

	if (checker->holds)
		return rpost_hold(message, RPOST_FOREVER);
	if (checker->on_each)
		checker->on_each();
	if (sequence != expected[message->type >> SEQUENCE_BITS]++ ||
	    memcmp(message->data, bytes_of(sequence), message->size) != 0)
		checker->wrong++;
	checker->bytes += message->size;
	checker->handled++;
	return message->is_ask ? rpost_reply(message, message->data, message->size) : 0;
}

static int spawn(struct rpost_node *node, const char *name, uint32_t core,
		 struct rpost_endpoint_options options, struct rpost_ref *ref)
{
	options.struct_size = sizeof(options);
	if (core == CORE_DEDICATED)
		options.placement = RPOST_DEDICATED;
	else
		options.core = core;
	return rpost_spawn(node, name, &options, ref, NULL);
}

int checker_spawn(struct checker *checker, struct rpost_node *node, const char *name, uint32_t core)
{
	return spawn(node, name, core,
		     (struct rpost_endpoint_options){ .state = checker, .on_message = check },
		     &checker->self);
}

static void note_failure(struct caller *caller, int status)
{
	if (status < 0 && !caller->failure)
		caller->failure = status;
}

static uint32_t size_of(const struct caller *caller, uint32_t sequence)
{
	return sequence + 1 == caller->end && caller->round.last_size ? caller->round.last_size
								      : caller->round.size;
}

static void take_reply(struct rpost_endpoint *self, const struct rpost_result *result,
		       void *context)
{
	struct caller *caller = rpost_state(self);
	const uint8_t *sent = context;
	uint32_t sequence = (uint32_t)(sent - pattern());

	note_failure(caller, result->status);
	if (result->status == 0 && (result->size != size_of(caller, sequence) ||
				    memcmp(result->data, bytes_of(sequence), result->size) != 0))
		caller->wrong++;
	caller->answered++;
}

static void send_more(struct rpost_endpoint *self, struct rpost_ref ref)
{
	struct caller *caller = rpost_state(self);

	for (uint32_t sequence; (sequence = caller->sent) < caller->end; caller->sent++) {
		uint32_t type = caller->number << SEQUENCE_BITS | sequence;
		uint32_t size = size_of(caller, sequence);
		bool is_ask = sequence % 2 && !caller->round.has_no_asks;
		int status = is_ask ? rpost_ask(ref, type, bytes_of(sequence), size, TIMEOUT,
						take_reply, (void *)(pattern() + sequence))
				    : rpost_tell(ref, type, bytes_of(sequence), size);

		if (status == 0)
			continue;
		if (status != -EAGAIN)
			note_failure(caller, status);
		return;
	}
}

static int begin(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct caller *caller = rpost_state(self);

	memcpy(&caller->round, message->data, sizeof(caller->round));
	caller->end += caller->round.count;
	send_more(self, caller->target);
	return 0;
}

int caller_begin(struct caller *caller, struct round round)
{
	return rpost_tell(caller->self, 0, &round, sizeof(round));
}

static void take_ref(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	struct caller *caller = context;

	(void)self;
	caller->target = result->ref;
	note_failure(caller, result->status);
	caller->is_connected = result->status == 0;
}

static int look_up(struct rpost_endpoint *self)
{
	struct caller *caller = rpost_state(self);

	note_failure(caller,
		     rpost_lookup(caller->address, NULL, 0, TIMEOUT, take_ref, caller, NULL));
	return 0;
}

int caller_spawn(struct caller *caller, struct rpost_node *node, uint32_t core, const char *at,
		 const char *name)
{
	char own[32];

	(void)snprintf(own, sizeof(own), "caller-%u", caller->number);
	(void)snprintf(caller->address, sizeof(caller->address), "%s/%s", at, name);
	return spawn(node, own, core,
		     (struct rpost_endpoint_options){ .state = caller,
						      .on_start = look_up,
						      .on_message = begin,
						      .on_writable = send_more },
		     &caller->self);
}

struct tally callers_tally(uint32_t count)
{
	struct tally tally = { 0 };

	for (const struct caller *caller = callers; caller < callers + count; caller++) {
		tally.connected += caller->is_connected;
		tally.failed += caller->failure != 0;
		tally.failure = caller->failure ? caller->failure : tally.failure;
		tally.wrong += caller->wrong;
		tally.sent += caller->sent;
		tally.answered += caller->answered;
	}
	return tally;
}
