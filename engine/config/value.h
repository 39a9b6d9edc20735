/* Where a value on a line of a settings file begins and ends: its quotes, and the comment after
 * it. */
#pragma once

#include "table.h"

/* Whether there is nothing more on the line than a comment. */
bool value_is_absent(const char *rest);

/* `rest` is what follows the "=", and is overwritten. `*value` points into it. -EINVAL. */
int value_extract(const struct setting *setting, char *rest, char **value,
		  struct rpost_error *error);
