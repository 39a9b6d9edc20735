/* Unbuffered stdin and stdout. These calls block, even on a descriptor set to O_NONBLOCK. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Occupies any of descriptors 0 to 2 that is closed, so that a node's socket cannot become stdout.
 * Using one still fails with -EBADF. Call it before opening anything. */
void streams_reserve(void);

/* Returns how many bytes it read, 0 at the end, or a negative errno. */
ssize_t stdin_read(void *buffer, size_t room);

/* 0, or -EBADF if stdout is not open for writing. */
int stdout_check(void);

/* Writes everything and returns 0, or a negative errno. */
int stdout_write(const void *data, size_t size);

/* Reports a failure of those two, and returns EXIT_FAILED. */
int stdout_report(int status);
