/* `ringpost doctor`: works out what the settings need, runs every check and sums them up. */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "checks.h"
#include "commands.h"
#include "report.h"
#include "streams.h"

/* In the order in which their commands must be run. */
static void (*const checks[])(const struct needs *needs) = {
	check_kernel, check_cpus,    check_isolation,	   check_governor, check_buffers,
	check_uring,  check_memlock, check_hugepages,	   check_iommu,	   check_vfio,
	check_nics,   check_binding, check_virtual_device, check_numa,
};

static bool has_driver(const struct rpost_node_options *options, const char *name)
{
	return options->driver && strcasecmp(options->driver, name) == 0;
}

static void check_settings(const struct rpost_node_options *options)
{
	struct rpost_error error;

	if (rpost_node_options_check(options, &error) < 0)
		finding(LEVEL_FAIL, "settings", "%s", error.text);
	else
		finding(LEVEL_OK, "settings", "driver %s%s%s",
			options->driver ? options->driver : "auto",
			options->dpdk_device ? " on " : "",
			options->dpdk_device ? options->dpdk_device : "");
}

/* The node warns of the same. */
static void check_key_file(const char *path)
{
	struct stat file;

	if (stat(path, &file) < 0 || !S_ISREG(file.st_mode) ||
	    !(file.st_mode & (S_IRWXG | S_IRWXO)))
		return;
	finding(LEVEL_WARN, "key", "other users have access to %s (mode %04o)", path,
		file.st_mode & ALLPERMS);
	command("chmod 600 -- %s", shell_word(path).text);
}

/* A node makes a new file: the one that is named, or one in the folder that is. */
static void check_capture(const char *path)
{
	struct line copy = line_of("%s", path);
	struct stat found;
	bool is_folder = stat(path, &found) == 0 && S_ISDIR(found.st_mode);
	const char *folder = is_folder || path[strlen(path) - 1] == '/' ? path : dirname(copy.text);

	if (!is_folder && lstat(path, &found) == 0) {
		finding(LEVEL_FAIL, "capture", "%s exists, and is never overwritten", path);
		advice("Move it, or set capture to a folder to get a new file each time.");
	} else if (access(line_of("%s/", folder).text, W_OK | X_OK) < 0) {
		finding(LEVEL_FAIL, "capture", "no file can be made in %s (%s)", folder,
			strerror(errno));
		advice("Set capture to a path in a folder that exists and may be written.");
	} else {
		finding(LEVEL_OK, "capture", "a file can be made in %s", folder);
	}
}

static uint32_t default_mtu(void)
{
	size_t index = 0;

	while (strcmp(rpost_setting_at(index)->key, "mtu") != 0)
		index++;
	return (uint32_t)strtoul(rpost_setting_at(index)->by_default, NULL, 10);
}

static struct needs find_needs(const struct request *request)
{
	const struct rpost_node_options *options = &request->options;
	struct needs needs = { .options = options,
			       .is_live = !request->root,
			       .dpdk = has_driver(options, "dpdk"),
			       .uring = has_driver(options, "uring"),
			       .mtu = options->mtu ? options->mtu : default_mtu(),
			       .cpus = cpus_parse(options->cpus ? options->cpus : "") };
	bool has_dedicated =
		options->shared_cores == RPOST_NONE ||
		(options->shared_cores && options->shared_cores < (uint32_t)CPU_COUNT(&needs.cpus));
	char address[sizeof(needs.device.address)];

	needs.spins = options->idle == RPOST_IDLE_SPIN ||
		      (options->idle == RPOST_IDLE_DEFAULT && (needs.dpdk || has_dedicated));
	needs.names_pci = needs.dpdk && options->dpdk_device &&
			  pci_parse_address(options->dpdk_device, address);
	needs.has_pci = needs.names_pci && pci_read(address, &needs.device) && needs.device.is_nic;
	return needs;
}

static int sum_up(bool is_strict)
{
	unsigned int failures = findings_at(LEVEL_FAIL);
	unsigned int warnings = findings_at(LEVEL_WARN);

	printf("\n%u failure%s, %u warning%s. Nothing was changed.\n", failures,
	       failures == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
	if (fflush(stdout) != 0 || ferror(stdout))
		return stdout_report(-errno);
	return failures > 0 || (is_strict && warnings > 0) ? EXIT_FAILED : EXIT_DONE;
}

int command_doctor(const struct request *request)
{
	const char *root = request->root ? request->root : "/";

	if (access(line_of("%s/sys", root).text, X_OK) < 0 ||
	    access(line_of("%s/proc", root).text, X_OK) < 0 || !*root)
		return report(
			request->root ? EXIT_USAGE : EXIT_FAILED,
			"\"%.300s\" has no sys and proc; name a machine's root, or a copy of it",
			root);
	/* First, as a flag's path is relative to the folder that the doctor was started in. */
	check_settings(&request->options);
	if (request->options.key_file)
		check_key_file(request->options.key_file);
	if (request->options.capture && !request->root)
		check_capture(request->options.capture);
	if (chdir(root) < 0)
		return report(EXIT_FAILED, "cannot enter %.300s: %s", root, strerror(errno));
	struct needs needs = find_needs(request);

	for (size_t i = 0; i < sizeof(checks) / sizeof(checks[0]); i++)
		checks[i](&needs);
	return sum_up(request->strict);
}
