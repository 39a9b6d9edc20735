/* Refs as values: holding, comparing, packing and printing them. Any thread. */
#include "ref.h"

#include <inttypes.h>
#include <strings.h>

#include "alias.h"
#include "error.h"
#include "handle.h"
#include "remote/outbox.h"
#include "text.h"

/* A struct rpost_packed_ref, as doc/wire.md gives it. */
struct packed {
	uint64_t node_id;
	uint64_t endpoint_id;
	struct address address; /* where to dial; the port is 0 if the node does not listen */
	uint16_t unused;
	uint32_t check; /* of the two ids, since a damaged one could lead anywhere, or nowhere */
};

static_assert(sizeof(struct packed) == sizeof(struct rpost_packed_ref), "they are the same bytes");

static uint32_t check_of(const struct packed *packed)
{
	uint64_t mixed = packed->node_id ^ packed->endpoint_id;

	return (uint32_t)(mixed ^ mixed >> 32);
}

static struct mailbox *lock_counted(struct rpost_ref ref)
{
	return id_is_endpoint(ref.id) ? NULL : mailbox_lock(ref);
}

void rpost_ref_retain(struct rpost_ref ref)
{
	struct mailbox *mailbox = lock_counted(ref);

	if (!mailbox)
		return;
	if (mailbox->alias)
		alias_retain(mailbox->alias);
	else
		outbox_retain(mailbox->outbox);
	dispatcher_unlock(mailbox->dispatcher);
}

void rpost_ref_release(struct rpost_ref ref)
{
	struct mailbox *mailbox = lock_counted(ref);

	if (!mailbox)
		return;
	if (mailbox->alias)
		alias_release(mailbox->alias);
	else
		outbox_release(mailbox->outbox);
	dispatcher_unlock(mailbox->dispatcher);
}

static int pack(struct rpost_ref ref, struct packed *packed)
{
	*packed = (struct packed){ 0 };
	if (ref.id & ID_ALIAS)
		return -EINVAL;
	if (ref_is_local_endpoint(ref)) {
		const struct dispatcher *dispatcher = ((struct mailbox *)ref.mailbox)->dispatcher;

		packed->node_id = dispatcher->identity.id;
		packed->endpoint_id = ref.id;
		packed->address = dispatcher->dial_address;
		return 0;
	}
	struct mailbox *mailbox = mailbox_lock(ref);

	if (!mailbox)
		return -ENOENT;
	const struct outbox *outbox = mailbox->outbox;
	int status = outbox->holders > 0 ? 0 : -ENOENT;

	packed->node_id = outbox->peer->node_id;
	packed->endpoint_id = outbox->endpoint_id;
	packed->address = outbox->peer->dial_address;
	dispatcher_unlock(mailbox->dispatcher);
	return status;
}

int rpost_ref_pack(struct rpost_ref ref, struct rpost_packed_ref *packed)
{
	struct packed fields;
	int status = pack(ref, &fields);

	fields.check = check_of(&fields);
	memcpy(packed, &fields, sizeof(fields));
	return status;
}

static int unpack(struct dispatcher *dispatcher, const struct packed *packed, struct rpost_ref *ref)
{
	struct peer *peer;

	*ref = (struct rpost_ref){ 0 };
	if (!packed->node_id || !id_generation(packed->endpoint_id) ||
	    !id_is_endpoint(packed->endpoint_id))
		return -EINVAL;
	if (packed->node_id == dispatcher->identity.id) {
		*ref = dispatcher_ref(dispatcher, packed->endpoint_id);
		return ref->mailbox && mailbox_was_endpoint(*ref) ? 0 : -EINVAL;
	}
	int status = peer_seek(dispatcher, packed->node_id, &packed->address, &peer);

	if (status < 0)
		return status;
	status = outbox_acquire(endpoint_home(dispatcher), peer, packed->endpoint_id, ref);
	peer_release(peer);
	return status;
}

int ref_unpack(struct dispatcher *dispatcher, const struct rpost_packed_ref *packed,
	       struct rpost_ref *ref)
{
	struct packed fields;

	memcpy(&fields, packed, sizeof(fields));
	*ref = (struct rpost_ref){ 0 };
	return fields.check == check_of(&fields) ? unpack(dispatcher, &fields, ref) : -EINVAL;
}

/* A by-name ref's address, or else empty. */
static void copy_alias_address(struct rpost_ref ref, char text[RPOST_REF_TEXT_SIZE])
{
	struct mailbox *mailbox = ref.id & ID_ALIAS ? mailbox_lock(ref) : NULL;

	text[0] = '\0';
	if (!mailbox)
		return;
	if (mailbox->refusal != -ENOENT)
		(void)snprintf(text, RPOST_REF_TEXT_SIZE, "%s", alias_address(mailbox->alias));
	dispatcher_unlock(mailbox->dispatcher);
}

int rpost_ref_print(struct rpost_ref ref, char text[RPOST_REF_TEXT_SIZE])
{
	struct packed packed;
	int status = pack(ref, &packed);

	copy_alias_address(ref, text);
	if (ref.id & ID_ALIAS)
		return text[0] ? 0 : -ENOENT;
	if (status == 0)
		(void)snprintf(text, RPOST_REF_TEXT_SIZE,
			       ADDRESS_SCHEME "%s#%016" PRIx64 "-%016" PRIx64 "-%08" PRIx32,
			       address_print(&packed.address).text, packed.node_id,
			       packed.endpoint_id, check_of(&packed));
	return status;
}

/* Reads a field of exactly `digits` after `mark`. Returns where it ends, or NULL; so may `at`
 * be. */
static const char *read_hex(const char *at, char mark, size_t digits, uint64_t *value)
{
	char text[17] = "";

	if (!at || *at != mark || strspn(at + 1, "0123456789abcdefABCDEF") != digits)
		return NULL;
	*value = strtoull(memcpy(text, at + 1, digits), NULL, 16);
	return at + 1 + digits;
}

int ref_parse(struct dispatcher *dispatcher, const char *text, struct rpost_ref *ref,
	      struct rpost_error *error)
{
	size_t scheme = strlen(ADDRESS_SCHEME);
	const char *mark = text && strncasecmp(text, ADDRESS_SCHEME, scheme) == 0
				   ? text + scheme + strcspn(text + scheme, "/#")
				   : "";
	struct packed packed = { 0 };

	if (*mark != '#')
		return alias_open(dispatcher, text, NULL, ref, error);
	*ref = (struct rpost_ref){ 0 };
	uint64_t check = 0;
	const char *end = read_hex(mark, '#', 16, &packed.node_id);

	end = read_hex(read_hex(end, '-', 16, &packed.endpoint_id), '-', 8, &check);
	int status = parse_host_port(text + scheme, (size_t)(mark - text) - scheme, !core_current,
				     &packed.address, error);

	if (status < 0)
		return status;
	status = end && !*end && check == check_of(&packed) ? unpack(dispatcher, &packed, ref)
							    : -EINVAL;
	if (status == -EINVAL)
		return fail(
			error, status,
			"\"%.300s\" is not a ref; pass the whole of what rpost_ref_print() wrote",
			text);
	return status < 0 ? fail(error, status, "cannot use %.300s: %s", text, status_text(status))
			  : 0;
}

bool rpost_ref_equal(struct rpost_ref left, struct rpost_ref right)
{
	char texts[2][RPOST_REF_TEXT_SIZE];
	struct packed packed[2];

	if (left.mailbox == right.mailbox)
		return left.id == right.id;
	if (pack(left, &packed[0]) == 0 && pack(right, &packed[1]) == 0)
		return packed[0].node_id == packed[1].node_id &&
		       packed[0].endpoint_id == packed[1].endpoint_id;
	copy_alias_address(left, texts[0]);
	copy_alias_address(right, texts[1]);
	return texts[0][0] && strcmp(texts[0], texts[1]) == 0;
}

static struct rpost_ref behind_alias(struct rpost_ref ref)
{
	return ref.id & ID_ALIAS ? alias_target(ref) : ref;
}

uint64_t rpost_ref_node_id(struct rpost_ref ref)
{
	struct packed packed;

	return pack(behind_alias(ref), &packed) == 0 ? packed.node_id : 0;
}

/* Until the handshake it is not known whether the peer is on this host. */
static const char *path_of_outbox(struct rpost_ref ref)
{
	struct mailbox *mailbox = mailbox_lock(ref);

	if (!mailbox)
		return "none";
	const struct peer *peer = mailbox->outbox->peer;
	const char *path = !peer->is_up	     ? "none"
			   : peer->is_on_shm ? "shm"
					     : mailbox->dispatcher->device->driver->name;

	dispatcher_unlock(mailbox->dispatcher);
	return path;
}

const char *rpost_ref_path(struct rpost_ref ref)
{
	struct rpost_ref target = behind_alias(ref);

	if (id_is_outbox(target.id))
		return path_of_outbox(target);
	return (ref.id & ID_ALIAS) && !target.mailbox ? "none" : "local";
}

void rpost_explain_send(int status, struct rpost_ref to, size_t size, struct rpost_error *error)
{
	const struct mailbox *mailbox = behind_alias(to).mailbox;

	if (!mailbox)
		mailbox = to.mailbox;
	if (status == -EMSGSIZE && mailbox)
		error_write(error,
			    "the message has %zu bytes and the limit is %" PRIu64
			    "; raise message_max on both nodes or send less",
			    size,
			    mailbox->size_max ? mailbox->size_max
					      : mailbox->dispatcher->options.message_max);
	else
		error_write(error, "%s", status_text(status));
}

/* In a handler or the dead-letter hook. */
static struct dispatcher *current_dispatcher(void)
{
	return endpoint_current ? endpoint_current->dispatcher : shard_current()->dispatcher;
}

uint64_t rpost_sender_node_id(const struct rpost_message *message)
{
	uint64_t origin = letter_of(message)->origin;

	return origin ? origin : current_dispatcher()->identity.id;
}

int rpost_sender(const struct rpost_message *message, struct rpost_ref *sender)
{
	const struct letter *letter = letter_of(message);
	struct packed packed = { .node_id = letter->origin, .endpoint_id = letter->sender };

	if (letter->terms)
		packed.address = letter->terms->origin_address;
	if (!letter->sender)
		return -ENOENT;
	if (!letter->origin) {
		*sender = dispatcher_ref(current_dispatcher(), letter->sender);
		return 0;
	}
	/* Without an address it is not sought, so that a lost peer is an error at once. */
	if (!packed.address.port) {
		struct peer *peer = peer_by_node(current_dispatcher(), letter->origin);

		if (!peer)
			return -ECONNRESET;
		int status = outbox_acquire(endpoint_home(peer->dispatcher), peer, letter->sender,
					    sender);

		peer_release(peer);
		return status;
	}
	int status = unpack(current_dispatcher(), &packed, sender);

	return status == -EINVAL ? -ENOENT : status;
}
