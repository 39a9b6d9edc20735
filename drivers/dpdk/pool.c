/* Sizing and placing pools. Under the lock of port_open(). */
#include "pool.h"

#include <rte_ethdev.h>

/* af_xdp's rings have 2048 entries, whatever is asked. */
#define XDP_POOL_MBUFS 6143
#define POOL_CACHE 256
/* Moves a frame so that the datagram in it starts a cache line. */
#define ALIGNING_SHIFT (64 - sizeof(struct udp_frame))

static uint16_t buffer_size(uint32_t mtu)
{
	return (uint16_t)(frame_room(mtu) + RTE_PKTMBUF_HEADROOM);
}

static void shift_buffer(struct rte_mempool *pool, void *unused, void *object, unsigned int index)
{
	struct rte_mbuf *mbuf = object;

	(void)pool, (void)unused, (void)index;
	mbuf->buf_addr = (char *)mbuf->buf_addr + ALIGNING_SHIFT;
	mbuf->buf_len = (uint16_t)(mbuf->buf_len - ALIGNING_SHIFT);
	rte_mbuf_iova_set(mbuf, rte_mbuf_iova_get(mbuf) + ALIGNING_SHIFT);
}

/* Only where the CPU copies each frame: a NIC may need its buffers aligned. */
static void align_datagrams(struct rte_mempool *pool, const struct port *port)
{
	struct rte_pktmbuf_pool_private *sizes = rte_mempool_get_priv(pool);

	if (!port_is(port, "net_memif") && !port_is(port, "net_vhost") &&
	    !port_is(port, "net_virtio_user") && !port_is(port, "net_af_packet"))
		return;
	rte_mempool_obj_iter(pool, shift_buffer, NULL);
	sizes->mbuf_data_room_size = (uint16_t)(sizes->mbuf_data_room_size - ALIGNING_SHIFT);
}

struct rte_mempool *pool_open(const struct port *port, uint16_t lane)
{
	uint32_t count = port_is(port, "net_af_xdp") ? XDP_POOL_MBUFS : POOL_MBUFS;
	uint16_t size = buffer_size(port->mtu);
	char name[RTE_MEMPOOL_NAMESIZE];

	/* The pools of a port that the application probed are never freed, so they are used again.
	 */
	(void)snprintf(name, sizeof(name), "rpost_%c%hu_%hu_%hu", port->probed ? 'p' : 'a',
		       port->id, lane, size);
	struct rte_mempool *pool = rte_mempool_lookup(name);

	if (pool)
		return pool;
	pool = rte_pktmbuf_pool_create(name, count, POOL_CACHE, 0, size,
				       rte_eth_dev_socket_id(port->id));
	if (!pool)
		pool = rte_pktmbuf_pool_create(name, count, POOL_CACHE, 0, size, SOCKET_ID_ANY);
	if (pool)
		align_datagrams(pool, port);
	return pool;
}
