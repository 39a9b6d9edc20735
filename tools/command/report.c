/* Messages for people. Everything that the commands say on stderr about a failure passes through
 * report(), the one place where text is made safe for a terminal. */
#include "report.h"

#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#define TEXT_SIZE 2048

/* Reads `text` in this thread's locale. */
static void escape(const char *text, char *out)
{
	for (size_t left = strlen(text), length; left > 0; text += length, left -= length) {
		mbstate_t state = { 0 };
		wchar_t character;

		length = mbrtowc(&character, text, left, &state);
		if (length <= left && iswprint((wint_t)character)) {
			out = mempcpy(out, text, length);
			continue;
		}
		length = 1;
		out += snprintf(out, REPORT_ESCAPE_LENGTH + 1, "\\x%02x", (unsigned char)*text);
	}
	*out = '\0';
}

/* Names are UTF-8 whatever the user's locale is. Without C.UTF-8, only ASCII is let through. */
void report_escape(const char *text, char *out)
{
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	locale_t before = uselocale(utf8);

	escape(text, out);
	uselocale(before);
	if (utf8)
		freelocale(utf8);
}

int report(int exit_status, const char *format, ...)
{
	char text[TEXT_SIZE];
	char printable[TEXT_SIZE * REPORT_ESCAPE_LENGTH];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	report_escape(text, printable);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable);
	return exit_status;
}

int report_error(int status, const struct rpost_error *error)
{
	return report(status == -EINVAL ? EXIT_USAGE : EXIT_FAILED, "%s", error->text);
}

void report_log_verbosely(void *context, enum rpost_log_level level, const char *line)
{
	struct pollfd output = { .fd = STDERR_FILENO, .events = POLLOUT };

	(void)context;
	/* This runs on a core, which must not wait for a pipe that nobody reads. */
	if (poll(&output, 1, 0) > 0)
		report(EXIT_DONE, "%s%s", level == RPOST_LOG_WARNING ? "warning: " : "", line);
}

void report_log(void *context, enum rpost_log_level level, const char *line)
{
	if (level != RPOST_LOG_INFO)
		report_log_verbosely(context, level, line);
}
