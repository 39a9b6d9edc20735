/* The nodes and servers of the gateways' tests. Every file here compiles as C11 and as C++17. */
#pragma once

#include <criterion/criterion.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#include "counter.h"

#define PATIENCE_S 30

/* Criterion gives each test a process. What a callback writes here is read only after a reply or
 * `event` has followed it. */
extern struct rpost_node *server, *client;
extern struct rpost_error problem;
extern sem_t event;
extern struct total tally;
extern const void *request_seen, *message_seen;
extern struct counter_defer_token deferred;
extern int dead_letter_reasons[4], dead_letter_count;

#define CHECK_STATUS(actual, expected)                                         \
	do {                                                                   \
		int status_ = (int)(actual);                                   \
		cr_assert_eq(status_, expected, "%s is %d", #actual, status_); \
	} while (0)

void await_event(void);
void check_says(const char *text, const char *part);
struct amount amount_of(uint64_t value);
struct total total_of(const struct total *reply);

typedef void serve_fn(struct rpost_endpoint_options *options);

serve_fn serve_counter, serve_older;
/* Claims the counter's interface, and replies with as many bytes as the request's amount. */
serve_fn serve_liar;
/* A counter that is fenced with `token`. */
serve_fn serve_fenced;
extern const struct rpost_fence token;

struct rpost_ref spawn(const char *name, serve_fn *serve);
const char *address_of(const char *name);
struct counter_gateway reach(const char *name);

/* Spawns "counter" on the server, and connects to it from the client. */
struct counter_gateway start(serve_fn *serve);

/* Runs `function` as the on_start of an endpoint of the client's, until it posts the event. */
void run_in_endpoint(const char *name, int (*function)(struct rpost_endpoint *self), void *state);

void run_on(bool remote, void (*body)(void));

#define ON_BOTH_PATHS(name)          \
	static void name(void);      \
	Test(local, name)            \
	{                            \
		run_on(false, name); \
	}                            \
	Test(loopback, name)         \
	{                            \
		run_on(true, name);  \
	}                            \
	static void name(void)
