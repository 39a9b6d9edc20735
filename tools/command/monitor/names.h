/* Names come from other programs and from peers, and may hold anything. These keep them text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "ringpost.h"

/* For the longest name or address, if every byte needs the longest escape. */
#define ESCAPED_SIZE (8 * RPOST_NODE_ADDRESS_SIZE)

/* For a terminal, in the process's LC_CTYPE. A backslash is doubled, a byte that is not UTF-8
 * becomes \xNN, and a character that cannot be seen or that steers becomes \u{NNNN}. What needs
 * more than `columns` ends in "~". */
void name_for_terminal(const char *name, size_t columns, char out[ESCAPED_SIZE]);

/* Valid UTF-8. U+FFFD stands for each byte that is not, and unless `keeps_controls` for each
 * control character. */
void name_as_utf8(const char *name, bool keeps_controls, char out[ESCAPED_SIZE]);
