/* For LD_PRELOAD. While the current folder has a file "frozen", a write beyond the head of a pcap
 * file waits, and says so by making a file "waiting". */
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_capture(int fd)
{
	char target[PATH_MAX] = "";
	char link[64];

	(void)snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, target, sizeof(target) - 1) > 0 && strstr(target, ".pcap");
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
ssize_t write(int fd, const void *bytes, size_t size)
{
	while (is_capture(fd) && lseek(fd, 0, SEEK_CUR) > 0 && access("frozen", F_OK) == 0) {
		close(open("waiting", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
		usleep(10000);
	}
	return syscall(SYS_write, fd, bytes, size);
}
