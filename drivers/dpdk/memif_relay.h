/* The relay between a memif peer ("outer") and our own PMD ("inner"). A session is one peer's stay.
 * A server takes one client after another, and a client dials again until its server is back. */
#pragma once

#include <pthread.h>
#include <sys/un.h>

#include "memif.h"
#include "memif_options.h"

/* From the protocol's memif.h. Every message has this size; the layout is a disconnect's. */
struct __attribute__((packed)) memif_message {
	uint16_t type;
	uint32_t code;
	char reason[96];
	uint8_t unused[26];
};

struct memif {
	struct memif_options options;
	char inner_name[sizeof(((struct sockaddr_un *)0)->sun_path)];
	char device[DEVICE_TEXT_MAX + 200];
	struct gate *gates;
	uint16_t port_id;
	bool has_thread;
	pthread_t thread;
	/* A server's is for peers, and a client's is for its PMD. */
	int listener;
	int stop, outer, inner;
	uint32_t sessions;
	uint32_t rings;		       /* that the client has added in this session */
	struct memif_message farewell; /* the peer's, if it sent one */
};

/* Returns a listening or a connected socket, or a negative errno. */
int relay_open_socket(const char *name, bool is_abstract, bool listens);
void relay_close_socket(int *fd);

/* A server's inner socket is a file if the outer one is, so that the same permissions guard it. */
bool relay_inner_is_abstract(const struct memif *memif);

/* Runs a client's first handshake on the caller's thread, so that its failure can be told. */
int relay_join_server(struct memif *memif, struct rpost_error *error);

/* The relay's thread, given the struct memif. It ends when `stop` is readable. */
void *relay_run(void *argument);
void relay_end_session(struct memif *memif);
