#include "scratch.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

struct rpost_node_options options;
struct rpost_error error;

static char folder[PATH_MAX];

void scratch_enter(void)
{
	char name[] = "/tmp/ringpost-config-XXXXXX";

	cr_assert(mkdtemp(name) && chdir(name) == 0 && getcwd(folder, sizeof(folder)));
	options = RPOST_NODE_OPTIONS_INIT;
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
	(void)file, (void)kind, (void)place;
	return remove(path);
}

void scratch_leave(void)
{
	rpost_node_options_release(&options);
	cr_expect_eq(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

const char *scratch_path(const char *name)
{
	static char path[2 * PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s/%s", folder, name);
	return path;
}

void save(const char *path, const void *bytes, size_t size)
{
	FILE *file = fopen(path, "we");

	cr_assert(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

int load(const char *text)
{
	save("my.ini", text, strlen(text));
	rpost_node_options_release(&options);
	options = RPOST_NODE_OPTIONS_INIT;
	error.text[0] = '\0';
	return rpost_node_options_load(&options, "my.ini", &error);
}
