/* A run of the model from its opening to its last check, its random numbers and its sightings. */
#include "records.h"

static atomic_bool sightings[SIGHTING_COUNT];

void saw(enum sighting sighting)
{
	POKE(sightings[sighting], true);
}

void saw_if(bool condition, enum sighting sighting)
{
	if (condition)
		saw(sighting);
}

const char *model_unseen(bool has_threads)
{
#define AS_TEXT(name) #name,
	static const char *const names[] = { SIGHTINGS(AS_TEXT) };

	for (int i = 0; i < SIGHTING_COUNT; i++)
		if (!PEEK(sightings[i]) &&
		    (i < SAW_LOST_WITH_PEER || has_threads == (i >= SAW_BLOCKING)))
			return names[i];
	return NULL;
}

static void describe(const struct model *model, const void *record, char *text, size_t size)
{
	const struct member *member = record;
	const struct letter *letter = record;

	if (record >= (const void *)model->jobs)
		(void)snprintf(text, size, "task %td", (const struct job *)record - model->jobs);
	else if (record >= (const void *)model->letters)
		(void)snprintf(text, size,
			       "message %td (handled %u, dead %u, ended %u, status %d, crossed %u)",
			       letter - model->letters, PEEK(letter->handled), PEEK(letter->dead),
			       PEEK(letter->ends), PEEK(letter->status),
			       PEEK(letter->crossed_from));
	else if (record >= (const void *)model->members)
		(void)snprintf(text, size,
			       "endpoint %td (threads %u, starts %u, restarts %u, stops %u)",
			       member - model->members, member->options.threads,
			       PEEK(member->starts), PEEK(member->restarts), PEEK(member->stops));
	else
		(void)snprintf(text, size, "the run");
}

void model_expect(struct model *model, const void *record, bool holds, const char *text,
		  const char *file, int line)
{
	char subject[128], what[512];

	if (holds)
		return;
	describe(model, record, subject, sizeof(subject));
	(void)snprintf(what, sizeof(what), "%s:%d: of %s it is false that %s", file, line, subject,
		       text);
	model->host.fail(model->host.seed, what);
	abort();
}

uint32_t draw(struct model *model, uint32_t bound)
{
	return (uint32_t)(scramble(scramble(model->host.seed) + RAISE(model->draws)) % bound);
}

bool whim(struct model *model, uint32_t times)
{
	return !PEEK(model->is_calm) && draw(model, times) == 0;
}

uint64_t draw_duration(struct model *model)
{
	return RPOST_MICROSECONDS(1 + draw(model, 4U << draw(model, 11)));
}

struct model *model_open(const struct model_host *host)
{
	struct model *model = calloc(1, sizeof(*model));

	if (!model)
		abort();
	model->host = *host;
	for (size_t i = 0; i < LETTERS_MAX; i++)
		model->letters[i].model = model;
	model->may_shut_down = draw(model, 2);
	return model;
}

static void on_peer_lost(void *context, const struct rpost_identity *peer, const char *cause)
{
	struct place *place = context;

	(void)peer;
	(void)cause;
	saw_if(!PEEK(place->model->is_calm), SAW_PEER_LOST);
	RAISE(place->peers_lost);
}

void model_configure(struct model *model, uint32_t index, struct rpost_node_options *options)
{
	model->places[index].model = model;
	options->context = &model->places[index];
	options->on_dead_letter = letter_on_dead;
	options->on_peer_lost = on_peer_lost;
	options->asks_max = draw(model, 4) ? 512 : 64;
	options->tasks_max = draw(model, 4) ? 512 : 16;
	options->linger_ns = draw(model, 3) ? RPOST_MILLISECONDS(20) : draw_duration(model);
}

void model_adopt(struct model *model, uint32_t index, struct rpost_node *node)
{
	model->places[index].node = node;
}

void model_move(struct model *model)
{
	make_move(model, NULL);
}

void model_shut_down(struct model *model, uint32_t index)
{
	POKE(model->places[index].is_shut_down, true);
	rpost_node_shutdown(model->places[index].node);
}

/* A node owns up to a loss by reporting its peer, or through the result of its own closing. */
static unsigned int excused_nodes(const struct model *model, const bool closed_badly[MODEL_NODES])
{
	unsigned int excused = 0;

	for (uint32_t i = 0; i < MODEL_NODES; i++)
		if (PEEK(model->places[i].peers_lost) > 0 || closed_badly[i])
			excused |= 1U << i;
	return excused;
}

const char *model_settle(struct model *model)
{
	const bool closing[] = { PEEK(model->places[0].is_shut_down),
				 PEEK(model->places[1].is_shut_down) };
	const void *unsettled = NULL;

	POKE(model->is_calm, true);
	for (uint32_t i = 0; i < used(&model->member_count, MEMBERS_MAX); i++) {
		struct member *member = &model->members[i];

		if (!member->is_registered)
			continue;
		member_start(member);
		member_resume(member);
		member_finish_stop(member);
		member_collect(member);
		if ((PEEK(member->must_end) || closing[member->node]) && !PEEK(member->destroys))
			unsettled = member;
	}
	for (uint32_t i = 0; i < used(&model->job_count, JOBS_MAX); i++)
		if (!job_is_settled(&model->jobs[i]))
			unsettled = &model->jobs[i];
	for (uint32_t i = 0; i < used(&model->letter_count, LETTERS_MAX); i++) {
		letter_use_token(&model->letters[i]);
		letter_poll(&model->letters[i], false);
		if (!letter_is_settled(&model->letters[i], excused_nodes(model, closing)))
			unsettled = &model->letters[i];
	}
	if (!unsettled)
		return NULL;
	describe(model, unsettled, model->waiting_for, sizeof(model->waiting_for));
	return model->waiting_for;
}

uint64_t model_close(struct model *model, const int statuses[MODEL_NODES])
{
	const bool closed_badly[] = { statuses[0] != 0, statuses[1] != 0 };
	uint64_t digest = PEEK(model->draws);

	for (uint32_t i = 0; i < used(&model->member_count, MEMBERS_MAX); i++)
		member_audit(&model->members[i]);
	for (uint32_t i = 0; i < used(&model->job_count, JOBS_MAX); i++)
		job_audit(&model->jobs[i]);
	for (uint32_t i = 0; i < used(&model->letter_count, LETTERS_MAX); i++) {
		struct letter *letter = &model->letters[i];

		letter_audit(letter, excused_nodes(model, closed_badly));
		digest = scramble(digest + PEEK(letter->handled)) - (uint64_t)PEEK(letter->status);
	}
	free(model);
	return digest;
}
