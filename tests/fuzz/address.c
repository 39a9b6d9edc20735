/* What users type. An input's first byte says whether the rest is an endpoint's address, a ref or
 * settings. What is accepted must print as text that parses to the same thing, and what is refused
 * must get a printable reason. The linker sends name look-ups to this file, so none leaves it. */
#include <arpa/inet.h>
#include <netdb.h>

#include "fuzz.h"
#include "ringpost_sim.h"
#include "settings.h"
#include "text.h"

#define ANSWERS_MAX 40

enum subject {
	ENDPOINT_ADDRESS,
	REF,
	SETTINGS,
	SUBJECTS
};

int wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
		     struct addrinfo **found) __asm__("__wrap_getaddrinfo");
void wrap_freeaddrinfo(struct addrinfo *found) __asm__("__wrap_freeaddrinfo");

static struct rpost_error error;

/* Each of a name's letters is an address: IPv4, global, link-local or all zeros, often repeated. */
int wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
		     struct addrinfo **found)
{
	static struct addrinfo entries[ANSWERS_MAX];
	static struct sockaddr_in ipv4[ANSWERS_MAX];
	static struct sockaddr_in6 ipv6[ANSWERS_MAX];
	struct in_addr number;

	REQUIRE(!service && hints && strlen(host) <= 253 && !inet_aton(host, &number));
	*found = NULL;
	for (size_t i = 0; i < ANSWERS_MAX && host[i]; i++) {
		uint8_t letter = (uint8_t)host[i];

		ipv4[i] = (struct sockaddr_in){ .sin_addr.s_addr = letter / 2 % 16 };
		ipv6[i] = (struct sockaddr_in6){ .sin6_addr.s6_addr = { letter % 4 ? 0x20 : 0xfe,
									0x80, letter } };
		entries[i] = (struct addrinfo){ .ai_family = letter % 2 ? AF_INET : AF_INET6,
						.ai_addr = letter % 2 ? (void *)&ipv4[i]
								      : (void *)&ipv6[i],
						.ai_next = *found };
		*found = &entries[i];
	}
	return host[0] == 'x' ? EAI_NONAME : 0;
}

void wrap_freeaddrinfo(struct addrinfo *found)
{
	REQUIRE(found);
}

static bool is_accepted(int status)
{
	if (status < 0)
		REQUIRE(!name_fault(error.text, strlen(error.text), sizeof(error.text) - 1));
	error.text[0] = '\0';
	return status >= 0;
}

static void check_address(const struct address *address)
{
	struct address_text printed = address_print(address);
	struct address again;
	char expected[INET6_ADDRSTRLEN];

	REQUIRE(parse_host_port(printed.text, strlen(printed.text), false, &again, NULL) == 0);
	REQUIRE(address_equal(address, &again) && !address_needs_zone(address));
	/* The C library agrees, except where it ends an IPv6 address in dots. */
	REQUIRE(inet_ntop(AF_INET6, address->ip, expected, sizeof(expected)));
	if (!strchr(expected, '.'))
		REQUIRE(strncmp(printed.text + 1, expected, strlen(expected)) == 0 &&
			printed.text[1 + strlen(expected)] == ']');
}

static void check_endpoint_address(const char *text)
{
	struct endpoint_address parsed;

	if (!is_accepted(parse_endpoint_address(text, true, &parsed, &error)))
		return;
	REQUIRE(parsed.name >= text && parsed.name + strlen(parsed.name) == text + strlen(text));
	REQUIRE(!name_fault(parsed.name, strlen(parsed.name), RPOST_NAME_MAX));
	REQUIRE(parsed.has_node == (parsed.nodes.count > 0));
	REQUIRE(parsed.nodes.count <= HOST_ADDRESSES_MAX);
	for (uint32_t i = 0; i < parsed.nodes.count; i++) {
		check_address(&parsed.nodes.at[i]);
		REQUIRE(parsed.nodes.at[i].port != 0 && !address_is_any(&parsed.nodes.at[i]));
		for (uint32_t j = 0; j < i; j++)
			REQUIRE(!address_equal(&parsed.nodes.at[i], &parsed.nodes.at[j]));
	}
}

static void check_ref_round_trip(struct rpost_node *node, struct rpost_ref ref)
{
	char texts[2][RPOST_REF_TEXT_SIZE];
	struct rpost_packed_ref packed;
	struct rpost_ref again;

	REQUIRE(rpost_ref_print(ref, texts[0]) == 0);
	REQUIRE(rpost_ref_parse(node, texts[0], &again, NULL) == 0);
	REQUIRE(rpost_ref_equal(ref, again) && rpost_ref_print(again, texts[1]) == 0);
	REQUIRE(strcmp(texts[0], texts[1]) == 0);
	rpost_ref_release(again);
	if (rpost_ref_pack(ref, &packed) < 0)
		return;
	REQUIRE(rpost_ref_unpack(node, &packed, &again) == 0 && rpost_ref_equal(ref, again));
	rpost_ref_release(again);
}

static void check_ref(const char *text)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct rpost_node *node;
	struct rpost_sim *sim;
	struct rpost_ref ref;

	options.listen = "10.0.0.1:7000";
	options.asks_max = 16;
	REQUIRE(rpost_sim_open(NULL, &sim, NULL) == 0);
	REQUIRE(rpost_sim_add_node(sim, &options, 1, &node, NULL) == 0);
	if (is_accepted(rpost_ref_parse(node, text, &ref, &error))) {
		check_ref_round_trip(node, ref);
		rpost_ref_release(ref);
	}
	REQUIRE(rpost_sim_close(sim) == 0);
}

static void check_made(const struct settings *settings)
{
	const char *advertise = settings->options.advertise;

	check_address(&settings->device.bind);
	REQUIRE(settings->device.datagram_max >= DATAGRAM_MIN &&
		settings->device.datagram_max <= DATAGRAM_MAX);
	REQUIRE(settings->plan.cpu_count < CORES_MAX && settings->plan.shared_count < CORES_MAX);
	REQUIRE(!advertise || strlen(advertise) < RPOST_NODE_ADDRESS_SIZE - strlen(ADDRESS_SCHEME));
}

/* Lines of KEY=VALUE. */
static void check_settings(char *text)
{
	struct rpost_node_options options = RPOST_NODE_OPTIONS_INIT;
	struct settings settings;
	uint8_t before[sizeof(options)];

	for (char *value; (value = strsep(&text, "\n"));) {
		const char *key = strsep(&value, "=");

		memcpy(before, &options, sizeof(before));
		if (value && !is_accepted(rpost_node_options_set(&options, key, value, &error)))
			REQUIRE(memcmp(before, (const uint8_t *)&options, sizeof(before)) == 0);
	}
	if (is_accepted(settings_make(&options, &settings, &error)))
		check_made(&settings);
	rpost_node_options_release(&options);
}

void fuzz_one(struct input input)
{
	enum subject subject = input_byte(&input) % SUBJECTS;
	char *text = strndup((const char *)input.bytes, input.size);

	REQUIRE(text);
	if (subject == ENDPOINT_ADDRESS)
		check_endpoint_address(text);
	else if (subject == REF)
		check_ref(text);
	else
		check_settings(text);
	free(text);
}

static void save(enum subject subject, const char *before, const char *host, const char *after)
{
	SEED_BYTES_OF((uint8_t)subject);
	seed_add(before, strlen(before));
	seed_add(host, strlen(host));
	seed_add(after, strlen(after));
	seed_save();
}

void fuzz_seeds(void)
{
	static const char *const hosts[] = {
		"192.0.2.1:7000",	"[2001:db8::7]:65535", "[1:0:0:4:0:0:7:8]:1",
		"[::ffff:192.0.2.1]:7", "[fe80::1%eth0]:7",    "[::]:0",
		"node-1.example:7000",
	};

	for (size_t i = 0; i < count_of(hosts); i++) {
		save(ENDPOINT_ADDRESS, ADDRESS_SCHEME, hosts[i], "/parent/\xe6\x97\xa5");
		save(REF, ADDRESS_SCHEME, hosts[i], "/name");
		save(REF, ADDRESS_SCHEME, hosts[i], "#0000000000000007-0000000100000001-00000007");
		save(SETTINGS, "listen=", hosts[i], "\ncpus=0,2-3\nshared_cores=2\nmtu=9000");
		save(SETTINGS, "listen=[::1]:0\nadvertise=", hosts[i], "\ndriver=uring\nidle=spin");
	}
	save(SETTINGS, "name=a\ntimeout=1.5s\nmessage_max=16 MiB\n", "gateway=192.0.2.1", "");
}
