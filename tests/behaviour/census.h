/* How many threads and descriptors the process has. */
#pragma once

#include <glob.h>
#include <stdlib.h>

static inline size_t count_matches(const char *pattern)
{
	glob_t found;

	if (glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
		abort();
	size_t count = found.gl_pathc;

	globfree(&found);
	return count;
}

static inline size_t count_threads(void)
{
	return count_matches("/proc/self/task/*");
}

/* The one that it reads them through is among them. */
static inline size_t count_descriptors(void)
{
	return count_matches("/proc/self/fd/*");
}
