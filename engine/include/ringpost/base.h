/* The limits and types that the other headers share. Names that end in `_` are private. */
#ifndef RINGPOST_BASE_H
#define RINGPOST_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#ifdef __cplusplus
#define RPOST_BEGIN_ extern "C" { _Pragma("GCC visibility push(default)")
#define RPOST_END_ _Pragma("GCC visibility pop") }
#define RPOST_SIZED_(type) \
	[] { struct type value_ = {}; value_.struct_size = sizeof(value_); return value_; }()
#else
#define RPOST_BEGIN_ _Pragma("GCC visibility push(default)")
#define RPOST_END_ _Pragma("GCC visibility pop")
#define RPOST_SIZED_(type) ((struct type){ .struct_size = sizeof(struct type) })
#endif
/* clang-format on */

/* For the calls that are made once a message: they skip the shared library's jump table. */
#if __has_attribute(noplt)
#define RPOST_HOT_ __attribute__((noplt))
#else
#define RPOST_HOT_
#endif

RPOST_BEGIN_

/* This header's version. A program runs with any library of the same major and no lower minor. */
#define RPOST_VERSION_MAJOR 1
#define RPOST_VERSION_MINOR 0
#define RPOST_VERSION_PATCH 0
#define RPOST_VERSION_OF(major, minor, patch) (1000000U * (major) + 1000U * (minor) + (patch))
#define RPOST_VERSION \
	RPOST_VERSION_OF(RPOST_VERSION_MAJOR, RPOST_VERSION_MINOR, RPOST_VERSION_PATCH)

/* The RPOST_VERSION of the library that is running. */
uint32_t rpost_version(void);

#define RPOST_MICROSECONDS(count) (UINT64_C(1000) * (count))
#define RPOST_MILLISECONDS(count) (UINT64_C(1000000) * (count))
#define RPOST_SECONDS(count) (UINT64_C(1000000000) * (count))
#define RPOST_FOREVER UINT64_MAX

/* In an option where 0 is the default, asks for none. */
#define RPOST_NONE UINT32_MAX

/* The longest endpoint name and node name, in bytes. */
#define RPOST_NAME_MAX 255
#define RPOST_NODE_NAME_MAX 63
#define RPOST_INTERFACE_MAX 63
/* Room for any node's "ringpost://HOST:PORT" and its terminator. */
#define RPOST_NODE_ADDRESS_SIZE 288
/* The longest text that a failed ask carries. A longer one is cut. */
#define RPOST_TEXT_MAX 1023

struct rpost_node;
struct rpost_endpoint;
struct rpost_future;
struct rpost_channel;
struct rpost_core;
struct rpost_frame;

/* Why a call failed: the cause and the remedy, as one printable line. */
struct rpost_error {
	char text[RPOST_TEXT_MAX + 1];
};

/* Names one incarnation of an endpoint. Copy it freely; its fields are private. A zeroed ref names
 * nothing. A ref to another node's endpoint holds an outbox until rpost_ref_release(). */
struct rpost_ref {
	void *mailbox;
	uint64_t id;
};

/* A fencing token, here called a fence. All zero is none. */
struct rpost_fence {
	uint64_t high;
	uint64_t low;
};

/* A ref, and the fence that messages through it carry. To re-fence it, assign `fence`. */
struct rpost_fenced_ref {
	struct rpost_ref ref;
	struct rpost_fence fence;
};

/* What an endpoint serves, for lookups to check. The name is 1 to RPOST_INTERFACE_MAX bytes. */
struct rpost_interface {
	const char *name;
	uint32_t version;
};

/* A node's identity. `id` is random, and new each time that the node opens. */
struct rpost_identity {
	uint64_t id;
	char name[RPOST_NODE_NAME_MAX + 1];
	char address[RPOST_NODE_ADDRESS_SIZE]; /* empty if the node does not listen */
};

/* A message in a handler. It and its bytes last until the handler returns. */
struct rpost_message {
	const void *data; /* 8-byte aligned, and not NULL even when empty */
	size_t size;
	uint32_t type;
	bool is_ask;
};

/* How an ask, a lookup or a flush ended. `status` is one of:
 *
 *	0		a reply
 *	-EREMOTEIO	the handler failed the ask, with `code` and `text`
 *	-ENOMSG		the handler returned without answering
 *	-ETIMEDOUT	no answer in time, or the message expired or was held past its deadline
 *	-ECANCELED	the future was cancelled, or the asking endpoint stopped
 *	-ENOENT		no such endpoint, or it stopped first
 *	-ENXIO		the endpoint is not started, and refuses messages until it is
 *	-ENOKEY		the endpoint is fenced, and its fence is unset
 *	-EKEYREJECTED	the endpoint is fenced, and has another fence
 *	-EACCES		the endpoint is fenced, and the message carried no fence
 *	-EPROTOTYPE	the endpoint serves another interface or version (lookups only)
 *	-ECONNRESET	the peer was lost
 *	-ECONNREFUSED	the peer refused a connection (lookups only)
 *	-ESHUTDOWN	the node is closing
 *	-EMSGSIZE	the reply is over the size limit
 *	-ENOMEM		a node ran out of memory
 */
struct rpost_result {
	int status;
	int code;
	/* On failure, false promises that handlers at most held or forwarded the message. */
	bool may_have_run;
	const char *text; /* on failure, the cause; never NULL. It may come from a peer */
	const void *data; /* the reply, 8-byte aligned */
	size_t size;
	struct rpost_ref ref; /* what a lookup found, which is the caller's to release */
};

/* Runs in the serial context of the endpoint that asked. `result` lasts until it returns. */
typedef void rpost_result_fn(struct rpost_endpoint *self, const struct rpost_result *result,
			     void *context);

RPOST_END_

#endif
