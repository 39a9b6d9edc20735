#include "watched.h"

#include <pthread.h>

#define LINES_MAX 64

struct rpost_node *node;
atomic_bool is_released;
atomic_uint begun;
atomic_uint finished;

static struct rpost_stats *latest;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned line_count;
static struct {
	enum rpost_log_level level;
	struct rpost_error words;
} lines[LINES_MAX];

static void keep_line(void *context, enum rpost_log_level level, const char *line)
{
	(void)context;
	pthread_mutex_lock(&log_lock);
	if (line_count < LINES_MAX) {
		lines[line_count].level = level;
		(void)snprintf(lines[line_count++].words.text, sizeof(struct rpost_error), "%s",
			       line);
		cr_log_info("%s", line);
	}
	pthread_mutex_unlock(&log_lock);
}

unsigned logged(enum rpost_log_level level, const char *text)
{
	unsigned found = 0;

	pthread_mutex_lock(&log_lock);
	for (unsigned i = 0; i < line_count; i++)
		found += lines[i].level <= level && strstr(lines[i].words.text, text);
	pthread_mutex_unlock(&log_lock);
	return found;
}

struct rpost_node_options watched_options(void)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;

	options.on_log = keep_line;
	options.slow_handler_ns = RPOST_MILLISECONDS(20);
	options.timeout_ns = options.liveness_ns = options.linger_ns = PATIENCE;
	return options;
}

void watched_open(void)
{
	struct rpost_node_options options = watched_options();

	OK(rpost_node_open(&options, &node, NULL));
}

void watched_close(void)
{
	is_released = true;
	rpost_node_close(node);
	rpost_stats_free(latest);
}

int take_time(struct rpost_endpoint *self, const struct rpost_message *message)
{
	(void)self;
	begun++;
	while (message->type == UNTIL_RELEASED && !is_released)
		nap(RPOST_MICROSECONDS(200));
	if (message->type != UNTIL_RELEASED && message->type > 0)
		nap(RPOST_MILLISECONDS(message->type));
	finished++;
	return message->is_ask ? rpost_reply(message, NULL, 0) : 0;
}

struct rpost_ref spawn_with(const char *name, struct rpost_endpoint_options options)
{
	struct rpost_ref ref;

	options.struct_size = sizeof(options);
	OK(rpost_spawn(node, name, &options, &ref, NULL));
	return ref;
}

const struct rpost_stats *look(void)
{
	rpost_stats_free(latest);
	OK(rpost_stats_take(node, &latest));
	return latest;
}

const struct rpost_endpoint_stats *look_at(const char *name)
{
	const struct rpost_stats *stats = look();
	const struct rpost_endpoint_stats *endpoint;

	for (size_t i = 0; (endpoint = rpost_stats_endpoint(stats, i)); i++)
		if (strcmp(endpoint->name, name) == 0)
			break;
	return endpoint;
}
