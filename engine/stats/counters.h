/* From the counters on a board to the public ones. */
#pragma once

#include "cards.h"

void counters_add_core(struct rpost_counters *sum, const struct counters *core);
void counters_add_node(struct rpost_counters *sum, const struct node_card *card);
