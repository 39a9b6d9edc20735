/* A memif end survives its peer's leaving, in the middle of traffic, and works with the next one.
 * $RINGPOST_TEST_ROUNDS multiplies the rounds. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../behaviour/census.h"
#include "module.h"
#include "traffic.h"

#define CLEAN_ROUNDS 15
#define KILL_ROUNDS 4
#define SIZE 1400

static struct station survivor;
static struct address peer_address;
static pid_t peer;
static int peer_output = -1;

static int rounds(int usual)
{
	const char *factor = getenv("RINGPOST_TEST_ROUNDS");

	return usual * (factor ? (int)strtol(factor, NULL, 10) : 1);
}

static void open_here(struct station *station, bool is_server)
{
	struct rpost_error error = { "" };
	struct device *device;

	cr_assert_eq(module_open(memif_text(is_server, getpid()).text,
				 station == &survivor ? LEFT_IP : RIGHT_IP, PEER_PORT, &device,
				 &error),
		     0, "%s", error.text);
	station_open(station, device, 0);
	peer_address = address_of(RIGHT_IP, PEER_PORT);
}

/* Keeps the survivor inside bursts as much as it can, which is where the PMD would crash. */
static void flood(uint32_t number)
{
	const struct driver *driver = survivor.device->driver;
	uint8_t *bytes;

	for (int i = 0; i < 32 && (bytes = driver->reserve(survivor.queue)); i++) {
		memcpy(bytes, &number, sizeof(number));
		memset(bytes + sizeof(number), 0, SIZE - sizeof(number));
		driver->commit(survivor.queue, &peer_address, SIZE);
	}
	(void)driver->flush(survivor.queue);
	(void)station_receive(&survivor);
}

static void await_echo(uint32_t number)
{
	uint64_t deadline_ns = 0;

	do {
		flood(number);
		keep_waiting(&deadline_ns, "an echo");
	} while (!survivor.count || memcmp(survivor.burst[0].bytes, &number, sizeof(number)) != 0);
}

static void await_peer_open(void)
{
	uint64_t deadline_ns = 0;
	char byte;

	while (poll(&(struct pollfd){ .fd = peer_output, .events = POLLIN }, 1, !survivor.queue) <
	       1) {
		for (int i = 0; i < 100 && survivor.queue; i++)
			flood(0);
		keep_waiting(&deadline_ns, "the peer to open");
	}
	cr_assert_eq(read(peer_output, &byte, 1), 1, "the peer ended");
}

static void start_peer(bool is_server)
{
	char *words[] = { PEER_PATH, is_server ? "server" : "client", NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];

	cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	cr_assert_eq(posix_spawn(&peer, PEER_PATH, &actions, NULL, words, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	peer_output = ends[0];
	await_peer_open();
}

static void end_peer(int number)
{
	uint64_t deadline_ns = 0;
	int status;

	cr_assert_eq(kill(peer, number), 0);
	while (waitpid(peer, &status, WNOHANG) == 0) {
		for (int i = 0; i < 100 && survivor.queue; i++)
			flood(0);
		keep_waiting(&deadline_ns, "the peer to end");
	}
	close(peer_output);
	cr_assert_eq(status, number == SIGKILL ? SIGKILL : 0, "the peer's status is %#x", status);
}

static void use_one_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET((size_t)sched_getcpu(), &cpus);
	cr_assert_eq(sched_setaffinity(0, sizeof(cpus), &cpus), 0);
}

static void outlive_peers(bool is_server)
{
	uint32_t number = 0;

	if (is_server)
		open_here(&survivor, true);
	start_peer(!is_server);
	if (!is_server)
		open_here(&survivor, false);
	for (int round = rounds(CLEAN_ROUNDS); round > 0; round--) {
		await_echo(++number);
		cr_assert_eq(kill(peer, SIGUSR1), 0);
		await_peer_open();
	}
	for (int round = rounds(KILL_ROUNDS); round > 0; round--) {
		await_echo(++number);
		end_peer(SIGKILL);
		start_peer(!is_server);
	}
	await_echo(++number);
	/* Now the other process is the one that is left, and must still close cleanly. */
	station_close(&survivor);
	end_peer(SIGTERM);
}

static void stop(void)
{
	station_close(&survivor);
}

TestSuite(memif, .fini = stop);

Test(memif, a_server_outlives_its_clients)
{
	outlive_peers(true);
}

Test(memif, a_client_outlives_its_servers)
{
	outlive_peers(false);
}

Test(memif, a_server_outlives_its_clients_on_one_cpu)
{
	use_one_cpu();
	outlive_peers(true);
}

Test(memif, a_client_outlives_its_servers_on_one_cpu)
{
	use_one_cpu();
	outlive_peers(false);
}

Test(memif, both_ends_may_close_at_once)
{
	for (int round = 0; round < rounds(KILL_ROUNDS); round++) {
		open_here(&survivor, true);
		start_peer(false);
		await_echo(1);
		cr_assert_eq(kill(peer, SIGTERM), 0);
		station_close(&survivor);
		end_peer(0);
	}
}

Test(memif, a_server_that_never_polls_takes_new_clients_and_leaks_no_descriptor)
{
	struct station client;
	size_t before = 0;

	open_here(&survivor, true);
	for (int round = 0; round < 10; round++) {
		open_here(&client, false);
		if (round == 1)
			before = count_descriptors();
		/* EAL and the relay each hold one more for a moment. A leak would add eight. */
		if (round == 9)
			cr_assert_lt(count_descriptors(), before + 4);
		station_close(&client);
	}
}

Test(memif, the_first_datagram_waits_for_arp_and_is_aligned)
{
	struct station client;

	open_here(&survivor, true);
	open_here(&client, false);
	station_queue(&client, &survivor.device->bound, 100, 1);
	station_flush(&client);
	cr_assert_eq(station_receive(&survivor), 0, "it went before ARP had an answer");
	/* Neither side flushes again. */
	for (uint64_t deadline_ns = 0; !station_receive(&survivor); (void)station_receive(&client))
		keep_waiting(&deadline_ns, "ARP");
	station_expect(&survivor, &client, 100, 1);
	cr_assert_eq((uintptr_t)survivor.burst[0].bytes % 8, 0);
	cr_assert_eq(station_dropped(&client) + station_dropped(&survivor), 0);
	station_close(&client);
}

Test(memif, a_second_client_is_refused_and_the_first_goes_on)
{
	struct rpost_error error = { "" };
	struct device *device;

	open_here(&survivor, true);
	start_peer(false);
	cr_assert_eq(module_open(memif_text(false, getpid()).text, "10.77.0.3", 0, &device, &error),
		     -ECONNREFUSED);
	cr_assert_not_null(strstr(error.text, "Already connected"), "%s", error.text);
	await_echo(1);
	end_peer(SIGTERM);
}
