/* A buffer is a parcel in the application's hands. Its letter's size is its capacity. */
#include "handle.h"

void *rpost_buffer_new(size_t size)
{
	parcels_prepare();
	return size <= GIB ? parcel_allocate(size) : NULL;
}

void rpost_buffer_free(void *buffer)
{
	parcel_deallocate(buffer);
}

void *rpost_buffer_take(const struct rpost_message *message)
{
	/* They lay in the parcel, which may be gone before the handler returns. */
	static THREAD_LOCAL struct terms terms;
	struct letter *letter = letter_of(message);

	/* The hook is shown a copy of a letter whose parcel is someone else's to free. */
	if (!letter->parcel || !endpoint_current) {
		void *copy = rpost_buffer_new(message->size);

		if (copy)
			copy_bytes(copy, message->data, message->size);
		return copy;
	}
	if (letter->terms) {
		terms = *letter->terms;
		letter->terms = &terms;
	}
	letter->changes_hands = true;
	return parcel_bytes(letter_keep(letter));
}
