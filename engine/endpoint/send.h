/* Putting a letter in a mailbox, as a tell, an ask or a forward. Any thread. */
#pragma once

#include "dispatcher.h"
#include "letter.h"

/* rpost_tell() and rpost_ask() in every case; shortcut.c has the usual ones. */
int send_tell(struct rpost_ref to, uint32_t type, const void *data, size_t size);
int send_ask(struct rpost_ref to, uint32_t type, const void *data, size_t size, uint64_t timeout_ns,
	     rpost_result_fn *on_result, void *context);

/* These four fill in the letter's sender and ask id. The first is for a tell. */
int send_letter(struct rpost_ref to, struct letter *letter);
int send_for_callback(struct rpost_ref to, struct letter letter, rpost_result_fn *on_result,
		      void *context);
int send_for_future(struct rpost_ref to, struct letter letter, struct rpost_future **future);

/* An ask or a flush if there is a future, else a tell. One timeout covers all the waiting. */
int send_and_wait(struct rpost_ref to, struct letter letter, struct rpost_future **future);

/* rpost_broadcast(), given the node's dispatcher. */
int send_to_all(struct dispatcher *dispatcher, uint32_t type, const void *data, size_t size,
		size_t *missed);
