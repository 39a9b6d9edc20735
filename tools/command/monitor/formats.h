/* The outputs of `ringpost stats`. Each writes to stdout, which the caller flushes and checks, and
 * lists only the first `limit` endpoints and links. False without memory. */
#pragma once

#include "sample.h"

bool print_json(const struct sample *sample, size_t limit);
bool print_prometheus(const struct sample *sample, size_t limit);
