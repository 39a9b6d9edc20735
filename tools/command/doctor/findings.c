#include "findings.h"

#include <stdarg.h>
#include <string.h>

#include "report.h"

#define INDENT "                  "
#define PLAIN "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=/.,:"

static unsigned int counts[LEVELS];
static bool are_withheld;

__attribute__((format(printf, 2, 0))) static void print(const char *start, const char *format,
							va_list arguments)
{
	struct line line;
	char printable[sizeof(line.text) * REPORT_ESCAPE_LENGTH];

	vsnprintf(line.text, sizeof(line.text), format, arguments);
	report_escape(line.text, printable);
	printf("%s%s\n", start, printable);
}

void finding(enum level level, const char *subject, const char *format, ...)
{
	static const char *const names[LEVELS] = { "ok", "note", "warn", "FAIL" };
	va_list arguments;

	counts[level]++;
	va_start(arguments, format);
	print(line_of("%-4s  %-9s ", names[level], subject).text, format, arguments);
	va_end(arguments);
}

unsigned int findings_at(enum level level)
{
	return counts[level];
}

void command(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print(are_withheld ? INDENT "#   " : INDENT, format, arguments);
	va_end(arguments);
}

void advice(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print(INDENT "# ", format, arguments);
	va_end(arguments);
}

void withhold_commands(bool withheld)
{
	are_withheld = withheld;
}

void add_kernel_parameter(const char *name, const char *parameter)
{
	struct line setting = line_of("GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX %s\"", parameter);

	if (machine_has("/usr/sbin/grubby")) {
		command("sudo grubby --update-kernel=ALL --args=%s", shell_word(parameter).text);
	} else if (machine_has("/usr/sbin/update-grub")) {
		command("sudo mkdir -p /etc/default/grub.d");
		command("echo %s | sudo tee /etc/default/grub.d/ringpost-%s.cfg",
			shell_word(setting.text).text, name);
		command("sudo update-grub");
	} else {
		advice("Add %s to the command line of the kernel, in the boot loader.", parameter);
	}
	advice("Then reboot.");
}

struct line shell_word(const char *text)
{
	struct line word = { "'" };

	if (*text && !text[strspn(text, PLAIN)])
		return line_of("%s", text);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at == '\'')
			line_add(&word, "'\\''");
		else if (*at < ' ' || *at > '~')
			line_add(&word, "'$'\\x%02x''", *at);
		else
			line_add(&word, "%c", *at);
	}
	line_add(&word, "'");
	return word;
}
