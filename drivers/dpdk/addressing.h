/* Whether a port's address, subnet and gateway agree. It needs nothing from DPDK, so that
 * rpost_node_options_check() can tell what opening the device would, without loading the module. */
#pragma once

#include <arpa/inet.h>
#include <errno.h>

#include "driver.h"
#include "error.h"

#define PREFIX_LENGTH_DEFAULT 24

struct ip_text {
	char text[INET_ADDRSTRLEN];
};

static inline struct ip_text ip_print(uint32_t ip)
{
	struct ip_text out;

	(void)inet_ntop(AF_INET, &ip, out.text, sizeof(out.text));
	return out;
}

static inline uint32_t addressing_prefix(const struct device_options *options)
{
	return options->prefix_length ? options->prefix_length : PREFIX_LENGTH_DEFAULT;
}

/* In network order. The prefix must be at most 32. */
static inline uint32_t addressing_netmask(const struct device_options *options)
{
	return htonl(UINT32_MAX << (32 - addressing_prefix(options)));
}

/* As seen from the port that has `own_ip` and `netmask`. */
static inline bool addressing_is_one_host(uint32_t ip, uint32_t own_ip, uint32_t netmask)
{
	uint32_t first = ntohl(ip) >> 24;
	/* A /31 or /32 has no broadcast address (RFC 3021). */
	bool is_broadcast = ip == (own_ip | ~netmask) && ntohl(~netmask) > 1;

	return first != 0 && first < 224 && !is_broadcast;
}

/* `options->bind` must be IPv4. */
static inline int addressing_check(const struct device_options *options, struct rpost_error *error)
{
	uint32_t prefix = addressing_prefix(options);
	uint32_t ip = address_ipv4(&options->bind);
	uint32_t gateway = options->gateway;

	if (prefix > 32)
		return fail(error, -EINVAL, "prefix_length is %u; give a number from 1 to 32",
			    prefix);
	uint32_t netmask = addressing_netmask(options);

	if (!ip)
		return fail(
			error, -EINVAL,
			"the dpdk driver bypasses the kernel, so it needs an IP address of its "
			"own; give listen one, such as 10.0.0.2:7000, or 10.0.0.2:0 for any port");
	if (!addressing_is_one_host(ip, ip, netmask))
		return fail(error, -EINVAL,
			    "%s/%u is not the address of one host; give listen another",
			    ip_print(ip).text, prefix);
	if (gateway && (gateway == ip || ((gateway ^ ip) & netmask) != 0 ||
			!addressing_is_one_host(gateway, ip, netmask)))
		return fail(error, -EINVAL,
			    "the gateway %s is not another host on the subnet of %s/%u; correct "
			    "gateway or prefix_length",
			    ip_print(gateway).text, ip_print(ip).text, prefix);
	return 0;
}
