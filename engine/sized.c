#include "sized.h"

#include "error.h"

int sized_copy(void *to, size_t known_size, const void *from, const char *initializer,
	       struct rpost_error *error)
{
	size_t size = from ? *(const size_t *)from : known_size;

	memset(to, 0, known_size);
	if (size < sizeof(size_t) || size > 4096)
		return fail(error, -EINVAL, "the options' size is not set; start from %s",
			    initializer);
	for (size_t at = known_size; from && at < size; at++)
		if (((const char *)from)[at] != 0)
			return fail(error, -EINVAL,
				    "the options use a field that this library lacks; install a "
				    "newer ringpost");
	if (from)
		memcpy(to, from, MIN(size, known_size));
	return 0;
}
