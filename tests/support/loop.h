/* The runtimes of the test's own process, and turning their loops. */
#ifndef TESTS_LOOP_H
#define TESTS_LOOP_H

#include <fabrt/fabrt.h>

#include "check.h"
#include "journal.h"

enum {
	/* The limit on every wait: far more than any wait needs on a slow, busy machine. */
	WAIT_TIMEOUT_MS = 30000,
};

/* Opens a runtime that serves METHOD_ECHO and keeps a journal of its events. The functions below
 * turn its loop, and the end of the scenario closes it. Environment variables override
 * `settings`. */
fabrt_t *runtime_open(const char *settings);
/* For a runtime that gets more events than a journal holds. */
fabrt_t *runtime_open_without_journal(const char *settings);
/* Call this first in a scenario that needs its own runtimes to do nothing between steps. They then
 * ignore a variant's progress=thread, which still applies to the targets. */
void progress_only_in_steps(void);
void runtime_close(fabrt_t *rt);
void runtimes_close_all(void);

/* The journal is valid until the scenario ends, even if the runtime is closed earlier. */
struct journal *events_of(const fabrt_t *rt);

/* Fails the test if there is no such counter. A name with a * gives the sum of all that match. */
uint64_t counter(fabrt_t *rt, const char *name);

/* Whether the suite runs with this setting, as in variant_is("FABRT_RMA", "native"). */
bool variant_is(const char *variable, const char *value);

uint64_t now_us(void);
uint64_t now_ms(void);

/* Runs one turn of every runtime's loop. Blocks for the whole timeout_ms only if there is one
 * runtime. */
void turn(int timeout_ms);

/* Turns for a fixed time, to show that something does not happen. To wait for something that must
 * happen, use turn_until. */
void turn_for_ms(unsigned duration_ms);

/* Polls, since the condition may depend on another process. */
#define turn_until(condition)                                                                      \
	do {                                                                                       \
		uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;                                 \
		while (!(condition))                                                               \
			turn_before(SOURCE_LINE(condition), deadline_ms, 1);                       \
	} while (0)

/* Runs one turn, and fails the test if the deadline has passed by then. */
void turn_before(struct source_line where, uint64_t deadline_ms, int timeout_ms);

/* Turns until journal_find finds the item, and returns the item. */
#define await_item(journal, kind, index) await_item_at(SOURCE_LINE(kind), journal, kind, index)
const struct journal_item *await_item_at(struct source_line where, const struct journal *journal,
					 int kind, size_t index);

#endif
