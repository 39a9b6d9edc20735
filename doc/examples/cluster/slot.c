/* A slot counts words for one JobMaster. It has a thread of its own, so that counting never delays
 * its TaskExecutor's heartbeats. */
#include "slot.h"

#include "counts.h"
#include "process.h"

static int slot_count(struct rpost_endpoint *self, struct slot_count_call call)
{
	g_autoptr(GHashTable) counts = counts_new();

	counts_add_words(counts, call.tail);
	g_autoptr(GString) lines = counts_print(counts, false);
	say("%s counted split %" G_GUINT64_FORMAT, rpost_name(self), call.request->number);
	return slot_count_reply(call, rpost_bytes_of(lines->str, lines->len));
}

RPOST_SERVER(slot, slot, SLOT_METHODS);

static void on_offered(struct rpost_endpoint *self, struct job_master_offer_slot_result result,
		       void *unused)
{
	(void)unused;
	if (result.status)
		rpost_stop(rpost_self(self));
}
RPOST_CALLBACK(job_master_offer_slot, on_offered);

static int on_start(struct rpost_endpoint *self)
{
	const struct job_master_gateway *job_master = rpost_state(self);
	int status = rpost_watch(self, job_master->to.ref);

	if (status)
		return status;
	return job_master_offer_slot_ask(*job_master, slot_pack(slot_self(self)),
					 on_offered_callback, NULL);
}

static void on_job_master_gone(struct rpost_endpoint *self, struct rpost_ref job_master, int reason)
{
	(void)job_master;
	(void)reason;
	rpost_abort(rpost_self(self));
}

static void on_destroy(void *state)
{
	struct job_master_gateway *job_master = state;

	rpost_ref_release(job_master->to.ref);
	g_free(job_master);
}

int slot_spawn(struct rpost_endpoint *executor, const char *name,
	       struct job_master_packed job_master, struct rpost_ref *ref,
	       struct rpost_error *error)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct job_master_gateway gateway =
		job_master_unpack(rpost_node_of(executor), job_master, error);

	if (gateway.status)
		return gateway.status;
	slot_serve(&options);
	options.state = g_memdup2(&gateway, sizeof(gateway));
	options.placement = RPOST_BLOCKING;
	options.on_start = on_start;
	options.on_terminated = on_job_master_gone;
	options.on_destroy = on_destroy;
	int status = rpost_spawn_child(executor, name, &options, ref, error);
	if (status)
		on_destroy(options.state);
	return status;
}
