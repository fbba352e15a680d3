/* Timers, and waits for an fd. */
#include "arguments.h"
#include "methods.h"
#include "submit.h"

static int start_sleep(const struct submission *submission, fabrt_t *rt, const fabrt_op_t *op)
{
	return fabrt_after(rt, *(const uint64_t *)submission->arg, op);
}

PyObject *core_sleep(PyObject *self, PyObject *args)
{
	uint64_t microseconds;
	if (!PyArg_ParseTuple(args, "O&:sleep", convert_u64, &microseconds))
		return NULL;
	return submit(
		&(struct submission){start_sleep, &microseconds, .core = (struct core *)self});
}

struct readiness {
	int fd;
	short events;
};

static int start_ready(const struct submission *submission, fabrt_t *rt, const fabrt_op_t *op)
{
	const struct readiness *wanted = submission->arg;
	return fabrt_ready(rt, wanted->fd, wanted->events, op);
}

/* The ticket holds an object that keeps the fd open. */
PyObject *core_ready(PyObject *self, PyObject *args)
{
	struct readiness wanted;
	struct submission submission = {start_ready, &wanted, (struct core *)self,
					.outcome = OUTCOME_VALUE};
	if (!PyArg_ParseTuple(args, "ihOO!:ready", &wanted.fd, &wanted.events, &submission.loans,
			      &PyDict_Type, &submission.options))
		return NULL;
	return submit(&submission);
}
