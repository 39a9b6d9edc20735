/* A node's counters. */
#include <netinet/in.h>
#include <stddef.h>

#include "rig.h"

PathTest(counters, follow_messages_packets_and_peers)
{
	struct probe *probe = PROBE();

	STREAM(.to = probe->ref, .count = 100, .size = 2000);
	probe_expect(probe, 100);
	AWAIT(counters_of(rig.home->node).messages_handled >= 100);
	struct rpost_counters home = counters_of(rig.home->node);
	struct rpost_counters away = counters_of(rig.away->node);

	/* A local sender's tasks are messages too. */
	if (rig.remote || !rig.sender)
		CHECK_EQ(home.messages_handled, 100);
	CHECK_EQ(home.dead_letters + home.late_replies + home.peers_lost, 0);
	CHECK_EQ(home.packets_malformed + away.packets_malformed, 0);
	CHECK_EQ(home.peers_connected, rig.remote);
	CHECK_EQ(away.peers_connected, rig.remote);
	CHECK_EQ(home.shm_peers_connected + away.shm_peers_connected, rig.path == SHM ? 2 : 0);
	if (rig.path == SHM) {
		AWAIT(counters_of(rig.away->node).shm_bytes_sent > 200000);
		AWAIT(counters_of(rig.home->node).shm_bytes_received > 200000);
	} else {
		CHECK_EQ(away.shm_bytes_sent + home.shm_bytes_received, 0);
	}
	if (rig.remote && rig.path != SHM) {
		AWAIT(counters_of(rig.away->node).packets_sent > 100 * 2000 / 1400);
		AWAIT(counters_of(rig.home->node).packets_received > 100 * 2000 / 1400);
	} else {
		CHECK_EQ(home.packets_sent + home.packets_received, 0);
	}
}

NetworkTest(counters, show_resends_while_a_peer_is_silent)
{
	struct probe *probe = PROBE();

	probe_freeze(probe);
	uint64_t resent = counters_of(rig.away->node).packets_resent;

	CHECK_OK(rig_tell(probe->ref, 8));
	AWAIT(counters_of(rig.away->node).packets_resent > resent);
	probe->frozen = false;
	rig_expect_echo(probe->ref, 8);
	probe_expect(probe, 2);
}

KernelTest(counters, show_each_malformed_datagram_and_the_node_serves_on)
{
	const char junk[] = "GET / HTTP/1.1\r\nHost: localhost\r\nAccept: text/plain\r\n\r\n";
	long port = strtol(strrchr(rig.home->identity.address, ':') + 1, NULL, 10);
	struct sockaddr_in home = { .sin_family = AF_INET,
				    .sin_port = htons((uint16_t)port),
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct mute mute = mute_open();
	struct probe *probe = PROBE();

	for (size_t size = 1; size < sizeof(junk); size++) {
		CHECK_EQ(sendto(mute.fd, junk, size, 0, (struct sockaddr *)&home, sizeof(home)),
			 size);
		AWAIT(counters_of(rig.home->node).packets_malformed == size);
	}
	rig_expect_echo(probe->ref, 8);
}

NodeTest(counters, fill_only_the_size_that_the_caller_gives)
{
	struct rpost_counters counters;

	rig_expect_echo(PROBE()->ref, 8);
	AWAIT(counters_of(rig.home->node).messages_handled == 1);
	memset(&counters, 0xff, sizeof(counters));
	counters.struct_size = offsetof(struct rpost_counters, dead_letters);
	rpost_node_counters(rig.home->node, &counters);
	CHECK_EQ(counters.messages_handled, 1);
	CHECK_EQ(counters.dead_letters, UINT64_MAX);
}
