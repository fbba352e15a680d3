/* Each runtime's event callback, and the checks on each event. */
#ifndef SIM_MODEL_EVENTS_H
#define SIM_MODEL_EVENTS_H

#include <fabrt/fabrt.h>

/* @arg is the node. */
void events_handle(void *arg, fabrt_event_t event, const fabrt_result_t *result);

#endif
