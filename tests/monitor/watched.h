/* A real node with a log that the test can read, and endpoints that take as long as they are told.
 */
#pragma once

#include <criterion/criterion.h>

#include "common.h"
#include "ringpost_stats.h"

#define OK(call) cr_assert_eq(call, 0)
#define AWAIT(condition)                                                               \
	for (uint64_t since_ns = now_ns(); !(condition); nap(RPOST_MICROSECONDS(200))) \
	cr_assert_lt(now_ns() - since_ns, PATIENCE, "never: %s", #condition)

/* A message's type is how many milliseconds its handler takes, or else this. */
#define UNTIL_RELEASED UINT32_MAX

extern struct rpost_node *node;
extern atomic_bool is_released;
extern atomic_uint begun;
extern atomic_uint finished;

/* With the log. A run of 20 ms is slow. */
struct rpost_node_options watched_options(void);
void watched_open(void);
void watched_close(void);

int take_time(struct rpost_endpoint *self, const struct rpost_message *message);
struct rpost_ref spawn_with(const char *name, struct rpost_endpoint_options options);
#define SPAWN(name, ...) \
	spawn_with(name, (struct rpost_endpoint_options){ .on_message = take_time, __VA_ARGS__ })

/* How many lines at this level or a graver one have the text. */
unsigned logged(enum rpost_log_level level, const char *text);

/* Each takes a new snapshot, which lasts until the next. An endpoint that is absent is NULL. */
const struct rpost_stats *look(void);
const struct rpost_endpoint_stats *look_at(const char *name);
