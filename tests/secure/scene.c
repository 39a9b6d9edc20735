#include "scene.h"

const struct rpost_key keys[2] = { { { 2 } }, { { 1 } } };
struct scene scene;

static bool record(void *context, const struct datagram *datagram, const struct address *to)
{
	struct recorded packet = { datagram->from, *to, .size = datagram->size };

	(void)context;
	if (datagram->size > sizeof(packet.bytes))
		cr_assert_fail("a datagram is over the MTU");
	memcpy(packet.bytes, datagram->bytes, datagram->size);
	if (scene.taped < count_of(scene.tape))
		scene.tape[scene.taped++] = packet;
	return scene.drops && scene.drops(&packet);
}

void scene_open(void)
{
	scene.world = world_open(1);
	sim_network_set_filter(simulator_network(scene.world), record, NULL);
}

void scene_close(void)
{
	rpost_sim_close(scene.world);
}

struct rpost_node *scene_add(const char *listen, const struct rpost_key *first, uint32_t count)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_node *node;

	options.listen = listen;
	options.keys = first;
	options.key_count = count;
	options.shared_cores = 2;
	options.asks_max = options.tasks_max = 1024;
	cr_assert_eq(rpost_sim_add_node(scene.world, &options, 0, &node, NULL), 0);
	return node;
}

void scene_add_pair(void)
{
	scene.server = scene_add(SERVER, OLD, 1);
	scene.client = scene_add(CLIENT, OLD, 1);
	echo_spawn(scene.server, "echo", 2, &scene.echo);
}

void scene_connect(void)
{
	scene.ref = world_connect(scene.world, scene.client, AT(SERVER, "echo"));
	scene_expect_unharmed();
}

void scene_expect_unharmed(void)
{
	cr_assert_eq(world_ask(scene.world, scene.ref, scene.echo.handled, 3000), 0);
	cr_assert_eq(scene.echo.out_of_order, 0);
	cr_assert_eq(counters_of(scene.client).peers_connected, 1);
	cr_assert_eq(counters_of(scene.client).peers_lost + counters_of(scene.server).peers_lost,
		     0);
}

void scene_inject(const struct recorded *packet)
{
	sim_network_inject(simulator_network(scene.world),
			   &(struct datagram){ packet->bytes, packet->size, packet->from, false },
			   &packet->to, 0);
}

struct recorded scene_find(enum packet_kind kind, uint32_t size)
{
	uint32_t at = 0;

	while (at < scene.taped &&
	       (scene.tape[at].notice.kind != kind || scene.tape[at].size < size))
		at++;
	cr_assert_lt(at, scene.taped, "no datagram of kind %#x was sent", kind);
	return scene.tape[at];
}
