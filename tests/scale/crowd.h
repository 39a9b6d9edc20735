/* Many real nodes on loopback, in a child process, so that the parent's memory is the hub's alone.
 * One thread takes all their turns. Each has a checker "far", and the caller of its own number. */
#pragma once

#include "callers.h"

#define CROWD_MAX 1000U
/* For both ends. On a busy machine, the one thread can take seconds to come round to a node. */
#define CROWD_LIVENESS RPOST_SECONDS(60)

/* Call it before there are threads. It returns once all listen. */
void crowd_open(uint32_t count);
void crowd_close(void);

const char *crowd_address(uint32_t number);

/* All dial before any takes a turn. Each calls the checker that is named by its number's
 * remainder. */
void crowd_dial(const char *address, uint32_t checkers);
void crowd_begin(struct round round);

/* Of the crowd's checkers. */
uint32_t crowd_wrong(void);

/* Waits until that many of the first `count` callers have connected, and asks been answered. */
void callers_await(uint32_t count, uint32_t connected, uint64_t answered);
