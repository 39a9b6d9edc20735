/* The subcommands of `ringpost`. Each returns an exit status, having reported any failure. */
#pragma once

#include "ringpost.h"

/* A parsed command line. */
struct request {
	struct rpost_node_options options;
	const char *address;
	const char *text; /* NULL for stdin */
	bool dedicated;
	bool lines;
	bool strict;
	const char *root; /* NULL for this machine */
};

int command_serve(const struct request *request);
int command_ask(const struct request *request);
int command_tell(const struct request *request);
int command_doctor(const struct request *request);
