/* Finding the boards of other processes, among their descriptors in /proc. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/event.h"
#include "error.h"
#include "snapshot.h"

#define BOARD_LINK "/memfd:" BOARD_FILE_NAME " (deleted)"

struct survey {
	const char *name;
	struct rpost_stats *first;
	struct rpost_stats **end;
	int unreadable_pid; /* one whose board is of another version */
};

struct process {
	int pid;
	int thread;  /* whose entries in /proc are read */
	int own_pid; /* as it knows itself, within its namespace */
	bool is_stopped;
	bool is_zombie;
};

static void read_status(struct process *process)
{
	char *line = NULL;
	size_t room = 0;
	char path[48];

	(void)snprintf(path, sizeof(path), "/proc/%d/task/%d/status", process->pid,
		       process->thread);
	FILE *file = fopen(path, "re");

	process->own_pid = process->pid;
	while (file && getline(&line, &room, file) > 0) {
		if (strncmp(line, "State:\t", 7) == 0) {
			process->is_stopped = line[7] == 'T' || line[7] == 't';
			process->is_zombie = line[7] == 'Z';
		}
		if (strncmp(line, "NStgid:\t", 8) == 0)
			process->own_pid = (int)strtol(strrchr(line, '\t'), NULL, 10);
	}
	free(line);
	if (file)
		(void)fclose(file);
}

/* The descriptor may have been reused since its link was read, even for a device or a pipe. So it
 * is opened for reading only once it is known to be a file in memory. */
static int open_board(int folder_fd, const char *entry)
{
	int place_fd = openat(folder_fd, entry, O_PATH | O_CLOEXEC);
	struct statfs system;
	struct stat file;
	char path[48];
	int fd = -1;

	if (place_fd < 0)
		return -1;
	(void)snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", place_fd);
	if (fstat(place_fd, &file) == 0 && S_ISREG(file.st_mode) &&
	    fstatfs(place_fd, &system) == 0 && system.f_type == TMPFS_MAGIC)
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(place_fd);
	return fd;
}

/* Takes the descriptor. `view` stays empty unless it is a board. -ENOMEM. */
static int map_board(int fd, struct view *view)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat file;
	int status = 0;

	if (seals >= 0 && (seals & F_SEAL_SHRINK) && fstat(fd, &file) == 0 &&
	    file.st_size >= SEGMENT_BYTES && (uint64_t)file.st_size <= 64 * GIB) {
		void *bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_SHARED, fd, 0);

		if (bytes == MAP_FAILED)
			status = -ENOMEM;
		else
			*view = (struct view){ bytes, (size_t)file.st_size };
	}
	close(fd);
	return status;
}

static bool is_listed(const struct rpost_stats *first, uint64_t id)
{
	while (first && first->node.identity.id != id)
		first = first->next;
	return first;
}

static int add_node(struct survey *survey, const struct process *process, const struct view *view)
{
	struct node_card card;

	if (!snapshot_read_node(view, &card))
		return 0;
	if (card.version != BOARD_VERSION) {
		survey->unreadable_pid = process->pid;
		return 0;
	}
	if (card.pid != process->own_pid || is_listed(survey->first, card.identity.id) ||
	    (survey->name && strcmp(survey->name, card.identity.name) != 0))
		return 0;
	int status = snapshot_take(view, &card, monotonic_now(), survey->end);
	struct rpost_stats *stats = *survey->end;

	if (status < 0)
		return status;
	stats->node.pid = process->pid;
	stats->node.is_stopped = process->is_stopped;
	survey->end = &stats->next;
	return 0;
}

static int add_descriptor(struct survey *survey, struct process *process, int folder_fd,
			  const char *entry)
{
	char link[sizeof(BOARD_LINK)];
	ssize_t length = readlinkat(folder_fd, entry, link, sizeof(link));
	struct view view = { 0 };

	if (length < 0 && errno == EACCES)
		return -EACCES;
	if (length != sizeof(link) - 1 || memcmp(link, BOARD_LINK, sizeof(link) - 1) != 0)
		return 0;
	int fd = open_board(folder_fd, entry);
	int status = fd < 0 ? 0 : map_board(fd, &view);

	if (!view.first)
		return status;
	if (process->own_pid == 0)
		read_status(process);
	status = add_node(survey, process, &view);
	munmap((void *)view.first, view.mapped_bytes);
	return status;
}

/* -ENOENT if the thread has no descriptor. */
static int add_thread(struct survey *survey, struct process *process)
{
	char path[48];
	int status = -ENOENT;

	(void)snprintf(path, sizeof(path), "/proc/%d/task/%d/fd", process->pid, process->thread);
	DIR *folder = opendir(path);

	if (!folder)
		return errno == ENOENT ? -ESRCH : -errno;
	for (const struct dirent *entry;
	     (status == 0 || status == -ENOENT) && (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			status = add_descriptor(survey, process, dirfd(folder), entry->d_name);
	closedir(folder);
	return status;
}

/* Any but the first, or 0. */
static int other_thread(int pid)
{
	char path[32];
	int thread = 0;

	(void)snprintf(path, sizeof(path), "/proc/%d/task", pid);
	DIR *folder = opendir(path);

	if (!folder)
		return 0;
	for (const struct dirent *entry; (!thread || thread == pid) && (entry = readdir(folder));)
		thread = (int)strtol(entry->d_name, NULL, 10);
	closedir(folder);
	return thread == pid ? 0 : thread;
}

/* A main thread that has ended shows no descriptors, though the node's threads may go on. */
static int add_process(struct survey *survey, int pid)
{
	struct process process = { .pid = pid, .thread = pid };
	int status = add_thread(survey, &process);

	if (status == -ENOENT || status == -EACCES)
		read_status(&process);
	if (process.is_zombie) {
		process = (struct process){ .pid = pid, .thread = other_thread(pid) };
		status = add_thread(survey, &process);
	}
	return status == -ENOENT ? 0 : status;
}

static int add_every_process(struct survey *survey)
{
	DIR *folder = opendir("/proc");
	int status = 0;

	if (!folder)
		return -errno;
	for (const struct dirent *entry; status == 0 && (entry = readdir(folder));) {
		int pid = (int)strtol(entry->d_name, NULL, 10);

		status = pid > 0 ? add_process(survey, pid) : 0;
		if (status == -ESRCH || status == -EACCES || status == -EPERM)
			status = 0;
	}
	closedir(folder);
	return status;
}

static int explain(int status, int pid, struct rpost_error *error)
{
	if (status == -ESRCH)
		return fail(error, status, "there is no process %d; check the pid with ps", pid);
	if (status == -EACCES || status == -EPERM)
		return fail(error, -EACCES,
			    "process %d is another user's, or has more privileges than this one; "
			    "look as that user, or as root",
			    pid);
	if (status == -EPROTO)
		return fail(error, status,
			    "the node in process %d is of a release whose counters this one cannot "
			    "read; use the ringpost of that release",
			    pid);
	return fail(error, status,
		    "cannot read the nodes in /proc (%s); mount it, or free some "
		    "memory or descriptors",
		    strerrordesc_np(-status));
}

int rpost_stats_find(int pid, const char *name, struct rpost_stats **first,
		     struct rpost_error *error)
{
	struct survey survey = { .name = name, .end = &survey.first };
	int status = pid ? add_process(&survey, pid) : add_every_process(&survey);

	*first = status == 0 ? survey.first : NULL;
	if (status == 0 && !survey.first && survey.unreadable_pid)
		return explain(-EPROTO, survey.unreadable_pid, error);
	if (status == 0)
		return 0;
	rpost_stats_free(survey.first);
	return explain(status, pid, error);
}
