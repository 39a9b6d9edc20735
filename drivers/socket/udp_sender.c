/* Gathers datagrams into runs and hands them to the kernel in as few system calls as it can.
 *
 * Only a full socket buffer keeps a datagram waiting. Any other error drops it, so that one
 * unreachable peer never holds up the rest. */
#include "udp_sender.h"

#include <assert.h>
#include <errno.h>
#include <netinet/udp.h>

/* The kernel's UDP_MAX_SEGMENTS at its lowest, and what 64 KiB holds besides IPv6's and UDP's
 * headers. */
#define RUN_SEGMENTS_MAX 64
#define RUN_BYTES_MAX (65535 - 48)
/* What a 576-byte packet holds, which every path carries. */
#define SAFE_BYTES (576 - DATAGRAM_OVERHEAD)
/* The witness that follows a link's trial of a size: a header, and perhaps a tag. */
#define WITNESS_BYTES_MAX 40

/* What a struct msghdr points to. */
struct envelope {
	union udp_name name;
	struct iovec bytes;
	_Alignas(struct cmsghdr) uint8_t
		control[CMSG_SPACE(sizeof(uint16_t)) + CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

void udp_sender_init(struct udp_sender *sender, const struct device *device, int fd)
{
	int unset = 0;

	sender->queue.fd = fd;
	sender->sources = ((const struct udp_device *)device)->sources;
	sender->datagram_max = device->datagram_max;
	/* A kernel without GSO would ignore the control message and send a run as one datagram. */
	sender->has_gso = setsockopt(fd, SOL_UDP, UDP_SEGMENT, &unset, sizeof(unset)) == 0;
}

static bool is_full(const struct udp_sender *sender)
{
	return sender->run_count == UDP_RUNS_MAX ||
	       sender->bytes_staged + sender->datagram_max > UDP_STAGING_BYTES;
}

uint8_t *udp_sender_reserve(struct queue *queue)
{
	struct udp_sender *sender = (struct udp_sender *)queue;

	/* Not in flush(), which must leave a reservation where it is. */
	if (sender->runs_sent == sender->run_count)
		sender->runs_sent = sender->run_count = sender->bytes_staged = 0;
	return is_full(sender) ? NULL : &sender->staging[sender->bytes_staged];
}

static bool run_has_room(const struct udp_run *run, uint32_t size)
{
	return run->size + size <= RUN_BYTES_MAX &&
	       run->size < RUN_SEGMENTS_MAX * run->segment_size;
}

/* A run stays in one piece over veth and the like, where a narrow hop drops all of it. A large
 * datagram on its own may be a trial for such a hop, and must not take its witness along. */
static bool run_takes_size(const struct udp_run *run, uint32_t size)
{
	if (size >= run->segment_size)
		return size == run->segment_size;
	return run->size > run->segment_size || run->segment_size <= SAFE_BYTES ||
	       size > WITNESS_BYTES_MAX;
}

/* The waiting run that the reserved datagram can extend, if any. The receiver steers a run as a
 * whole, so all of it must be for one core. */
static struct udp_run *run_to_extend(struct udp_sender *sender, const struct address *to,
				     uint32_t size)
{
	if (!sender->has_gso || sender->gso_pause > 0 || sender->runs_sent == sender->run_count ||
	    size <= DATAGRAM_CORE_OFFSET)
		return NULL;

	struct udp_run *run = &sender->runs[sender->run_count - 1];
	const uint8_t *cores = &sender->staging[DATAGRAM_CORE_OFFSET];
	bool fits = !run->singly && run_takes_size(run, size) &&
		    run->size % run->segment_size == 0 && run_has_room(run, size) &&
		    address_equal(&run->to, to) &&
		    cores[run->offset] == cores[sender->bytes_staged];

	return fits ? run : NULL;
}

void udp_sender_commit(struct queue *queue, const struct address *to, uint32_t size)
{
	struct udp_sender *sender = (struct udp_sender *)queue;
	struct udp_run *run = run_to_extend(sender, to, size);

	assert(size > 0 && size <= sender->datagram_max && !is_full(sender));
	if (!run) {
		run = &sender->runs[sender->run_count++];
		*run = (struct udp_run){ .to = *to,
					 .offset = sender->bytes_staged,
					 .segment_size = size };
	}
	if (sender->gso_pause > 0)
		sender->gso_pause--;
	run->size += size;
	sender->bytes_staged += size;
	if (is_full(sender) || !run_has_room(run, run->segment_size))
		(void)udp_sender_flush(queue);
}

/* Takes `size` bytes, sent or dropped, off the first waiting run. */
static void consume(struct udp_sender *sender, uint32_t size)
{
	struct udp_run *run = &sender->runs[sender->runs_sent];

	run->offset += size;
	run->size -= size;
	if (run->size == 0)
		sender->runs_sent++;
}

static void add_control(struct msghdr *header, int level, int type, const void *value, size_t size)
{
	struct cmsghdr control = { .cmsg_len = CMSG_LEN(size),
				   .cmsg_level = level,
				   .cmsg_type = type };
	uint8_t *end = (uint8_t *)header->msg_control + header->msg_controllen;

	memcpy(end, &control, sizeof(control));
	memcpy(&end[CMSG_LEN(0)], value, size);
	header->msg_controllen += CMSG_SPACE(size);
}

static void add_source(struct msghdr *header, const struct address *source)
{
	struct in_pktinfo ipv4 = { .ipi_spec_dst.s_addr = address_ipv4(source) };
	struct in6_pktinfo ipv6 = { 0 };

	memcpy(&ipv6.ipi6_addr, source->ip, sizeof(source->ip));
	if (address_is_ipv4(source))
		add_control(header, IPPROTO_IP, IP_PKTINFO, &ipv4, sizeof(ipv4));
	else
		add_control(header, IPPROTO_IPV6, IPV6_PKTINFO, &ipv6, sizeof(ipv6));
}

/* Describes the first `size` bytes of `run`. */
static struct msghdr describe(struct udp_sender *sender, const struct udp_run *run, uint32_t size,
			      struct envelope *envelope)
{
	uint16_t segment_size = (uint16_t)run->segment_size;
	struct address source;

	*envelope = (struct envelope){ .name = udp_name_from(&run->to),
				       .bytes = { &sender->staging[run->offset], size } };

	struct msghdr header = { .msg_name = &envelope->name,
				 .msg_namelen = udp_name_size(&envelope->name),
				 .msg_iov = &envelope->bytes,
				 .msg_iovlen = 1,
				 .msg_control = envelope->control };

	if (size > segment_size)
		add_control(&header, SOL_UDP, UDP_SEGMENT, &segment_size, sizeof(segment_size));
	if (udp_sources_get(sender->sources, &run->to, &source))
		add_source(&header, &source);
	return header;
}

/* Drops `size` bytes of the first waiting run, which failed with `cause`. */
static void drop(struct udp_sender *sender, uint32_t size, int cause)
{
	const struct udp_run *run = &sender->runs[sender->runs_sent];

	/* The machine may no longer have the address that the peer wrote to. */
	if (cause == ENETUNREACH || cause == EINVAL)
		udp_sources_forget(sender->sources, &run->to);
	queue_count_drops(&sender->queue, DROP_UNSENT,
			  (size + run->segment_size - 1) / run->segment_size);
	consume(sender, size);
}

/* sendto() is the cheapest call, but has no control messages. */
static bool transmit(int fd, struct mmsghdr *message)
{
	const struct msghdr *header = &message->msg_hdr;

	if (header->msg_controllen > 0)
		return sendmmsg(fd, message, 1, 0) > 0;
	return sendto(fd, header->msg_iov->iov_base, header->msg_iov->iov_len, 0,
		      (const struct sockaddr *)header->msg_name, header->msg_namelen) >= 0;
}

/* Sends the first waiting datagram. False if it must wait. */
static bool send_one(struct udp_sender *sender)
{
	struct udp_run *run = &sender->runs[sender->runs_sent];
	uint32_t size = run->size < run->segment_size ? run->size : run->segment_size;
	struct envelope envelope;
	struct mmsghdr message = { .msg_hdr = describe(sender, run, size, &envelope) };

	if (transmit(sender->queue.fd, &message)) {
		/* The first segment went where its run could not: GSO itself is at fault. */
		if (run->blames_gso)
			sender->gso_pause = UDP_GSO_PAUSE;
		consume(sender, size);
	} else if (errno == EAGAIN) {
		return false;
	} else {
		run->blames_gso = false;
		drop(sender, size, errno);
	}
	return true;
}

/* Deals with the first waiting run, which the kernel refused. EIO and EINVAL may mean that the
 * route cannot do GSO. After EMSGSIZE, or the EINVAL that older kernels give for it, a short last
 * datagram may still fit. */
static void handle_refusal(struct udp_sender *sender, int cause)
{
	struct udp_run *run = &sender->runs[sender->runs_sent];

	if (run->size > run->segment_size &&
	    (cause == EIO || cause == EINVAL || cause == EMSGSIZE)) {
		run->singly = true;
		run->blames_gso = cause != EMSGSIZE;
		return;
	}
	drop(sender, run->size, cause);
}

/* Sends waiting runs up to the first that fails, whose error the next call gets. False if they
 * must wait. */
static bool send_runs(struct udp_sender *sender)
{
	struct mmsghdr headers[UDP_RUNS_MAX];
	struct envelope envelopes[UDP_RUNS_MAX];
	const struct udp_run *runs = &sender->runs[sender->runs_sent];
	uint32_t count = sender->run_count - sender->runs_sent;

	for (uint32_t i = 0; i < count; i++)
		headers[i].msg_hdr = describe(sender, &runs[i], runs[i].size, &envelopes[i]);

	int sent = sendmmsg(sender->queue.fd, headers, count, 0);

	if (sent >= 0)
		sender->runs_sent += (uint32_t)sent;
	else if (errno == EAGAIN)
		return false;
	else
		handle_refusal(sender, errno);
	return true;
}

bool udp_sender_flush(struct queue *queue)
{
	struct udp_sender *sender = (struct udp_sender *)queue;

	while (sender->runs_sent < sender->run_count) {
		const struct udp_run *run = &sender->runs[sender->runs_sent];
		bool alone = sender->runs_sent + 1 == sender->run_count &&
			     run->size <= run->segment_size;

		if (!(alone || run->singly ? send_one(sender) : send_runs(sender)))
			return true;
	}
	return false;
}
