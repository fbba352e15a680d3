/* A journal lists the events and messages that a runtime received, in order. One process appends,
 * and another process may read at the same time. */
#ifndef TESTS_JOURNAL_H
#define TESTS_JOURNAL_H

#include <fabrt/fabrt.h>
#include <stdatomic.h>
#include <stdbool.h>

/* An item's kind is a fabrt_event_t, or ITEM_MESSAGE. */
enum {
	ITEM_MESSAGE = 1000,
};

struct journal_item {
	int kind;
	uint64_t moment;
	fabrt_peer_t peer;
	void *peer_data;
	uint64_t value;	  /* An event's value, or the first 8 bytes of a message. */
	uint64_t watched; /* In a target: the digest of the watched memory when the item was added.
			   */

	/* Events. */
	int status;
	int in_doubt;
	bool has_detail;
	void *op_arg;
	fabrt_request_t request; /* Also set for a message that is a call. */

	/* Messages. */
	size_t len;
	uint64_t digest;
	uint32_t method;
	uint32_t timeout_ms;
	bool is_call;
	bool is_aligned;
};

enum {
	JOURNAL_CAPACITY = 1 << 15,
};

struct journal {
	atomic_size_t length;
	struct journal_item items[JOURNAL_CAPACITY];
};

/* Returns an increasing number, which orders the journal items and callbacks of one process. */
uint64_t next_moment(void);

struct journal_item item_of_event(fabrt_event_t event, const fabrt_result_t *result);
struct journal_item item_of_message(const fabrt_message_t *message);

/* Aborts when the journal is full. */
void journal_add(struct journal *journal, const struct journal_item *item);
size_t journal_count(const struct journal *journal, int kind);
/* Counts all items except rail events, because rails fail at random in some variants. */
size_t journal_count_besides_rails(const struct journal *journal);
/* Returns item number `index` (from 0) among those of this kind, or NULL. */
const struct journal_item *journal_find(const struct journal *journal, int kind, size_t index);

#endif
