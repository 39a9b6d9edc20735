/* A settings file of any bytes is loaded whole, or refused in printable words with no change. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "text.h"

void fuzz_seeds(void)
{
	static const char *const files[] = {
		"[node]\r\nname = \"a #1\" ; b\nlisten: [::1]:7000\n  cpus = 0,2-3 # "
		"c\rmtu=900;d\n",
		"\ufeffkey-file = a/b.key\nmessage_max = 1,5\u00a0MiB\ntimeout = "
		"\u201c250\u00b5s\u201d",
		"driver = dpdk\neal_args = -a x;y # z\ngateway = 192.0.2.1\nidle = spin\nvlan = "
		"0\n",
	};

	for (size_t i = 0; i < count_of(files); i++) {
		seed_add(files[i], strlen(files[i]));
		seed_save();
	}
	SEED_BYTES_OF(0xff, 0xfe, 'n', 0, 'a', 0, 'm', 0, 'e', 0, '=', 0, 0x3d, 0xd8, 0xe8, 0xdc);
	seed_save();
}

void fuzz_one(struct input input)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	uint8_t before[sizeof(options)];
	struct rpost_error error;
	char path[32];
	int fd = memfd_create("settings", MFD_CLOEXEC);

	REQUIRE(fd >= 0 && write(fd, input.bytes, input.size) == (ssize_t)input.size);
	(void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	memcpy(before, &options, sizeof(before));
	int status = rpost_node_options_load(&options, path, &error);

	close(fd);
	if (status < 0) {
		REQUIRE(status == -EINVAL && strncmp(error.text, path, strlen(path)) == 0);
		REQUIRE(!name_fault(error.text, strlen(error.text), RPOST_TEXT_MAX));
		REQUIRE(memcmp(before, (const uint8_t *)&options, sizeof(before)) == 0);
	}
	REQUIRE(!options.key_file || options.key_file[0] == '/');
	rpost_node_options_release(&options);
}
