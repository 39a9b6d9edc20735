#include "shm_ring.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "file_limit.h"

#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static int map(int fd, struct shm_memory **memory)
{
	void *pages = mmap(NULL, sizeof(**memory), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_POPULATE, fd, 0);

	if (pages == MAP_FAILED)
		return -errno;
	*memory = pages;
	return 0;
}

int shm_writer_open(struct shm_writer *writer)
{
	if (!file_limit_allows(sizeof(struct shm_memory)))
		return -EFBIG;
	int fd = memfd_create("ringpost", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return -errno;
	*writer = (struct shm_writer){ 0 };
	int status = TEMP_FAILURE_RETRY(fallocate(fd, 0, 0, sizeof(struct shm_memory))) < 0 ||
				     fcntl(fd, F_ADD_SEALS, SEALS) < 0
			     ? -errno
			     : map(fd, &writer->memory);

	if (status < 0)
		close(fd);
	return status < 0 ? status : fd;
}

int shm_reader_open(struct shm_reader *reader, int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs system;
	struct stat file;

	*reader = (struct shm_reader){ 0 };
	/* A memfd of huge pages can be sealed too, but a hole in one faults once they run out. */
	if (seals < 0 || (seals & SEALS) != SEALS || fstatfs(fd, &system) < 0 ||
	    system.f_type != TMPFS_MAGIC || fstat(fd, &file) < 0 ||
	    file.st_size != sizeof(struct shm_memory) || file.st_blocks * 512 < file.st_size)
		return -EPROTO;
	return map(fd, &reader->memory);
}

bool shm_is_waker(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 && system.f_type == ANON_INODE_FS_MAGIC &&
	       (fcntl(fd, F_GETFL) & O_NONBLOCK);
}

void shm_memory_close(struct shm_memory *memory)
{
	free_pages(memory, sizeof(*memory));
}
