/* Which nodes the user means: those of a NAME, those of a PID, or all. */
#pragma once

#include "ringpost_stats.h"

/* Reports the flag at which getopt_long() returned '?' or ':', and returns EXIT_USAGE. */
int target_refuse_flag(const char *command, char *argv[], int flag);

/* Takes what follows the flags. `*target` is NULL for all. Returns an exit status. */
int target_parse(const char *command, int count, char *operands[], const char **target);

/* As rpost_stats_find(). A number is a pid, and a name if that process has no node. */
int target_find(const char *target, struct rpost_stats **first, struct rpost_error *error);

/* Why there was none, and what to do about it. */
void target_explain_none(const char *target, struct rpost_error *error);
