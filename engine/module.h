/* Loading the parts that are built as modules, so that only their users need their libraries. */
#pragma once

/* Returns the address of `symbol` in the module `file`, or NULL, and then dlerror() says why.
 * A module is never unloaded, since threads that it started may run until the process ends. */
void *module_load(const char *file, const char *symbol);
