/* A JobMaster takes splits from the client, has slots count them, and gives the client the sum.
 *
 * It keeps each split until its counts are added. An ask ends exactly once, so a split is either
 * added or queued again, and none is counted twice. It reads only one split ahead of its slots.
 * Adding and sorting take a while, so it has a thread of its own. */
#include "job_master.h"

#include "counts.h"
#include "process.h"

#define SLOTS_MAX 16
#define ATTEMPTS_MAX 8
#define PAGE_BYTES (1U << 20)
#define SLOT_REQUEST_PERIOD RPOST_MILLISECONDS(100)
#define SLOT_REQUESTS_MAX 600 /* a minute with work and no slot */

struct slot {
	struct slot_gateway gateway;
	struct rpost_identity host;
	struct split *split; /* NULL while idle */
};

struct split {
	uint64_t number;
	unsigned attempts;
	size_t size;
	char words[];
};

struct job {
	struct dispatcher_submit_token submission;
	struct client_gateway client;
	struct resource_manager_gateway resource_manager;
	enum {
		INPUT_IDLE,
		INPUT_AWAITED,
		INPUT_ENDED
	} input;
	bool ended;
	GQueue splits; /* those that wait for a slot */
	GQueue idle_slots;
	unsigned slot_count; /* the busy ones belong to their asks */
	unsigned requests_in_vain;
	struct job_summary summary;
	GHashTable *counts;
	GString *output; /* once all is counted */
	size_t output_written;
};

static void advance(struct rpost_endpoint *self);

/* ---- The end ---- */

/* `failure` is NULL for a success. Only the first call counts. */
static void end_job(struct rpost_endpoint *self, const char *failure)
{
	struct job *job = rpost_state(self);

	if (job->ended)
		return;
	job->ended = true;
	say("%s ended: %s", rpost_name(self), failure ? failure : "all is counted");
	if (failure)
		rpost_token_fail(job->submission.token, -ECANCELED, failure);
	else
		dispatcher_submit_token_reply(job->submission, job->summary);
	rpost_stop(rpost_self(self));
}

static void on_written(struct rpost_endpoint *self, struct client_write_result result, void *unused)
{
	(void)unused;
	if (result.status)
		end_job(self, result.text);
	advance(self);
}
RPOST_CALLBACK(client_write, on_written);

static void write_page(struct rpost_endpoint *self)
{
	struct job *job = rpost_state(self);

	if (!job->output)
		job->output = counts_print(job->counts, true);
	struct rpost_bytes page = { job->output->str + job->output_written,
				    MIN(job->output->len - job->output_written, PAGE_BYTES) };

	job->output_written += page.size;
	if (page.size == 0)
		end_job(self, NULL);
	else if (client_write_ask(job->client, page, on_written_callback, NULL))
		end_job(self, "the client cannot be reached");
}

/* ---- Counting ---- */

static void free_slot(void *context)
{
	struct slot *slot = context;

	rpost_ref_release(slot->gateway.to.ref);
	g_free(slot->split);
	g_free(slot);
}

static void lose_slot(struct rpost_endpoint *self, struct slot *slot, const char *cause)
{
	struct job *job = rpost_state(self);

	if (!job->ended)
		say("split %" G_GUINT64_FORMAT " lost its slot on %s: %s", slot->split->number,
		    slot->host.name, cause);
	g_queue_push_head(&job->splits, g_steal_pointer(&slot->split));
	job->slot_count--;
	free_slot(slot);
}

static void on_counted(struct rpost_endpoint *self, struct slot_count_result result, void *context)
{
	struct job *job = rpost_state(self);
	struct slot *slot = context;

	if (result.status) {
		if (slot->split->attempts == ATTEMPTS_MAX)
			end_job(self, "one split failed in " G_STRINGIFY(
					      ATTEMPTS_MAX) " slots; "
							    "see the TaskExecutors' logs");
		lose_slot(self, slot, result.text);
	} else {
		if (!counts_add_lines(job->counts, result.tail))
			end_job(self, "a slot gave malformed counts; run one build everywhere");
		job->summary.splits_redone += slot->split->attempts > 1;
		g_clear_pointer(&slot->split, g_free);
		g_queue_push_tail(&job->idle_slots, slot);
	}
	advance(self);
}
RPOST_CALLBACK(slot_count, on_counted);

static void assign(struct rpost_endpoint *self, struct slot *slot, struct split *split)
{
	int status = slot_count_ask(slot->gateway, (struct split_head){ split->number },
				    rpost_bytes_of(split->words, split->size), on_counted_callback,
				    slot);

	slot->split = split;
	if (status)
		lose_slot(self, slot, g_strerror(-status));
	else
		split->attempts++;
}

/* ---- Reading ---- */

static void on_read(struct rpost_endpoint *self, struct client_read_result result, void *unused)
{
	struct job *job = rpost_state(self);

	(void)unused;
	if (result.status) {
		end_job(self, result.text);
	} else if (result.reply->ended) {
		job->input = INPUT_ENDED;
	} else {
		struct split *split = g_malloc(sizeof(*split) + result.tail.size);

		*split =
			(struct split){ .number = ++job->summary.splits, .size = result.tail.size };
		memcpy(split->words, result.tail.data, split->size);
		g_queue_push_tail(&job->splits, split);
		job->input = INPUT_IDLE;
	}
	advance(self);
}
RPOST_CALLBACK(client_read, on_read);

/* Does whatever can be done now. Every event ends here. */
static void advance(struct rpost_endpoint *self)
{
	struct job *job = rpost_state(self);

	if (job->ended)
		return;
	while (job->splits.length && job->idle_slots.length)
		assign(self, g_queue_pop_head(&job->idle_slots), g_queue_pop_head(&job->splits));
	if (job->splits.length)
		return;
	if (job->input == INPUT_IDLE) {
		job->input = INPUT_AWAITED;
		if (client_read_ask(job->client, on_read_callback, NULL))
			end_job(self, "the client cannot be reached");
	} else if (job->input == INPUT_ENDED && job->idle_slots.length == job->slot_count) {
		write_page(self);
	}
}

/* ---- Getting slots ---- */

/* A request that is lost or refused needs no handling, since the next one follows. */
static int request_slots(struct rpost_endpoint *self, void *unused)
{
	struct job *job = rpost_state(self);
	struct slot_request request = { job_master_pack(job_master_self(self)),
					SLOTS_MAX - job->slot_count };

	(void)unused;
	if (job->ended || !job->splits.length || !request.count)
		return 0;
	if (job->slot_count == 0 && ++job->requests_in_vain > SLOT_REQUESTS_MAX)
		end_job(self,
			"no slot came for a minute; start a ResourceManager and a TaskExecutor");
	else
		resource_manager_request_slots_tell(job->resource_manager, request);
	return 0;
}

static int job_master_offer_slot(struct rpost_endpoint *self,
				 struct job_master_offer_slot_call call)
{
	struct job *job = rpost_state(self);
	struct rpost_error error;

	if (job->ended || job->output || job->slot_count == SLOTS_MAX)
		return rpost_fail(call.message, -EBUSY, "the job needs no more slots");
	struct slot slot = { .gateway = slot_unpack(rpost_node_of(self), *call.request, &error),
			     .host = sender_of(self, call.message) };
	if (slot.gateway.status)
		return rpost_fail(call.message, slot.gateway.status, error.text);
	/* Counting may be slow. The ask still ends if the slot stops or its node is lost. */
	slot.gateway.timeout_ns = RPOST_FOREVER;
	say("%s got a slot on %s", rpost_name(self), slot.host.name);
	g_queue_push_tail(&job->idle_slots, g_memdup2(&slot, sizeof(slot)));
	job->slot_count++;
	job->requests_in_vain = 0;
	advance(self);
	return job_master_offer_slot_reply(call);
}

RPOST_SERVER(job_master, job_master, JOB_MASTER_METHODS);

static int on_leader(struct rpost_endpoint *self, void *leader)
{
	struct job *job = rpost_state(self);

	return leader_connect(self, leader, &job->resource_manager);
}

void job_master_announce(struct rpost_ref ref, const struct leader *leader)
{
	if (leader_announce(ref, on_leader, leader))
		rpost_abort(ref);
}

/* ---- Lifecycle ---- */

static int on_start(struct rpost_endpoint *self)
{
	struct job *job = rpost_state(self);
	struct rpost_task requests = RPOST_TASK_INIT;

	requests.run = request_slots;
	requests.period_ns = SLOT_REQUEST_PERIOD;
	int status = rpost_watch(self, job->client.to.ref);
	if (status)
		return status;
	advance(self);
	return rpost_schedule(rpost_self(self), &requests, NULL);
}

static void on_client_gone(struct rpost_endpoint *self, struct rpost_ref client, int reason)
{
	(void)client;
	(void)reason;
	end_job(self, "the client is gone");
}

/* However the JobMaster ends, the client hears: a token that was used ignores this failure. */
static void on_destroy(void *state)
{
	struct job *job = state;

	if (job->submission.status == 0)
		rpost_token_fail(job->submission.token, -ECANCELED,
				 "its JobMaster was stopped; see the Dispatcher's log");
	rpost_ref_release(job->client.to.ref);
	rpost_ref_release(job->resource_manager.to.ref);
	g_queue_clear_full(&job->splits, g_free);
	g_queue_clear_full(&job->idle_slots, free_slot);
	g_hash_table_unref(job->counts);
	if (job->output)
		g_string_free(job->output, TRUE);
	g_free(job);
}

int job_master_spawn(struct rpost_endpoint *dispatcher, const char *name,
		     struct dispatcher_submit_call call, struct rpost_ref *ref)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct job *job = g_new0(struct job, 1);

	job->counts = counts_new();
	job->submission = dispatcher_submit_keep(call);
	job->client = client_unpack(rpost_node_of(dispatcher), *call.request, NULL);
	job->client.timeout_ns = RPOST_FOREVER; /* it may read and write pipes */

	rpost_preset_flink(&options);
	job_master_serve(&options);
	options.state = job;
	options.placement = RPOST_BLOCKING;
	options.on_start = on_start;
	options.on_terminated = on_client_gone;
	options.on_destroy = on_destroy;
	int status = job->submission.status ? job->submission.status : job->client.status;
	if (status == 0)
		status = rpost_spawn_child(dispatcher, name, &options, ref, NULL);
	if (status) {
		say("cannot start %s: %s", name, g_strerror(-status));
		on_destroy(job);
	}
	return status;
}
