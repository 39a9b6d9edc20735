/* The standard descriptors, however the parent left them: closed, non-blocking or short of room. */
#include "streams.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "report.h"

void streams_reserve(void)
{
	/* open() takes the lowest free number, which is `fd`. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
			return;
}

/* After a failed call on `fd`: whether to make it again. */
static bool may_retry(int fd, short event)
{
	if (errno == EAGAIN && poll(&(struct pollfd){ .fd = fd, .events = event }, 1, -1) > 0)
		return true;
	return errno == EINTR;
}

ssize_t stdin_read(void *buffer, size_t room)
{
	ssize_t size;

	while ((size = read(STDIN_FILENO, buffer, room)) < 0)
		if (!may_retry(STDIN_FILENO, POLLIN))
			return -errno;
	return size;
}

int stdout_check(void)
{
	int flags = fcntl(STDOUT_FILENO, F_GETFL);

	return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? -EBADF : 0;
}

int stdout_write(const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(STDOUT_FILENO, (const char *)data + done, size - done);

		if (written >= 0)
			done += (size_t)written;
		else if (!may_retry(STDOUT_FILENO, POLLOUT))
			return -errno;
	}
	return 0;
}

int stdout_report(int status)
{
	return report(EXIT_FAILED,
		      "cannot write to stdout (%s); send it to a reader that stays, a file with "
		      "room, or /dev/null",
		      strerror(-status));
}
