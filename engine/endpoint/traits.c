#include "traits.h"

#include <search.h>

struct shared_traits {
	struct traits traits;
	alignas(CACHE_LINE) size_t holders; /* apart from what other cores read */
};

static int ignore(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	(void)message;
	return 0;
}

static int compare(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct traits));
}

/* Field by field into zeros, since the padding is compared too. */
static void describe(struct traits *traits, const struct rpost_endpoint_options *options)
{
	memset(traits, 0, sizeof(*traits));
	traits->on_message = options->on_message ? options->on_message : ignore;
	traits->on_start = options->on_start;
	traits->on_writable = options->on_writable;
	traits->on_stop = options->on_stop;
	traits->on_error = options->on_error;
	traits->on_restart = options->on_restart;
	traits->on_destroy = options->on_destroy;
	traits->on_terminated = options->on_terminated;
	traits->on_peer = options->on_peer;
	traits->supervision.directive = options->supervision.directive;
	traits->supervision.decide = options->supervision.decide;
	traits->supervision.restarts_max = options->supervision.restarts_max;
	traits->supervision.window_ns = options->supervision.window_ns;
	traits->interface = options->interface;
	traits->methods = options->methods;
	traits->threads = options->threads;
	traits->local_only = options->local_only;
	traits->fenced = options->fenced;
	traits->refuse_until_started = options->refuse_until_started;
	traits->survive_failed_start = options->survive_failed_start;
	traits->serve_while_stopping = options->serve_while_stopping;
}

static struct shared_traits *add(struct dispatcher *dispatcher, const struct traits *traits)
{
	struct shared_traits *shared = allocate_lines(sizeof(*shared));

	if (!shared)
		return NULL;
	memcpy(&shared->traits, traits, sizeof(*traits));
	if (tsearch(shared, &dispatcher->traits, compare))
		return shared;
	free(shared);
	return NULL;
}

const struct traits *traits_acquire(struct dispatcher *dispatcher,
				    const struct rpost_endpoint_options *options)
{
	struct traits wanted;

	describe(&wanted, options);
	void **found = (void **)tfind(&wanted, &dispatcher->traits, compare);
	struct shared_traits *shared = found ? *found : add(dispatcher, &wanted);

	if (!shared)
		return NULL;
	shared->holders++;
	return &shared->traits;
}

void traits_release(struct dispatcher *dispatcher, const struct traits *traits)
{
	struct shared_traits *shared = (void *)traits;

	if (!shared || --shared->holders > 0)
		return;
	tdelete(shared, &dispatcher->traits, compare);
	free(shared);
}
