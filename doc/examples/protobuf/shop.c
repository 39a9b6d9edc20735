/* A protobuf-c message as a gateway's tail. A shop fills in an order's price, and old and new shops
 * serve old and new customers: the schema changes, while the interface and its version do not. */
#include <ringpost_gateway.h>
#include <stdlib.h>

#include "order_v1.pb-c.h"
#include "order_v2.pb-c.h"

#define SHOP_METHODS(METHOD, it) METHOD(it, 1, quote, RPOST_BYTES, RPOST_BYTES)
RPOST_GATEWAY(shop, SHOP_METHODS, "example.shop", 1);

#define LIST_PRICE 100U

static void require(bool success, const char *text)
{
	if (!success) {
		fprintf(stderr, "%s\n", text);
		exit(EXIT_FAILURE);
	}
}

/* Free its data. */
static struct rpost_bytes encode(const ProtobufCMessage *message)
{
	uint8_t *data = malloc(protobuf_c_message_get_packed_size(message) + 1);

	require(data, "out of memory");
	return rpost_bytes_of(data, protobuf_c_message_pack(message, data));
}

/* ---- The shops ---- */

static int reply_and_free(struct shop_quote_call call, ProtobufCMessage *order)
{
	struct rpost_bytes bytes = encode(order);
	int status = shop_quote_reply(call, bytes);

	free((void *)bytes.data);
	protobuf_c_message_free_unpacked(order, NULL);
	return status;
}

/* It ignores the field that it does not know, and protobuf-c carries that into the reply. */
static int old_shop_quote(struct rpost_endpoint *self, struct shop_quote_call call)
{
	V1__Order *order = v1__order__unpack(NULL, call.tail.size, call.tail.data);

	(void)self;
	if (!order)
		return rpost_fail(call.message, -EBADMSG, "that is not an Order");
	order->price = LIST_PRICE;
	return reply_and_free(call, &order->base);
}
RPOST_SERVER(old_shop, shop, SHOP_METHODS);

/* The field that an old customer does not send reads as 0. */
static int new_shop_quote(struct rpost_endpoint *self, struct shop_quote_call call)
{
	V2__Order *order = v2__order__unpack(NULL, call.tail.size, call.tail.data);

	(void)self;
	if (!order)
		return rpost_fail(call.message, -EBADMSG, "that is not an Order");
	order->price = order->discount < LIST_PRICE ? LIST_PRICE - order->discount : 0;
	return reply_and_free(call, &order->base);
}
RPOST_SERVER(new_shop, shop, SHOP_METHODS);

/* ---- The customers ---- */

/* The reply is a message of the request's own schema. */
static void *quote(struct shop_gateway shop, const ProtobufCMessage *order)
{
	struct rpost_bytes bytes = encode(order);
	struct shop_quote_result result = shop_quote_ask_wait(shop, bytes);

	free((void *)bytes.data);
	require(result.status == 0, result.text);
	void *reply = protobuf_c_message_unpack(order->descriptor, NULL, result.tail.size,
						result.tail.data);
	rpost_future_release(result.future);
	require(reply, "the reply is not an Order");
	return reply;
}

static void visit_as_old_customer(struct shop_gateway shop, const char *name)
{
	V1__Order order = V1__ORDER__INIT;

	order.item = "tea";
	V1__Order *quoted = quote(shop, &order.base);
	printf("old customer at %s: %s costs %u\n", name, quoted->item, quoted->price);
	v1__order__free_unpacked(quoted, NULL);
}

static void visit_as_new_customer(struct shop_gateway shop, const char *name)
{
	V2__Order order = V2__ORDER__INIT;

	order.item = "tea";
	order.discount = 15;
	V2__Order *quoted = quote(shop, &order.base);
	printf("new customer at %s: %s costs %u, having asked for %u off\n", name, quoted->item,
	       quoted->price, quoted->discount);
	v2__order__free_unpacked(quoted, NULL);
}

static void open_and_visit(struct rpost_node *server, struct rpost_node *client, const char *name,
			   void (*serve)(struct rpost_endpoint_options *options))
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_error error;
	char address[RPOST_REF_TEXT_SIZE];

	serve(&options);
	require(rpost_spawn(server, name, &options, NULL, &error) == 0, error.text);
	snprintf(address, sizeof(address), "%s/%s", rpost_node_identity(server)->address, name);
	struct shop_gateway shop = shop_connect(client, address, 0, &error);
	require(shop.status == 0, error.text);
	visit_as_old_customer(shop, name);
	visit_as_new_customer(shop, name);
	rpost_ref_release(shop.to.ref);
}

int main(void)
{
	struct rpost_node_options listening = RPOST_NODE_OPTIONS_INIT;
	struct rpost_node *server, *client;
	struct rpost_error error;

	listening.listen = "127.0.0.1:0";
	require(rpost_node_open(&listening, &server, &error) == 0, error.text);
	require(rpost_node_open(NULL, &client, &error) == 0, error.text);
	open_and_visit(server, client, "old-shop", old_shop_serve);
	open_and_visit(server, client, "new-shop", new_shop_serve);
	rpost_node_close(client);
	rpost_node_close(server);
	return 0;
}
