/* The dispatcher's loop, and the callbacks of libfabrt that run Python code. */
#include "arguments.h"
#include "clock.h"
#include "errors.h"
#include "methods.h"
#include "registration.h"
#include "ticket.h"

#include <poll.h>

enum {
	/* A thread that waits for an operation reaps it. The dispatcher takes the GIL for the
	 * others only this often. */
	REAP_DELAY_MS = 10,
	/* This many steps in a row without a callback mean that a large transfer is under way. */
	QUIET_STEPS = 8,
};

static void on_message(void *arg, const fabrt_message_t *message)
{
	struct core *core = arg;
	core_enter_python(core);
	PyObject *result = PyObject_CallFunction(
		core->on_message, "Iy#KKI", message->method, message->len ? message->data : "",
		(Py_ssize_t)message->len, (unsigned long long)message->peer.id,
		(unsigned long long)message->request.id, message->timeout_ms);
	core_finish_callback(core, core->on_message, result);
}

static void on_event(void *arg, fabrt_event_t event, const fabrt_result_t *details)
{
	struct core *core = arg;
	core_enter_python(core);
	PyObject *result = PyObject_CallFunction(
		core->on_event, "iKKKiyi", (int)event, (unsigned long long)details->peer.id,
		(unsigned long long)details->value, (unsigned long long)details->request.id,
		-details->status, details->detail ? details->detail : "", details->in_doubt);
	core_finish_callback(core, core->on_event, result);
}

static void deliver_log(struct core *core)
{
	core_enter_python(core);
	core_finish_callback(core, core->on_log, log_deliver(&core->log, core->on_log));
}

static void on_log_readable(void *core, const fabrt_result_t *result);

static void watch_log(struct core *core, fabrt_t *rt)
{
	fabrt_ready(rt, core->log.read_fd, POLLIN,
		    &(fabrt_op_t){.done = on_log_readable, .arg = core});
}

static void on_log_readable(void *core, const fabrt_result_t *result)
{
	deliver_log(core);
	watch_log(core, result->rt);
}

/* ---- The loop ---- */

static void reap(struct core *core)
{
	core_enter_python(core);
	tickets_reap(core);
	core_finish_callback(core, NULL, Py_NewRef(Py_None));
}

/* A step that waits saves each message a hand-over between threads, but the progress thread then
 * keeps waking up to check on the dispatcher. That would cost a large transfer a tenth of its rate,
 * so the dispatcher leaves those to the progress thread. */
static void step(fabrt_t *rt, int timeout_ms, unsigned *quiet_steps)
{
	if (*quiet_steps > QUIET_STEPS)
		poll(&(struct pollfd){.fd = fabrt_fd(rt), .events = POLLIN}, 1, timeout_ms);
	/* A step that does not wait hands the loop to the progress thread. */
	if (fabrt_step(rt, *quiet_steps >= QUIET_STEPS ? 0 : timeout_ms) > 0)
		*quiet_steps = 0;
	else if (*quiet_steps <= QUIET_STEPS)
		++*quiet_steps;
}

static void step_until_closing(struct core *core)
{
	double reap_at = INFINITY;
	unsigned quiet_steps = 0;
	while (!core->is_closing) {
		core_leave_python(core);
		step(core->rt, reap_at == INFINITY ? -1 : REAP_DELAY_MS, &quiet_steps);
		core_ring(core);
		if (!core->saved_thread || clock_seconds() >= reap_at)
			reap(core);
		if (!atomic_load(&core->ended))
			reap_at = INFINITY;
		else if (reap_at == INFINITY)
			reap_at = clock_seconds() + REAP_DELAY_MS / 1e3;
	}
}

static void close_runtime(struct core *core)
{
	core_leave_python(core);
	pthread_rwlock_wrlock(&core->slow_calls);
	pthread_rwlock_unlock(&core->slow_calls);
	/* A thread that has the GIL may still be using the runtime: see core_check. */
	core_enter_python(core);
	core_leave_python(core);
	fabrt_close(core->rt);
	core->rt = NULL;
	core_enter_python(core);
	tickets_reap(core);
	registrations_release(core);
	deliver_log(core);
	log_close(&core->log);
}

PyObject *core_dispatch(PyObject *self, PyObject *args)
{
	struct core *core = (struct core *)self;
	PyObject *handle_message, *handle_event, *handle_log;
	if (!PyArg_ParseTuple(args, "OOO:dispatch", &handle_message, &handle_event, &handle_log))
		return NULL;
	if (core_is_inherited(core))
		return raise_inherited();
	if (core->has_dispatcher || !core->rt)
		return raise_failure(-EBUSY, "a runtime has only one dispatcher", false);
	core->has_dispatcher = true;
	core->dispatcher = pthread_self();
	core->on_message = handle_message;
	core->on_event = handle_event;
	core->on_log = handle_log;
	watch_log(core, core->rt);
	step_until_closing(core);
	close_runtime(core);
	core->has_dispatcher = false;
	return Py_NewRef(Py_None);
}

PyObject *core_stop(PyObject *self, PyObject *Py_UNUSED(args))
{
	struct core *core = (struct core *)self;
	if (!atomic_exchange(&core->is_closing, true))
		fabrt_stop(core->rt);
	return Py_NewRef(Py_None);
}

/* ---- Choosing the callbacks ---- */

PyObject *core_serve(PyObject *self, PyObject *args)
{
	uint32_t method;
	int is_wanted;
	if (!PyArg_ParseTuple(args, "O&p:serve", convert_u32, &method, &is_wanted))
		return NULL;
	fabrt_t *rt = core_check((struct core *)self);
	return rt ? none_or_refusal(fabrt_serve(rt, method, is_wanted ? on_message : NULL, self))
		  : NULL;
}

/* Without a listener, a peer's write with a notification needs nothing of the dispatcher. */
PyObject *core_want_events(PyObject *self, PyObject *args)
{
	struct core *core = (struct core *)self;
	int is_wanted;
	if (!PyArg_ParseTuple(args, "p:want_events", &is_wanted))
		return NULL;
	fabrt_t *rt = core_check(core);
	if (!rt)
		return NULL;
	if (core->wants_events == is_wanted)
		return Py_NewRef(Py_None);
	int rc = (is_wanted ? fabrt_on_event : fabrt_off_event)(rt, on_event, core);
	if (rc == 0)
		core->wants_events = is_wanted;
	return none_or_refusal(rc);
}
