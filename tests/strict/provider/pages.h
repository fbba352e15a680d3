/* The host pages that the registrations of a process have pinned. */
#pragma once

#include "knobs.h"

struct pages;

/* Returns 0 or the error of the registration. */
int pages_pin(const struct knobs *knobs, void *base, size_t len, struct pages **made);
void pages_unpin(struct pages *pages);
/* After an unmap, a real NIC would keep using the old pages, which the client no longer sees. */
bool pages_were_unmapped(const struct pages *pages);
