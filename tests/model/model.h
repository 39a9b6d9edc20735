/* What these tests add to the fixture of tests/behaviour: envelopes sent from where the path says,
 * and actors, which are probes that take any endpoint option and write down their notices. */
#pragma once

#include "rig.h"

#define SHORT RPOST_MILLISECONDS(20)
#define LOOPBACK "listen=127.0.0.1:0"

static const struct rpost_fence old_token = { .high = 1, .low = 7 };
static const struct rpost_fence new_token = { .high = 1, .low = 8 };

/* ---- Envelopes (post.c) ---- */

struct post {
	struct rpost_ref to;
	struct rpost_fence fence;
	size_t size;
	size_t tail_size;
	uint64_t ttl_ns;
	uint64_t timeout_ns;
	bool wait;
};

/* One rpost_send() each. A message that is accepted takes the next type. */
#define TELL(...) post_tell((struct post){ __VA_ARGS__ })
#define ASK(...) post_ask((struct post){ __VA_ARGS__ })
int post_tell(struct post post);
struct outcome *post_ask(struct post post);

/* Returns once all that was sent to `to` has reached its node. */
void await_arrival(struct rpost_ref to);

/* An act: forwards to `next`. */
probe_act_fn act_forward;

/* A probe at home that forwards to an endpoint of another node. */
struct probe *relay_to(const struct site *site, const char *name);

/* ---- Actors (actor.c) ---- */

#define NOTES_MAX 16

struct notice {
	struct rpost_ref ref;
	int reason;
	uint32_t handled; /* how many messages came before it */
};

struct peer_note {
	enum rpost_peer_change change;
	struct rpost_identity peer;
	char cause[128];
	uint32_t handled;
};

struct actor {
	/* The test's choices, all optional. */
	const char *name;
	struct site *site;
	struct rpost_endpoint_options options;
	struct rpost_fence fence; /* makes it fenced, with this token from the start */
	int (*act)(struct actor *actor, const struct rpost_message *message); /* default: echo */
	struct rpost_ref next;

	struct rpost_ref local;
	struct rpost_ref ref; /* as the sender has it, if the actor is at home */

	/* The actor writes these. Each count rises after its note is complete. */
	struct rpost_endpoint *self;
	atomic_uint handled, damaged, ends, peer_events;
	struct notice notices[NOTES_MAX];
	struct peer_note peer_notes[NOTES_MAX];
};

#define ACTOR(...) actor_spawn(&(struct actor){ __VA_ARGS__ })
struct actor *actor_spawn(const struct actor *choices);

/* Waits until the actor has handled `count` messages: no more, and all intact. */
void actor_expect(struct actor *actor, uint32_t count);

/* Returns once it takes no more messages. rpost_start() undoes it. */
void actor_pause(struct actor *actor);

/* Runs `run` as an unfenced task, and returns its result. */
typedef int actor_task_fn(struct rpost_endpoint *self, void *context);
int actor_run(struct actor *actor, actor_task_fn *run, void *context);

/* Tasks. The context of the first is a token, and of the others a ref. */
actor_task_fn task_set_fence, task_watch, task_unwatch;

/* Closes a local endpoint and waits until its name is free. */
void end_endpoint(struct rpost_ref local);
