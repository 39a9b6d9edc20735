/* What the pcap module offers: writing a pcap file of "cooked" packets, timed in nanoseconds.
 *
 * It is a module because libpcap brings in D-Bus and systemd's library, which programs that never
 * capture should not load, and which Debian does not provide for static linking. */
#pragma once

#include <stdint.h>

/* What the format adds to the file and to each packet. */
#define DUMPER_FILE_HEAD 24U
#define DUMPER_PACKET_HEAD 16U
/* The most that may be added between flushes. Only flush() writes to the file. */
#define DUMPER_BUFFER_BYTES (256U << 10)

struct dumper;

/* They return 0 or a negative errno. */
struct dumper_calls {
	/* Writes the file's head. `fd` stays the caller's. */
	int (*open)(int fd, struct dumper **dumper);
	void (*add)(struct dumper *dumper, const uint8_t *packet, uint32_t size, uint64_t time_ns);
	int (*flush)(struct dumper *dumper);
	void (*close)(struct dumper *dumper);
};

/* The module exports one `const struct dumper_calls` under this name. */
#define DUMPER_SYMBOL "rpost_pcap_dumper"
