/* The pair under the strict provider, with a control block (struct strict_board) for each side; and
 * the counters of rails. */
#ifndef TESTS_RAILS_RIG_H
#define TESTS_RAILS_RIG_H

#include "../strict/strict.h"
#include "harness.h"

#define PAGE (4 * KIB)
#define LIST(...) ((struct rail_list){LENGTH(((uint32_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* The NICs of this process's runtime, and those of the target. */
extern struct strict_nic *local_nic, *remote_nic;

/* The sum of a counter over one side's NICs. */
#define total(nics, field) total_at(nics, offsetof(struct strict_nic, field))
uint64_t total_at(const struct strict_nic *nics, size_t offset);

/* Call this before a process's first runtime. The default profile is STRICT_PROFILE, or efa. */
void use_profile(const char *name);
const char *profile(void);
bool profile_is(const char *name);
/* Sets a variable of the strict provider, for the runtimes and targets that start later. */
void set_knob(const char *name, unsigned value);
/* Queues as deep as a real NIC's, and no post refused at random. */
void use_roomy_queues(void);

/* Gives the next runtime or target this many NICs, and its own control block. */
struct strict_nic *nics_new(unsigned count);
/* Returns the settings, preceded by provider= for the current profile. */
const char *on_profile(const char *settings);

void rig_prepare(unsigned local_nics, const char *settings, unsigned remote_nics,
		 const char *target_settings);
/* Also connects the two. */
void rig_open(unsigned local_nics, unsigned remote_nics, const char *settings);
/* Connects pair.rt to another target, which replaces the first target in `pair`. */
void rig_add_target(unsigned remote_nics, const char *settings);

unsigned count_rails(fabrt_t *rt);
uint64_t rail_counter(unsigned rail, const char *name);
/* A pattern in a region of the pair's runtime. */
uint8_t *registered_pattern(size_t len, uint64_t seed);
/* Links come up as they are needed. This writes until each of the runtime's rails has had a stripe,
 * and leaves the target's memory zero. */
void warm_up(void);
/* Writes LARGE bytes to the target, and reads them back. */
void assert_moves_data(void);

#endif
