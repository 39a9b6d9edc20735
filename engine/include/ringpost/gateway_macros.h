/* What RPOST_GATEWAY() of ringpost_gateway.h expands to. Every macro here is private. */
#ifndef RINGPOST_GATEWAY_MACROS_H
#define RINGPOST_GATEWAY_MACROS_H

#include <assert.h>
#include <stdalign.h>

#include "gateway_support.h"

/* The macros' arguments are names, types and parameter lists, which parentheses would break. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* ---- Shapes. One is no macro itself, but is pasted to the name of one of these tables ---- */

/* clang-format off */
#define RPOST_TYPE_RPOST_FIXED(tag)		struct tag
#define RPOST_TYPE_RPOST_TAILED(tag)		struct tag
#define RPOST_TYPE_RPOST_BYTES			struct rpost_nothing_
#define RPOST_TYPE_RPOST_EMPTY			struct rpost_nothing_

/* The least and the greatest length. */
#define RPOST_BOUNDS_RPOST_FIXED(tag)		rpost_bounds_(sizeof(struct tag), sizeof(struct tag))
#define RPOST_BOUNDS_RPOST_TAILED(tag)		rpost_bounds_(sizeof(struct tag), SIZE_MAX)
#define RPOST_BOUNDS_RPOST_BYTES		rpost_bounds_(0, SIZE_MAX)
#define RPOST_BOUNDS_RPOST_EMPTY		rpost_bounds_(0, 0)

/* A sending function's parameters for the shape, and the same as data, size, tail and tail size. */
#define RPOST_TAKES_RPOST_FIXED(tag)		(, struct tag body)
#define RPOST_TAKES_RPOST_TAILED(tag)		(, struct tag body, struct rpost_bytes tail)
#define RPOST_TAKES_RPOST_BYTES			(, struct rpost_bytes tail)
#define RPOST_TAKES_RPOST_EMPTY			()

#define RPOST_PARTS_RPOST_FIXED(tag)		(&body, sizeof(body), NULL, 0)
#define RPOST_PARTS_RPOST_TAILED(tag)		(&body, sizeof(body), tail.data, tail.size)
#define RPOST_PARTS_RPOST_BYTES			(tail.data, tail.size, NULL, 0)
#define RPOST_PARTS_RPOST_EMPTY			(NULL, 0, NULL, 0)
/* clang-format on */

#define RPOST_UNWRAP_(...) __VA_ARGS__

struct rpost_nothing_ {
	char unreadable_;
};

/* ---- What differs between the languages ---- */

#ifdef __cplusplus
#define RPOST_EXACTLY_(type, function) function
#define RPOST_IS_PLAIN_(type) __is_trivially_copyable(type)
#else
#define RPOST_EXACTLY_(type, function) _Generic(&(function), __typeof__(type) * : (function))
#define RPOST_IS_PLAIN_(type) 1
#endif

#define RPOST_INLINE_ static inline __attribute__((unused))

/* ---- What a gateway declares. `g` is its name ---- */

#define RPOST_VALUE_(g)                                                                       \
	struct g##_gateway {                                                                  \
		struct rpost_fenced_ref to; /* release `to.ref` as any other ref */           \
		uint64_t timeout_ns;	    /* these two are as in struct rpost_envelope */   \
		uint64_t ttl_ns;                                                              \
		int status; /* of the call that made it. After a failure it names nothing */  \
	};                                                                                    \
	struct g##_packed {                                                                   \
		struct rpost_packed_gateway_ packed_;                                         \
		int64_t status;                                                               \
	};                                                                                    \
	/* Takes the caller's word for what `ref` serves. */                                  \
	RPOST_INLINE_ struct g##_gateway g##_of(struct rpost_ref ref)                         \
	{                                                                                     \
		struct g##_gateway gateway = { { ref, { 0, 0 } }, 0, 0, 0 };                  \
		return gateway;                                                               \
	}                                                                                     \
	RPOST_INLINE_ struct g##_gateway g##_none_(int status)                                \
	{                                                                                     \
		struct g##_gateway gateway = { { { NULL, 0 }, { 0, 0 } }, 0, 0, status };     \
		return gateway;                                                               \
	}                                                                                     \
	RPOST_INLINE_ struct g##_gateway g##_self(const struct rpost_endpoint *self)          \
	{                                                                                     \
		return rpost_serves_(self, &g##_interface) ? g##_of(rpost_self(self))         \
							   : g##_none_(-EPROTOTYPE);          \
	}                                                                                     \
	RPOST_INLINE_ struct g##_packed g##_pack(struct g##_gateway gateway)                  \
	{                                                                                     \
		struct g##_packed packed;                                                     \
		memset(&packed, 0, sizeof(packed));                                           \
		packed.status = rpost_pack_as_(gateway.to, &g##_interface, &packed.packed_);  \
		return packed;                                                                \
	}                                                                                     \
	RPOST_INLINE_ struct g##_gateway g##_unpack(                                          \
		struct rpost_node *node, struct g##_packed packed, struct rpost_error *error) \
	{                                                                                     \
		struct g##_gateway gateway = g##_none_(0);                                    \
		gateway.status = rpost_unpack_as_(node, packed.packed_, &g##_interface,       \
						  &gateway.to, error);                        \
		return gateway;                                                               \
	}

#define RPOST_CALLBACK_TYPES_(call)                                                             \
	typedef void call##_result_fn(struct rpost_endpoint *self, struct call##_result result, \
				      void *context);                                           \
	struct call##_callback {                                                                \
		rpost_result_fn *untyped_;                                                      \
	};

#define RPOST_LOOKUPS_(g)                                                                          \
	RPOST_INLINE_ struct g##_gateway g##_lookup_wait(                                          \
		struct rpost_node *node, const char *address, uint32_t flags, uint64_t timeout_ns, \
		struct rpost_error *error)                                                         \
	{                                                                                          \
		struct rpost_ref ref;                                                              \
		int status = rpost_lookup_wait(node, address, &g##_interface, flags, timeout_ns,   \
					       &ref, error);                                       \
		return status ? g##_none_(status) : g##_of(ref);                                   \
	}                                                                                          \
	RPOST_INLINE_ struct g##_gateway g##_connect(struct rpost_node *node, const char *address, \
						     uint64_t timeout_ns,                          \
						     struct rpost_error *error)                    \
	{                                                                                          \
		return g##_lookup_wait(node, address, 0, timeout_ns, error);                       \
	}                                                                                          \
	RPOST_INLINE_ struct g##_gateway g##_by_name(struct rpost_node *node, const char *address, \
						     struct rpost_error *error)                    \
	{                                                                                          \
		struct rpost_ref ref;                                                              \
		int status = rpost_ref_by_name(node, address, &g##_interface, &ref, error);        \
		return status ? g##_none_(status) : g##_of(ref);                                   \
	}                                                                                          \
	struct g##_lookup_result {                                                                 \
		int status;                                                                        \
		const char *text;                                                                  \
		struct g##_gateway gateway;                                                        \
	};                                                                                         \
	RPOST_CALLBACK_TYPES_(g##_lookup)                                                          \
	RPOST_INLINE_ struct g##_lookup_result g##_lookup_read_(const struct rpost_result *raw)    \
	{                                                                                          \
		struct g##_lookup_result result = { raw->status, raw->text,                        \
						    raw->status ? g##_none_(raw->status)           \
								: g##_of(raw->ref) };              \
		return result;                                                                     \
	}                                                                                          \
	RPOST_INLINE_ int g##_lookup(const char *address, uint32_t flags, uint64_t timeout_ns,     \
				     struct g##_lookup_callback callback, void *context,           \
				     struct rpost_error *error)                                    \
	{                                                                                          \
		return rpost_lookup(address, &g##_interface, flags, timeout_ns, callback.untyped_, \
				    context, error);                                               \
	}

#define RPOST_MEMBER_(g, number, name, request, reply) g##_##name##_fn *name##_;

#define RPOST_ENTRY_(server, number, name, request, reply) \
	RPOST_EXACTLY_(*server##_table.name##_, server##_##name),

/* Two methods with one number are two equal cases, which does not compile. */
#define RPOST_CASE_(g, number, name, request, reply) \
	case number:                                 \
		return g##_##name##_handle_(self, message, table->name##_);

#define RPOST_DISPATCHER_(g, METHODS)                                                          \
	struct g##_table {                                                                     \
		METHODS(RPOST_MEMBER_, g)                                                      \
	};                                                                                     \
	RPOST_INLINE_ int g##_dispatch(struct rpost_endpoint *self,                            \
				       const struct rpost_message *message)                    \
	{                                                                                      \
		const struct g##_table *table = (const struct g##_table *)rpost_methods(self); \
		switch (message->type) {                                                       \
			METHODS(RPOST_CASE_, g)                                                \
		default:                                                                       \
			return rpost_refuse_method_(message, &g##_interface);                  \
		}                                                                              \
	}

/* ---- What a method declares. `m` is GATEWAY_METHOD ---- */

#define RPOST_METHOD_(g, number, name, request, reply)                                         \
	RPOST_CHECK_(RPOST_TYPE_##request)                                                     \
	RPOST_CHECK_(RPOST_TYPE_##reply)                                                       \
	RPOST_RESULT_(g##_##name, #g "." #name, RPOST_TYPE_##reply, RPOST_BOUNDS_##reply)      \
	RPOST_SENDS_(g, g##_##name, number, RPOST_TAKES_##request, RPOST_PARTS_##request)      \
	RPOST_HANDLER_(g##_##name, #g "." #name, RPOST_TYPE_##request, RPOST_BOUNDS_##request) \
	RPOST_REPLIES_(g##_##name, RPOST_TAKES_##reply, RPOST_PARTS_##reply)

#define RPOST_CHECK_(type)                                                                   \
	static_assert(alignof(type) <= 8, "messages are read in place, aligned to 8 bytes"); \
	static_assert(RPOST_IS_PLAIN_(type), "messages are copied as bytes");

#define RPOST_RESULT_(m, title, type, bounds)                                                  \
	/* As struct rpost_result. A reply of a wrong length is -EBADMSG. */                   \
	struct m##_result {                                                                    \
		int status;                                                                    \
		int code;                                                                      \
		bool may_have_run;                                                             \
		const char *text;                                                              \
		const type *reply; /* NULL unless `status` is 0 */                             \
		struct rpost_bytes tail;                                                       \
		struct rpost_future *future; /* to release afterwards; NULL in a callback */   \
	};                                                                                     \
	struct m##_future {                                                                    \
		int status; /* of the send */                                                  \
		struct rpost_future *future;                                                   \
	};                                                                                     \
	RPOST_CALLBACK_TYPES_(m)                                                               \
	RPOST_INLINE_ struct m##_result m##_read_(const struct rpost_result *raw)              \
	{                                                                                      \
		struct m##_result result;                                                      \
		memset(&result, 0, sizeof(result));                                            \
		result.status = raw->status;                                                   \
		result.code = raw->code;                                                       \
		result.may_have_run = raw->may_have_run;                                       \
		result.text = raw->text;                                                       \
		if (raw->status == 0 && rpost_fits_(raw->size, bounds)) {                      \
			result.reply = (const type *)raw->data;                                \
			result.tail = rpost_tail_(raw->data, raw->size, bounds);               \
		} else if (raw->status == 0) {                                                 \
			result.status = -EBADMSG;                                              \
			result.may_have_run = true;                                            \
			result.text = "the reply of " title " has the wrong length; "          \
				      "build both sides from one declaration";                 \
		}                                                                              \
		return result;                                                                 \
	}                                                                                      \
	/* -EINPROGRESS until the ask has ended. */                                            \
	RPOST_INLINE_ struct m##_result m##_poll(struct m##_future future)                     \
	{                                                                                      \
		struct rpost_result raw = rpost_outcome_(future.status, future.future);        \
		struct m##_result result = m##_read_(&raw);                                    \
		result.future = future.future;                                                 \
		return result;                                                                 \
	}                                                                                      \
	RPOST_INLINE_ struct m##_result m##_wait(struct m##_future future)                     \
	{                                                                                      \
		int status = future.future ? rpost_future_wait(future.future) : future.status; \
		struct m##_result result = m##_poll(future);                                   \
		if (result.status == -EINPROGRESS) { /* it was not allowed to wait */          \
			result.status = status;                                                \
			result.text = strerror(-status);                                       \
		}                                                                              \
		return result;                                                                 \
	}

#define RPOST_ENVELOPE_(number, parts) \
	rpost_address_(gateway.to, gateway.timeout_ns, gateway.ttl_ns, number, RPOST_UNWRAP_ parts)

#define RPOST_SENDS_(g, m, number, takes, parts)                                                \
	RPOST_INLINE_ int m##_tell(struct g##_gateway gateway RPOST_UNWRAP_ takes)              \
	{                                                                                       \
		return rpost_tell_(RPOST_ENVELOPE_(number, parts), false);                      \
	}                                                                                       \
	RPOST_INLINE_ int m##_tell_wait(struct g##_gateway gateway RPOST_UNWRAP_ takes)         \
	{                                                                                       \
		return rpost_tell_(RPOST_ENVELOPE_(number, parts), true);                       \
	}                                                                                       \
	RPOST_INLINE_ int m##_ask(struct g##_gateway gateway RPOST_UNWRAP_ takes,               \
				  struct m##_callback callback, void *context)                  \
	{                                                                                       \
		return rpost_ask_(RPOST_ENVELOPE_(number, parts), callback.untyped_, context);  \
	}                                                                                       \
	RPOST_INLINE_ struct m##_future m##_ask_future(                                         \
		struct g##_gateway gateway RPOST_UNWRAP_ takes)                                 \
	{                                                                                       \
		struct m##_future sent;                                                         \
		sent.status =                                                                   \
			rpost_ask_future_(RPOST_ENVELOPE_(number, parts), false, &sent.future); \
		return sent;                                                                    \
	}                                                                                       \
	RPOST_INLINE_ struct m##_result m##_ask_wait(                                           \
		struct g##_gateway gateway RPOST_UNWRAP_ takes)                                 \
	{                                                                                       \
		struct m##_future sent;                                                         \
		sent.status =                                                                   \
			rpost_ask_future_(RPOST_ENVELOPE_(number, parts), true, &sent.future);  \
		return m##_poll(sent);                                                          \
	}

#define RPOST_HANDLER_(m, title, type, bounds)                                                \
	struct m##_call {                                                                     \
		const struct rpost_message *message; /* to fail, forward or hold */           \
		const type *request;                                                          \
		struct rpost_bytes tail;                                                      \
	};                                                                                    \
	typedef int m##_fn(struct rpost_endpoint *self, struct m##_call call);                \
	RPOST_INLINE_ int m##_handle_(struct rpost_endpoint *self,                            \
				      const struct rpost_message *message, m##_fn *handler)   \
	{                                                                                     \
		if (!rpost_fits_(message->size, bounds))                                      \
			return rpost_refuse_length_(message, title, bounds);                  \
		struct m##_call call = { message, (const type *)message->data,                \
					 rpost_tail_(message->data, message->size, bounds) }; \
		return handler(self, call);                                                   \
	}

#define RPOST_REPLIES_(m, takes, parts)                                                            \
	struct m##_token {                                                                         \
		int status;                                                                        \
		struct rpost_token token; /* to fail */                                            \
	};                                                                                         \
	/* A caller that told wants no reply, so then this does nothing and returns 0. */          \
	RPOST_INLINE_ int m##_reply(struct m##_call call RPOST_UNWRAP_ takes)                      \
	{                                                                                          \
		return call.message->is_ask ? rpost_reply_parts(call.message, RPOST_UNWRAP_ parts) \
					    : 0;                                                   \
	}                                                                                          \
	RPOST_INLINE_ struct m##_token m##_keep(struct m##_call call)                              \
	{                                                                                          \
		struct m##_token kept = { 0, { NULL, 0 } };                                        \
		kept.status = rpost_keep(call.message, &kept.token);                               \
		return kept;                                                                       \
	}                                                                                          \
	RPOST_INLINE_ int m##_token_reply(struct m##_token kept RPOST_UNWRAP_ takes)               \
	{                                                                                          \
		return kept.status ? kept.status                                                   \
				   : rpost_token_reply_parts(kept.token, RPOST_UNWRAP_ parts);     \
	}

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
