/* Lending the application's thread to a node as a core, and taking it back.
 *
 * A core lasts as long as its node, since peers hold links to it. So when a loan ends first, a
 * thread of the node's own takes the core over. */
#include <sys/eventfd.h>

#include "endpoint/endpoint.h"
#include "error.h"
#include "node.h"

/* Through which other threads end this one's blocking calls. Open while it has a lent core. */
static THREAD_LOCAL int event_fd;

static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static int exit_key_failure;

static void wait_and_poll(struct event *event, uint32_t seen, uint64_t deadline_ns)
{
	polling_wait(event, seen, deadline_ns, event_fd);
}

/* Does nothing while the thread has a core. */
static void release_thread(void)
{
	if (cores_lent)
		return;
	event_wait_instead = NULL;
	close(event_fd);
}

/* Under the placement lock, which keeps the node's closer from freeing it until this is over. */
static void end_loan(struct node_core *core)
{
	struct core **link = &cores_lent;

	while (*link != &core->shard->core)
		link = &(*link)->next_lent;
	*link = (*link)->next_lent;
	release_thread();
	polling_close(core);
	core->shard->card->is_lent = false;
	atomic_store(&core->lent.owner, NULL);
	event_wake(&core->node->stopped);
}

static int hand_over(struct node_core *core, struct rpost_error *error)
{
	polling_interrupt(core);
	/* Either may have an io_uring, which only the thread that made it can use. */
	lookout_close(&core->shard->core.lookout);
	node_core_close_queue(core);
	if (core->is_done)
		return 0;
	int status = placement_give_thread(core, error);

	if (status < 0)
		node_core_reopen_queue(core);
	return status;
}

int rpost_core_close(struct rpost_core *core, struct rpost_error *error)
{
	if (!core)
		return 0;
	struct node_core *whole = container_of(core, struct node_core, lent);
	struct rpost_node *node = whole->node;

	if (core->owner != lender_self())
		return fail(error, -EPERM,
			    "this thread is not lent as that core; close it once, on the thread "
			    "that opened it");
	if (core_current)
		return fail(error, -EDEADLK,
			    "a core cannot be closed in a callback; close it after the poll");
	pthread_mutex_lock(&node->placement);
	int status = hand_over(whole, error);

	if (status == 0)
		end_loan(whole);
	pthread_mutex_unlock(&node->placement);
	return status;
}

/* Otherwise the node would wait for ever for a core that nobody runs. */
static void close_at_exit(void *unused)
{
	struct rpost_error error;

	(void)unused;
	while (cores_lent) {
		struct node_core *core = node_core_of(cores_lent);

		if (rpost_core_close(&core->lent, &error) == 0)
			continue;
		dispatcher_log(
			&core->node->dispatcher, RPOST_LOG_ERROR,
			"a lent thread is ending and none can take over, so the node stops: %s",
			error.text);
		rpost_node_shutdown(core->node);
		if (rpost_node_wait(core->node) == -EDEADLK)
			return; /* It left from within a callback. */
	}
}

static void make_exit_key(void)
{
	exit_key_failure = pthread_key_create(&exit_key, close_at_exit);
}

int lending_check(struct rpost_error *error)
{
	uint32_t count = 0;

	if (core_current || endpoint_current)
		return fail(error, -EDEADLK,
			    "a thread cannot be lent in a callback; lend one of the application's");
	for (const struct core *at = cores_lent; at; at = at->next_lent)
		count++;
	if (count == LENT_PER_THREAD_MAX)
		return fail(error, -EBUSY,
			    "this thread is a core of %u nodes already; lend another", count);
	pthread_once(&exit_key_once, make_exit_key);
	if (exit_key_failure || pthread_setspecific(exit_key, &exit_key) != 0)
		return fail(error, -EAGAIN,
			    "the process has no key left for thread-specific data; delete some");
	return 0;
}

static int lacks_descriptor(int status, struct rpost_error *error)
{
	return fail(error, status, "cannot make a core (%s); raise the limit on open files",
		    strerrordesc_np(-status));
}

int lending_start(struct node_core *core, struct rpost_error *error)
{
	if (!cores_lent && (event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
		return lacks_descriptor(-errno, error);
	int status = polling_open(core);

	if (status < 0) {
		status = lacks_descriptor(status, error);
		goto release;
	}
	core->lent.owner = lender_self();
	core->shard->card->is_lent = true;
	status = node_core_join(core, error);
	if (status < 0)
		goto release;
	core->shard->core.next_lent = cores_lent;
	cores_lent = &core->shard->core;
	event_wait_instead = wait_and_poll;
	memory_touch_stack(core->node);
	return 0;

release:
	polling_close(core);
	release_thread();
	return status;
}

static struct node_core *own_core(const struct rpost_node *node)
{
	for (struct core *at = cores_lent; at; at = at->next_lent)
		if (node_core_of(at)->node == node)
			return node_core_of(at);
	return NULL;
}

int rpost_core_open(struct rpost_node *node, struct rpost_core **core, struct rpost_error *error)
{
	struct node_core *added;
	int status = lending_check(error);

	*core = NULL;
	if (status < 0)
		return status;
	if (node->dispatcher.simulation)
		return fail(error, -ENOTSUP,
			    "a simulation takes every turn itself; use rpost_node_open() to lend");
	if (own_core(node))
		return fail(error, -EEXIST,
			    "this thread is a core of the node already; use that, or lend another");
	pthread_mutex_lock(&node->placement);
	status = placement_add_lent(node, &added, error);
	pthread_mutex_unlock(&node->placement);
	if (status == 0)
		*core = &added->lent;
	return status;
}

static bool has_loans(const struct rpost_node *node)
{
	for (uint32_t i = 0; i < node->dispatcher.shard_count; i++)
		if (node->cores[i]->lent.owner)
			return true;
	return false;
}

void lending_finish(struct rpost_node *node)
{
	struct node_core *own = own_core(node);

	if (own)
		(void)rpost_core_close(&own->lent, NULL);
	for (uint32_t seen = event_read(&node->stopped); has_loans(node);
	     seen = event_read(&node->stopped))
		event_wait(&node->stopped, seen, NEVER);
}
