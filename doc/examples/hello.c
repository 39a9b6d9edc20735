/* One node serves a greeter, and another asks it over loopback. Compiles as C11 and as C++17. */
#include <ringpost.h>
#include <stdio.h>

static int greet(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	return rpost_reply(message, "hello", 5);
}

int main(void)
{
	struct rpost_node_options listening = RPOST_NODE_OPTIONS_INIT;
	struct rpost_endpoint_options greeting = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_error error = { "the greeter did not answer" };
	struct rpost_node *server = NULL, *client = NULL;
	struct rpost_future *future = NULL;
	struct rpost_ref greeter;
	char address[RPOST_NODE_ADDRESS_SIZE + sizeof("/greeter")];

	listening.listen = "127.0.0.1:0";
	greeting.on_message = greet;
	bool failed = rpost_node_open(&listening, &server, &error) ||
		      rpost_spawn(server, "greeter", &greeting, NULL, &error) ||
		      rpost_node_open(NULL, &client, &error);
	if (!failed) {
		sprintf(address, "%s/greeter", rpost_node_identity(server)->address);
		failed = rpost_connect(client, address, RPOST_SECONDS(5), &greeter, &error) ||
			 rpost_ask_wait(greeter, 0, "hi", 2, RPOST_SECONDS(5), &future);
	}
	const struct rpost_result *reply = failed ? NULL : rpost_future_poll(future);
	if (reply)
		printf("%.*s\n", (int)reply->size, (const char *)reply->data);
	else
		fprintf(stderr, "%s\n", error.text);
	rpost_node_close(client); /* frees its refs and futures too */
	rpost_node_close(server);
	return failed;
}
