#include "parts.h"

int join_parts(struct joined *joined, size_t size_max, const void *data, size_t size,
	       const void *tail, size_t tail_size)
{
	joined->data = size ? data : tail;
	joined->size = tail_size > SIZE_MAX - size ? SIZE_MAX : size + tail_size;
	joined->allocation = NULL;
	if (size == 0 || tail_size == 0 || joined->size > size_max)
		return 0;
	if (joined->size > sizeof(joined->room) && !(joined->allocation = malloc(joined->size)))
		return -ENOMEM;
	uint8_t *bytes = joined->allocation ? joined->allocation : joined->room;

	memcpy(bytes, data, size);
	memcpy(bytes + size, tail, tail_size);
	joined->data = bytes;
	return 0;
}
