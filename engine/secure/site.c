#include "site.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base.h"

/* Hashed as bytes, so it has no padding. */
struct whereabouts {
	uint64_t namespace;
	uint64_t node_id; /* in place of a machine that is not known */
	char boot_id[38];
	struct address bound;
	char advertised[RPOST_NODE_ADDRESS_SIZE];
};

static_assert(sizeof(struct whereabouts) == 72 + RPOST_NODE_ADDRESS_SIZE, "it has no padding");

static bool find_machine(struct whereabouts *where)
{
	int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	struct stat namespace;

	if (fd < 0)
		return false;
	ssize_t size = read(fd, where->boot_id, sizeof(where->boot_id));

	close(fd);
	if (size <= 0 || stat("/proc/thread-self/ns/net", &namespace) < 0)
		return false;
	where->namespace = namespace.st_ino;
	return true;
}

uint64_t site_find(const struct rpost_identity *identity, const struct address *bound,
		   bool is_simulated)
{
	struct whereabouts where = { .bound = *bound };
	uint8_t hash[crypto_hash_sha256_BYTES];
	uint64_t site;

	memcpy(where.advertised, identity->address,
	       strnlen(identity->address, sizeof(where.advertised)));
	if (!is_simulated && !find_machine(&where))
		where.node_id = identity->id;
	crypto_hash_sha256(hash, (const uint8_t *)&where, sizeof(where));
	memcpy(&site, hash, sizeof(site));
	return site | 1;
}
