/* Writing a node's datagrams to a pcap file.
 *
 * A capture puts itself between the engine and a device's driver, so a node without one runs none
 * of this code. Cores copy datagrams into rings (tap.c), and a thread of the capture's own empties
 * those (writer.c) into the file (file.c). A core that finds its ring full only counts. */
#pragma once

#include <sched.h>

#include "driver.h"

struct capture;
struct node_card;

/* Makes the file, and taps a device that has no queue yet. Closing the device frees the capture,
 * and removes the file unless capture_start() has succeeded. On failure the device is as it was. */
int capture_open(const struct rpost_node_options *options, bool has_shm, struct device *device,
		 struct rpost_error *error);

/* NULL for a device that is not tapped. */
struct capture *capture_of(const struct device *device);

/* The rest do nothing for NULL. */

/* Starts the thread, which keeps the card's two counters up to date, and logs where the file is. */
int capture_start(struct capture *capture, const cpu_set_t *cpus, struct node_card *card,
		  struct rpost_error *error);

/* Moves the thread, if it has started. */
void capture_move(struct capture *capture, const cpu_set_t *cpus);

/* Once no queue is open: ends the thread, if it has started, writes what is left and logs totals.
 */
void capture_stop(struct capture *capture);
