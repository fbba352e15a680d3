/* Memory that lasts for one run, so that nothing in the simulation itself can dangle. */
#ifndef SIM_CORE_ARENA_H
#define SIM_CORE_ARENA_H

#include "runtime/base.h"

#define ARENA_SIZE (1024 * MIB)

void arena_reset(void);
/* Zeroed. */
void *arena_new(size_t size);
void *arena_copy(const void *from, size_t len);
/* Whether @address is in the ARENA_SIZE bytes that follow the arena, which the CPU cannot access.
 */
bool arena_is_in_reserved(const void *address);

/* Memory that the library must not touch holds this byte, and no other memory that it is given
 * does. AddressSanitizer, if it is there, guards such memory too. */
enum {
	POISON = 0xdd
};

/* Aligned to 8, and checked by arena_audit. */
uint8_t *arena_new_poisoned(size_t len);
/* Ranges that are poisoned and cured apart must not share an aligned word. */
void arena_poison(uint8_t *bytes, size_t len);
/* Fails the run if the poison has been disturbed. */
void arena_unpoison(uint8_t *bytes, size_t len);
/* At the end of a run, when all that was cured has been poisoned again. */
void arena_audit(void);

bool bytes_all_are(const uint8_t *bytes, size_t len, uint8_t value);

#endif
