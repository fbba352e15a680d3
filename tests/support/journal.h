/* What a runtime saw, in order. One process appends, and another may read meanwhile. */
#ifndef TESTS_JOURNAL_H
#define TESTS_JOURNAL_H

#include <fabrt/fabrt.h>
#include <stdatomic.h>
#include <stdbool.h>

/* The kind of an entry is a fabrt_event_t or this. */
enum {
	ENTRY_MESSAGE = 1000,
};

struct entry {
	int kind;
	uint64_t moment;
	fabrt_peer_t peer;
	void *peer_data;
	uint64_t value;	  /* An event's value, or the first 8 bytes of a message. */
	uint64_t watched; /* In a target: the digest of its watched memory at that moment. */

	/* Events. */
	int status;
	int in_doubt;
	bool has_detail;
	void *op_arg;
	fabrt_request_t request; /* Of a call too. */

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
	struct entry entries[JOURNAL_CAPACITY];
};

/* Counts up, so that the entries and callbacks of one process can be put in order. */
uint64_t next_moment(void);

struct entry entry_of_event(fabrt_event_t event, const fabrt_result_t *result);
struct entry entry_of_message(const fabrt_message_t *message);

/* Aborts when the journal is full. */
void journal_add(struct journal *journal, const struct entry *entry);
size_t journal_count(const struct journal *journal, int kind);
/* All but the events of rails, which in some variants fail at any time. */
size_t journal_count_besides_rails(const struct journal *journal);
/* The entry of this kind that has `index` others before it, or NULL. */
const struct entry *journal_find(const struct journal *journal, int kind, size_t index);

#endif
