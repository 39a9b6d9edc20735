/* Opening and closing a memif device's sockets, and starting the relay between them. */
#include "memif.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "eal.h"
#include "error.h"
#include "memif_relay.h"
#include "random.h"

int memif_start(struct memif *memif, uint16_t port_id, struct rpost_error *error)
{
	memif->port_id = port_id;
	int status = memif->options.is_server ? 0 : relay_join_server(memif, error);

	if (status < 0)
		return status;
	status = eal_spawn(&memif->thread, relay_run, memif);
	if (status < 0)
		return fail(error, status,
			    "cannot start a thread for memif (%s); raise the limit on processes",
			    strerror(-status));
	memif->has_thread = true;
	return 0;
}

static int open_server(struct memif *memif, struct rpost_error *error)
{
	const struct memif_options *options = &memif->options;

	memif->listener = relay_open_socket(options->socket, options->is_abstract, true);
	if (memif->listener >= 0)
		return 0;
	return fail(error, memif->listener,
		    "cannot listen on the memif socket \"%s\" (%s); choose another socket, or make "
		    "this end role=client if a server has it%s",
		    options->socket, strerror(-memif->listener),
		    options->is_abstract ? "" : ", or remove the file if one left it behind");
}

static int open_client(struct memif *memif, struct rpost_error *error)
{
	const struct memif_options *options = &memif->options;

	memif->outer = relay_open_socket(options->socket, options->is_abstract, false);
	if (memif->outer < 0)
		return fail(error, -ECONNREFUSED,
			    "no memif server answers at \"%s\" (%s); start the role=server end "
			    "first, with the same socket and in the same network namespace",
			    options->socket, strerror(-memif->outer));
	memif->listener = relay_open_socket(memif->inner_name, true, true);
	if (memif->listener >= 0)
		return 0;
	return fail(error, memif->listener,
		    "cannot open a socket for memif (%s); raise the limit on open files",
		    strerror(-memif->listener));
}

static int prepare(struct memif *memif, const char *device, struct rpost_error *error)
{
	int status = memif_options_parse(device, &memif->options, error);

	if (status < 0)
		return status;
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) < 0)
		return fail(error, -ENOTSUP,
			    "memif needs the membarrier system call (%s); allow it, or use vhost",
			    strerror(errno));
	memif->stop = eventfd(0, EFD_CLOEXEC);
	if (memif->stop < 0)
		return fail(error, -EMFILE,
			    "cannot open an eventfd for memif (%s); raise the limit on open files",
			    strerror(errno));
	/* A new name each time: 22.11 keeps listening after its port has closed. */
	(void)snprintf(memif->inner_name, sizeof(memif->inner_name), "%s.%012" PRIx64,
		       memif->options.socket, random_number() >> 16);
	(void)snprintf(memif->device, sizeof(memif->device), "%s,socket=%s,socket-abstract=%s",
		       memif->options.rest, memif->inner_name,
		       relay_inner_is_abstract(memif) ? "yes" : "no");
	return memif->options.is_server ? open_server(memif, error) : open_client(memif, error);
}

int memif_open(const char *device, struct gate gates[], struct memif **memif,
	       struct rpost_error *error)
{
	struct memif *opened = malloc(sizeof(*opened));

	if (!opened)
		return fail(error, -ENOMEM, "out of memory for memif; free some");
	*opened = (struct memif){
		.gates = gates, .listener = -1, .stop = -1, .outer = -1, .inner = -1
	};
	int status = prepare(opened, device, error);

	if (status < 0)
		memif_close(opened);
	else
		*memif = opened;
	return status;
}

const char *memif_device(const struct memif *memif)
{
	return memif->device;
}

uint16_t memif_queue_count(const struct memif *memif)
{
	return memif->options.queues;
}

void memif_close(struct memif *memif)
{
	if (memif->stop >= 0)
		(void)eventfd_write(memif->stop, 1);
	if (memif->has_thread)
		pthread_join(memif->thread, NULL);
	relay_end_session(memif);
	if (memif->listener >= 0 && !relay_inner_is_abstract(memif))
		(void)unlink(memif->options.socket);
	relay_close_socket(&memif->listener);
	relay_close_socket(&memif->stop);
	free(memif);
}
