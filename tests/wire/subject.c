/* The node under test. Its endpoints write a line for all that reaches them, which `saw` reads, and
 * "echo" makes the calls that `call` names. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "player.h"
#include "ringpost.h"

#define LARGE 9002
#define TIMEOUT_NS RPOST_SECONDS(60)

/* What a message's type has the handler do. Any other is echoed. */
enum {
	TYPE_FAIL = 8,
	TYPE_IGNORE,
	TYPE_STOP,
	TYPE_PACK,
	TYPE_UNPACK,
	TYPE_FORWARD,
};

static const struct rpost_fence fence = { 0x0102030405060708, 0x1112131415161718 };
static struct rpost_node_options options;
static struct rpost_node *node;
static struct rpost_core *core;
static struct rpost_ref echo, remote;
static struct bytes journal;

__attribute__((format(printf, 1, 2))) static void note(const char *format, ...)
{
	char line[RPOST_TEXT_MAX + 1];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	bytes_append(&journal, line, strlen(line) + 1);
}

/* The line must be the next, and may go on beyond what is given. */
static void saw(const char *start)
{
	const char *line = (const char *)journal.at;

	while (journal.size == 0)
		take_turns();
	if (strncmp(line, start, strlen(start)) != 0)
		give_up("the node saw: %s", line);
	bytes_drop(&journal, strlen(line) + 1);
}

static void unpack(const struct rpost_message *message)
{
	char text[RPOST_REF_TEXT_SIZE];
	struct rpost_ref ref = { 0 };

	require(message->size == sizeof(struct rpost_packed_ref) &&
			rpost_ref_unpack(node, message->data, &ref) == 0 &&
			rpost_ref_print(ref, text) == 0,
		"unpacking a ref");
	note("ref %s", strchr(text, '#') + 1);
	rpost_ref_release(ref);
}

static int on_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct rpost_fence token = rpost_message_fence(message);
	struct rpost_packed_ref packed;

	note("%s: %s type=%u size=%zu '%.*s' from=%" PRIx64 " token=%" PRIx64 ":%" PRIx64,
	     rpost_name(self), message->is_ask ? "ask" : "tell", message->type, message->size,
	     message->size < 8 ? (int)message->size : 8, (const char *)message->data,
	     rpost_sender_node_id(message), token.high, token.low);
	switch (message->type) {
	case TYPE_FAIL:
		return rpost_fail(message, -5, "no");
	case TYPE_IGNORE:
		return 0;
	case TYPE_STOP:
		return rpost_stop(rpost_self(self));
	case TYPE_PACK:
		require(rpost_ref_pack(rpost_self(self), &packed) == 0, "packing a ref");
		return rpost_reply(message, &packed, sizeof(packed));
	case TYPE_UNPACK:
		unpack(message);
		return 0;
	case TYPE_FORWARD:
		return rpost_forward(message, remote);
	default:
		return message->is_ask ? rpost_reply(message, message->data, message->size) : 0;
	}
}

static void on_result(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	(void)self;
	if (result->status < 0)
		note("%s code=%d may_have_run=%d '%s'", strerrorname_np(-result->status),
		     result->code, result->may_have_run,
		     context ? strrchr(result->text, ':') + 2 : result->text);
	else if (context)
		note("found on %s", rpost_ref_path(remote = result->ref));
	else
		note("reply size=%zu '%.*s'", result->size,
		     result->size < 8 ? (int)result->size : 8,
		     result->size ? (const char *)result->data : "");
}

static void on_terminated(struct rpost_endpoint *self, struct rpost_ref ref, int reason)
{
	(void)self;
	(void)ref;
	note("terminated reason=%d", reason);
}

static void on_peer(struct rpost_endpoint *self, const struct rpost_peer_event *event)
{
	(void)self;
	if (event->change == RPOST_PEER_CONNECTED)
		note("connected %s id=%" PRIx64 " at %s", event->peer.name, event->peer.id,
		     event->peer.address);
	else if (event->change == RPOST_PEER_LOST)
		note("lost: %s", event->cause);
}

static int set_fence(struct rpost_endpoint *self)
{
	return rpost_set_fence(self, fence);
}

static int look_up(void)
{
	char address[64];

	(void)snprintf(address, sizeof(address), "ringpost://127.0.0.1:%u/far", peer_port());
	return rpost_lookup(address, &(struct rpost_interface){ "demo.Far", 5 }, 0, TIMEOUT_NS,
			    on_result, &remote, NULL);
}

/* Of type 7, and "hi" over and over. */
static int send_message(const char *words)
{
	struct rpost_envelope envelope = RPOST_ENVELOPE_INIT;
	char text[LARGE];

	for (size_t i = 0; i < LARGE; i++)
		text[i] = "hi"[i % 2];
	envelope.to = remote;
	envelope.type = 7;
	envelope.data = text;
	envelope.size = strstr(words, "large") ? LARGE : strstr(words, "wide") ? 1000 : 2;
	envelope.timeout_ns = TIMEOUT_NS;
	envelope.on_result = strstr(words, "ask") ? on_result : NULL;
	envelope.ttl_ns = strstr(words, "expiring") ? TIMEOUT_NS : 0;
	if (strstr(words, "fenced"))
		envelope.fence = fence;
	return rpost_send(&envelope);
}

static int make_call(struct rpost_endpoint *self, const char *words)
{
	if (strcmp(words, "lookup") == 0)
		return look_up();
	if (strcmp(words, "flush") == 0)
		return rpost_flush(remote, TIMEOUT_NS, on_result, NULL);
	if (strcmp(words, "watch") == 0)
		return rpost_watch(self, remote);
	if (strcmp(words, "unwatch") == 0)
		return rpost_unwatch(self, remote);
	if (strcmp(words, "release") != 0)
		return send_message(words);
	rpost_ref_release(remote);
	return 0;
}

static int run_call(struct rpost_endpoint *self, void *context)
{
	const char **words = context;
	int status = make_call(self, *words);

	if (status < 0)
		note("refused %s", strerrorname_np(-status));
	*words = NULL;
	return 0;
}

static void call(const char *words)
{
	peer_forget_repeats();
	require(rpost_schedule_now(echo, run_call, (void *)&words) == 0, "scheduling a call");
	while (words)
		take_turns();
}

static void set(const char *pair)
{
	struct rpost_error error;
	char key[32];
	size_t length = strcspn(pair, " ");

	(void)snprintf(key, sizeof(key), "%.*s", (int)length, pair);
	if (options.struct_size == 0)
		options = RPOST_NODE_OPTIONS_INIT;
	if (rpost_node_options_set(&options, key, pair + length + 1, &error) < 0)
		give_up("%s", error.text);
}

static void spawn_endpoints(void)
{
	static const struct rpost_interface interface = { "demo.Echo", 3 };
	struct rpost_endpoint_options plain = RPOST_ENDPOINT_OPTIONS_INIT;

	plain.on_message = on_message;
	struct rpost_endpoint_options first = plain, unset = plain, idle = plain;

	first.interface = &interface;
	first.on_terminated = on_terminated;
	first.on_peer = on_peer;
	idle.explicit_start = idle.refuse_until_started = unset.fenced = true;
	struct rpost_endpoint_options fenced = unset;

	fenced.on_start = set_fence;
	require(rpost_spawn(node, "echo", &first, &echo, NULL) == 0 &&
			rpost_spawn(node, "mortal", &plain, NULL, NULL) == 0 &&
			rpost_spawn(node, "fenced", &fenced, NULL, NULL) == 0 &&
			rpost_spawn(node, "unset", &unset, NULL, NULL) == 0 &&
			rpost_spawn(node, "idle", &idle, NULL, NULL) == 0,
		"spawning");
}

/* Sets $node_id, $address as a greeting has it, and, if the node listens, $port. */
static void open_node(const char *rest)
{
	struct rpost_error error;
	uint8_t bytes[288] = { 0 };

	(void)rest;
	if (rpost_node_open_lent(&options, &node, &core, &error) < 0)
		give_up("%s", error.text);
	rpost_node_options_release(&options);
	const struct rpost_identity *identity = rpost_node_identity(node);
	const char *colon = strrchr(identity->address, ':');

	memcpy(bytes, identity->address, strlen(identity->address));
	variable_set("address", bytes, sizeof(bytes));
	put_number(bytes, 8, identity->id);
	variable_set("node_id", bytes, 8);
	if (colon) {
		put_number(bytes, 2, strtoul(colon + 1, NULL, 10));
		variable_set("port", bytes, 2);
	}
	spawn_endpoints();
}

static void shut_down(const char *rest)
{
	(void)rest;
	rpost_node_shutdown(node);
}

bool subject_poll(void)
{
	return rpost_core_poll(core) > 0;
}

void subject_close(void)
{
	rpost_node_close(node);
}

const struct verb subject_verbs[] = {
	{ "set", set }, { "open", open_node },	   { "call", call },
	{ "saw", saw }, { "shutdown", shut_down }, { NULL, NULL },
};
