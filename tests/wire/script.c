/* Usage: wire-player SCRIPT... They run as one. Datagrams go to stdout, as text2pcap -D reads them.
 */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "player.h"

#define PATIENCE_S 20
#define SHOWN_BYTES_MAX 160

static struct {
	const char *file;
	unsigned line;
	time_t began_s;
} place = { "wire-player", 0, 0 };

static time_t seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

void give_up(const char *format, ...)
{
	va_list arguments;

	(void)fprintf(stderr, "%s:%u: ", place.file, place.line);
	va_start(arguments, format);
	(void)vfprintf(stderr, format, arguments);
	va_end(arguments);
	(void)fputc('\n', stderr);
	(void)fflush(stdout);
	_exit(1);
}

void give_up_on(const char *what, const uint8_t *bytes, size_t size)
{
	char text[3 * SHOWN_BYTES_MAX] = "";

	for (size_t i = 0, at = 0; i < size && i < SHOWN_BYTES_MAX; i++)
		at += (size_t)snprintf(text + at, sizeof(text) - at, "%s%02x", i % 8 ? "" : " ",
				       bytes[i]);
	give_up("%s, %zu bytes:%s", what, size, text);
}

void require(bool is_true, const char *what)
{
	if (!is_true)
		give_up("failed: %s", what);
}

void take_turns(void)
{
	bool is_busy = subject_poll();

	if (!peer_poll() && !is_busy)
		usleep(200);
	if (seconds_now() - place.began_s > PATIENCE_S)
		give_up("it did not come within %d s", PATIENCE_S);
}

static void run_statement(const char *text)
{
	const struct verb *const tables[] = { subject_verbs, peer_verbs, cipher_verbs, ring_verbs };
	size_t length = strcspn(text, " \t");

	place.began_s = seconds_now();
	for (size_t i = 0; i < sizeof(tables) / sizeof(tables[0]); i++) {
		for (const struct verb *verb = tables[i]; verb->name; verb++) {
			if (strlen(verb->name) == length && memcmp(verb->name, text, length) == 0) {
				verb->run(text + length + strspn(text + length, " \t"));
				return;
			}
		}
	}
	give_up("there is no verb \"%.*s\"", (int)length, text);
}

static void finish_statement(struct bytes *statement)
{
	if (statement->size == 0)
		return;
	bytes_append(statement, "", 1);
	run_statement((const char *)statement->at);
	statement->size = 0;
}

/* A line that is indented continues the one before. */
static void run_file(const char *path)
{
	static struct bytes statement;
	FILE *file = fopen(path, "re");
	char line[256];

	place.file = path;
	if (!file)
		give_up("it cannot be read");
	for (unsigned number = 1; fgets(line, sizeof(line), file); number++) {
		size_t length = strcspn(line, "#\n");

		while (length > 0 && isspace((unsigned char)line[length - 1]))
			length--;
		if (length > 0 && !isspace((unsigned char)line[0])) {
			finish_statement(&statement);
			place.line = number;
		}
		bytes_append(&statement, line, length);
	}
	finish_statement(&statement);
	(void)fclose(file);
}

int main(int argc, char *argv[])
{
	require(argc > 1, "naming a script");
	peer_open();
	for (int i = 1; i < argc; i++)
		run_file(argv[i]);
	peer_check_all_read();
	subject_close();
	return 0;
}
