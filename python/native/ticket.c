#include "ticket.h"

#include <linux/futex.h>
#include <math.h>
#include <sys/syscall.h>

#include "arguments.h"
#include "clock.h"
#include "errors.h"

/* A signal may go to another thread, and _thread.interrupt_main sends none. */
#define SIGNAL_CHECK_SECONDS 0.1

enum state {
	PENDING,
	AWAITED, /* a thread may be asleep on the futex */
	DONE,
};

/* Something that happens when a ticket is done: exactly one of the last three fields is set. */
struct watch {
	struct letter letter;
	struct watch *next;
	struct mailbox *mailbox; /* gets the letter */
	PyObject *callback;
	struct ticket *follower; /* see ticket_fail_unconnected */
};

/* Ends the list of a ticket that takes no more watches. */
static struct watch closed;

PyTypeObject *ticket_type;

struct ticket *ticket_new(struct core *core, enum outcome outcome)
{
	struct ticket *ticket = (struct ticket *)PyType_GenericAlloc(ticket_type, 0);
	if (ticket) {
		ticket->core = retain(core);
		ticket->outcome = outcome;
		ticket->is_observed = outcome == OUTCOME_CONNECTED;
	}
	return ticket;
}

bool ticket_is_done(struct ticket *ticket)
{
	return atomic_load(&ticket->state) == DONE;
}

static const char *detail_of(const struct ticket *ticket)
{
	return ticket->data ? ticket->data : "there is no memory for the result";
}

static void log_unobserved_failure(struct ticket *ticket)
{
	char line[512];
	struct core *core = ticket->core;
	bool is_lost = ticket->status < 0 && ticket->status != -ECANCELED && !ticket->is_observed;
	if (!is_lost || core_is_inherited(core) || core->log.write_fd < 0)
		return;
	snprintf(line, sizeof line, "an operation's failure was never retrieved: %s",
		 detail_of(ticket));
	log_write(&core->log, LOG_OWN_ERROR, line);
}

static void ticket_dealloc(struct ticket *ticket)
{
	log_unobserved_failure(ticket);
	free(ticket->data);
	release(ticket->reply);
	release(ticket->loans);
	release(ticket->core);
	object_free(ticket);
}

/* ---- Ending ---- */

static void store_failure(struct ticket *ticket, int status, const char *detail)
{
	free(ticket->data);
	ticket->status = status;
	ticket->data = strdup(detail);
}

static void store_result(struct ticket *ticket, const fabrt_result_t *result)
{
	ticket->elapsed_ns = result->elapsed_ns;
	ticket->in_doubt = result->in_doubt;
	ticket->value = ticket->outcome == OUTCOME_BYTE_COUNT ? result->bytes : result->value;
	if (result->status < 0) {
		store_failure(ticket, result->status, result->detail);
	} else if (result->len > 0 && (ticket->data = malloc(result->len))) {
		ticket->len = result->len;
		memcpy(ticket->data, result->data, result->len);
	} else if (result->len > 0) {
		ticket->status = -ENOMEM;
		ticket->in_doubt = true;
	}
}

static void inherit_failure(struct ticket *follower, const struct ticket *connect)
{
	if (connect->status < 0)
		store_failure(follower, connect->status, detail_of(connect));
}

/* Returns the watches, oldest first. */
static struct watch *mark_done(struct ticket *ticket)
{
	if (atomic_exchange(&ticket->state, DONE) == AWAITED)
		syscall(SYS_futex, &ticket->state, FUTEX_WAKE_PRIVATE, INT_MAX);
	struct watch *oldest = NULL, *next;
	for (struct watch *at = atomic_exchange(&ticket->watches, &closed); at; at = next) {
		next = at->next;
		at->next = oldest;
		oldest = at;
	}
	return oldest;
}

static void run_callback(struct core *core, PyObject *callback)
{
	core_enter_python(core);
	core_finish_callback(core, callback, PyObject_CallNoArgs(callback));
	Py_DECREF(callback);
}

/* Runs on the dispatcher, with or without the GIL. */
static void finish(struct ticket *ticket)
{
	struct core *core = ticket->core;
	for (struct watch *watch = mark_done(ticket), *next; watch; watch = next) {
		next = watch->next;
		if (watch->mailbox) {
			core_post(core, watch->mailbox, &watch->letter);
			continue;
		}
		if (watch->follower) {
			inherit_failure(watch->follower, ticket);
			finish(watch->follower);
		} else {
			run_callback(core, watch->callback);
		}
		free(watch);
	}
	struct ticket *newest = atomic_load(&core->ended);
	do
		ticket->next_ended = newest;
	while (!atomic_compare_exchange_weak(&core->ended, &newest, ticket));
}

void ticket_end(void *ticket, const fabrt_result_t *result)
{
	store_result(ticket, result);
	finish(ticket);
}

static void return_loans(struct ticket *ticket)
{
	Py_CLEAR(ticket->loans);
}

void tickets_reap(struct core *core)
{
	if (!atomic_load(&core->ended))
		return;
	for (struct ticket *at = atomic_exchange(&core->ended, NULL), *next; at; at = next) {
		next = at->next_ended;
		return_loans(at);
		release(at);
	}
}

/* ---- Watching ---- */

/* Returns 1 if the ticket has taken a copy of @model, 0 if it is done, and -1 on failure. */
static int add_watch(struct ticket *ticket, struct watch model)
{
	if (core_is_inherited(ticket->core))
		return 0;
	struct watch *watch = malloc(sizeof *watch);
	if (!watch) {
		PyErr_NoMemory();
		return -1;
	}
	*watch = model;
	watch->next = atomic_load(&ticket->watches);
	while (watch->next != &closed)
		if (atomic_compare_exchange_weak(&ticket->watches, &watch->next, watch))
			return 1;
	free(watch);
	return 0;
}

bool ticket_fail_unconnected(struct ticket *ticket, struct ticket *connect)
{
	store_failure(ticket, -ENOTCONN, fabrt_error());
	int rc = connect ? add_watch(connect, (struct watch){.follower = ticket}) : 0;
	if (rc > 0) {
		retain(ticket); /* nothing can reap it before this thread releases the GIL */
	} else if (rc == 0) {
		if (connect)
			inherit_failure(ticket, connect);
		mark_done(ticket);
	}
	return rc >= 0;
}

/* The dispatcher would wait for itself. */
static bool check_may_wait(struct ticket *ticket)
{
	if (!core_on_dispatcher(ticket->core) || ticket_is_done(ticket))
		return true;
	return raise_failure(
		-EDEADLK,
		"a handler, listener or callback cannot wait for an operation of its own "
		"runtime: use `async def`, or hand the work to another thread",
		true);
}

static PyObject *ticket_post_when_done(PyObject *self, PyObject *args)
{
	PyObject *object;
	struct watch watch = {0};
	if (!PyArg_ParseTuple(args, "O!O&:post_when_done", mailbox_type, &object, convert_u64,
			      &watch.letter.token) ||
	    !check_may_wait((struct ticket *)self))
		return NULL;
	watch.mailbox = mailbox_of(object);
	int rc = add_watch((struct ticket *)self, watch);
	if (rc <= 0)
		mailbox_release(watch.mailbox);
	return rc < 0 ? NULL : PyBool_FromLong(rc);
}

static PyObject *ticket_call_when_done(PyObject *self, PyObject *callback)
{
	int rc = add_watch((struct ticket *)self, (struct watch){.callback = retain(callback)});
	if (rc <= 0)
		release(callback);
	return rc < 0 ? NULL : PyBool_FromLong(rc);
}

/* ---- Waiting ---- */

static void sleep_on(struct ticket *ticket, double seconds)
{
	uint32_t state = PENDING;
	struct timespec timeout = {.tv_nsec = (long)(seconds * 1e9)};
	if (atomic_compare_exchange_strong(&ticket->state, &state, AWAITED) || state == AWAITED)
		syscall(SYS_futex, &ticket->state, FUTEX_WAIT_PRIVATE, AWAITED, &timeout);
}

void ticket_await_callback(struct ticket *ticket)
{
	while (!ticket_is_done(ticket))
		sleep_on(ticket, SIGNAL_CHECK_SECONDS);
}

/* A ticket that is done has returned its memory by the time that Python code learns of it. In a
 * forked child, nothing will ever end a ticket. */
static bool is_over(struct ticket *ticket)
{
	if (!ticket_is_done(ticket))
		return core_is_inherited(ticket->core);
	return_loans(ticket);
	tickets_reap(ticket->core);
	return true;
}

static PyObject *ticket_done(PyObject *self, PyObject *Py_UNUSED(args))
{
	return PyBool_FromLong(is_over((struct ticket *)self));
}

static PyObject *ticket_wait(PyObject *self, PyObject *timeout)
{
	struct ticket *ticket = (struct ticket *)self;
	double seconds = timeout == Py_None ? INFINITY : PyFloat_AsDouble(timeout);
	if (PyErr_Occurred())
		return NULL;
	double deadline = clock_seconds() + seconds;
	while (!is_over(ticket)) {
		double left = deadline - clock_seconds();
		if (!(left > 0))
			return Py_NewRef(Py_False);
		if (!check_may_wait(ticket))
			return NULL;
		PyThreadState *thread = PyEval_SaveThread();
		sleep_on(ticket, left < SIGNAL_CHECK_SECONDS ? left : SIGNAL_CHECK_SECONDS);
		PyEval_RestoreThread(thread);
		if (PyErr_CheckSignals() < 0)
			return NULL;
	}
	return Py_NewRef(Py_True);
}

/* ---- The outcome ---- */

static PyObject *reply_of(struct ticket *ticket)
{
	if (!ticket->reply) {
		ticket->reply = PyBytes_FromStringAndSize(ticket->data, (Py_ssize_t)ticket->len);
		if (!ticket->reply)
			return NULL;
		free(ticket->data);
		ticket->data = NULL;
	}
	if (ticket->value != 0)
		return raise_reply((uint32_t)ticket->value, ticket->reply);
	return Py_NewRef(ticket->reply);
}

static PyObject *ticket_result(PyObject *self, PyObject *Py_UNUSED(args))
{
	struct ticket *ticket = (struct ticket *)self;
	if (!is_over(ticket))
		return raise_failure(-ETIMEDOUT, "the operation has not ended in time, and goes on",
				     true);
	if (!ticket_is_done(ticket))
		return raise_inherited();
	ticket->is_observed = true;
	if (ticket->status < 0)
		return raise_failure(ticket->status, detail_of(ticket), ticket->in_doubt);
	if (ticket->outcome == OUTCOME_REPLY)
		return reply_of(ticket);
	if (ticket->outcome == OUTCOME_VALUE || ticket->outcome == OUTCOME_BYTE_COUNT)
		return PyLong_FromUnsignedLongLong(ticket->value);
	return Py_NewRef(Py_None);
}

static PyObject *ticket_elapsed_ns(PyObject *self, PyObject *Py_UNUSED(args))
{
	struct ticket *ticket = (struct ticket *)self;
	return PyLong_FromUnsignedLongLong(ticket_is_done(ticket) ? ticket->elapsed_ns : 0);
}

static PyObject *ticket_peer_id(PyObject *self, PyObject *Py_UNUSED(args))
{
	return PyLong_FromUnsignedLongLong(((struct ticket *)self)->peer.id);
}

/* A runtime that is closing cancels everything itself. */
static PyObject *ticket_cancel(PyObject *self, PyObject *Py_UNUSED(args))
{
	struct ticket *ticket = (struct ticket *)self;
	struct core *core = ticket->core;
	return PyBool_FromLong(!core->is_closing && !ticket_is_done(ticket) &&
			       fabrt_cancel(core->rt, ticket->id) == 0);
}

static PyMethodDef methods[] = {
	{"done", ticket_done, METH_NOARGS, NULL},
	{"wait", ticket_wait, METH_O, NULL},
	{"result", ticket_result, METH_NOARGS, NULL},
	{"cancel", ticket_cancel, METH_NOARGS, NULL},
	{"elapsed_ns", ticket_elapsed_ns, METH_NOARGS, NULL},
	{"peer_id", ticket_peer_id, METH_NOARGS, NULL},
	{"post_when_done", ticket_post_when_done, METH_VARARGS, NULL},
	{"call_when_done", ticket_call_when_done, METH_O, NULL},
	{0},
};

static PyType_Slot slots[] = {
	{Py_tp_dealloc, ticket_dealloc},
	{Py_tp_methods, methods},
	{0},
};

PyType_Spec ticket_spec = {
	.name = "fabrt._native.Ticket",
	.basicsize = sizeof(struct ticket),
	.flags = SEALED_TYPE,
	.slots = slots,
};
