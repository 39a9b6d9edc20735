/* DPDK's environment (EAL): started at most once a process, and never cleaned up. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "ringpost.h"

/* Starts EAL unless it runs already. It may probe `pci_device`, which may be NULL, and no other
 * unless `eal_args` allows one. Without hugepages it sets aside room for `pools_megabytes`, and
 * more. Returns 1 if this call started it. One thread at a time. */
int eal_start(const char *pci_device, const char *eal_args, uint32_t pools_megabytes,
	      struct rpost_error *error);

/* Whether EAL has hugepages, or would have if it started now with these arguments. */
bool eal_has_hugepages(const char *eal_args);

/* Starts a thread that takes none of the application's signals, on any CPU that the process has. */
int eal_spawn(pthread_t *thread, void *(*run)(void *), void *argument);

/* Gives the calling thread an lcore id, and so a cache in each mbuf pool. Calls nest. */
void eal_thread_enter(void);
void eal_thread_leave(void);
