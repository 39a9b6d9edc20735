/* Where modules are. They share private structs with the library, so their folder is named for
 * the exact version, and a program never loads those of another. */
#include "module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "folders.h"

/* The shared library's folder. Empty in a program that was linked statically. */
static char library_folder[PATH_MAX];

/* At load, because the loader's name for the library may be relative to the current folder. */
__attribute__((constructor)) static void find_library(void)
{
	Dl_info self;

	if (!dladdr(library_folder, &self) || !strstr(self.dli_fname, "/libringpost.so") ||
	    !realpath(self.dli_fname, library_folder))
		library_folder[0] = '\0';
	else
		*strrchr(library_folder, '/') = '\0';
}

static bool is_at(char path[PATH_MAX], const char *base, const char *folder, const char *file)
{
	return snprintf(path, PATH_MAX, "%s/%s/%s", base, folder, file) < PATH_MAX &&
	       access(path, F_OK) == 0;
}

/* If it is nowhere, `path` is left as where it belongs, for the error to name. */
static void find_module(char path[PATH_MAX], const char *file)
{
	bool is_shared = library_folder[0] != '\0';
	const char *installed = is_shared ? library_folder : PREFIXED_LIBDIR;

	if (is_at(path, installed, PRIVATE_FOLDER, file))
		return;
	/* A build folder has it beside the library. A static program may use the system's. */
	if (is_shared ? is_at(path, library_folder, ".", file)
		      : is_at(path, SYSTEM_LIBDIR, PRIVATE_FOLDER, file))
		return;
	is_at(path, installed, PRIVATE_FOLDER, file);
}

void *module_load(const char *file, const char *symbol)
{
	char path[PATH_MAX];

	find_module(path, file);
	void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE);

	return module ? dlsym(module, symbol) : NULL;
}
