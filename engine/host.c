/* Reading HOST:PORT, and resolving names. Any thread, though resolving blocks. */
#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>

#include "error.h"
#include "text.h"

#define HOST_MAX 253
#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_" DIGITS

struct host_port {
	char host[HOST_MAX + 1];
	bool is_name;
	struct address address; /* only the port, for a name */
};

static bool read_port(const char *at, const char *end, uint16_t *port)
{
	uint32_t value = 0;

	if (at == end)
		return false;
	for (; at < end; at++) {
		if (*at < '0' || *at > '9')
			return false;
		value = value * 10 + (uint32_t)(*at - '0');
		if (value > UINT16_MAX)
			return false;
	}
	*port = (uint16_t)value;
	return true;
}

static int read_ipv6(struct host_port *parsed, struct rpost_error *error)
{
	const char *host = parsed->host;
	size_t length = strcspn(host + 1, "%]");
	char inside[HOST_MAX + 1] = "";

	memcpy(inside, host + 1, length);
	if (host[strlen(host) - 1] != ']' || strchr(host, ']')[1] != '\0' ||
	    inet_pton(AF_INET6, inside, parsed->address.ip) != 1)
		return fail(error, -EINVAL,
			    "\"%s\" is not an IPv6 address; write one such as [::1] or "
			    "[2001:db8::7], and anything else without brackets",
			    host);
	if (host[1 + length] == '%' || address_needs_zone(&parsed->address))
		return fail(error, -EINVAL,
			    "\"%s\" is link-local or has a zone, so it would mean nothing in a ref "
			    "on another machine; use a global or unique local (fd00::/8) address",
			    host);
	return 0;
}

static int read_host(struct host_port *parsed, struct rpost_error *error)
{
	const char *host = parsed->host;
	struct in_addr ip;

	if (host[0] == '[')
		return read_ipv6(parsed, error);
	if (inet_pton(AF_INET, host, &ip) == 1) {
		parsed->address = address_from_ipv4(ip.s_addr, parsed->address.port);
		return 0;
	}
	if (host[strspn(host, NAME_CHARACTERS)] != '\0')
		return fail(
			error, -EINVAL,
			"\"%s\" is not a host; write an IP address, or a name of ASCII letters, "
			"digits, dots and dashes",
			host);
	/* getaddrinfo() would take "10.1", "010.0.0.1" and "0x7f.1", for hosts that nobody
	 * meant. */
	if (host[strspn(host, DIGITS ".")] == '\0' || inet_aton(host, &ip))
		return fail(error, -EINVAL,
			    "\"%s\" is not an IPv4 address; write four numbers from 0 to 255, such "
			    "as 127.0.0.1",
			    host);
	parsed->is_name = true;
	return 0;
}

static int read_host_port(const char *text, size_t size, struct host_port *parsed,
			  struct rpost_error *error)
{
	const char *colon = memrchr(text, ':', size);
	int shown = size < 300 ? (int)size : 300;

	*parsed = (struct host_port){ 0 };
	if (!colon || colon == text || colon - text > HOST_MAX || text[size - 1] == ']' ||
	    memchr(text, '\0', size))
		return fail(error, -EINVAL,
			    "\"%.*s\" is not HOST:PORT; write both, such as 127.0.0.1:7000 or "
			    "[::1]:7000",
			    shown, text);
	if (memmem(text, size, "://", strlen("://")))
		return fail(error, -EINVAL,
			    "\"%.*s\" is a URL; write only HOST:PORT, such as 127.0.0.1:7000",
			    shown, text);
	memcpy(parsed->host, text, (size_t)(colon - text));
	if (text[0] != '[' && strchr(parsed->host, ':'))
		return fail(
			error, -EINVAL,
			"\"%.*s\" has more than one colon; write HOST:PORT, with an IPv6 address "
			"in brackets, such as [::1]:7000",
			shown, text);
	if (!read_port(colon + 1, text + size, &parsed->address.port))
		return fail(error, -EINVAL, "\"%.*s\" has a wrong port; write a number up to 65535",
			    shown, text);
	return read_host(parsed, error);
}

static struct address address_in(const struct addrinfo *entry, uint16_t port)
{
	const struct sockaddr_in *ipv4 = (const void *)entry->ai_addr;
	const struct sockaddr_in6 *ipv6 = (const void *)entry->ai_addr;

	return entry->ai_family == AF_INET ? address_from_ipv4(ipv4->sin_addr.s_addr, port)
					   : address_from_ipv6(ipv6->sin6_addr.s6_addr, port);
}

static bool is_listed(const struct address_list *list, const struct address *address)
{
	for (uint32_t i = 0; i < list->count; i++)
		if (address_equal(&list->at[i], address))
			return true;
	return false;
}

/* Lists the first new and usable address of `family`, if there is one and it has room. */
static bool list_next(struct address_list *list, const struct addrinfo *found, int family,
		      uint16_t port)
{
	for (; found && list->count < HOST_ADDRESSES_MAX; found = found->ai_next) {
		if (found->ai_family != family)
			continue;
		struct address address = address_in(found, port);

		if (!address_needs_zone(&address) && !is_listed(list, &address)) {
			list->at[list->count++] = address;
			return true;
		}
	}
	return false;
}

/* Not AI_ADDRCONFIG, which ignores loopback when it asks whether the machine has a family. */
static int resolve_name(const struct host_port *parsed, struct address_list *list,
			struct rpost_error *error)
{
	const struct addrinfo hints = { .ai_family = AF_UNSPEC, .ai_socktype = SOCK_DGRAM };
	struct addrinfo *found;
	int status = getaddrinfo(parsed->host, NULL, &hints, &found);

	if (status != 0)
		return fail(error, -EHOSTUNREACH,
			    "cannot resolve the host \"%s\" (%s); check its spelling or give its "
			    "IP address",
			    parsed->host, gai_strerror(status));
	for (bool has_grown = true; has_grown;) {
		has_grown = list_next(list, found, AF_INET, parsed->address.port);
		has_grown |= list_next(list, found, AF_INET6, parsed->address.port);
	}
	freeaddrinfo(found);
	if (list->count == 0)
		return fail(
			error, -EHOSTUNREACH,
			"the host \"%s\" has only link-local addresses; give it an IPv4, global "
			"or unique local (fd00::/8) one",
			parsed->host);
	return 0;
}

int parse_host_addresses(const char *text, size_t size, bool resolve, struct address_list *list,
			 struct rpost_error *error)
{
	struct host_port parsed;
	int status = read_host_port(text, size, &parsed, error);

	*list = (struct address_list){ 0 };
	if (status < 0)
		return status;
	if (!parsed.is_name) {
		list->at[list->count++] = parsed.address;
		return 0;
	}
	if (resolve)
		return resolve_name(&parsed, list, error);
	return fail(error, -EINVAL,
		    "the host name \"%s\" cannot be resolved here without blocking; give its IP "
		    "address",
		    parsed.host);
}

int parse_host_port(const char *text, size_t size, bool resolve, struct address *address,
		    struct rpost_error *error)
{
	struct address_list list;
	int status = parse_host_addresses(text, size, resolve, &list, error);

	if (status == 0)
		*address = list.at[0];
	return status;
}

int check_host_port(const char *text, struct rpost_error *error)
{
	struct host_port parsed;

	return read_host_port(text, strlen(text), &parsed, error);
}

int check_advertised(const char *text, struct rpost_error *error)
{
	struct host_port parsed;
	int status = read_host_port(text, strlen(text), &parsed, error);

	if (status == 0 && !parsed.is_name && address_is_any(&parsed.address))
		return fail(
			error, -EINVAL,
			"no peer can dial %s; write an address or a name that reaches this node",
			parsed.host);
	return status;
}
