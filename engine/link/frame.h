/* The frames that a link's stream is made of, and cutting the stream back into them.
 *
 * A frame is an 8-byte head, some 64-bit words and a body padded to 8 bytes. Packets cut the stream
 * anywhere, so a frame may arrive in parts. doc/wire.md gives each kind's fields. */
#pragma once

#include "wire.h"

/* Messages up to this size travel in one frame; larger ones in pieces. */
#define FRAME_BODY_MAX 8960U
#define FRAME_WORDS_MAX 15U
#define FRAME_BYTES_MAX (8 + 8 * FRAME_WORDS_MAX + FRAME_BODY_MAX)
#define FLOWS_MAX 65536U
/* In place of a flow's number: the pieces of a reply. */
#define FLOW_OF_REPLIES UINT32_MAX

enum frame_kind {
	FRAME_TELL = 1,	   /* argument: type; body */
	FRAME_ASK,	   /* argument: type; ask id; body */
	FRAME_REPLY,	   /* ask id; body */
	FRAME_FAILURE,	   /* argument: enum wire_failure; ask id, code, may have run; text */
	FRAME_SELECT,	   /* argument: flow; sender, its node if not the peer, timeout, terms */
	FRAME_BEGIN,	   /* argument: type; ask id or 0, size */
	FRAME_BEGIN_REPLY, /* ask id, size */
	FRAME_PIECE,	   /* argument: flow; body */
	FRAME_OPEN,	   /* argument: flow; serial, endpoint id */
	FRAME_WANT,	   /* argument: flow; credit spent, credit needed */
	FRAME_CLOSE,	   /* argument: flow */
	FRAME_GRANT,	   /* argument: flow; serial, credit limit */
	FRAME_RECALL,	   /* argument: flow; serial */
	FRAME_GONE,	   /* argument: flow; serial */
	FRAME_FLUSH,	   /* ask id */
	FRAME_LOOKUP,	   /* ask id; name */
	FRAME_WATCH,	   /* ask id, serial, endpoint id, watcher id */
	FRAME_UNWATCH,	   /* serial */
	FRAME_CLOCK,	   /* ask id */
	FRAME_KINDS,
	FRAME_OPTIONAL = 0x80, /* and above: skipped by a node that does not know the kind */
};

enum wire_failure {
	FAILURE_BY_HANDLER = 1,
	FAILURE_UNANSWERED,
	FAILURE_EXPIRED,
	FAILURE_NO_ENDPOINT,
	FAILURE_PEER_LOST,
	FAILURE_SHUTDOWN,
	FAILURE_TOO_LARGE,
	FAILURE_NO_MEMORY,
	FAILURE_NOT_STARTED,
	FAILURE_FENCE_UNSET,
	FAILURE_FENCE_DIFFERS,
	FAILURE_FENCE_MISSING,
	FAILURE_LIMIT,
	FAILURES,
};

struct frame {
	uint8_t kind;
	uint8_t word_count;
	uint32_t argument;
	uint32_t size;
	const uint64_t *words;
	const void *body;
};

/* Stream bytes, 8-aligned and a multiple of 8. */
struct chunk {
	const uint8_t *bytes;
	uint32_t size;
};

struct framer {
	uint32_t piece_left; /* of a piece's body, which is handed on as it comes */
	uint32_t piece_flow;
	uint32_t held; /* bytes of a frame whose end has not come */
	uint64_t *buffer;
};

static inline void chunk_skip(struct chunk *chunk, uint32_t size)
{
	chunk->bytes += size;
	chunk->size -= size;
}

static inline uint32_t frame_length(const struct frame *frame)
{
	return 8 + 8U * frame->word_count + pad8(frame->size);
}

static inline uint64_t frame_head(const struct frame *frame)
{
	return (uint64_t)frame->argument << 32 | frame->size << 16 |
	       (uint32_t)frame->word_count << 8 | frame->kind;
}

HOT_INLINE void frame_write(void *to, const struct frame *frame)
{
	uint64_t *words = to;

	/* First, since it may be any word: padding must not show what the buffer held before. */
	words[frame_length(frame) / 8 - 1] = 0;
	words[0] = frame_head(frame);
	for (uint32_t i = 0; i < frame->word_count; i++)
		words[1 + i] = frame->words[i];
	copy_bytes(words + 1 + frame->word_count, frame->body, frame->size);
}

/* Reads only the head. */
HOT_INLINE struct frame frame_at(const void *bytes)
{
	const uint64_t *words = bytes;
	uint64_t head = words[0];

	return (struct frame){ .kind = (uint8_t)head,
			       .word_count = (uint8_t)(head >> 8),
			       .size = (uint16_t)(head >> 16),
			       .argument = (uint32_t)(head >> 32),
			       .words = words + 1 };
}

HOT_INLINE bool frame_is_valid(const struct frame *frame)
{
	/* A frame may have more words than its kind needs: a newer node's, which are ignored. */
	static const uint8_t words_min[FRAME_KINDS] = {
		[0] = UINT8_MAX,	 [FRAME_ASK] = 1,    [FRAME_REPLY] = 1,
		[FRAME_FAILURE] = 3,	 [FRAME_SELECT] = 3, [FRAME_BEGIN] = 2,
		[FRAME_BEGIN_REPLY] = 2, [FRAME_OPEN] = 2,   [FRAME_WANT] = 2,
		[FRAME_GRANT] = 2,	 [FRAME_RECALL] = 1, [FRAME_GONE] = 1,
		[FRAME_FLUSH] = 1,	 [FRAME_LOOKUP] = 1, [FRAME_WATCH] = 4,
		[FRAME_UNWATCH] = 1,	 [FRAME_CLOCK] = 1,
	};

	if (frame->word_count > FRAME_WORDS_MAX || frame->size > FRAME_BODY_MAX)
		return false;
	return frame->kind < FRAME_KINDS ? frame->word_count >= words_min[frame->kind]
					 : frame->kind >= FRAME_OPTIONAL;
}

/* As much of the piece that has begun as the chunk holds. */
HOT_INLINE struct frame framer_continue_piece(struct framer *framer, struct chunk *chunk)
{
	struct frame piece = { .kind = FRAME_PIECE,
			       .argument = framer->piece_flow,
			       .size = MIN(framer->piece_left, chunk->size),
			       .body = chunk->bytes };

	framer->piece_left -= piece.size;
	chunk_skip(chunk, pad8(piece.size));
	return piece;
}

int framer_next_in_parts(struct framer *framer, struct chunk *chunk, struct frame *frame);
void framer_close(struct framer *framer);
/* Frees the buffer, unless part of a frame is in it. */
void framer_trim(struct framer *framer);

/* Whether the stream's next byte begins a frame. */
static inline bool framer_is_between(const struct framer *framer)
{
	return likely((framer->held | framer->piece_left) == 0);
}

/* Takes the next frame from a chunk that is not empty. Returns 1 with a frame, which lasts until
 * the next call; 0 if the chunk ended first; -EBADMSG or -ENOMEM if the stream cannot go on. One
 * piece may come out as several. */
HOT_INLINE int framer_next(struct framer *framer, struct chunk *chunk, struct frame *frame)
{
	if (framer_is_between(framer)) {
		*frame = frame_at(chunk->bytes);
		uint32_t length = frame_length(frame);

		if (likely(length <= chunk->size && frame_is_valid(frame))) {
			frame->body = frame->words + frame->word_count;
			chunk_skip(chunk, length);
			return 1;
		}
	}
	/* Copies, so that the caller's chunk and frame can stay in registers. */
	struct chunk rest = *chunk;
	struct frame whole = { 0 };
	int status = framer_next_in_parts(framer, &rest, &whole);

	*chunk = rest;
	*frame = whole;
	return status;
}

/* Between the wire's failures and the statuses of struct rpost_result. */
uint32_t failure_from_status(int status);
int failure_to_status(uint32_t failure);
