/* Filling in a struct rpost_error. Inline, so that the DPDK module needs nothing from the
 * library. */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "ringpost.h"
#include "utf8.h"

__attribute__((format(printf, 2, 3))) static inline void error_write(struct rpost_error *error,
								     const char *format, ...)
{
	va_list arguments;

	if (!error)
		return;
	va_start(arguments, format);
	(void)vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	text_make_printable(error->text);
}

/* Writes the cause and the remedy, and yields `status`. A macro, so that analysers see the
 * value. */
#define fail(error, status, ...) (error_write(error, __VA_ARGS__), (status))
