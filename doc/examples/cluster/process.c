/* The main thread of a serving process, and its log. */
#include "process.h"

#include <glib-unix.h>
#include <stdio.h>

/* Main thread only. Negative while the process serves. */
static int exit_status = -1;

void say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	fprintf(stderr, "%s\n", line);
}

struct rpost_identity sender_of(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct rpost_identity sender;

	if (rpost_identity_find(rpost_node_of(self), rpost_sender_node_id(message), &sender))
		return (struct rpost_identity){ .name = "a lost node" };
	return sender;
}

bool process_start(struct rpost_node *node, const char *name, struct rpost_endpoint_options options,
		   struct rpost_ref *ref)
{
	struct rpost_error error;

	rpost_preset_flink(&options);
	if (rpost_spawn(node, name, &options, ref, &error)) {
		say("cannot start %s: %s", name, error.text);
		return false;
	}
	return rpost_start(*ref) == 0;
}

static gboolean stop_serving(void *status)
{
	exit_status = GPOINTER_TO_INT(status);
	return G_SOURCE_CONTINUE; /* so that a second signal does not cut the shutdown short */
}

int process_serve(struct rpost_node *node)
{
	g_unix_signal_add(SIGINT, stop_serving, NULL);
	g_unix_signal_add(SIGTERM, stop_serving, NULL);
	say("ready %s", rpost_node_identity(node)->address);
	while (exit_status < 0)
		g_main_context_iteration(NULL, TRUE);
	return exit_status;
}

void process_quit(int status)
{
	g_idle_add(stop_serving, GINT_TO_POINTER(status));
}
