/* What the kernel's own drivers need: a recent kernel, large socket buffers, and io_uring. */
#include <errno.h>
#include <inttypes.h>
#include <liburing.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>

#include "appetite.h"
#include "checks.h"

#define RELEASE "/proc/sys/kernel/osrelease"
#define URING_DISABLED "/proc/sys/kernel/io_uring_disabled"

/* An unknown release is given the benefit of the doubt. */
static bool is_older_than(long major, long minor)
{
	struct line release = machine_line(RELEASE);
	char *end;
	long found = strtol(release.text, &end, 10);

	return *end == '.' &&
	       (found < major || (found == major && strtol(end + 1, NULL, 10) < minor));
}

void check_kernel(const struct needs *needs)
{
	struct line release = machine_line(RELEASE);

	(void)needs;
	if (!is_older_than(5, 11)) {
		finding(release.text[0] ? LEVEL_OK : LEVEL_NOTE, "kernel", "Linux %s",
			release.text[0] ? release.text : "of an unknown release");
		return;
	}
	finding(LEVEL_FAIL, "kernel", "Linux %s is older than 5.11", release.text);
	advice("Install a newer kernel, and reboot.");
}

void check_buffers(const struct needs *needs)
{
	int64_t receive = machine_number("/proc/sys/net/core/rmem_max");
	int64_t send = machine_number("/proc/sys/net/core/wmem_max");

	if (receive >= SOCKET_BUFFER_BYTES && send >= SOCKET_BUFFER_BYTES) {
		finding(LEVEL_OK, "buffers", "a socket may have its %d MiB each way",
			SOCKET_BUFFER_BYTES >> 20);
	} else if (machine_grants_fully(CAP_NET_ADMIN)) {
		finding(LEVEL_OK, "buffers",
			"CAP_NET_ADMIN lifts the limits on a socket's buffers");
	} else if (receive < 0 || send < 0) {
		finding(LEVEL_NOTE, "buffers",
			"net.core.rmem_max and wmem_max are hidden here; look from the host");
	} else {
		finding(needs->dpdk ? LEVEL_NOTE : LEVEL_WARN, "buffers",
			"a socket gets at most %" PRId64 " KiB to receive and %" PRId64
			" KiB to send, of the %d KiB that it asks for, so bursts are dropped",
			receive >> 10, send >> 10, SOCKET_BUFFER_BYTES >> 10);
		if (receive < SOCKET_BUFFER_BYTES)
			command("sudo sysctl -w net.core.rmem_max=%d", SOCKET_BUFFER_BYTES);
		if (send < SOCKET_BUFFER_BYTES)
			command("sudo sysctl -w net.core.wmem_max=%d", SOCKET_BUFFER_BYTES);
	}
}

/* Only a trial shows a seccomp filter. The flags are those that the driver needs Linux 6.1 for. */
static int try_uring(void)
{
	struct io_uring ring;
	int status = io_uring_queue_init(2, &ring,
					 IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);

	if (status == 0)
		io_uring_queue_exit(&ring);
	return status;
}

/* 1 keeps io_uring for CAP_SYS_ADMIN and one group, and 2 takes it from all. */
static bool is_disabled_by_sysctl(void)
{
	int64_t mode = machine_number(URING_DISABLED);

	return mode == 2 || (mode == 1 && !machine_grants_fully(CAP_SYS_ADMIN));
}

void check_uring(const struct needs *needs)
{
	enum level level = needs->uring ? LEVEL_FAIL : LEVEL_NOTE;
	int status = needs->is_live	       ? try_uring()
		     : is_older_than(6, 1)     ? -EINVAL
		     : is_disabled_by_sysctl() ? -EPERM
					       : 0;

	if (status == 0) {
		finding(LEVEL_OK, "io_uring", "the uring driver can be used");
	} else if (status == -EPERM && is_disabled_by_sysctl()) {
		finding(level, "io_uring", "kernel.io_uring_disabled forbids the uring driver");
		advice("This allows it for every user. The socket driver needs nothing.");
		command("sudo sysctl -w kernel.io_uring_disabled=0");
	} else if (status == -EINVAL) {
		finding(level, "io_uring", "the uring driver needs Linux 6.1 or later");
		advice("Install a newer kernel, or use the socket driver.");
	} else if (status == -ENOMEM) {
		finding(level, "io_uring", "there is no lockable memory for the uring driver");
		command("sudo prlimit --pid $$ --memlock=unlimited");
	} else {
		finding(level, "io_uring", "the uring driver is refused (%s)", strerror(-status));
		advice("Allow io_uring in the kernel and in the seccomp profile, or use the socket "
		       "driver.");
	}
}
