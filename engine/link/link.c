#include "link.h"

/* A packet this far behind the newest could be from before the stream offsets wrapped. */
#define NUMBERS_BEHIND_MAX (1U << 16)
/* More than that many packets can carry, and far from where before and after look alike. */
#define BYTES_BEHIND_MAX (1U << 30)
/* Resends of one byte, or probes in a row, after which the packets may be too large. */
#define RESENDS_TO_DOUBT 3

static uint32_t payload_of(uint32_t datagram_size)
{
	return (datagram_size & ~7U) - (uint32_t)sizeof(struct link_header);
}

int link_open(struct link *link, const struct link_options *options)
{
	*link = (struct link){
		.stream = { .acked = FIRST_OFFSET,
			    .sent = FIRST_OFFSET,
			    .written = FIRST_OFFSET,
			    .clear_to = FIRST_OFFSET },
		.header = { .kind = PACKET_LINK,
			    .to_core = options->remote_core,
			    .from_core = options->local_core,
			    .to_id = options->remote_id },
		.payload_max = payload_of(options->datagram_max - options->overhead),
		.next_number = FIRST_NUMBER,
		.seen_number = FIRST_NUMBER - 1,
		.ack_ns = NEVER,
		.mtu = mtu_initial(options->datagram_max, options->overhead),
		.trim_seen = FIRST_OFFSET,
		.reorder.received = FIRST_OFFSET,
	};
	return flight_open(&link->flight, options->remote_id +
						  ((uint32_t)options->local_core << 8) +
						  options->remote_core);
}

void link_close(struct link *link)
{
	flight_close(&link->flight);
	stream_free(&link->stream);
	reorder_free(&link->reorder);
}

static bool ack_is_possible(const struct link *link, const struct ack *ack)
{
	if (!is_before(ack->number, (uint32_t)link->next_number) ||
	    link->stream.sent - ack->offset > INT32_MAX || ack->offset % 8 != 0)
		return false;
	for (uint32_t i = 0; i < ack->range_count; i++)
		if (!is_before(ack->ranges[i].start, ack->ranges[i].end) ||
		    is_before(link->stream.sent, ack->ranges[i].end))
			return false;
	return true;
}

static void take_bytes(struct link *link, uint32_t offset, uint64_t now_ns, struct chunk *chunk)
{
	struct reorder *reorder = &link->reorder;

	/* Every second packet is acknowledged, and anything unusual at once. */
	if (link->ack_ns != NEVER || offset != reorder->received || reorder->count > 0)
		link->ack_now = true;
	link->ack_ns = now_ns + ACK_DELAY_NS;
	if (unlikely(is_before(reorder->received, offset))) {
		reorder_store(reorder, offset, *chunk);
		chunk->size = 0;
		return;
	}
	chunk_skip(chunk, MIN(reorder->received - offset, chunk->size));
	reorder->received += chunk->size;
}

OUT_OF_LINE static int take_trial(struct link *link, const struct link_header *header,
				  uint32_t size, uint64_t now_ns)
{
	uint32_t size_before = link->mtu.size;

	if (header->flags != LINK_TRIAL &&
	    (header->flags != LINK_VERDICT ||
	     !is_before(header->acked_number, (uint32_t)link->next_number)))
		return -EBADMSG;
	mtu_receive(&link->mtu, header, size, now_ns);
	link->payload_max = payload_of(link->mtu.size);
	if (link->mtu.size < size_before)
		flight_hasten(&link->flight, now_ns);
	return 0;
}

static struct ack ack_of(const struct link_header *header)
{
	return (struct ack){ header->acked_number, header->acked_offset,
			     header->flags & LINK_RANGES, (const void *)(header + 1) };
}

OUT_OF_LINE static void take_ack(struct link *link, const struct link_header *header,
				 uint64_t now_ns)
{
	const struct ack ack = ack_of(header);

	if (is_before(link->stream.acked, ack.offset))
		link->stream.acked = ack.offset;
	if (unlikely(header->flags & LINK_CONGESTED))
		flight_marked(&link->flight, &ack, now_ns);
	flight_ack(&link->flight, &ack, now_ns);
	/* The last bytes may have been acknowledged only as a range, and no later ack need come. */
	if (flight_count(&link->flight) == 0)
		link->stream.acked = link->stream.sent;
	if (header->flags & LINK_PING)
		link->ack_now = true;
}

int link_receive(struct link *link, const uint8_t *datagram, uint32_t size, uint64_t now_ns,
		 struct chunk *chunk)
{
	const struct link_header *header = (const void *)datagram;

	if (size < sizeof(*header) || size % 8 != 0)
		return -EBADMSG;
	const struct ack ack = ack_of(header);
	uint32_t head_size = (uint32_t)(sizeof(*header) + ack.range_count * sizeof(struct range));

	if (unlikely(ack.range_count > RANGES_MAX)) {
		*chunk = (struct chunk){ datagram, 0 };
		return take_trial(link, header, size, now_ns);
	}
	if (size < head_size || header->offset % 8 != 0 || !ack_is_possible(link, &ack))
		return -EBADMSG;
	if (is_before(header->number, link->seen_number - NUMBERS_BEHIND_MAX))
		return -ESTALE;
	*chunk = (struct chunk){ datagram + head_size, size - head_size };
	if (header->offset - link->reorder.received + BYTES_BEHIND_MAX >
	    BYTES_BEHIND_MAX + STREAM_WINDOW - chunk->size)
		return -EBADMSG;

	if (is_before(link->seen_number, header->number))
		link->seen_number = header->number;
	if (likely(header->flags == 0 && ack.offset == link->stream.sent &&
		   flight_is_untroubled(&link->flight))) {
		link->stream.acked = ack.offset;
		flight_ack_all(&link->flight, ack.number, now_ns);
	} else {
		take_ack(link, header, now_ns);
	}
	if (chunk->size > 0)
		take_bytes(link, header->offset, now_ns, chunk);
	return 0;
}

/* A path that is too narrow shows as silence, or, if small packets pass between the large, as one
 * byte that is lost again and again. The handshake has shown that small ones pass. */
OUT_OF_LINE static void note_resend(struct link *link, struct range bytes, uint64_t now_ns)
{
	uint32_t resends = link->flight.probes_in_vain;

	if (bytes.start == link->stream.acked) {
		link->resends = bytes.start == link->resent_offset ? link->resends + 1 : 1;
		link->resent_offset = bytes.start;
		resends = MAX(resends, link->resends);
	}
	uint32_t size = (uint32_t)sizeof(struct link_header) + bytes.end - bytes.start +
			link->reorder.count * (uint32_t)sizeof(struct range);

	if (resends >= RESENDS_TO_DOUBT && size > sizeof(struct greeting))
		mtu_doubt(&link->mtu, now_ns);
}

/* Lost bytes go before new ones. The range is empty if the window allows neither. */
static struct range choose_bytes(struct link *link, uint32_t room, uint64_t now_ns, bool *is_resend)
{
	struct stream *stream = &link->stream;

	while (unlikely(flight_may_resend(&link->flight))) {
		struct range lost = flight_take_lost(&link->flight, room);

		/* The start may have arrived in another packet, and its place been reused. */
		if (is_before(lost.start, stream->acked))
			lost.start = stream->acked;
		*is_resend = is_before(lost.start, lost.end);
		if (*is_resend) {
			note_resend(link, lost, now_ns);
			return lost;
		}
	}
	uint32_t start = stream->sent;

	if (flight_may_send(&link->flight))
		stream->sent += MIN(stream_unsent(stream), room);
	return (struct range){ start, stream->sent };
}

OUT_OF_LINE static uint32_t build_trial(struct link *link, uint8_t *datagram, uint64_t now_ns)
{
	struct link_header header = link->header;

	header.number = (uint32_t)link->next_number++;
	return mtu_build(&link->mtu, header, datagram,
			 now_ns + flight_probe_wait(&link->flight, link->mtu.silences));
}

/* In whole words. A struct that was filled field by field could not be copied until those stores,
 * and all the last packet's before them, had reached the cache (dpdk-bulk). */
HOT_INLINE void put_header(const struct link *link, uint8_t *datagram, uint32_t number,
			   uint32_t offset)
{
	uint64_t flags = link->reorder.count | (link->ping_now ? LINK_PING : 0);
	uint64_t word;

	memcpy(&word, &link->header, sizeof(word));
	word |= flags << 8 * offsetof(struct link_header, flags);
	memcpy(datagram, &word, sizeof(word));
	word = (uint64_t)offset << 32 | number;
	memcpy(datagram + offsetof(struct link_header, number), &word, sizeof(word));
	word = (uint64_t)link->reorder.received << 32 | link->seen_number;
	memcpy(datagram + offsetof(struct link_header, acked_number), &word, sizeof(word));
}

uint32_t link_build(struct link *link, uint8_t *datagram, uint64_t now_ns, bool *is_resend)
{
	*is_resend = false;
	if (unlikely(link->mtu.to_send))
		return build_trial(link, datagram, now_ns);
	uint32_t range_count = link->reorder.count;
	uint32_t ranges_size = range_count * (uint32_t)sizeof(struct range);
	struct range bytes = choose_bytes(link, link->payload_max - ranges_size, now_ns, is_resend);
	uint32_t size = bytes.end - bytes.start;
	uint32_t number = (uint32_t)link->next_number++;

	put_header(link, datagram, number, bytes.start);
	if (unlikely(ranges_size > 0))
		memcpy(datagram + sizeof(link->header), link->reorder.ranges, ranges_size);
	if (size > 0) {
		stream_read(&link->stream, bytes.start,
			    datagram + sizeof(link->header) + ranges_size, size);
		flight_add(&link->flight, number, bytes, now_ns);
	}
	if (unlikely(link->header.flags))
		link->header.flags = 0;
	link->ack_now = link->ping_now = false;
	link->ack_ns = NEVER;
	return (uint32_t)sizeof(link->header) + ranges_size + size;
}

void link_expire(struct link *link, uint64_t now_ns)
{
	if (link->ack_ns <= now_ns) {
		link->ack_now = true;
		link->ack_ns = NEVER;
	}
	mtu_expire(&link->mtu, now_ns);
	flight_expire(&link->flight, now_ns);
}

/* A ring is less than twice what it once held, so steady traffic always passes the test. */
void link_trim(struct link *link)
{
	struct stream *stream = &link->stream;

	if (stream->capacity > STREAM_BYTES_MIN && stream->acked == stream->written &&
	    flight_count(&link->flight) == 0 &&
	    stream->written - link->trim_seen < stream->capacity / 4) {
		stream_free(stream);
		flight_shrink(&link->flight);
	}
	link->trim_seen = stream->written;
	reorder_trim(&link->reorder);
}
