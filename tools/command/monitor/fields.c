#include "fields.h"

#define COUNTER(member) .key = #member, .offset = offsetof(struct rpost_counters, member)
#define CORE(member) .key = #member, .offset = offsetof(struct rpost_core_stats, member)
#define ENDPOINT(member) .key = #member, .offset = offsetof(struct rpost_endpoint_stats, member)
#define LINK(member) .key = #member, .offset = offsetof(struct rpost_link_stats, member)
#define DEAD_LETTERS(why) \
	COUNTER(dead_letters_##why), .metric = "dead_letters_total", .reason = #why
#define DROPPED(why) COUNTER(packets_##why), .metric = "packets_dropped_total", .reason = #why

/* clang-format off */
const struct field counter_fields[] = {
	{ COUNTER(messages_handled), "messages_handled_total", "Messages given to handlers." },
	{ COUNTER(late_replies), "late_replies_total", "Replies whose ask had ended.",
	  .is_of_node = true },
	{ COUNTER(slow_runs), "slow_runs_total", "Runs of callbacks that reached slow_handler." },
	{ COUNTER(sleeps), "sleeps_total", "Times that the core fell asleep." },
	{ COUNTER(peers_connected), "peers_connected_total", "Peerings made.", .is_of_node = true },
	{ COUNTER(peers_lost), "peers_lost_total", "Peerings ended, but for the node's shutdown.",
	  .is_of_node = true },
	{ COUNTER(dead_letters) },
	{ DEAD_LETTERS(expired), .help = "Messages that were accepted and never handled." },
	{ DEAD_LETTERS(no_endpoint) },
	{ DEAD_LETTERS(peer_lost) },
	{ DEAD_LETTERS(fenced) },
	{ DEAD_LETTERS(other) },
	{ COUNTER(packets_sent), "packets_sent_total", "Datagrams given to the driver." },
	{ COUNTER(packets_received), "packets_received_total", "Datagrams taken from the driver." },
	{ COUNTER(packets_resent), "packets_resent_total", "Datagrams sent again, and probes." },
	{ COUNTER(packets_forwarded), "packets_forwarded_total", "Datagrams passed to another core." },
	{ DROPPED(malformed), .help = "Datagrams dropped by the protocol, the driver or the cores." },
	{ DROPPED(unknown) },
	{ DROPPED(unauthentic) },
	{ DROPPED(replayed) },
	{ COUNTER(packets_dropped) },
	{ DROPPED(overflowed) },
	{ DROPPED(foreign) },
	{ DROPPED(unsent) },
	{ DROPPED(core_full) },
	{ DROPPED(stale) },
	{ COUNTER(shm_peers_connected), "shm_peers_connected_total",
	  "Peerings made over shared memory.", .is_of_node = true },
	{ COUNTER(shm_bytes_sent), "shm_sent_bytes_total", "Bytes written to shared memory." },
	{ COUNTER(shm_bytes_received), "shm_received_bytes_total", "Bytes read from shared memory." },
	{ COUNTER(packets_captured), "packets_captured_total", "Datagrams in the capture file.",
	  .is_of_node = true },
	{ COUNTER(packets_uncaptured), "packets_uncaptured_total",
	  "Datagrams that the capture file lacks.", .is_of_node = true },
	{ 0 },
};

const struct field core_fields[] = {
	{ CORE(running_ns), "core_running_seconds", "How long callbacks have held the core now." },
	{ CORE(unpolled_ns), "core_unpolled_seconds",
	  "Time since the last turn of a core that is lent or awake, and runs nothing." },
	{ CORE(busy_ns), "core_busy_seconds_total", "Time in turns that did something; 0 if lent." },
	{ CORE(longest_run_ns), "core_longest_run_seconds", "The longest run of callbacks." },
	{ 0 },
};

const struct field endpoint_fields[] = {
	{ ENDPOINT(messages_handled), "endpoint_messages_handled_total",
	  "Messages given to the handler." },
	{ ENDPOINT(dead_letters), "endpoint_dead_letters_total", "Messages never handled." },
	{ ENDPOINT(waiting_bytes), "endpoint_waiting_bytes", "What is in the inbox and channels." },
	{ ENDPOINT(backlog), "endpoint_backlog", "Messages, tasks and notices beside the inbox." },
	{ ENDPOINT(running_ns), "endpoint_running_seconds", "How long its callbacks have run now." },
	{ ENDPOINT(longest_run_ns), "endpoint_longest_run_seconds", "Its longest run of callbacks." },
	{ ENDPOINT(long_runs_ns), "endpoint_long_runs_seconds_total",
	  "Time in runs of 100 us or more." },
	{ ENDPOINT(slow_runs), "endpoint_slow_runs_total", "Its runs that reached slow_handler." },
	{ 0 },
};

const struct field link_fields[] = {
	{ LINK(packets_sent), "link_packets_sent_total", "Datagrams sent." },
	{ LINK(packets_received), "link_packets_received_total", "Datagrams accepted." },
	{ LINK(packets_resent), "link_packets_resent_total", "Datagrams sent again, and probes." },
	{ LINK(bytes_sent), "link_sent_bytes_total", "Bytes sent, with headers and framing." },
	{ LINK(bytes_received), "link_received_bytes_total", "Bytes accepted." },
	{ LINK(waiting_bytes), "link_waiting_bytes", "Bytes that have not reached the peer." },
	{ LINK(rtt_ns), "link_rtt_seconds", "The smoothed round trip; 0 if unknown." },
	{ 0 },
};
/* clang-format on */

const char *role_name(enum rpost_core_role role)
{
	static const char *const names[] = {
		[RPOST_CORE_SHARED] = "shared",	    [RPOST_CORE_DEDICATED] = "dedicated",
		[RPOST_CORE_VACANT] = "vacant",	    [RPOST_CORE_ADDED] = "added",
		[RPOST_CORE_BLOCKING] = "blocking",
	};

	return (size_t)role < sizeof(names) / sizeof(names[0]) ? names[role] : "other";
}
