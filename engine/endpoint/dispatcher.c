#include "dispatcher.h"

#include "alias.h"
#include "channel.h"
#include "endpoint.h"
#include "error.h"
#include "future.h"
#include "remote/door.h"
#include "remote/outbox.h"
#include "remote/peer.h"
#include "task.h"
#include "token.h"

#define CHUNK_TABLE_BYTES (SLOTS_MAX / SLOTS_PER_CHUNK * sizeof(struct mailbox *))

int dispatcher_open(struct dispatcher *dispatcher, const uint8_t seed[SEED_BYTES], bool listening)
{
	pthread_mutex_init(&dispatcher->lock, NULL);
	list_init(&dispatcher->free_slots);
	for (size_t i = 0; i < count_of(dispatcher->lookups); i++)
		list_init(&dispatcher->lookups[i]);
	list_init(&dispatcher->sought);
	list_init(&dispatcher->listeners);
	list_init(&dispatcher->workers);
	atomic_store(&dispatcher->online, listening);
	peers_open(dispatcher, seed, listening);
	dispatcher->chunks = allocate_pages(CHUNK_TABLE_BYTES);
	if (!dispatcher->board.card || !dispatcher->chunks || futures_open(dispatcher) < 0 ||
	    tokens_open(dispatcher) < 0 || tasks_open(dispatcher) < 0)
		return -ENOMEM;
	return 0;
}

static void abandon(struct mailbox *mailbox)
{
	channels_abandon(mailbox);
	if (mailbox->outbox)
		outbox_abandon(mailbox->outbox);
	if (mailbox->alias)
		alias_abandon(mailbox->alias);
}

/* Lets go of what the application still holds, and takes the cores' last turns on this thread, so
 * that it is all freed the usual way. */
static void finish_tasks(struct dispatcher *dispatcher)
{
	dispatcher_lock(dispatcher);
	dispatcher_visit(dispatcher, abandon);
	dispatcher_unlock(dispatcher);
	for (bool busy = true; busy;) {
		busy = false;
		for (uint32_t i = 0; i < dispatcher->shard_count; i++)
			busy |= shard_finish_tasks(dispatcher->shards[i]);
	}
}

void dispatcher_close(struct dispatcher *dispatcher)
{
	finish_tasks(dispatcher);
	door_free(dispatcher);
	for (uint32_t i = 0; i < dispatcher->shard_count; i++)
		shard_close(dispatcher->shards[i]);
	free_pages((void *)dispatcher->chunks, CHUNK_TABLE_BYTES);
	futures_close(dispatcher);
	pool_close(&dispatcher->tokens);
	pool_close(&dispatcher->tasks);
	board_close(&dispatcher->board);
	wipe(&dispatcher->keyring);
	pthread_mutex_destroy(&dispatcher->lock);
}

struct mailbox *dispatcher_slot(const struct dispatcher *dispatcher, uint32_t slot)
{
	struct mailbox *chunk =
		slot < SLOTS_MAX ? dispatcher->chunks[slot / SLOTS_PER_CHUNK] : NULL;

	return chunk ? &chunk[slot % SLOTS_PER_CHUNK] : NULL;
}

static bool add_chunk(struct dispatcher *dispatcher)
{
	struct mailbox *chunk = board_add(&dispatcher->board, CARD_MAILBOX, sizeof(*chunk),
					  SLOTS_PER_CHUNK, dispatcher->slots_used);

	if (!chunk)
		return false;
	for (uint32_t i = 0; i < SLOTS_PER_CHUNK; i++) {
		chunk[i].dispatcher = dispatcher;
		chunk[i].id = id_make(0, dispatcher->slots_used + i, 0);
		list_append(&dispatcher->free_slots, &chunk[i].link);
	}
	dispatcher->chunks[dispatcher->slots_used / SLOTS_PER_CHUNK] = chunk;
	dispatcher->slots_used += SLOTS_PER_CHUNK;
	return true;
}

struct mailbox *dispatcher_take_slot(struct dispatcher *dispatcher)
{
	if (list_is_empty(&dispatcher->free_slots) &&
	    (dispatcher->slots_used == SLOTS_MAX || !add_chunk(dispatcher)))
		return NULL;
	return container_of(list_pop(&dispatcher->free_slots), struct mailbox, link);
}

void dispatcher_give_slot(struct dispatcher *dispatcher, struct mailbox *mailbox)
{
	mailbox->in_use = false;
	/* A slot whose generations are spent is retired, so no ref can ever name a successor. */
	if (id_generation(mailbox->id) < GENERATION_MAX)
		list_prepend(&dispatcher->free_slots, &mailbox->link);
}

void dispatcher_visit(struct dispatcher *dispatcher, void (*visit)(struct mailbox *mailbox))
{
	for (uint32_t slot = 0; slot < dispatcher->slots_used; slot++) {
		struct mailbox *mailbox = dispatcher_slot(dispatcher, slot);

		if (mailbox && mailbox->in_use)
			visit(mailbox);
	}
}

void dispatcher_log(const struct dispatcher *dispatcher, enum rpost_log_level level,
		    const char *format, ...)
{
	char line[RPOST_TEXT_MAX + 1];
	va_list arguments;

	if (!dispatcher->options.on_log)
		return;
	va_start(arguments, format);
	(void)vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	text_make_printable(line);
	struct rpost_endpoint *outer = endpoint_enter(NULL);
	struct shard *shard = shard_current();
	uint64_t resumed = shard ? lap_enter_hook(shard, outer ? outer->id : 0) : 0;

	dispatcher->options.on_log(dispatcher->options.context, level, line);
	lap_leave_hook(shard, resumed);
	endpoint_enter(outer);
}
