/* The traffic of these tests, on simulated nodes or real ones. A caller is an endpoint that sends
 * numbered tells and asks in turn to one checker, which echoes the asks. Both check every byte. */
#pragma once

#include "../sim/world.h"

#define CALLERS_MAX 8192U

/* What a caller sends in one go. It begins with a tell, so with an even count it ends on an ask. */
struct round {
	uint32_t count;
	uint32_t size;
	uint32_t last_size; /* of the last message, unless 0 */
	bool has_no_asks;
};

/* Each has a line of its own, and only its endpoint writes to it once that has started. */
struct caller {
	alignas(CACHE_LINE) struct rpost_ref self;
	struct rpost_ref target;
	char address[64];
	uint32_t number;
	struct round round;
	uint32_t end;
	_Atomic uint32_t sent;
	_Atomic uint32_t answered;
	_Atomic uint32_t wrong; /* replies that differed from their ask */
	_Atomic int failure;	/* the first */
	atomic_bool is_connected;
};

struct checker {
	struct rpost_ref self;
	_Atomic uint64_t handled;
	_Atomic uint64_t bytes;
	_Atomic uint32_t wrong; /* out of order, or with other bytes than were sent */
	atomic_bool holds;
	void (*on_each)(void);
};

/* `core` is as in the endpoint's options, or CORE_DEDICATED. Both return what rpost_spawn()
 * does. */
#define CORE_DEDICATED UINT32_MAX
int checker_spawn(struct checker *checker, struct rpost_node *node, const char *name,
		  uint32_t core);
int caller_spawn(struct caller *caller, struct rpost_node *node, uint32_t core, const char *at,
		 const char *name);

/* Gives the caller its number, which no two that reach one process may share. */
struct caller *caller_at(uint32_t number);

/* It is connected, and has no round going. */
int caller_begin(struct caller *caller, struct round round);

/* Sums over the first `count` callers. */
struct tally {
	uint32_t connected;
	uint32_t failed;
	int failure;
	uint32_t wrong;
	uint64_t sent;
	uint64_t answered;
};

struct tally callers_tally(uint32_t count);

/* Forgets every caller, and what checkers have seen of them. They lie in memory that a child shares
 * after fork(). */
void callers_reset(void);
