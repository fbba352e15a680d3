/* The runtimes of the test's own process, and turning their loops. */
#ifndef TESTS_LOOP_H
#define TESTS_LOOP_H

#include <fabrt/fabrt.h>

#include "check.h"
#include "journal.h"

enum {
	/* How long anything may take: far more than it needs on a slow, busy machine. */
	PATIENCE_MS = 30000,
};

/* Opens a runtime that serves METHOD_ECHO, keeps a journal of its events, is turned by the
 * functions below and is closed at the end of the scenario. The environment beats `settings`. */
fabrt_t *runtime_open(const char *settings);
/* For one that has more events than a journal holds. */
fabrt_t *runtime_open_without_journal(const char *settings);
void runtime_close(fabrt_t *rt);
void runtimes_close_all(void);

/* Lasts to the end of the scenario, even if the runtime does not. */
struct journal *events_of(const fabrt_t *rt);

/* Fails the test if there is no such counter. A name with a * gives the sum of all that match. */
uint64_t counter(fabrt_t *rt, const char *name);

/* Whether the suite runs with this setting, as in variant_is("FABRT_RMA", "native"). */
bool variant_is(const char *variable, const char *value);

uint64_t now_us(void);
uint64_t now_ms(void);

/* One turn of every runtime. Only a lone runtime waits for as long as timeout_ms. */
void turn(int timeout_ms);

/* Gives what must not happen the time to happen. Never a way to wait for what must. */
void turn_for_ms(unsigned duration_ms);

/* Polls, since the condition may depend on another process. */
#define turn_until(condition)                                                                      \
	do {                                                                                       \
		uint64_t deadline_ms = now_ms() + PATIENCE_MS;                                     \
		while (!(condition))                                                               \
			turn_before(PLACE(condition), deadline_ms, 1);                             \
	} while (0)

/* Turns, or fails the test if the deadline has passed by the end of the turn. */
void turn_before(struct place place, uint64_t deadline_ms, int timeout_ms);

/* Turns until the journal has the entry that journal_find describes. */
#define await_entry(journal, kind, index) await_entry_at(PLACE(kind), journal, kind, index)
const struct entry *await_entry_at(struct place place, const struct journal *journal, int kind,
				   size_t index);

#endif
