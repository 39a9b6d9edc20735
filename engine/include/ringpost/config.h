/* Node options from text and from files. doc/settings.md has the keys and the file's format.
 *
 * Setting and loading copy every string into the options, which own those copies until
 * rpost_node_options_release(). A node needs none of them once it is open. A copy of the struct
 * shares them, so change and release only one of the two. One thread at a time may change a
 * struct of options. */
#ifndef RINGPOST_CONFIG_H
#define RINGPOST_CONFIG_H

#include "node.h"

RPOST_BEGIN_

/* Sets the options that an INI file names, and leaves the others. It waits for the file, so call it
 * outside callbacks. On failure nothing changes. -EINVAL, and `error` names the file, the line and
 * what is allowed; -ENOMEM; or what the system said, such as -ENOENT. */
int rpost_node_options_load(struct rpost_node_options *options, const char *path,
			    struct rpost_error *error);

/* Sets one option, such as ("liveness", "500ms") or ("message_max", "64MiB"). "0" means none where
 * that is allowed, and NULL the default. On failure nothing changes. -EINVAL, -ENOMEM. */
int rpost_node_options_set(struct rpost_node_options *options, const char *key, const char *value,
			   struct rpost_error *error);

/* Frees the copies, and sets the fields that pointed to them to NULL. Strings that were assigned to
 * fields stay the caller's. It may be repeated. */
void rpost_node_options_release(struct rpost_node_options *options);

/* Fails as rpost_node_open() would for options that are wrong or disagree, and opens nothing. It
 * reads the key file and resolves the name in `listen`, so call it outside callbacks. */
int rpost_node_options_check(const struct rpost_node_options *options, struct rpost_error *error);

/* A setting, described for a program's own flags and help. */
struct rpost_setting {
	const char *key;	/* such as "message_max" */
	const char *value_name; /* such as "SIZE" */
	const char *by_default; /* such as "16MiB", or words such as "none" */
	const char *allowed;	/* such as "1 byte to 1GiB" */
	const char *summary;
};

/* Counting from 0, and NULL past the last. It lasts for ever. */
const struct rpost_setting *rpost_setting_at(size_t index);

/* Parse "250us", "1.5s" (ns, us, ms, s, min, h) and "4096", "16MiB" (B, KiB, MiB, GiB). -EINVAL. */
int rpost_parse_duration(const char *text, uint64_t *duration_ns, struct rpost_error *error);
int rpost_parse_size(const char *text, uint64_t *bytes, struct rpost_error *error);

/* Stores the CPUs of a list such as "0,2-3" in the order given, and returns how many. -EINVAL, also
 * for more than `room`. */
int rpost_parse_cpus(const char *text, uint16_t cpus[], uint32_t room, struct rpost_error *error);

RPOST_END_

#endif
