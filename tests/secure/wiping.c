/* Each secret is seen in the process's memory while it is in use, and nowhere in it afterwards: not
 * on a stack, in a freed block or inside a library. */
#include <fcntl.h>
#include <unistd.h>

#include "endpoint/remote/route.h"
#include "real.h"

#define PAGE 4096U
#define PAGES_AT_ONCE 64U
/* Only a sanitizer's shadow is larger. */
#define MAPPING_MAX (4 * GIB)
/* Either half betrays a key, less the bytes that X25519 changes. */
#define PIECE_BYTES 14U

/* Each byte plus one, so that the test holds no copy of its own. */
struct secret {
	const char *name;
	uint8_t veiled[KEY_BYTES];
	bool is_found;
};

static struct secret secrets[16];
static uint32_t secret_count;

static void note(const char *name, const volatile uint8_t *bytes)
{
	cr_assert_lt(secret_count, count_of(secrets));
	secrets[secret_count].name = name;
	for (uint32_t i = 0; i < KEY_BYTES; i++)
		secrets[secret_count].veiled[i] = (uint8_t)(bytes[i] + 1);
	secret_count++;
}

/* The read goes on into the next page, if there is one, for a piece that lies across the two. */
__attribute__((no_sanitize("address", "undefined"))) static void search_page(int memory,
									     uintptr_t address)
{
	static uint8_t page[PAGE + PIECE_BYTES];
	ssize_t size = pread(memory, page, sizeof(page), (off_t)address);
	uint8_t any = 0;

	for (ssize_t i = 0; i < size; i++)
		any |= page[i]++;
	for (struct secret *at = secrets; any && at < secrets + secret_count; at++)
		at->is_found |= memmem(page, (size_t)size, at->veiled + 1, PIECE_BYTES) ||
				memmem(page, (size_t)size, at->veiled + 17, PIECE_BYTES);
}

static void search_mapping(int memory, uintptr_t start, uintptr_t end)
{
	for (; start < end; start += (size_t)PAGES_AT_ONCE * PAGE) {
		size_t size = MIN(end - start, (size_t)PAGES_AT_ONCE * PAGE);
		uint8_t resident[PAGES_AT_ONCE] = { 0 };

		/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gave it as a number */
		mincore((void *)start, size, resident);
		for (size_t i = 0; i < size / PAGE; i++)
			if (resident[i] & 1)
				search_page(memory, start + i * PAGE);
	}
}

static void expect_all(bool are_found)
{
	static char line[4400];
	FILE *maps = fopen("/proc/self/maps", "re");
	int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);

	cr_assert(maps && memory >= 0 && secret_count > 0);
	for (uint32_t i = 0; i < secret_count; i++)
		secrets[i].is_found = false;
	while (fgets(line, sizeof(line), maps)) {
		char *rest;
		uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

		if (rest[2] == 'w' && end - start < MAPPING_MAX)
			search_mapping(memory, start, end);
	}
	(void)fclose(maps);
	close(memory);
	for (const struct secret *at = secrets; at < secrets + secret_count; at++)
		cr_expect_eq(at->is_found, are_found, "%s is %s", at->name,
			     are_found ? "not seen while it is in use" : "left behind");
}

#define expect_present() expect_all(true)
#define expect_wiped() expect_all(false)

static void begin(void)
{
	if (sysconf(_SC_PAGESIZE) != PAGE)
		cr_skip_test("the search is written for pages of 4 KiB");
	cr_assert_geq(sodium_init(), 0);
	scene_open();
}

TestSuite(wiping, .init = begin, .fini = scene_close);

static struct peering *first_of(struct list *peerings)
{
	cr_assert(!list_is_empty(peerings));
	return list_first(peerings, struct peering, by_state);
}

static bool is_welcome(const struct recorded *packet)
{
	return packet->notice.kind == PACKET_WELCOME;
}

static void note_dial(void)
{
	scene_add_pair();
	scene.drops = is_welcome;
	cr_assert_eq(rpost_connect(scene.client, AT(SERVER, "echo"), MILLISECOND, &scene.ref, NULL),
		     -ETIMEDOUT);
	const struct noise *noise = first_of(&peerings_of(scene.client)->opening)->keying->noises;

	note("the dialler's ephemeral key", noise->secret);
	note("the chaining key", noise->chaining_key);
	note("the HELLO's key", noise->key);
	expect_present();
}

/* These never outlive a call, so they are worked out again. A simulated node's ephemeral key comes
 * from its seed. */
static void note_welcome(void)
{
	const struct peerings *server = peerings_of(scene.server);
	const struct recorded welcome = scene_find(PACKET_WELCOME, 0);
	const uint8_t *message = welcome.bytes + sizeof(struct notice);
	static uint8_t secret[KEY_BYTES], derived[KEY_BYTES];
	static struct keyed_payload payload;
	static struct noise noise;

	noise = first_of(&peerings_of(scene.client)->opening)->keying->noises[0];
	crypto_generichash(secret, KEY_BYTES, (const uint8_t *)&server->draws,
			   sizeof(server->draws), server->options.seed, SEED_BYTES);
	crypto_scalarmult_curve25519_base(derived, secret);
	cr_assert_eq(memcmp(derived, message, KEY_BYTES), 0);
	cr_assert_eq(crypto_scalarmult_curve25519(derived, noise.secret, message), 0);
	cr_assert(noise_read_second(&noise, message, &payload, sizeof(payload)));
	note("the responder's ephemeral key", secret);
	note("the Diffie-Hellman secret", derived);
	note("the last chaining key", noise.chaining_key);
	note("the WELCOME's key", noise.key);
	wipe(&secret);
	wipe(&derived);
	wipe(&noise);
	sodium_stackzero(32 * KIB);
}

Test(wiping, a_handshake_leaves_nothing_once_the_peering_is_up)
{
	note_dial();
	note_welcome();
	scene.drops = NULL;
	scene_connect();
	expect_wiped();
}

Test(wiping, nor_does_one_that_is_given_up)
{
	note_dial();
	const struct session *session = &first_of(&peerings_of(scene.server)->opening)->session;

	note("a half-open peering's sending secret", session->sending);
	note("a half-open peering's receiving secret", session->receiving);
	expect_present();
	rpost_sim_run(scene.world, 5 * SECOND);
	expect_wiped();
}

static const struct seal *seal_of(struct rpost_node *node)
{
	return list_first(&node->dispatcher.shards[0]->network.routes, struct route, by_shard)
		->seal;
}

/* An expanded AES key starts with the key. */
static void note_packet_keys(const struct seal *seal)
{
	note("a sending key", seal->sending.cipher.key);
	note("a receiving key", seal->receiving.cipher.key);
}

static void renew_and_end(uint8_t ciphers)
{
	scene.server = scene_add(SERVER, OLD, 1);
	scene.client = scene_add(CLIENT, OLD, 1);
	echo_spawn(scene.server, "echo", 1, &scene.echo);
	peerings_of(scene.client)->options.epoch_bits = 3;
	peerings_of(scene.client)->options.ciphers = ciphers;
	scene_connect();
	note_packet_keys(seal_of(scene.client));
	expect_present();
	for (uint32_t i = 0; i < 9; i++)
		scene_expect_unharmed();
	expect_wiped();

	const struct session *session = &first_of(&peerings_of(scene.client)->up)->session;

	secret_count = 0;
	note_packet_keys(seal_of(scene.client));
	note("a link's sending secret", seal_of(scene.client)->sending.secret);
	note("a link's receiving secret", seal_of(scene.client)->receiving.secret);
	note("a peering's sending secret", session->sending);
	note("a peering's receiving secret", session->receiving);
	expect_present();
	rpost_node_close(scene.server);
	rpost_sim_run(scene.world, MILLISECOND);
	expect_wiped();
}

Test(wiping, a_links_keys_go_as_they_are_renewed_and_the_rest_with_the_peering)
{
	renew_and_end(ciphers_available());
}

Test(wiping, likewise_under_chacha)
{
	renew_and_end(CIPHER_CHACHA);
}

static struct rpost_key *fresh_key(void)
{
	static struct rpost_key key;

	cr_assert_eq(getentropy(&key, sizeof(key)), 0);
	note("a cluster key", key.bytes);
	return &key;
}

Test(wiping, a_cluster_key_goes_when_it_is_replaced)
{
	struct rpost_key *key = fresh_key();
	struct rpost_node *server = real_open("127.0.0.1:0", key, "off", 2);
	struct rpost_node *client = real_open(NULL, key, "off", 2);

	wipe(key);
	struct rpost_ref ref = real_connect(client, server, "socket");

	expect_present();
	cr_assert_eq(rpost_node_set_keys(server, NEW, 1, NULL), 0);
	cr_assert_eq(rpost_node_set_keys(client, NEW, 1, NULL), 0);
	expect_wiped();
	cr_assert_eq(world_ask(NULL, ref, 0, 8), 0);
	rpost_node_close(client);
	rpost_node_close(server);
}

static void note_key_text(const char *path)
{
	static uint8_t text[80];
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	cr_assert_eq(read(fd, text, sizeof(text)), sizeof(text));
	close(fd);
	note("the text of a key file", text + strlen("ringpost-key-1:"));
	wipe(&text);
}

Test(wiping, a_key_files_text_goes_at_once_and_its_key_with_the_node)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	char folder[] = "/tmp/ringpost-keys-XXXXXX", path[64];
	struct rpost_node *server, *client = real_open(NULL, OLD, "auto", 2);

	(void)snprintf(path, sizeof(path), "%s/key", mkdtemp(folder));
	cr_assert_eq(rpost_key_file_create(path, NULL), 0);
	note_key_text(path);
	expect_wiped();
	options.listen = "127.0.0.1:0";
	options.key_file = path;
	options.timeout_ns = options.liveness_ns = PATIENCE_MS * MILLISECOND;
	cr_assert_eq(rpost_node_open(&options, &server, NULL), 0);
	cr_assert_eq(rpost_node_load_keys(client, path, NULL), 0);
	cr_assert(unlink(path) == 0 && rmdir(folder) == 0);
	expect_wiped();

	echo_spawn(server, "echo", 1, &scene.echo);
	real_connect(client, server, "shm");
	secret_count = 0;
	note("a key from a file", server->dispatcher.keyring.keys[0].bytes);
	note("a peering's secret", first_of(&peerings_of(client)->up)->session.sending);
	expect_present();
	rpost_node_close(client);
	rpost_node_close(server);
	expect_wiped();
}
