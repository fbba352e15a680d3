/* The runtime's event listeners. */
#ifndef FABRT_RUNTIME_EVENTS_H
#define FABRT_RUNTIME_EVENTS_H

#include "runtime/loop.h"

int events_listen(struct loop *loop, fabrt_event_fn fn, void *arg);
int events_unlisten(struct loop *loop, fabrt_event_fn fn, void *arg);
void events_clear(struct loop *loop);

/* Runs the listeners, so only where a callback may run. Fills in result->rt. */
void events_emit(struct loop *loop, fabrt_event_t event, fabrt_result_t *result);

#endif
