/* Sending a large message or reply in pieces. The stream borrows their bytes from the parcel, which
 * the route therefore keeps until the last of them is acknowledged. The route's core only. */
#pragma once

#include "route.h"

#define PIECE_BYTES 8192U

/* Writes the next piece of a parcel's bytes, and moves `sent` on. False if the window is full. */
static inline bool pieces_write(struct route *route, uint32_t flow, const struct parcel *parcel,
				uint64_t *sent)
{
	struct stream *stream = &route->link.stream;
	const struct frame piece = {
		.kind = FRAME_PIECE,
		.argument = flow,
		.size = (uint32_t)MIN(parcel->letter.message.size - *sent, PIECE_BYTES),
		.body = (uint8_t *)parcel_bytes(parcel) + *sent,
	};
	uint64_t *words = stream_reserve(stream, frame_length(&piece));

	if (!words)
		return false;
	if (stream_borrow(stream, sizeof(*words), piece.body, piece.size))
		words[0] = frame_head(&piece);
	else
		frame_write(words, &piece);
	prefetch_for_write(words, frame_length(&piece));
	route_commit(route, frame_length(&piece));
	*sent += piece.size;
	return true;
}

static inline void pieces_free_oldest(struct route *route)
{
	parcel_free(container_of(list_pop(&route->retired), struct parcel, link));
}

/* Frees the retired parcels that the stream no longer needs. */
static inline void pieces_release(struct route *route)
{
	while (!list_is_empty(&route->retired) &&
	       !is_before(route->link.stream.acked,
			  (uint32_t)list_first(&route->retired, struct parcel, link)->after))
		pieces_free_oldest(route);
}

/* In place of parcel_free(), once any of its pieces may have been written. */
static inline void pieces_retire(struct route *route, struct parcel *parcel)
{
	parcel->after = route->link.stream.written;
	list_append(&route->retired, &parcel->link);
	pieces_release(route);
}

/* Frees all of them. The stream will not be read again. */
static inline void pieces_close(struct route *route)
{
	while (!list_is_empty(&route->retired))
		pieces_free_oldest(route);
}
