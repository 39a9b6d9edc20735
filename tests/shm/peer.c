/* Processes for a test to kill. For each byte on standard input this forks a child that does what
 * the byte says, or kills the last one, and then writes the byte back. A child talks to the
 * endpoint at the address in argv[1], and takes asks from it.
 *
 * The killing is done here since only a parent knows that a pid is still its child's. */
#include "peer.h"

#include <grp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534
#define RINGS_MAX 2

static struct rpost_ref target;
static uint64_t seed;

static uint64_t draw(uint64_t bound)
{
	return scramble(seed++) % bound;
}

static void ignore(struct rpost_endpoint *self, const struct rpost_result *result, void *context)
{
	(void)self;
	(void)result;
	(void)context;
}

/* It sends a mix of everything, until there is no room. */
static void send_some(struct rpost_endpoint *self, struct rpost_ref ref)
{
	static uint64_t bytes[400 * KIB / 8];

	(void)self;
	for (int i = 0, status = 0; i < 50 && status == 0; i++) {
		size_t size = draw(100) == 0 ? draw(sizeof(bytes)) : mixed_size(seed++);

		payload_fill(bytes, size, TYPE_DATA);
		status = draw(2) ? rpost_tell(ref, TYPE_DATA, bytes, size)
				 : rpost_ask(ref, TYPE_DATA, bytes, size, 0, ignore, NULL);
	}
}

/* The asks of the other side are echoed, but for the one that only this process's end can end. */
static int answer(struct rpost_endpoint *self, const struct rpost_message *message)
{
	struct rpost_token token;

	if (message->type == TYPE_KEEP)
		return rpost_keep(message, &token);
	if (*(char *)rpost_state(self) != PEER_QUIET && *(char *)rpost_state(self) != PEER_STRANGER)
		send_some(self, target);
	return rpost_reply(message, message->data, message->size);
}

static int greet(struct rpost_endpoint *self)
{
	(void)self;
	return rpost_tell(target, TYPE_HELLO, NULL, 0);
}

/* Maps each a second time, since the node unmaps its own when the peering ends. */
static size_t find_rings(uint64_t *starts[RINGS_MAX], size_t *words)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t count = 0;

	for (char line[512]; count < RINGS_MAX && fgets(line, sizeof(line), maps);) {
		char *dash;
		uintptr_t start = strtoul(line, &dash, 16);

		if (!strstr(line, "/memfd:ringpost"))
			continue;
		*words = (strtoul(dash + 1, NULL, 16) - start) / 8;
		memcpy((void *)&starts[count], &start, sizeof(start));
		starts[count] = mremap(starts[count], 0, *words * 8, MREMAP_MAYMOVE);
		count += starts[count] != MAP_FAILED;
	}
	(void)fclose(maps);
	return count;
}

/* Over both rings and the words that head them: noise, zeros, small numbers and flipped bits. */
static void scribble(void)
{
	uint64_t *rings[RINGS_MAX];
	size_t words = 0;
	size_t count = find_rings(rings, &words);
	uint64_t manner = draw(4);

	if (count == 0)
		return;
	for (int round = 0;; round++) {
		for (int i = 0; i < 100 + round; i++) {
			volatile uint64_t *word = rings[draw(count)] + draw(draw(200) ? words : 32);

			*word = manner == 0   ? draw(UINT64_MAX)
				: manner == 1 ? 0
				: manner == 2 ? draw(32)
					      : *word ^ UINT64_C(1) << draw(64);
		}
		nap(RPOST_MICROSECONDS(20));
	}
}

static int live(const char *address, char role)
{
	struct rpost_endpoint_options options = RPOST_ENDPOINT_OPTIONS_INIT;
	struct rpost_node *node;

	if (role == PEER_STRANGER &&
	    (setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0))
		return 1;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	options.state = &role;
	options.on_start = greet;
	options.on_message = answer;
	if (rpost_node_open(NULL, &node, NULL) < 0 ||
	    rpost_connect(node, address, PATIENCE, &target, NULL) < 0 ||
	    rpost_spawn(node, "peer", &options, NULL, NULL) < 0)
		return 1;
	if (role == PEER_VANDAL)
		scribble();
	return rpost_node_wait(node);
}

static pid_t start(const char *address, char role)
{
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	seed += UINT64_C(1) << 40;
	pid_t child = fork();

	if (child == 0) {
		alarm(120);
		_exit(live(address, role));
	}
	return child;
}

int main(int argc, char **argv)
{
	pid_t last = 0;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* If it were ignored, children would be reaped as they end. */
	(void)signal(SIGCHLD, SIG_DFL);
	for (char order; argc == 2 && read(STDIN_FILENO, &order, 1) == 1;) {
		if (order != PEER_KILL)
			last = start(argv[1], order);
		if (last <= 0 || (order == PEER_KILL && kill(last, SIGKILL) < 0) ||
		    write(STDOUT_FILENO, &order, 1) < 0)
			return 1;
	}
	return 0;
}
