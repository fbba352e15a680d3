/* The state of one runtime, and who may use it when.
 *
 * Each runtime has a *dispatcher*: a Python thread that steps it, and at the end closes it. The
 * dispatcher holds the GIL only to run Python code, so operations end without the GIL. */
#ifndef FABRT_NATIVE_CORE_H
#define FABRT_NATIVE_CORE_H

#include <pthread.h>

#include "log.h"
#include "mailbox.h"

struct core {
	PyObject ob_base;
	_Atomic(fabrt_t *) rt; /* NULL once closed */
	unsigned fork_generation;
	atomic_bool is_closing;
	/* Read-locked during a call of libfabrt without the GIL. The close waits for those. */
	pthread_rwlock_t slow_calls;
	struct log log;
	bool wants_events;
	/* The open regions, each with a reference. libfabrt finds the plain ones by their address.
	 * The others are in device memory or in the second mapping of an allocation. */
	struct registration *plain_regions, *located_regions;
	/* Tickets that have ended but still hold their references, which only the GIL can drop. */
	_Atomic(struct ticket *) ended;

	bool has_dispatcher;
	pthread_t dispatcher;
	/* Only the dispatcher uses the remaining fields. */
	PyThreadState *saved_thread; /* NULL while it holds the GIL */
	struct mailbox *unrung;	     /* has new letters; one ring serves all those of a step */
	PyObject *on_message, *on_event, *on_log;
};

extern PyTypeObject *core_type;

bool core_watch_forks(void);
PyObject *core_construct(PyTypeObject *type, PyObject *args, PyObject *keywords);
void core_dealloc(struct core *core);

/* Whether the runtime belongs to the parent of this forked process. */
bool core_is_inherited(const struct core *core);
bool core_on_dispatcher(const struct core *core);
PyObject *raise_inherited(void);

/* Returns the runtime, which then stays open until this thread releases the GIL or runs Python
 * code. Raises an exception if it returns NULL. */
fabrt_t *core_check(struct core *core);

/* Like core_check, but releases the GIL. The runtime stays open until slow_call_end. */
struct slow_call {
	struct core *core;
	PyThreadState *thread;
};
fabrt_t *slow_call_begin(struct slow_call *call, struct core *core);
/* Takes the GIL. The runtime stays open until this thread next releases it or runs Python code. */
void slow_call_end(struct slow_call *call);

/* ---- For the dispatcher ---- */

/* Takes the GIL, and keeps it until core_leave_python. To take it for each callback would cost a
 * whole switch interval each time, if another thread is busy. */
void core_enter_python(struct core *core);
void core_leave_python(struct core *core);
/* Ends a call of the Python function @callback, and consumes its @result. */
void core_finish_callback(struct core *core, PyObject *callback, PyObject *result);

/* Consumes a reference to @mailbox. The bell rings by the next core_ring or core_enter_python. */
void core_post(struct core *core, struct mailbox *mailbox, struct letter *letter);
void core_ring(struct core *core);

#endif
