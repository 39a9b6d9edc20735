/* The limits on peers, handshakes and reassembly, and peers that break the protocol. Each is
 * reached, the refusal says why, and the node serves on. A peer that misbehaves is an ordinary
 * simulated node whose stream the test writes to. */
#include "../sim/world.h"
#include "endpoint/handle.h"
#include "endpoint/remote/outbox.h"

#define ECHO AT(SERVER, "echo")

static struct rpost_sim *world;
static struct rpost_node *server;
static struct echo echo;

static struct {
	enum rpost_peer_change changes[8];
	uint32_t count;
	char error[64];
} heard;

static void note_change(struct rpost_endpoint *self, const struct rpost_peer_event *event)
{
	(void)self;
	if (heard.count < count_of(heard.changes))
		heard.changes[heard.count++] = event->change;
	if (event->change == RPOST_PEER_ERROR)
		(void)snprintf(heard.error, sizeof(heard.error), "%s", event->cause);
}

static void open_server(const char *const settings[])
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;

	world = world_open(1);
	server = world_add(world, SERVER, 1, NULL, settings);
	echo_spawn(server, "echo", 0, &echo);
	options.on_peer = note_change;
	cr_assert_eq(rpost_spawn(server, "listener", &options, NULL, NULL), 0);
}

static struct rpost_node *add_client(void)
{
	return world_add(world, NULL, 1, NULL, NULL);
}

static void check_service_and_close(void)
{
	cr_assert_eq(world_ask(world, world_connect(world, add_client(), ECHO), 0, 100000), 0);
	rpost_sim_close(world);
}

static void expect_refusal(struct rpost_node *node, const char *address, const char *why)
{
	struct rpost_error error;
	struct rpost_ref ref;
	uint64_t start_ns = rpost_sim_now(world);

	cr_assert_eq(rpost_connect(node, address, 0, &ref, &error), -ECONNREFUSED);
	cr_assert_not_null(strstr(error.text, why), "%s", error.text);
	cr_assert_lt(rpost_sim_now(world) - start_ns, MILLISECOND);
}

Test(refusals, a_full_node_tells_the_dialler_its_limit_and_takes_it_once_there_is_room)
{
	struct rpost_node *clients[3];

	open_server(SETTINGS("peers_max", "3"));
	for (size_t i = 0; i < count_of(clients); i++)
		world_connect(world, clients[i] = add_client(), ECHO);
	expect_refusal(add_client(), ECHO,
		       "that node is at its limit of 3 peers; raise peers_max there");
	cr_assert_eq(world_ask(world, world_connect(world, clients[0], ECHO), 0, 8), 0);
	cr_assert_eq(rpost_node_close(clients[1]), 0);
	check_service_and_close();
}

Test(refusals, a_full_dialler_says_that_the_limit_is_its_own)
{
	struct echo other = { 0 };

	open_server(NULL);
	struct rpost_node *client = world_add(world, NULL, 1, NULL, SETTINGS("peers_max", "1"));
	struct rpost_node *first = world_add(world, CLIENT, 1, NULL, NULL);

	echo_spawn(first, "other", 0, &other);
	world_connect(world, client, AT(CLIENT, "other"));
	expect_refusal(client, ECHO, "this node is at its limit of 1 peers; raise peers_max here");
	cr_assert_eq(rpost_node_close(first), 0);
	rpost_sim_run(world, MILLISECOND);
	cr_assert_eq(world_ask(world, world_connect(world, client, ECHO), 0, 8), 0);
	rpost_sim_close(world);
}

static bool drop_welcomes(void *context, const struct datagram *datagram, const struct address *to)
{
	(void)context;
	(void)to;
	return datagram->bytes[0] == PACKET_WELCOME;
}

Test(refusals, half_open_handshakes_count_as_peers_until_the_liveness_time_ends_them)
{
	struct rpost_node *diallers[19];
	struct rpost_future *future;

	open_server(SETTINGS("peers_max", "20"));
	struct rpost_ref earlier = world_connect(world, add_client(), ECHO);

	sim_network_set_filter(simulator_network(world), drop_welcomes, NULL);
	for (size_t i = 0; i < count_of(diallers); i++)
		cr_assert_eq(rpost_lookup_future(diallers[i] = add_client(), ECHO, NULL, 0, 0,
						 &future, NULL),
			     0);
	rpost_sim_run(world, MILLISECOND);
	for (size_t i = 0; i < count_of(diallers); i++)
		rpost_sim_kill(world, diallers[i]);
	sim_network_set_filter(simulator_network(world), NULL, NULL);
	rpost_sim_run(world, 2 * SECOND);
	expect_refusal(
		add_client(), ECHO,
		"limit of 20 peers, counting handshakes that have not finished; raise peers_max");
	cr_assert_eq(counters_of(server).peers_connected, 1);
	cr_assert_eq(world_ask(world, earlier, 0, 8), 0);
	rpost_sim_run(world, SECOND);
	check_service_and_close();
}

/* The route that a ref's messages take. */
static struct route *route_of(struct rpost_ref ref)
{
	cr_assert_eq(world_ask(world, ref, 0, 8), 0);
	return ((struct mailbox *)ref.mailbox)->outbox->route;
}

static void write_frame(struct route *route, struct frame frame)
{
	if (!route_write_control(route, &frame))
		cr_assert_fail("the stream is full");
	core_nudge(&route->shard->core);
}

static void expect_peer_error(const char *cause)
{
	rpost_sim_run(world, 10 * MILLISECOND);
	cr_assert_eq(heard.count, 3);
	cr_assert_eq(heard.changes[0], RPOST_PEER_CONNECTED);
	cr_assert_eq(heard.changes[1], RPOST_PEER_ERROR);
	cr_assert_eq(heard.changes[2], RPOST_PEER_LOST);
	cr_assert_str_eq(heard.error, cause);
}

Test(refusals, a_peer_that_breaks_the_protocol_is_reported_and_dropped)
{
	static const uint64_t over_the_limit[] = { 0, 16 * MIB + 1 };
	static const uint64_t over_its_credit[] = { 0, MIB };
	static const uint64_t reply_over_the_limit[] = { 1, 16 * MIB + 1 };
	static const uint64_t words[] = { 1, 1 };
	const struct frame wrong[] = {
		{ .kind = FRAME_KINDS },
		{ .kind = FRAME_ASK },
		{ .kind = FRAME_BEGIN, .word_count = 2, .words = over_the_limit },
		{ .kind = FRAME_BEGIN, .word_count = 2, .words = over_its_credit },
		{ .kind = FRAME_BEGIN_REPLY, .word_count = 2, .words = reply_over_the_limit },
		{ .kind = FRAME_PIECE, .size = 8, .body = words },
		{ .kind = FRAME_OPEN, .word_count = 2, .words = words },
		{ .kind = FRAME_OPEN, .argument = FLOWS_MAX, .word_count = 2, .words = words },
		{ .kind = FRAME_CLOSE, .argument = 7 },
	};

	open_server(NULL);
	for (size_t i = 0; i < count_of(wrong); i++) {
		struct rpost_ref ref = world_connect(world, add_client(), ECHO);

		write_frame(route_of(ref), wrong[i]);
		expect_peer_error("it broke the protocol");
		cr_assert_eq(rpost_tell(ref, 0, NULL, 0), -ECONNRESET, "frame %zu", i);
		cr_assert_eq(counters_of(server).packets_malformed, i + 1);
		heard.count = 0;
	}
	cr_assert_eq(echo.handled, count_of(wrong));
	check_service_and_close();
}

Test(refusals, a_peer_may_open_131072_flows_over_all_its_links_and_no_more)
{
	const uint64_t words[] = { 1, 0 };

	open_server(SETTINGS("shared_cores", "3"));
	struct route *first = route_of(world_connect(world, add_client(), ECHO));

	/* Its outbox has the first. */
	for (uint32_t flow = 1; flow <= 2 * FLOWS_MAX; flow++) {
		if (flow % 8192 == 0) {
			rpost_sim_run(world, 10 * MILLISECOND);
			cr_assert_eq(heard.count, 1, "it was dropped before flow %u", flow);
		}
		write_frame(route_to(first->shard, first->peer, (uint8_t)(flow / FLOWS_MAX)),
			    (struct frame){ .kind = FRAME_OPEN,
					    .argument = flow % FLOWS_MAX,
					    .word_count = count_of(words),
					    .words = words });
	}
	expect_peer_error("it opened over 131,072 flows");
	check_service_and_close();
}

/* The server's packets keep their acks and lose their bytes, as if the peer took none. */
static bool cut_to_header(void *context, const struct datagram *datagram, const struct address *to)
{
	struct datagram bare = *datagram;

	(void)context;
	if (datagram->from.port != 7000 || datagram->bytes[0] != PACKET_LINK)
		return false;
	bare.size = sizeof(struct link_header);
	sim_network_inject(simulator_network(world), &bare, to, DELAY_NS);
	return true;
}

Test(refusals, a_peer_may_leave_2097152_answers_unread_and_no_more)
{
	const uint32_t batch = 1U << 15;
	const uint64_t ask_id = 1;

	open_server(NULL);
	struct route *route = route_of(world_connect(world, add_client(), ECHO));

	sim_network_set_filter(simulator_network(world), cut_to_header, NULL);
	for (uint32_t asked = 0; asked <= 1U << 21; asked += batch) {
		cr_assert_eq(heard.count, 1, "it was dropped after %u", asked);
		for (uint32_t i = 0; i < batch; i++)
			write_frame(route, (struct frame){ .kind = FRAME_FLUSH,
							   .word_count = 1,
							   .words = &ask_id });
		rpost_sim_run(world, 2 * MILLISECOND);
	}
	expect_peer_error("it left over 2,097,152 answers unread");
	sim_network_set_filter(simulator_network(world), NULL, NULL);
	check_service_and_close();
}

Test(refusals, a_message_over_the_receivers_limit_is_refused_before_it_is_sent)
{
	struct rpost_error error;

	open_server(SETTINGS("message_max", "1MiB"));
	struct rpost_ref ref = world_connect(world, add_client(), ECHO);

	cr_assert_eq(rpost_tell(ref, 0, pattern(), MIB + 1), -EMSGSIZE);
	rpost_explain_send(-EMSGSIZE, ref, MIB + 1, &error);
	cr_assert(strstr(error.text, "1048576") && strstr(error.text, "message_max"), "%s",
		  error.text);
	cr_assert_eq(world_ask(world, ref, 0, MIB), 0);
	check_service_and_close();
}

/* Begins a reply of the largest size, and never sends a byte of it. */
static int begin_reply(struct rpost_endpoint *self, const struct rpost_message *message)
{
	const struct letter *letter = letter_of(message);
	const uint64_t words[] = { letter->ask_id, 16 * MIB };
	struct rpost_token token;

	(void)self;
	write_frame(letter->inflow->route,
		    (struct frame){ .kind = FRAME_BEGIN_REPLY, .word_count = 2, .words = words });
	return rpost_keep(message, &token);
}

static struct rpost_future *ask_for_endless_reply(struct rpost_node **replier)
{
	static uint32_t count;
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_future *future;
	char address[64];

	(void)snprintf(address, sizeof(address), "10.0.1.1:%u", ++count);
	*replier = world_add(world, address, 1, NULL, NULL);
	options.on_message = begin_reply;
	cr_assert_eq(rpost_spawn(*replier, "replier", &options, NULL, NULL), 0);
	(void)snprintf(address, sizeof(address), AT("10.0.1.1:%u", "replier"), count);
	cr_assert_eq(
		rpost_ask_future(world_connect(world, server, address), 0, NULL, 0, 0, &future), 0);
	rpost_sim_run(world, 100 * MICROSECOND);
	return future;
}

Test(refusals, a_core_puts_together_4_gib_of_replies_at_once_and_fails_the_next_ask)
{
	struct rpost_node *repliers[2];

	open_server(NULL);
	for (uint32_t i = 0; i < 4 * GIB / (16 * MIB); i++)
		cr_assert_null(rpost_future_poll(ask_for_endless_reply(&repliers[0])), "reply %u",
			       i);
	const struct rpost_result *result = result_of(ask_for_endless_reply(&repliers[1]));

	cr_assert_eq(result->status, -ENOBUFS);
	cr_assert_not_null(strstr(result->text, "4 GiB"), "%s", result->text);
	rpost_node_close(repliers[0]);
	struct echo large = { 0 };

	echo_spawn(world_add(world, CLIENT, 1, NULL, NULL), "large", 0, &large);
	struct rpost_ref ref = world_connect(world, server, AT(CLIENT, "large"));

	/* Twice, since each that is finished must give its room back. */
	for (uint32_t i = 0; i < 2; i++)
		cr_assert_eq(world_ask(world, ref, i, 9 * MIB), 0);
	rpost_sim_close(world);
}

Test(refusals, a_dial_succeeds_although_its_core_is_late_for_every_answer)
{
	struct rpost_sim_faults faults = RPOST_SIM_FAULTS_INIT;
	struct rpost_future *future;

	open_server(NULL);
	struct rpost_node *client = add_client();

	/* So that no answer comes within the turns that it does get. */
	faults.delay_ns = 300 * MILLISECOND;
	cr_assert_eq(rpost_sim_set_faults(world, &faults, NULL), 0);
	cr_assert_eq(rpost_lookup_future(client, ECHO, NULL, 0, 0, &future, NULL), 0);
	while (!rpost_future_poll(future)) {
		rpost_sim_run(world, MILLISECOND);
		rpost_sim_pause(world, client, RPOST_SIM_EVERY_CORE, 400 * MILLISECOND);
		rpost_sim_run(world, 400 * MILLISECOND);
	}
	cr_assert_eq(world_finish(world, future), 0);
	rpost_sim_close(world);
}
