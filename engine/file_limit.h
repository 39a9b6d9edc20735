/* RLIMIT_FSIZE. Growing any file beyond it, even one in memory, raises a signal that ends the
 * process, and the application's threads do not block that. So whatever grows a file asks first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

static inline bool file_limit_allows(uint64_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}
