#include "crew.h"

#include <semaphore.h>

#include "drain.h"
#include "handle.h"
#include "lifecycle.h"
#include "reader.h"

struct crew {
	struct shard *shard;
	sem_t work;
	_Atomic uint32_t holders;
	atomic_bool is_over;
	uint32_t hired; /* under the dispatcher's lock */

	/* The core's, so under its mutex. */
	struct rpost_endpoint *endpoint;
	struct list jobs;     /* parcels: letters, and calls */
	uint32_t letters_out; /* queued or running; never more than there are threads */
	uint32_t running;
	bool wants_step; /* no more is handed out, and the last thread to finish takes it */
	bool is_stepping;
	bool owes_resume;

	uint32_t threads;
	struct worker workers[];
};

/* A result or a writable notice, in a LETTER_CALL. */
struct call {
	rpost_result_fn *on_result; /* NULL for a notice */
	void *context;
	struct rpost_result result;
	char *copy;
};

static void become_core(struct shard *shard)
{
	pthread_mutex_lock(&shard->turn_lock);
	core_current = &shard->core;
	shard->core.now_ns = monotonic_now();
}

/* What was done in the core's name may need a turn. The core falls asleep under the mutex, so it
 * has either done so already or will see the work. */
static void leave_core(struct shard *shard)
{
	core_current = NULL;
	pthread_mutex_unlock(&shard->turn_lock);
	core_nudge(&shard->core);
}

void crew_enter_core(void)
{
	become_core(endpoint_current->shard);
}

int crew_leave_core(int status)
{
	leave_core(endpoint_current->shard);
	return status;
}

static void enqueue(struct crew *crew, struct parcel *job)
{
	list_append(&crew->jobs, &job->link);
	sem_post(&crew->work);
}

static struct parcel *call_new(struct call call)
{
	struct parcel *parcel =
		parcel_new(&(struct letter){ .message.size = sizeof(call), .kind = LETTER_CALL });

	if (parcel)
		memcpy(parcel_bytes(parcel), &call, sizeof(call));
	return parcel;
}

static void queue_result(struct rpost_endpoint *self, const struct rpost_result *result,
			 void *context)
{
	struct call *call = parcel_bytes(context);
	size_t text_size = strlen(result->text) + 1;

	call->copy = parcel_allocate(result->size + text_size);
	if (call->copy) {
		call->result = *result;
		copy_bytes(call->copy, result->data, result->size);
		call->result.data = call->copy;
		call->result.text = memcpy(call->copy + result->size, result->text, text_size);
	} else {
		rpost_ref_release(result->ref);
		call->result = answer_result(
			&(struct answer){ .status = -ENOMEM, .may_have_run = true }, NULL);
	}
	enqueue(self->crew, context);
}

bool crew_enter_core_to_ask(rpost_result_fn **on_result, void **context)
{
	struct parcel *call =
		call_new((struct call){ .on_result = *on_result, .context = *context });

	if (!call)
		return false;
	*on_result = queue_result;
	*context = call;
	crew_enter_core();
	return true;
}

int crew_leave_core_after_ask(int status, void *const *context)
{
	if (status < 0)
		parcel_free(*context);
	return crew_leave_core(status);
}

void crew_notify_writable(struct rpost_endpoint *endpoint, struct rpost_ref ref)
{
	struct parcel *call = call_new((struct call){ .result.ref = ref });

	if (call)
		enqueue(endpoint->crew, call);
	else
		dispatcher_log(endpoint->dispatcher, RPOST_LOG_ERROR,
			       "there was no memory for a writable notice to \"%s\"",
			       endpoint->name);
}

static void run_call(struct rpost_endpoint *endpoint, struct parcel *parcel)
{
	struct call *call = parcel_bytes(parcel);

	if (call->on_result)
		CALL_BACK(endpoint, call->on_result(endpoint, &call->result, call->context));
	else if (endpoint_takes_notices(endpoint))
		CALL_BACK(endpoint, endpoint->traits->on_writable(endpoint, call->result.ref));
	parcel_deallocate(call->copy);
	parcel_free(parcel);
}

void crew_run_calls(struct rpost_endpoint *endpoint)
{
	for (struct list *at; (at = list_pop(&endpoint->crew->jobs));)
		run_call(endpoint, container_of(at, struct parcel, link));
}

bool crew_defer_resume(struct rpost_endpoint *endpoint)
{
	if (!endpoint->crew || endpoint->crew->letters_out == 0)
		return false;
	return endpoint->crew->owes_resume = true;
}

static void run_letter(struct crew *crew, struct parcel *parcel)
{
	struct rpost_endpoint *endpoint = crew->endpoint;
	struct letter letter = parcel->letter;

	letter.is_from_backlog = true;
	if (endpoint_handle_carefully(endpoint, &letter) == VERDICT_LEFT)
		endpoint_put_back(endpoint, parcel);
	else if (letter.parcel)
		parcel_free(letter.parcel);
	crew->letters_out--;
	if (endpoint->held && monotonic_now() >= endpoint->held->held_until_ns)
		endpoint_expire_hold(endpoint);
	else if (crew->owes_resume)
		endpoint_resume(endpoint);
	crew->owes_resume = false;
}

static void take_step(struct crew *crew)
{
	struct mailbox *mailbox = crew->endpoint->mailbox;
	enum step step = lifecycle_next_step(crew->endpoint);

	crew->is_stepping = true;
	if (step != STEP_NONE)
		lifecycle_take_step(crew->endpoint, step);
	crew->is_stepping = crew->wants_step = false;
	mailbox->signals_seen |= SIGNAL_COMMAND;
	mailbox_kick(mailbox);
	if (step == STEP_TERMINATE)
		atomic_store(&crew->is_over, true);
	if (step == STEP_TERMINATE || !list_is_empty(&crew->jobs))
		for (uint32_t i = 0; i < crew->threads; i++)
			sem_post(&crew->work);
}

/* False if there is nothing for this thread to do. */
static bool work_once(struct crew *crew)
{
	if (crew->is_over || crew->is_stepping)
		return false;
	endpoint_enter(crew->endpoint);
	if (crew->wants_step && crew->letters_out == 0) {
		if (crew->running > 0)
			return false;
		take_step(crew);
		return true;
	}
	struct list *first = list_pop(&crew->jobs);

	if (!first)
		return false;
	struct parcel *job = container_of(first, struct parcel, link);
	struct endpoint_card *card = endpoint_card_of(crew->endpoint);
	uint64_t begun_ns = crew->shard->core.now_ns;

	stopwatch_begin_job(card, begun_ns, crew->running++ == 0);
	if (job->letter.kind == LETTER_CALL)
		run_call(crew->endpoint, job);
	else
		run_letter(crew, job);
	stopwatch_end_job(card, begun_ns, crew->shard->core.now_ns, --crew->running == 0);
	mailbox_kick(crew->endpoint->mailbox);
	return true;
}

static enum verdict hand_out(struct mailbox *mailbox, struct letter *letter)
{
	struct rpost_endpoint *endpoint = mailbox->endpoint;
	struct crew *crew = endpoint->crew;

	if (endpoint_must_leave(endpoint, letter))
		return VERDICT_LEFT;
	/* These run no callback. The close waits for the letters before it, which may come back. */
	if (letter->kind == LETTER_CLOSE ? crew->letters_out == 0
					 : letter->kind == LETTER_MESSAGE && mailbox->discard)
		return endpoint_handle_carefully(endpoint, letter);
	if (letter->kind == LETTER_CLOSE || crew->letters_out == crew->threads) {
		endpoint->is_stuck = true;
		return VERDICT_LEFT;
	}
	/* Here, or the letters before it could be put back in line while it waits for a thread. */
	if (letter->inflow && inflow_must_wait(letter->inflow, letter)) {
		inflow_set_aside(letter->inflow, letter);
		return VERDICT_TAKEN;
	}
	struct parcel *job = letter_keep(letter);

	if (job) {
		crew->letters_out++;
		enqueue(crew, job);
	} else {
		letter_bury(endpoint->shard, rpost_self(endpoint), letter, -ENOMEM);
	}
	return VERDICT_TAKEN;
}

enum task_state crew_run(struct task *task)
{
	struct mailbox *mailbox = mailbox_of(task);
	struct rpost_endpoint *endpoint = mailbox->endpoint;
	struct crew *crew = endpoint->crew;
	bool busy = false;

	crew->endpoint = endpoint;
	endpoint->is_stuck = false;
	if (!crew->wants_step && mailbox->signals_seen &&
	    lifecycle_next_step(endpoint) != STEP_NONE) {
		crew->wants_step = true;
		sem_post(&crew->work);
	}
	if (crew->wants_step)
		return mailbox_park(mailbox, true);
	if (!endpoint->held)
		busy = mailbox_drain(mailbox, hand_out) > 0;
	return reader_rest(endpoint, busy);
}

struct crew *crew_open(struct shard *shard, uint32_t threads)
{
	struct crew *crew = calloc(1, sizeof(*crew) + threads * sizeof(struct worker));

	if (!crew)
		return NULL;
	crew->shard = shard;
	crew->threads = threads;
	crew->holders = 1;
	sem_init(&crew->work, 0, 0);
	list_init(&crew->jobs);
	return crew;
}

void crew_hire(struct crew *crew, pthread_t thread)
{
	struct worker *worker = &crew->workers[crew->hired++];

	worker->thread = thread;
	list_append(&crew->shard->dispatcher->workers, &worker->link);
	crew->holders++;
}

static void drop(struct crew *crew)
{
	if (--crew->holders > 0)
		return;
	sem_destroy(&crew->work);
	free(crew);
}

void crew_let_go(struct crew *crew, bool has_endpoint)
{
	if (!has_endpoint) {
		atomic_store(&crew->is_over, true);
		for (uint32_t i = 0; i < crew->threads; i++)
			sem_post(&crew->work);
	}
	drop(crew);
}

/* Each thread joins the one that ended before it, so only the last is ever left to be joined. */
static void retire(struct crew *crew)
{
	struct dispatcher *dispatcher = crew->shard->dispatcher;

	dispatcher_lock(dispatcher);
	pthread_t previous = dispatcher->last_worker;
	bool has_previous = dispatcher->has_last_worker;

	for (uint32_t i = 0; i < crew->hired; i++)
		if (pthread_equal(crew->workers[i].thread, pthread_self()))
			list_remove(&crew->workers[i].link);
	dispatcher->last_worker = pthread_self();
	dispatcher->has_last_worker = true;
	dispatcher_unlock(dispatcher);
	event_wake(&dispatcher->workers_change);
	drop(crew);
	if (has_previous)
		pthread_join(previous, NULL);
}

void *crew_work(void *argument)
{
	struct crew *crew = argument;

	while (!crew->is_over) {
		if (sem_wait(&crew->work) < 0 || crew->is_over)
			continue;
		become_core(crew->shard);
		while (work_once(crew))
			continue;
		endpoint_enter(NULL);
		leave_core(crew->shard);
	}
	retire(crew);
	return NULL;
}

void crews_join(struct dispatcher *dispatcher)
{
	for (;;) {
		uint32_t seen = event_read(&dispatcher->workers_change);

		dispatcher_lock(dispatcher);
		bool have_ended = list_is_empty(&dispatcher->workers);

		dispatcher_unlock(dispatcher);
		if (have_ended)
			break;
		event_wait(&dispatcher->workers_change, seen, NEVER);
	}
	if (dispatcher->has_last_worker)
		pthread_join(dispatcher->last_worker, NULL);
}
