/* Memory that lasts for one run, so that no pointer within the simulation can dangle. */
#ifndef SIM_CORE_ARENA_H
#define SIM_CORE_ARENA_H

#include "runtime/base.h"

#define ARENA_SIZE (1024 * MIB)

void arena_reset(void);
/* Returns zeroed memory. */
void *arena_new(size_t size);
void *arena_copy(const void *from, size_t len);
/* Whether @address is in the ARENA_SIZE bytes that follow the arena, which the CPU cannot access.
 */
bool arena_is_in_reserved(const void *address);

/* Memory that the library must not touch is filled with this byte. No other memory that the library
 * is given contains it. AddressSanitizer, if present, also guards poisoned memory. */
enum {
	POISON = 0xdd
};

/* The result is aligned to 8, and arena_audit checks it. */
uint8_t *arena_new_poisoned(size_t len);
/* Two ranges that are poisoned at different times must not share an aligned 8-byte word. */
void arena_poison(uint8_t *bytes, size_t len);
/* Fails the run if a poisoned byte has changed. */
void arena_unpoison(uint8_t *bytes, size_t len);
/* Checks all poisoned memory. Call this at the end of a run, when every buffer is poisoned
 * again. */
void arena_audit(void);

bool bytes_all_are(const uint8_t *bytes, size_t len, uint8_t value);

#endif
