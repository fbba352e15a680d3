/* The methods of Core, which module.c lists. fabrt/_native.pyi has their signatures. */
#ifndef FABRT_NATIVE_METHODS_H
#define FABRT_NATIVE_METHODS_H

#include "native.h"

typedef PyObject *method_fn(PyObject *self, PyObject *args);

/* dispatcher.c */
method_fn core_dispatch, core_stop, core_serve, core_want_events;
/* messages.c */
method_fn core_send, core_call, core_reply;
/* transfers.c */
method_fn core_vector, core_strided, core_atomic;
/* peers.c */
method_fn core_listen, core_unlisten, core_connect, core_disconnect, core_set_paused, core_watch,
	core_ping, core_flush, core_drain;
/* waits.c */
method_fn core_sleep, core_ready;
/* reports.c. The last two are functions of the module. */
method_fn core_stats, core_peers, core_peer_stats, core_peer_address, core_describe, core_topology,
	report_topology_of, report_survey;

#endif
