/* Includes everything that a scenario needs. */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <errno.h>
#include <fabrt/fabrt.h>
#include <string.h>

#include "bytes.h"
#include "check.h"
#include "journal.h"
#include "loop.h"
#include "outcome.h"
#include "pair.h"
#include "program.h"
#include "protocol.h"
#include "scenario.h"
#include "system.h"
#include "target.h"
#include "variant.h"

/* With rma=auto, a SMALL transfer is emulated. A LARGE transfer is native and has several
 * pieces. */
#define SMALL ((size_t)200)
#define LARGE (3 * MIB + 200)

#endif
