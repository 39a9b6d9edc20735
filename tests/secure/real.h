/* Real nodes that have a key, on loopback. */
#pragma once

#include <netinet/in.h>

#include "scene.h"

#define PATIENCE_MS 60000

/* Moves the case into a network namespace that has only loopback, or skips it. */
void real_enter_namespace(void);

/* With an echo. `listen` may be NULL. */
struct rpost_node *real_open(const char *listen, const struct rpost_key *key, const char *shm,
			     uint32_t peers_max);

/* Checks the path, and that an ask is answered. */
struct rpost_ref real_connect(struct rpost_node *from, struct rpost_node *to, const char *path);

/* The node's port, at an IPv4 address in host order. */
struct sockaddr_in real_port_at(const struct rpost_node *node, uint32_t ip);

void await_readable(int fd);
