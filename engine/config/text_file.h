/* A text file as editors save it, handed out as lines of UTF-8. ringpost-bench builds this too, so
 * it needs nothing else of the library. */
#pragma once

#include "ringpost.h"

/* Reads a file or a pipe of up to `size_max` bytes, a whole number of MiB, into a string for the
 * caller to free. UTF-16 is converted, and a byte-order mark dropped. -EINVAL if it is larger or is
 * not text; or what the system said. */
int text_file_read(const char *path, size_t size_max, char **text, struct rpost_error *error);

/* Cuts off the next line, which ends in LF, CRLF, CR or with the text. */
char *text_next_line(char **rest);

/* The length of the space, tab, typographic space or invisible mark at `at`, or 0. */
size_t text_blank_length(const char *at);

/* Makes each of those a plain space, but drops the invisible ones. */
void text_plain_blanks(char *text);
