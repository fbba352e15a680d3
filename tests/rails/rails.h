/* Includes everything that a scenario of several rails needs. */
#ifndef TESTS_RAILS_H
#define TESTS_RAILS_H

#include "harness.h"

#include "events.h"
#include "log.h"
#include "pages.h"
#include "rig.h"
#include "scatter.h"
#include "traffic.h"

enum {
	/* How long to wait to show that something does not happen. */
	QUIET_MS = 100,
};

#endif
