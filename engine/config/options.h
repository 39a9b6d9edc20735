/* Putting settings into a struct rpost_node_options, and the strings that it then owns. */
#pragma once

#include "table.h"

/* As rpost_node_options_set(). */
int options_set(struct rpost_node_options *options, const struct setting *setting, const char *text,
		struct rpost_error *error);

/* Whether `text` is a word such as "off", which is refused as a path. */
bool options_is_switch_word(const char *text);

/* Frees the strings that were copied since `options->copies` was `mark`. */
void options_free_copies(struct rpost_node_options *options, const void *mark);

/* Checks each field by itself, and gives numbers their defaults. `options` is of full size. */
int options_complete(struct rpost_node_options *options, struct rpost_error *error);
