/* Typed gateways: one list of methods gives a client's calls and a server's table, in C11 and
 * C++17. doc/gateways.md is the manual.
 *
 *	#define COUNTER_METHODS(METHOD, it)                                  \
 *		METHOD(it, 1, add, RPOST_FIXED(amount), RPOST_FIXED(total))  \
 *		METHOD(it, 2, rename, RPOST_BYTES, RPOST_EMPTY)
 *	RPOST_GATEWAY(counter, COUNTER_METHODS, "example.counter", 1);
 *
 * A method is its number on the wire, its name, and the shapes of its request and its reply:
 *
 *	RPOST_FIXED(tag)	a `struct tag`
 *	RPOST_TAILED(tag)	a `struct tag`, and then any bytes
 *	RPOST_BYTES		any bytes
 *	RPOST_EMPTY		nothing
 *
 * C compilers may only warn of a wrong pointer, so nothing typed is passed through one. Requests
 * and replies go by value, and a call that makes a gateway, a future or a token returns it, with
 * `status` inside. Each call has the rules and errors of the one in ringpost.h that it is named
 * after. Names that end in an underscore are private.
 */
#ifndef RINGPOST_GATEWAY_H
#define RINGPOST_GATEWAY_H

#include "ringpost/gateway_macros.h"

/* The macros' arguments are names, types and parameter lists, which parentheses would break. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* Declares `struct gateway##_gateway`, the calls that make one, and every method's calls. */
#define RPOST_GATEWAY(gateway, METHODS, interface_name, interface_version)       \
	static const struct rpost_interface gateway##_interface                  \
		__attribute__((unused)) = { interface_name, interface_version }; \
	RPOST_VALUE_(gateway)                                                    \
	RPOST_LOOKUPS_(gateway)                                                  \
	METHODS(RPOST_METHOD_, gateway)                                          \
	RPOST_DISPATCHER_(gateway, METHODS)                                      \
	static_assert(sizeof(interface_name) > 1 &&                              \
			      sizeof(interface_name) <= RPOST_INTERFACE_MAX + 1, \
		      "an interface's name is 1 to RPOST_INTERFACE_MAX bytes")

/* Follows a handler server##_METHOD() for each method. Defines their table, and
 * server##_serve(options), which makes an endpoint serve it. */
#define RPOST_SERVER(server, gateway, METHODS)                                                  \
	static const struct gateway##_table server##_table = { METHODS(RPOST_ENTRY_, server) }; \
	static void server##_serve(struct rpost_endpoint_options *options)                      \
	{                                                                                       \
		options->interface = &gateway##_interface;                                      \
		options->methods = &server##_table;                                             \
		options->on_message = gateway##_dispatch;                                       \
	}                                                                                       \
	struct gateway##_table

/* Follows `void function(struct rpost_endpoint *, struct call##_result, void *context)`, where
 * `call` is GATEWAY_METHOD or GATEWAY_lookup. Defines function##_callback, to give to that call.
 * Binding the function here is what lets a typed ask allocate nothing. */
#define RPOST_CALLBACK(call, function)                                                    \
	static void function##_untyped_(struct rpost_endpoint *self,                      \
					const struct rpost_result *result, void *context) \
	{                                                                                 \
		call##_result_fn *typed = RPOST_EXACTLY_(call##_result_fn, function);     \
                                                                                          \
		typed(self, call##_read_(result), context);                               \
	}                                                                                 \
	static const struct call##_callback function##_callback = { function##_untyped_ }

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
