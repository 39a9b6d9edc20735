/* A correct use of each typed thing, which compiles as C11 and as C++17 and is never run.
 * types.bats puts one mistake at a time into it. */
#include "counter.h"

struct wide {
	alignas(8) char bytes[16];
};

#define SMALL_METHODS(METHOD, it)                                   \
	METHOD(it, 1, first, RPOST_FIXED(wide), RPOST_FIXED(total)) \
	METHOD(it, 2, second, RPOST_EMPTY, RPOST_TAILED(amount))
RPOST_GATEWAY(small, SMALL_METHODS, "test.small", 1);

static struct amount amount;
static struct total total;
static struct rpost_bytes tail;

static int small_first(struct rpost_endpoint *self, struct small_first_call call)
{
	(void)self;
	return small_first_reply(call, total);
}

static int small_second(struct rpost_endpoint *self, struct small_second_call later)
{
	(void)self;
	return small_second_token_reply(small_second_keep(later), amount, tail);
}

RPOST_SERVER(small, small, SMALL_METHODS);

static void on_added(struct rpost_endpoint *self, struct counter_add_result result, void *context)
{
	(void)self;
	(void)result;
	(void)context;
}
RPOST_CALLBACK(counter_add, on_added);

int use(struct rpost_endpoint_options *options, struct counter_gateway counter,
	struct counter_packed packed);

int use(struct rpost_endpoint_options *options, struct counter_gateway counter,
	struct counter_packed packed)
{
	small_serve(options);
	counter = counter_unpack(NULL, packed, NULL);
	counter_add_tell(counter, amount);
	counter_label_tell(counter, amount, tail);
	counter_add_ask(counter, amount, on_added_callback, NULL);
	counter_add_wait(counter_add_ask_future(counter, amount));
	struct counter_add_result result = counter_add_ask_wait(counter, amount);
	if (result.reply)
		total = *result.reply;
	return counter_connect(NULL, "counter", 0, NULL).status;
}
