/* What the drivers ask of the machine. `ringpost doctor` judges a machine by the same figures, so
 * this needs no header of DPDK's. */
#pragma once

#include <stdint.h>

/* Each way, for each socket. */
#define SOCKET_BUFFER_BYTES (4 << 20)

/* With no `cpus`, a device is asked for this many queues for dedicated endpoints. */
#define SPARE_QUEUES 3

/* With fewer hugepages than this, DPDK is started on small pages. */
#define HUGE_MEGABYTES_MIN 64

/* Enough for two rings of 1024, a queue's backlog, the frames held for ARP, and a cache. */
#define POOL_MBUFS 4095
/* An mbuf, and the pool's header for it. */
#define MBUF_OVERHEAD 192U

/* NICs take their buffer size in whole KiB, and want room for VLAN tags. */
static inline uint32_t frame_room(uint32_t mtu)
{
	return ((mtu + 64 + 1023) & ~1023U) + 64;
}

/* What one queue's pool takes, with DPDK's usual headroom. */
static inline uint32_t pool_megabytes(uint32_t mtu)
{
	return (POOL_MBUFS * (frame_room(mtu) + 128 + MBUF_OVERHEAD) >> 20) + 1;
}

/* Without hugepages EAL cannot grow. Pages are only touched as pools take them. */
static inline uint32_t small_page_megabytes(uint32_t pools_megabytes)
{
	return pools_megabytes > 128 ? pools_megabytes + 128 : 256;
}
