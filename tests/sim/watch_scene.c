#include "watch_scene.h"

struct watch_scene scene;

static int count_message(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct watcher *watcher = rpost_state(self);

	if (watcher->holds)
		return rpost_hold(message, RPOST_FOREVER);
	watcher->handled++;
	if (message->type != 0)
		watcher->last_type = message->type;
	return 0;
}

void watch_note_end(struct rpost_endpoint *self, struct rpost_ref ref, int reason)
{
	struct watcher *watcher = rpost_state(self);

	watcher->notices++;
	watcher->reason = rpost_ref_equal(ref, scene.watched) ? reason : -EBADF;
	watcher->handled_at_notice = watcher->handled;
}

static void note_peer(struct rpost_endpoint *self, const struct rpost_peer_event *event)
{
	struct watcher *watcher = rpost_state(self);
	size_t count = strlen(watcher->events);

	watcher->handled_at_event = watcher->handled;
	if (count + 1 < sizeof(watcher->events)) {
		watcher->events[count] = "CEL"[event->change];
		watcher->peers[count] = event->peer.id;
	}
}

static int say_last_words(struct rpost_endpoint *self)
{
	(void)self;
	while (scene.said < scene.words &&
	       rpost_tell(scene.to_watcher, scene.said, pattern(), WORD_SIZE) == 0)
		scene.said++;
	return 0;
}

void watch_open_server(uint32_t talker_core)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	scene.server = world_add(scene.world, SERVER, 2, NULL, SETTINGS("shared_cores", "2"));
	options.core = talker_core;
	options.on_stop = say_last_words;
	cr_assert_eq(rpost_spawn(scene.server, "talker", &options, &scene.talker, NULL), 0);
}

static void open_client(uint32_t watcher_core)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	scene.client = world_add(scene.world, CLIENT, 2, NULL, SETTINGS("shared_cores", "2"));
	options.state = &scene.watcher;
	options.core = watcher_core;
	options.on_message = count_message;
	options.on_terminated = watch_note_end;
	options.on_peer = note_peer;
	cr_assert_eq(rpost_spawn(scene.client, "watcher", &options, &scene.watcher.ref, NULL), 0);
}

void watch_note_found(struct rpost_endpoint *self, const struct rpost_result *result, void *ref)
{
	(void)self;
	*(struct rpost_ref *)ref = result->ref;
}

static int find_watcher(struct rpost_endpoint *self, void *context)
{
	(void)self;
	(void)context;
	return rpost_lookup(AT(CLIENT, "watcher"), NULL, 0, 0, watch_note_found, &scene.to_watcher,
			    NULL);
}

void watch_open_placed(uint64_t seed, uint32_t talker_core, uint32_t outbox_core,
		       uint32_t watcher_core)
{
	static struct echo finder;

	scene = (struct watch_scene){ .world = world_open(seed) };
	watch_open_server(talker_core);
	open_client(watcher_core);
	scene.watched = world_connect(scene.world, scene.client, AT(SERVER, "talker"));
	echo_spawn(scene.server, "finder", outbox_core, &finder);
	cr_assert_eq(rpost_schedule_now(finder.ref, find_watcher, NULL), 0);
	run(MILLISECOND);
	cr_assert_not_null(scene.to_watcher.mailbox);
}

void watch_open_scene(void)
{
	watch_open_placed(1, 1, 2, 2);
}

void watch_close_scene(void)
{
	rpost_sim_close(scene.world);
}
