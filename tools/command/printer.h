/* The `print` endpoint, and the thread that writes its messages to stdout. For one plain thread. */
#pragma once

#include "ringpost.h"

struct printer;

/* Spawns the endpoint and returns an exit status. If a write fails later, the printer sends this
 * process SIGTERM, and printer_close() reports why. */
int printer_open(struct rpost_node *node, struct printer **opened);

/* Once the node is shutting down: takes in what is left however slow stdout is, so that none of it
 * is given up when the node's linger time ends. The inbox and the peers' credit bound that. */
void printer_drain(struct printer *printer);

/* Once the node has stopped: waits up to a tenth of a second for the writer to end. */
bool printer_finish(struct printer *printer);

/* After printer_finish() said true, and before the node is closed. Returns an exit status. */
int printer_close(struct printer *printer);
