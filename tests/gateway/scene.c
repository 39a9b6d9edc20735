#include "scene.h"

struct rpost_node *server, *client;
struct rpost_error problem;
sem_t event;
int dead_letter_reasons[4], dead_letter_count;
static int failures;

void await_event(void)
{
	struct timespec deadline = { time(NULL) + PATIENCE_S, 0 };

	cr_assert_eq(sem_timedwait(&event, &deadline), 0, "the event never came");
}

void check_says(const char *text, const char *part)
{
	cr_assert_not_null(strstr(text, part), "\"%s\" lacks \"%s\"", text, part);
}

struct amount amount_of(uint64_t value)
{
	struct amount amount = { value };

	return amount;
}

struct total total_of(const struct total *reply)
{
	if (reply)
		return *reply;
	cr_assert_fail("the ask has no reply");
	abort();
}

static void note_dead_letter(void *context, const struct rpost_dead_letter *letter)
{
	(void)context;
	dead_letter_reasons[dead_letter_count++ % 4] = letter->reason;
	sem_post(&event);
}

static void note_failure(struct rpost_endpoint *self, int failure,
			 const struct rpost_message *message)
{
	(void)self;
	(void)failure;
	(void)message;
	failures++;
}

struct rpost_ref spawn(const char *name, serve_fn *serve)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_ref ref;

	serve(&options);
	options.on_error = note_failure;
	cr_assert_eq(rpost_spawn(server, name, &options, &ref, &problem), 0, "%s", problem.text);
	return ref;
}

const char *address_of(const char *name)
{
	static char address[RPOST_REF_TEXT_SIZE];

	if (client == server)
		return name;
	snprintf(address, sizeof(address), "%s/%s", rpost_node_identity(server)->address, name);
	return address;
}

struct counter_gateway reach(const char *name)
{
	struct counter_gateway gateway = counter_connect(client, address_of(name), 0, &problem);

	cr_assert_eq(gateway.status, 0, "%s", problem.text);
	cr_assert_eq(strcmp(rpost_ref_path(gateway.to.ref), "local") == 0, client == server);
	return gateway;
}

struct counter_gateway start(serve_fn *serve)
{
	spawn("counter", serve);
	return reach("counter");
}

void run_on(bool remote, void (*body)(void))
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;

	sem_init(&event, 0, 0);
	options.listen = "127.0.0.1:0";
	options.shm = "off";
	options.timeout_ns = options.liveness_ns = RPOST_SECONDS(PATIENCE_S);
	options.on_dead_letter = note_dead_letter;
	CHECK_STATUS(rpost_node_open(&options, &server, NULL), 0);
	client = server;
	if (remote)
		CHECK_STATUS(rpost_node_open(&options, &client, NULL), 0);
	body();
	if (remote)
		rpost_node_close(client);
	rpost_node_close(server);
	cr_assert_eq(failures, 0, "a handler failed");
}

void run_in_endpoint(const char *name, int (*function)(struct rpost_endpoint *self), void *state)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	options.on_start = function;
	options.state = state;
	CHECK_STATUS(rpost_spawn(client, name, &options, NULL, NULL), 0);
	await_event();
}
