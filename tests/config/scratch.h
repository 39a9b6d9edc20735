/* Each test loads files into one struct of options, in an empty folder of its own. */
#pragma once

#include <criterion/criterion.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "ringpost.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

extern struct rpost_node_options options;
extern struct rpost_error error;

void scratch_enter(void);
void scratch_leave(void);

/* The whole path of a file in the folder. It lasts until the next call. */
const char *scratch_path(const char *name);

void save(const char *path, const void *bytes, size_t size);

/* Saves `text` as my.ini, and loads that into fresh options. */
int load(const char *text);
