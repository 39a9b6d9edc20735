#include "file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "error.h"
#include "file_limit.h"
#include "module.h"

#define SUFFIX ".pcap"
#define MODE 0600

/* The time sorts the names, and the random part keeps nodes that start together apart. */
static int create_in_folder(char path[PATH_MAX], const char *folder)
{
	char stamp[sizeof("20260101T000000Z")] = "";
	time_t now = time(NULL);
	struct tm utc;

	if (gmtime_r(&now, &utc))
		(void)strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", &utc);
	if (snprintf(path, PATH_MAX, "%s%sringpost-%s-XXXXXX" SUFFIX, folder,
		     folder[strlen(folder) - 1] == '/' ? "" : "/", stamp) >= PATH_MAX)
		return -ENAMETOOLONG;
	int fd = mkostemps(path, strlen(SUFFIX), O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* O_EXCL also refuses a symbolic link, wherever it leads. */
static int create(char path[PATH_MAX], const char *given)
{
	struct stat found;

	(void)snprintf(path, PATH_MAX, "%s", given);
	if (stat(given, &found) == 0 && S_ISDIR(found.st_mode))
		return create_in_folder(path, given);
	int fd = open(given, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, MODE);

	return fd < 0 ? -errno : fd;
}

static int refuse(const char *path, int status, struct rpost_error *error)
{
	if (status == -EEXIST)
		return fail(
			error, status,
			"the capture file \"%.600s\" exists, and is never overwritten; move it, "
			"choose another name, or name a folder to get a new file each time",
			path);
	if (status == -EFBIG)
		return fail(error, status,
			    "the capture file \"%.600s\" may hold nothing; raise ulimit -f", path);
	return fail(error, status, "cannot write the capture file \"%.600s\" (%s); %s", path,
		    strerrordesc_np(-status),
		    status == -ENOSPC || status == -EDQUOT
			    ? "make room, or capture to another disk"
			    : "set capture to a path in a folder that exists and may be written");
}

int capture_file_open(struct capture_file *file, const char *path, uint64_t size_max,
		      struct rpost_error *error)
{
	file->calls = module_load("ringpost-pcap.so", DUMPER_SYMBOL);
	if (!file->calls)
		return fail(
			error, -ENOTSUP,
			"capture needs a module that cannot be loaded (%s); install libpcap-dev "
			"and build ringpost again, or leave capture out",
			dlerror()); /* NOLINT(concurrency-mt-unsafe): glibc's is per thread */
	file->fd = create(file->path, path);
	if (file->fd < 0)
		return refuse(path, file->fd, error);
	int status = file_limit_allows(DUMPER_FILE_HEAD)
			     ? file->calls->open(file->fd, &file->dumper)
			     : -EFBIG;

	if (status < 0) {
		capture_file_remove(file);
		close(file->fd);
		return refuse(path, status, error);
	}
	file->size_max = size_max;
	file->whole = file->added = (struct capture_extent){ .bytes = DUMPER_FILE_HEAD };
	return 0;
}

bool capture_file_has_room(const struct capture_file *file)
{
	return file->added.bytes - file->whole.bytes + DUMPER_PACKET_HEAD + ENVELOPE_BYTES_MAX <
	       DUMPER_BUFFER_BYTES;
}

int capture_file_add(struct capture_file *file, const struct sighting *sighting, uint64_t time_ns)
{
	uint8_t packet[ENVELOPE_BYTES_MAX];
	uint32_t size = envelope_write(packet, sighting);

	if (file->added.bytes + DUMPER_PACKET_HEAD + size > file->size_max)
		return CAPTURE_AT_LIMIT;
	file->calls->add(file->dumper, packet, size, time_ns);
	file->added.packets++;
	file->added.bytes += DUMPER_PACKET_HEAD + size;
	return 0;
}

int capture_file_flush(struct capture_file *file)
{
	if (file->added.packets == file->whole.packets)
		return 0;
	int status =
		file_limit_allows(file->added.bytes) ? file->calls->flush(file->dumper) : -EFBIG;

	if (status == 0) {
		file->whole = file->added;
		return 0;
	}
	/* Part of a packet may have been written. The first error is the one to report. */
	file->calls->close(file->dumper);
	file->dumper = NULL;
	file->added = file->whole;
	(void)!ftruncate(file->fd, (off_t)file->whole.bytes);
	return status;
}

void capture_file_remove(const struct capture_file *file)
{
	unlink(file->path);
}

void capture_file_close(struct capture_file *file)
{
	if (file->dumper)
		file->calls->close(file->dumper);
	close(file->fd);
}
