/* ringpost's side of the local tell rows: the main thread tells an endpoint on the other CPU.
 * Messages count when they are handled. */
#include "node.h"

#include <errno.h>
#include <string.h>

static struct {
	_Alignas(128) struct meter *meter;
	uint64_t expected;
} sink;

static struct {
	_Alignas(128) struct rpost_ref sink;
	struct rpost_channel *channel;
	struct message next;
} sender;

static int on_tell(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	message_check(message->data, message->size, sizeof(struct message), sink.expected);
	meter_count(sink.meter, sink.expected++);
	return 0;
}

static void open_inbox(struct stage *stage)
{
	struct rpost_node_options options = node_options(stage, SERVER, SERVER);

	sink.meter = &stage->meter;
	node_open(&options);
	sender.sink = node_spawn("sink", (struct rpost_endpoint_options){ .on_message = on_tell });
	node_note_path(stage, sender.sink);
	side_pin(CLIENT);
}

static void open_channel(struct stage *stage)
{
	open_inbox(stage);
	int status = rpost_channel_open(sender.sink, RING_BYTES, &sender.channel);

	if (status < 0)
		side_fail("cannot open a channel: %s", strerror(-status));
}

static inline void after_tell(int status)
{
	if (status == 0)
		sender.next.number++;
	else if (status == -EAGAIN)
		side_pause();
	else
		side_fail("a tell was refused: %s", strerror(-status));
}

static void tell_inbox(struct stage *stage)
{
	while (!meter_done(&stage->meter))
		after_tell(rpost_tell(sender.sink, 0, &sender.next, sizeof(sender.next)));
}

static void tell_channel(struct stage *stage)
{
	while (!meter_done(&stage->meter))
		after_tell(
			rpost_channel_tell(sender.channel, 0, &sender.next, sizeof(sender.next)));
}

static void tell_batches(struct stage *stage)
{
	struct message messages[BATCH] = { 0 };
	struct rpost_batch_item items[BATCH];

	for (int i = 0; i < BATCH; i++)
		items[i] = (struct rpost_batch_item){ .data = &messages[i],
						      .size = sizeof(*messages) };
	while (!meter_done(&stage->meter)) {
		for (uint32_t i = 0; i < BATCH; i++)
			messages[i].number = sender.next.number + i;
		int count = rpost_channel_tell_batch(sender.channel, items, BATCH);

		if (count < 0)
			after_tell(count);
		else
			sender.next.number += (uint64_t)count;
	}
}

static void close_sink(void)
{
	rpost_channel_close(sender.channel);
	node_close();
	if (sink.expected != sender.next.number)
		side_fail("%llu messages were accepted but %llu handled",
			  (unsigned long long)sender.next.number,
			  (unsigned long long)sink.expected);
}

const struct side local_batch_side = { .open = open_channel,
				       .round = tell_batches,
				       .close = close_sink };
const struct side local_inbox_side = { .open = open_inbox,
				       .round = tell_inbox,
				       .close = close_sink };
const struct side local_channel_side = { .open = open_channel,
					 .round = tell_channel,
					 .close = close_sink };
