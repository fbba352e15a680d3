#include "submit.h"

#include "arguments.h"
#include "errors.h"

int convert_target(PyObject *object, void *result)
{
	struct target *target = result;
	if (!Py_IS_TYPE(object, ticket_type) ||
	    ((struct ticket *)object)->outcome != OUTCOME_CONNECTED)
		return convert_u64(object, &target->peer.id);
	target->connect = (struct ticket *)object;
	target->peer = target->connect->peer;
	return true;
}

/* ---- Options ---- */

struct options {
	fabrt_op_t op;
	struct ticket *after; /* with a reference */
};

static bool is_named(PyObject *name, const char *text)
{
	return PyUnicode_Check(name) && PyUnicode_CompareWithASCIIString(name, text) == 0;
}

static bool read_after(struct options *options, PyObject *operation)
{
	if (operation == Py_None)
		return true;
	PyObject *ticket = PyObject_GetAttrString(operation, "_ticket");
	if (ticket && Py_IS_TYPE(ticket, ticket_type) && !options->after) {
		options->after = (struct ticket *)ticket;
		return true;
	}
	Py_XDECREF(ticket);
	PyErr_Clear();
	PyErr_Format(PyExc_TypeError, "`after` must be an Operation, not %R", Py_TYPE(operation));
	return false;
}

static bool read_option(struct options *options, PyObject *name, PyObject *value)
{
	static const struct {
		const char *name;
		uint32_t flag;
	} flags[] = {
		{"fence", FABRT_FENCE},
		{"hard_timeout", FABRT_HARD_TIMEOUT},
		{"high_pps", FABRT_HIGH_PPS},
		{"wait_for_ready", FABRT_WAIT_FOR_READY},
	};
	if (is_named(name, "timeout"))
		return convert_timeout(value, &options->op.timeout_ms);
	if (is_named(name, "after"))
		return read_after(options, value);
	if (is_named(name, "notify")) {
		options->op.flags |= value == Py_None ? 0 : FABRT_NOTIFY;
		return value == Py_None || convert_u64(value, &options->op.notify);
	}
	for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
		if (!is_named(name, flags[i].name))
			continue;
		int is_set = PyObject_IsTrue(value);
		options->op.flags |= is_set > 0 ? flags[i].flag : 0;
		return is_set >= 0;
	}
	PyErr_Format(PyExc_TypeError, "unexpected keyword argument %R", name);
	return false;
}

static bool read_options(struct options *options, const struct submission *submission)
{
	PyObject *name, *value;
	bool ok = true;
	for (Py_ssize_t at = 0;
	     ok && submission->options && PyDict_Next(submission->options, &at, &name, &value);) {
		ok = read_option(options, retain(name), retain(value));
		release(name);
		release(value);
	}
	if (ok && (options->op.flags & FABRT_NOTIFY) && !submission->is_write) {
		PyErr_SetString(PyExc_ValueError,
				"only a write takes `notify`: use send(..., after=operation)");
		return false;
	}
	struct ticket *connect = submission->target.connect;
	if (ok && ((options->after && options->after->core != submission->core) ||
		   (connect && connect->core != submission->core))) {
		PyErr_SetString(PyExc_ValueError, "the operation belongs to another runtime");
		return false;
	}
	return ok;
}

/* ---- Chains ---- */

static void ignore_result(void *Py_UNUSED(arg), const fabrt_result_t *Py_UNUSED(result))
{
}

/* A cancelled timer stands for a predecessor that has failed and is gone. So libfabrt treats the
 * operation as it does any whose predecessor fails, and for example sends its notification. */
static int start_after_failure(const struct submission *submission, fabrt_t *rt, fabrt_op_t *op)
{
	int rc = fabrt_after(rt, UINT64_MAX,
			     &(fabrt_op_t){.done = ignore_result, .ticket = &op->after});
	if (rc < 0)
		return rc;
	rc = submission->start(submission, rt, op);
	fabrt_cancel(rt, op->after);
	return rc;
}

static int start_after(const struct submission *submission, fabrt_t *rt, fabrt_op_t *op,
		       struct ticket *after)
{
	if (after->id.id && !ticket_is_done(after)) {
		op->after = after->id;
		int rc = submission->start(submission, rt, op);
		if (rc != -ENOENT)
			return rc;
		/* No other handle can be stale, so the dispatcher is storing the outcome now. */
		ticket_await_callback(after);
		op->after = (fabrt_ticket_t){0};
	}
	if (after->id.id && after->status == 0)
		return submission->start(submission, rt, op);
	return start_after_failure(submission, rt, op);
}

/* ---- Submitting ---- */

static bool start(const struct submission *submission, struct options *options,
		  struct ticket *ticket)
{
	fabrt_t *rt = core_check(submission->core);
	fabrt_op_t *op = &options->op;
	if (!rt)
		return false;
	op->done = ticket_end;
	op->arg = ticket;
	op->ticket = &ticket->id;
	/* Otherwise a fence or flush would miss a failure whose callback had happened to run. */
	op->flags |= submission->target.peer.id ? FABRT_STICKY_FAILURE : 0;
	int rc = options->after ? start_after(submission, rt, op, options->after)
				: submission->start(submission, rt, op);
	if (rc == -ENOTCONN)
		return ticket_fail_unconnected(ticket, submission->target.connect);
	if (rc < 0)
		return raise_refusal(rc);
	/* The ticket may have ended already, but nothing can reap it without the GIL. */
	ticket->loans = retain(submission->loans);
	retain(ticket);
	return true;
}

PyObject *submit(const struct submission *submission)
{
	struct options options = {0};
	struct ticket *ticket = NULL;
	if (read_options(&options, submission))
		ticket = ticket_new(submission->core, submission->outcome);
	if (ticket && !start(submission, &options, ticket)) {
		release(ticket);
		ticket = NULL;
	}
	release(options.after);
	return (PyObject *)ticket;
}
