/* The calls of ringpost_frames.h, which hand over to a driver that owns an Ethernet port. */
#include "frames.h"

#include "error.h"
#include "node.h"
#include "ringpost_frames.h"
#include "stats/laps.h"

void frames_deliver(const struct rpost_frame *frame)
{
	const struct dispatcher *dispatcher = shard_current()->dispatcher;

	lap_note(shard_current(), RUNNING_HOOK);
	dispatcher->options.on_frame(dispatcher->options.context, dispatcher->node, frame);
}

int frames_refuse(const char *driver, const char *what, struct rpost_error *error)
{
	return fail(error, -ENOTSUP,
		    "%s needs a port that ringpost owns, and with the %s driver the kernel has it; "
		    "open a socket for that traffic, or set driver to dpdk",
		    what, driver);
}

int rpost_frame_send(struct rpost_node *node, const void *data, size_t size, uint32_t vlan)
{
	struct device *device = node->dispatcher.device;
	const struct shard *shard = shard_current();
	bool is_own = shard && shard->dispatcher == &node->dispatcher;

	if (!device->driver->send_frame)
		return -ENOTSUP;
	return device->driver->send_frame(device, is_own ? shard->network.queue : NULL, data, size,
					  vlan);
}

static int set_membership(struct device *device, const char *group, const char *source,
			  bool is_member, struct rpost_error *error)
{
	if (!device->driver->set_membership)
		return frames_refuse(device->driver->name, "a multicast group", error);
	return device->driver->set_membership(device, group, source, is_member, error);
}

int rpost_group_join(struct rpost_node *node, const char *group, const char *source,
		     struct rpost_error *error)
{
	return set_membership(node->dispatcher.device, group, source, true, error);
}

int rpost_group_leave(struct rpost_node *node, const char *group, const char *source,
		      struct rpost_error *error)
{
	return set_membership(node->dispatcher.device, group, source, false, error);
}
