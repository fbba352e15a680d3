/* Lists of pages, as a cache would send them. */
#ifndef TESTS_RAILS_PAGES_H
#define TESTS_RAILS_PAGES_H

#include "harness.h"

/* Segments from one local region to every second page of the target's memory, so that none can be
 * merged. */
fabrt_segment_t *pages_new(size_t count);
void assert_pages_landed(const fabrt_segment_t *pages, size_t count);

#endif
