/* A hash table in which a search looks at `reach` slots, free or not, so that no key ever moves.
 *
 * An IPv4 key has the group, in host order, above the source. An Ethernet key has zeros on top. */
#include "groups.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "error.h"

#define JOIN_REPORTS 2

group_key group_of_ip(uint32_t group, uint32_t source)
{
	return (uint64_t)ntohl(group) << 32 | source;
}

group_key group_of_mac(const struct mac *mac)
{
	group_key key = 0;

	memcpy(&key, mac, sizeof(*mac));
	return key;
}

static bool is_ip(group_key key)
{
	return key >> 48 != 0;
}

static uint32_t ip_of(group_key key)
{
	return htonl((uint32_t)(key >> 32));
}

static group_key without_source(group_key key)
{
	return is_ip(key) ? key >> 32 << 32 : key;
}

static int parse_source(const char *text, uint32_t *source, struct rpost_error *error)
{
	if (!text ||
	    (inet_pton(AF_INET, text, source) == 1 && *source && ntohl(*source) >> 24 < 224))
		return 0;
	return fail(
		error, -EINVAL,
		"the source \"%.80s\" is not one host's IPv4 address; write one such as 192.0.2.1, "
		"or give NULL for any",
		text);
}

static bool parse_mac(const char *text, struct mac *mac)
{
	static const char form[] = "xx:xx:xx:xx:xx:xx";

	for (size_t i = 0; i < sizeof(form); i++)
		if (form[i] == 'x' ? !isxdigit((unsigned char)text[i]) : text[i] != form[i])
			return false;
	for (size_t i = 0; i < sizeof(mac->bytes); i++)
		mac->bytes[i] = (uint8_t)strtoul(text + 3 * i, NULL, 16);
	return mac_is_group(mac) && !mac_is_broadcast(mac);
}

int group_parse(const char *group, const char *source, group_key *key, struct rpost_error *error)
{
	uint32_t source_ip = 0;
	uint32_t ip;
	struct mac mac;

	if (group && inet_pton(AF_INET, group, &ip) == 1 && IN_MULTICAST(ntohl(ip))) {
		int status = parse_source(source, &source_ip, error);

		*key = group_of_ip(ip, source_ip);
		return status;
	}
	if (!group || !parse_mac(group, &mac))
		return fail(
			error, -EINVAL,
			"\"%.80s\" is not a multicast group; write an address from 224.0.0.0 to "
			"239.255.255.255 with no port, or one such as 01:1b:19:00:00:00",
			group ? group : "");
	*key = group_of_mac(&mac);
	return source ? fail(error, -EINVAL, "only an IPv4 group can have a source; give NULL") : 0;
}

static uint32_t slot_of(group_key key, uint32_t step)
{
	uint64_t home = without_source(key) * 0x9e3779b97f4a7c15ULL >> (64 - GROUP_SLOT_BITS);

	return (uint32_t)(home + step) % GROUP_SLOTS;
}

bool groups_has(const struct groups *groups, group_key key)
{
	for (uint32_t step = 0, reach = groups->reach; step < reach; step++) {
		group_key found = groups->slots[slot_of(key, step)].key;

		if (found == key || found == without_source(key))
			return true;
	}
	return false;
}

/* Has every membership of the key's group reported again. False if there is none. */
static bool ask_about(struct groups *groups, group_key key)
{
	bool is_joined = false;

	for (uint32_t step = 0, reach = groups->reach; step < reach; step++) {
		struct group_slot *slot = &groups->slots[slot_of(key, step)];

		if (without_source(slot->key) == without_source(key)) {
			slot->is_asked = true;
			is_joined = true;
		}
	}
	return is_joined;
}

void groups_hear(struct groups *groups, const struct igmp_query *query)
{
	if (query->group) {
		(void)ask_about(groups, group_of_ip(query->group, 0));
		return;
	}
	if (query->version < 3)
		groups->has_old_querier[query->version - 1] = true;
	groups->is_all_asked = true;
}

static struct group_slot *find(struct groups *groups, group_key key)
{
	for (uint32_t step = 0; step < groups->reach; step++)
		if (groups->slots[slot_of(key, step)].key == key)
			return &groups->slots[slot_of(key, step)];
	return NULL;
}

static void owe_join(struct group_slot *slot)
{
	slot->reports_left = JOIN_REPORTS;
	slot->due_ns = 0;
}

int groups_join(struct groups *groups, group_key key)
{
	uint32_t step = 0;

	if (find(groups, key))
		return -EEXIST;
	if (groups->count == RPOST_GROUPS_MAX)
		return -ENOBUFS;
	while (groups->slots[slot_of(key, step)].key)
		step++;
	struct group_slot *slot = &groups->slots[slot_of(key, step)];

	if (step >= groups->reach)
		groups->reach = step + 1;
	owe_join(slot);
	slot->is_asked = false;
	slot->key = key;
	groups->count++;
	return 0;
}

/* The oldest version that a querier has spoken of late. */
static uint32_t version_at(struct groups *groups, uint64_t now_ns)
{
	uint32_t version = 3;

	for (uint32_t i = 2; i-- > 0;) {
		if (atomic_exchange(&groups->has_old_querier[i], false))
			groups->old_querier_ends_ns[i] = now_ns + GROUP_OLD_QUERIER_NS;
		if (now_ns < groups->old_querier_ends_ns[i])
			version = i + 1;
	}
	return version;
}

static bool report(struct groups *groups, group_key key, uint32_t version, enum igmp_news news)
{
	return !is_ip(key) ||
	       groups->send(groups->context,
			    &(struct igmp_report){ version, news, ip_of(key), (uint32_t)key });
}

int groups_leave(struct groups *groups, group_key key, uint64_t now_ns)
{
	struct group_slot *slot = find(groups, key);
	uint32_t version = version_at(groups, now_ns);

	if (!slot)
		return -ENOENT;
	slot->key = 0;
	groups->count--;
	/* An older leave names no source, and would end the group's other memberships. One that is
	 * lost only delays the end until the switch next asks. */
	if (!ask_about(groups, key) || version == 3)
		(void)report(groups, key, version, IGMP_LEFT);
	return 0;
}

void groups_leave_all(struct groups *groups, uint64_t now_ns)
{
	for (uint32_t i = 0; groups->count && i < GROUP_SLOTS; i++)
		if (groups->slots[i].key)
			(void)groups_leave(groups, groups->slots[i].key, now_ns);
}

void groups_rejoin(struct groups *groups)
{
	for (uint32_t i = 0; i < GROUP_SLOTS; i++)
		owe_join(&groups->slots[i]);
}

void groups_tick(struct groups *groups, uint64_t now_ns)
{
	/* First, as groups_hear() sets it last. */
	bool is_all_asked = atomic_exchange(&groups->is_all_asked, false);
	uint32_t version = version_at(groups, now_ns);

	for (uint32_t i = 0; groups->count && i < GROUP_SLOTS; i++) {
		struct group_slot *slot = &groups->slots[i];
		group_key key = slot->key;

		if (!key)
			continue;
		if (slot->reports_left && now_ns >= slot->due_ns &&
		    report(groups, key, version, IGMP_JOINED)) {
			slot->reports_left--;
			slot->due_ns = now_ns + GROUP_REPEAT_NS;
		}
		/* Queues read this line for each frame, so it is written only when that is
		 * needed. */
		bool is_asked = slot->is_asked && atomic_exchange(&slot->is_asked, false);

		if ((is_asked || is_all_asked) && !report(groups, key, version, IGMP_STILL_JOINED))
			slot->is_asked = true;
	}
}

static uint32_t add_mac(struct mac macs[], uint32_t count, struct mac mac)
{
	for (uint32_t i = 0; i < count; i++)
		if (mac_equal(&macs[i], &mac))
			return count;
	macs[count] = mac;
	return count + 1;
}

uint32_t groups_list_macs(const struct groups *groups, struct mac macs[RPOST_GROUPS_MAX + 1])
{
	uint32_t count = groups->count ? add_mac(macs, 0, igmp_mac_of(IGMP_ALL_HOSTS)) : 0;

	for (uint32_t i = 0; i < GROUP_SLOTS; i++) {
		group_key key = groups->slots[i].key;
		struct mac mac;

		memcpy(&mac, &key, sizeof(mac));
		if (key)
			count = add_mac(macs, count, is_ip(key) ? igmp_mac_of(ip_of(key)) : mac);
	}
	return count;
}
