/* A side is one process of a contender: the client that runs the rounds, or its server. It shares
 * a stage with the conductor, which stops the process whenever it is not that contender's turn. */
#pragma once

#include <pthread.h>
#include <stdnoreturn.h>
#include <sys/types.h>

#include "load/payload.h"
#include "meter.h"

/* The descriptors that a side starts with. */
#define SIDE_CONTROL_FD 3
#define SIDE_STAGE_FD 4

/* The conductor's commands. A side returns each byte when it is done, and sends the first
 * unasked. */
enum side_command {
	SIDE_OPEN = 'o',
	SIDE_ROUND = 'r',
	SIDE_HALT = 'h',
	SIDE_CLOSE = 'c',
};

enum path {
	PATH_LOCAL,
	PATH_SHM,
	PATH_DPDK,
	PATH_KERNEL,
	PATHS
};

/* What a row tells its contenders. The conductor may change `window` and `size` between rounds. */
struct workload {
	enum path path;
	uint32_t window;      /* asks in flight */
	uint32_t size;	      /* of a message */
	uint32_t endpoints;   /* in the ring, or idle on each node */
	uint32_t peers;	      /* idle ones, of the server */
	uint32_t stream_size; /* of messages that are told to another endpoint meanwhile */
	bool is_offered;      /* asks go when the meter says that they are due */
	bool is_bulk;	      /* every byte is written and checked */
	bool is_lossy;	      /* it runs in a namespace that drops packets */
	bool has_key;
};

enum role {
	CLIENT,
	SERVER,
	ROLES
};

struct stage {
	struct workload workload;
	int cpus[ROLES];
	char memif_socket[64];
	char address[320]; /* the server writes it as it opens, for its client */
	char client_address[320];
	char path[16];	    /* what carries ringpost's messages */
	pid_t lossy_server; /* whose namespace the client joins */
	uint32_t room;	    /* how many messages the server can hold, if it has no flow control */
	atomic_flag failed;
	char error[1024];
	/* Totals, warm-ups included, that a network client updates after each round. */
	uint64_t messages;
	uint64_t packets;   /* in both directions */
	uint64_t proofs[2]; /* the counts that the row names, to show that its conditions held */
	uint64_t resident_bytes;
	/* How many tells the server has taken, for a client that must wait for them. */
	_Alignas(128) _Atomic uint64_t arrived;
	struct meter meter;
};

/* A process runs one side, whose state is therefore static. Only `open` is required. */
struct side {
	const char *name; /* in a program of baselines */
	void (*open)(struct stage *stage);
	/* Sends until meter_done(), and leaves no ask in flight. */
	void (*round)(struct stage *stage);
	/* Stops polling. Both sides halt before either closes, and the client closes first. */
	void (*halt)(void);
	void (*close)(void);
};

struct message {
	uint64_t number;
	uint64_t filler[3];
};

/* What every ring in a row holds, ringpost's and the baseline's. */
#define RING_BYTES (256 << 10)

/* How many messages a batch or a burst has. */
#define BATCH 32
/* The UDP payload of ringpost's default packet. */
#define DATAGRAM_BYTES 1400
/* The pause between the asks of sides that sleep: a core spins for 50 us first. */
#define SLEEP_GAP_NS 200000

/* The main() of a program of baselines: runs the side that is named. `sides` ends with NULL. */
int side_main(int argc, char *argv[], const struct side *const sides[]);

/* Obeys the conductor until it says to close. */
void side_run(const struct side *side);

/* Any thread. Leaves the cause on the stage and ends the process. */
noreturn void side_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline void side_check_order(uint64_t number, uint64_t expected)
{
	if (number != expected)
		side_fail("message %llu came where %llu was due", (unsigned long long)number,
			  (unsigned long long)expected);
}

static inline void side_check_size(size_t size, size_t expected)
{
	if (size != expected)
		side_fail("a message came with %zu bytes and not %zu", size, expected);
}

static inline void side_check_payload(const void *data, size_t size, size_t expected_size,
				      uint64_t number)
{
	side_check_size(size, expected_size);
	if (!payload_matches(data, size, number))
		side_fail("message %llu came with wrong bytes", (unsigned long long)number);
}

/* A lossy row has a namespace to itself, whose rules tell the directions apart by this port. */
#define LOSSY_PORT "7000"

static inline const char *side_listen_address(const struct stage *stage)
{
	return stage->workload.is_lossy ? "127.0.0.1:" LOSSY_PORT : "127.0.0.1:0";
}

/* What every sender does on finding its ring full. */
static inline void side_pause(void)
{
#ifdef __x86_64__
	__builtin_ia32_pause();
#endif
}

static inline void side_note_arrived(struct stage *stage, uint64_t count)
{
	/* Relaxed, here and below: the count carries no data. */
	atomic_store_explicit(&stage->arrived, count, memory_order_relaxed);
}

static inline uint64_t side_arrived(struct stage *stage)
{
	return atomic_load_explicit(&stage->arrived, memory_order_relaxed);
}

/* Sleeps until `count` tells have arrived, so that the next round starts with no backlog. */
void side_await_arrival(uint64_t count);

/* Pins the calling thread. With ROLES, it may run on both CPUs. */
void side_pin(enum role role);

/* A baseline's serving thread, of which a process has one. `loop` runs on the server's CPU and
 * returns once side_polling() is false. */
void side_start_polling(void (*loop)(struct stage *stage));
void side_stop_polling(void);

struct polling_flag {
	_Alignas(128) atomic_bool on;
};
extern struct polling_flag side_polling_flag;

static inline bool side_polling(void)
{
	/* Relaxed: the flag carries no data, and pthread_join() orders what follows. */
	return atomic_load_explicit(&side_polling_flag.on, memory_order_relaxed);
}

#define ERLANG_PROGRAM "ringpost-bench-erlang"

/* The sides in ringpost-bench itself. */
extern const struct side cache_line_side;
extern const struct side udp_client_side;
extern const struct side udp_server_side;
extern const struct side condition_side;
extern const struct side ask_side;
extern const struct side echo_side;
extern const struct side sleep_side;
extern const struct side local_channel_side;
extern const struct side local_batch_side;
extern const struct side local_inbox_side;
extern const struct side remote_tell_side;
extern const struct side remote_sink_side;
extern const struct side udp_flood_side;
extern const struct side udp_sink_side;
extern const struct side hop_side;
extern const struct side spawn_side;
extern const struct side erlang_hop_side;
extern const struct side erlang_spawn_side;
