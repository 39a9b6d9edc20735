#include "frame.h"

static const int statuses[FAILURES] = {
	[FAILURE_BY_HANDLER] = -EREMOTEIO,
	[FAILURE_UNANSWERED] = -ENOMSG,
	[FAILURE_EXPIRED] = -ETIMEDOUT,
	[FAILURE_NO_ENDPOINT] = -ENOENT,
	[FAILURE_PEER_LOST] = -ECONNRESET,
	[FAILURE_SHUTDOWN] = -ESHUTDOWN,
	[FAILURE_TOO_LARGE] = -EMSGSIZE,
	[FAILURE_NO_MEMORY] = -ENOMEM,
	[FAILURE_NOT_STARTED] = -ENXIO,
	[FAILURE_FENCE_UNSET] = -ENOKEY,
	[FAILURE_FENCE_DIFFERS] = -EKEYREJECTED,
	[FAILURE_FENCE_MISSING] = -EACCES,
	[FAILURE_LIMIT] = -ENOBUFS,
};

uint32_t failure_from_status(int status)
{
	for (uint32_t failure = 1; failure < FAILURES; failure++)
		if (statuses[failure] == status)
			return failure;
	return FAILURE_BY_HANDLER;
}

int failure_to_status(uint32_t failure)
{
	return failure > 0 && failure < FAILURES ? statuses[failure] : -EREMOTEIO;
}

static int continue_piece(struct framer *framer, struct chunk *chunk, struct frame *frame)
{
	*frame = framer_continue_piece(framer, chunk);
	return frame->size > 0;
}

int framer_next_in_parts(struct framer *framer, struct chunk *chunk, struct frame *frame)
{
	if (framer->piece_left > 0)
		return continue_piece(framer, chunk, frame);
	*frame = frame_at(framer->held > 0 ? (const void *)framer->buffer : chunk->bytes);
	if (!frame_is_valid(frame))
		return -EBADMSG;
	if (frame->kind == FRAME_PIECE && frame->word_count == 0) {
		framer->piece_left = frame->size;
		framer->piece_flow = frame->argument;
		chunk_skip(chunk, 8);
		return continue_piece(framer, chunk, frame);
	}
	if (!framer->buffer)
		framer->buffer = allocate_apart(FRAME_BYTES_MAX);
	if (!framer->buffer)
		return -ENOMEM;
	uint32_t missing = frame_length(frame) - framer->held;
	uint32_t taken = MIN(missing, chunk->size);

	copy_bytes((uint8_t *)framer->buffer + framer->held, chunk->bytes, taken);
	chunk_skip(chunk, taken);
	framer->held += taken;
	if (taken < missing)
		return 0;
	framer->held = 0;
	frame->words = framer->buffer + 1;
	frame->body = frame->words + frame->word_count;
	return 1;
}

void framer_close(struct framer *framer)
{
	free(framer->buffer);
}

void framer_trim(struct framer *framer)
{
	if (framer->held > 0)
		return;
	free(framer->buffer);
	framer->buffer = NULL;
}
