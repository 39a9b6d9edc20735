/* What a route sends back: answers to the peer's asks, and control frames. None needs credit and
 * none is refused; what finds no room in the stream waits here. Too much of that
 * chokes the route, and the peer's further asks wait in their inflows. */
#pragma once

#include "route.h"

/* `route` may be NULL, once it is lost. A reply that cannot be carried fails the ask, and that is
 * returned. */
int replies_answer(struct route *route, uint64_t ask_id, const struct answer *answer);

/* Queues a frame if it cannot be written now. Without memory the peering ends. */
void replies_send(struct route *route, const struct frame *frame);

/* A reply that fits a frame, and is not held to `message_max`. */
void replies_send_bytes(struct route *route, uint64_t ask_id, const void *data, size_t size);

bool replies_may_keep(const struct route *route);

/* Opens `relay`, from ask_next(), for a peer's ask that will be answered after its handler. */
void replies_keep(struct shard *shard, struct ask *relay, const struct letter *letter);

/* `answer` is NULL if the peer no longer waits for one. */
void replies_end_kept(struct route *route, uint64_t ask_id, const struct answer *answer);

/* Writes a quantum of what waits. */
void replies_serve(struct route *route);
void replies_close(struct route *route);

static inline bool replies_are_waiting(const struct route *route)
{
	return route->replies_bytes > 0;
}

HOT_INLINE struct frame frame_of_reply(const uint64_t *ask_id, const void *data, size_t size)
{
	return (struct frame){ .kind = FRAME_REPLY,
			       .word_count = 1,
			       .words = ask_id,
			       .size = (uint32_t)size,
			       .body = data };
}

/* These two are replies_answer() for a reply. */
int replies_reply_slowly(struct route *route, uint64_t ask_id, const void *data, size_t size);

HOT_INLINE int replies_reply(struct route *route, uint64_t ask_id, const void *data, size_t size)
{
	const uint64_t id = ask_id;
	const struct frame frame = frame_of_reply(&id, data, size);

	if (unlikely(!route || size > route->reply_inline_max || route->pending_count > 0 ||
		     !stream_is_clear(&route->link.stream, frame_length(&frame))))
		return replies_reply_slowly(route, ask_id, data, size);
	route_append(route, &frame);
	return 0;
}
