#include "dumper.h"

#include <pcap/pcap.h>
#include <unistd.h>

#include "base.h"

struct dumper {
	pcap_dumper_t *pcap;
	uint8_t buffer[DUMPER_BUFFER_BYTES];
	int fd;
	uint32_t held;
};

static int drain(struct dumper *dumper)
{
	uint32_t size = dumper->held;

	dumper->held = 0;
	for (uint32_t at = 0; at < size;) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(dumper->fd, dumper->buffer + at, size - at));

		if (written < 0)
			return -errno;
		at += (uint32_t)written;
	}
	return 0;
}

/* libpcap writes to a stream that ends here, and not in the file. stdio would cut packets at its
 * block size, and a forked child's exit() would write what it had buffered a second time. */
static ssize_t hold(void *cookie, const char *bytes, size_t size)
{
	struct dumper *dumper = cookie;

	assert(size <= sizeof(dumper->buffer) - dumper->held);
	memcpy(dumper->buffer + dumper->held, bytes, size);
	dumper->held += (uint32_t)size;
	return (ssize_t)size;
}

static pcap_dumper_t *start_pcap(struct dumper *dumper)
{
	pcap_t *format = pcap_open_dead_with_tstamp_precision(DLT_LINUX_SLL, UINT16_MAX,
							      PCAP_TSTAMP_PRECISION_NANO);

	if (!format)
		return NULL;
	FILE *stream = fopencookie(dumper, "w", (cookie_io_functions_t){ .write = hold });
	pcap_dumper_t *pcap = stream ? pcap_dump_fopen(format, stream) : NULL;

	pcap_close(format);
	return pcap;
}

static int flush(struct dumper *dumper)
{
	pcap_dump_flush(dumper->pcap);
	return drain(dumper);
}

static void close_dumper(struct dumper *dumper)
{
	pcap_dump_close(dumper->pcap);
	free(dumper);
}

static int open_dumper(int fd, struct dumper **opened)
{
	struct dumper *dumper = calloc(1, sizeof(*dumper));

	if (!dumper || !(dumper->pcap = start_pcap(dumper))) {
		free(dumper);
		return -ENOMEM;
	}
	dumper->fd = fd;
	int status = flush(dumper);

	if (status < 0)
		close_dumper(dumper);
	else
		*opened = dumper;
	return status;
}

static void add(struct dumper *dumper, const uint8_t *packet, uint32_t size, uint64_t time_ns)
{
	/* At this precision, libpcap takes `tv_usec` as nanoseconds. */
	const struct pcap_pkthdr header = { .ts = { .tv_sec = (time_t)(time_ns / SECOND),
						    .tv_usec = (suseconds_t)(time_ns % SECOND) },
					    .caplen = size,
					    .len = size };

	pcap_dump((u_char *)dumper->pcap, &header, packet);
}

__attribute__((visibility("default")))
const struct dumper_calls rpost_pcap_dumper = { open_dumper, add, flush, close_dumper };
