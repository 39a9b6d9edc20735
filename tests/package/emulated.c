/* Preloaded into programs under qemu-user, to supply two things that the emulator lacks. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ARGUMENTS_MAX 64

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, concurrency-mt-unsafe) */

/* The emulator's own loader would complain of this file. QEMU_SET_ENV names it again. */
__attribute__((constructor)) static void forget_preload(void)
{
	unsetenv("LD_PRELOAD");
}

/* Criterion starts its program again for each case, and the kernel cannot run an arm64 file. */
int execve(const char *path, char *const arguments[], char *const environment[])
{
	const char *emulator = getenv("EMULATOR");
	const char *all[ARGUMENTS_MAX] = { emulator, path };

	for (size_t i = 1; arguments[i]; i++) {
		if (i + 2 == ARGUMENTS_MAX) {
			errno = E2BIG;
			return -1;
		}
		all[i + 1] = arguments[i];
	}
	return (int)syscall(SYS_execve, emulator, all, environment);
}

/* QEMU 7.2 does not know this system call. */
int epoll_pwait2(int fd, struct epoll_event *events, int room, const struct timespec *timeout,
		 const sigset_t *mask)
{
	int ready = ppoll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout, mask);

	return ready <= 0 ? ready : epoll_wait(fd, events, room, 0);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name, concurrency-mt-unsafe) */
