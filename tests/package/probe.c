/* Prints the header's version and the library's, then opens a node on DPDK's null device. */
#include <ringpost.h>
#include <stdio.h>

int main(void)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_error error;
	struct rpost_node *node;
	uint32_t running = rpost_version();

	printf("%d.%d.%d\n", RPOST_VERSION_MAJOR, RPOST_VERSION_MINOR, RPOST_VERSION_PATCH);
	printf("%u.%u.%u\n", running / 1000000, running / 1000 % 1000, running % 1000);
	options.driver = "dpdk";
	options.dpdk_device = "net_null0";
	options.listen = "192.0.2.1:7000";
	if (rpost_node_open(&options, &node, &error) < 0) {
		fprintf(stderr, "%s\n", error.text);
		return 1;
	}
	rpost_node_close(node);
	return 0;
}
