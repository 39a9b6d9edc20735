/* Writing a node's datagrams to a pcap file.
 *
 * A capture puts itself between the engine and a device's driver, so a node without one runs none
 * of this code. Cores copy datagrams into rings (tap.c), and a thread of the capture's own empties
 * those (writer.c) into the file (file.c). A core that finds its ring full only counts. */
#pragma once

#include <sched.h>

#include "driver.h"

struct capture;

/* Makes the file, and taps a device that has no queue yet. Closing the device closes the capture,
 * and removes the file unless capture_start() has succeeded. On failure the device is as it was. */
int capture_open(const struct rpost_node_options *options, struct device *device,
		 struct rpost_error *error);

/* NULL for a device that is not tapped. */
struct capture *capture_of(const struct device *device);

/* Starts the thread, and logs where the file is. */
int capture_start(struct capture *capture, const cpu_set_t *cpus, bool has_shm,
		  struct rpost_error *error);

/* Moves the thread, if it has started. */
void capture_move(struct capture *capture, const cpu_set_t *cpus);

struct capture_counts {
	uint64_t captured;
	uint64_t uncaptured;
};

/* Any thread. Datagrams that wait in a ring are in neither count. Zeros for NULL. */
struct capture_counts capture_count(const struct capture *capture);
