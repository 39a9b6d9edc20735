/* A capture's file. It is always new, never passes its limit, and ends with a whole packet after
 * each flush, even one that failed. One thread at a time uses it. */
#pragma once

#include <limits.h>

#include "base.h"
#include "dump/dumper.h"
#include "envelope.h"
#include "ringpost.h"

/* From capture_file_add(), and no errno. */
#define CAPTURE_AT_LIMIT 1
#define CAPTURE_BATCH_BYTES DUMPER_BUFFER_BYTES

struct capture_extent {
	uint64_t packets;
	uint64_t bytes;
};

struct capture_file {
	const struct dumper_calls *calls;
	struct dumper *dumper; /* NULL once a write has failed */
	int fd;
	uint64_t size_max;
	struct capture_extent whole; /* what has been flushed */
	struct capture_extent added; /* that, and what waits */
	char path[PATH_MAX];
};

/* Given a folder, it makes up a name there. On failure it leaves no file, and nothing to close. */
int capture_file_open(struct capture_file *file, const char *path, uint64_t size_max,
		      struct rpost_error *error);

/* Whether any packet can be added before the next flush. */
bool capture_file_has_room(const struct capture_file *file);

/* 0 or CAPTURE_AT_LIMIT. `time_ns` counts from 1970. Not after a flush has failed. */
int capture_file_add(struct capture_file *file, const struct sighting *sighting, uint64_t time_ns);

/* If it fails, it drops all that was added since the last. */
int capture_file_flush(struct capture_file *file);

void capture_file_remove(const struct capture_file *file);
void capture_file_close(struct capture_file *file);
