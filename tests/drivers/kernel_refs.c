/* Usage: kernel-refs LISTEN ADVERTISE
 * Prints the ref of an endpoint on such a node, once other nodes have reached it by that text and
 * by its packed form. Neither had a peering with it. */
#include <ringpost.h>
#include <stdio.h>
#include <stdlib.h>

static struct rpost_error error;

static void check(int status, const char *what)
{
	if (status >= 0)
		return;
	(void)fprintf(stderr, "%s: %d %s\n", what, status, error.text);
	_Exit(1);
}

static int answer(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	return rpost_reply(message, NULL, 0);
}

static struct rpost_node *open_node(const char *listen, const char *advertise)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_node *node;

	options.listen = listen;
	options.advertise = advertise;
	options.shm = "off";
	check(rpost_node_open(&options, &node, &error), "open");
	return node;
}

static void ask_and_close(struct rpost_node *node, struct rpost_ref ref)
{
	struct rpost_future *future;

	check(rpost_ask_wait(ref, 0, NULL, 0, 0, &future), "ask");
	rpost_future_release(future);
	rpost_ref_release(ref);
	check(rpost_node_close(node), "close");
}

int main(int argc, char *argv[])
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_packed_ref packed;
	char text[RPOST_REF_TEXT_SIZE];
	struct rpost_ref ref;

	check(argc == 3 ? 0 : -1, "usage");
	struct rpost_node *server = open_node(argv[1], argv[2][0] ? argv[2] : NULL);
	struct rpost_node *clients[] = { open_node(NULL, NULL), open_node(NULL, NULL) };

	options.on_message = answer;
	check(rpost_spawn(server, "door", &options, &ref, &error), "spawn");
	check(rpost_ref_print(ref, text), "print");
	check(rpost_ref_pack(ref, &packed), "pack");
	check(rpost_ref_parse(clients[0], text, &ref, &error), "parse");
	ask_and_close(clients[0], ref);
	check(rpost_ref_unpack(clients[1], &packed, &ref), "unpack");
	ask_and_close(clients[1], ref);
	check(rpost_node_close(server), "close");
	return puts(text) < 0;
}
