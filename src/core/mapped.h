/* The task that carries out a peer's operations on mapped memory. */
#ifndef FABRT_CORE_MAPPED_H
#define FABRT_CORE_MAPPED_H

#include "runtime/loop.h"

/* Runs peer->sharing.task. */
void mapped_task(struct task *task);

#endif
