/* Sends, calls and replies. libfabrt copies their data, so they borrow nothing. */
#include "arguments.h"
#include "errors.h"
#include "methods.h"
#include "submit.h"

struct message {
	uint32_t method;
	Py_buffer data;
};

static int start_message(const struct submission *submission, fabrt_t *rt, const fabrt_op_t *op)
{
	const struct message *message = submission->arg;
	return (submission->outcome == OUTCOME_REPLY ? fabrt_call : fabrt_send)(
		rt, submission->target.peer, message->method, message->data.buf,
		(size_t)message->data.len, op);
}

static PyObject *submit_message(PyObject *self, PyObject *args, enum outcome outcome)
{
	struct message message;
	struct submission submission = {start_message, &message, (struct core *)self,
					.outcome = outcome};
	if (!PyArg_ParseTuple(args, "O&O&y*O!", convert_target, &submission.target, convert_u32,
			      &message.method, &message.data, &PyDict_Type, &submission.options))
		return NULL;
	PyObject *ticket = submit(&submission);
	PyBuffer_Release(&message.data);
	return ticket;
}

PyObject *core_send(PyObject *self, PyObject *args)
{
	return submit_message(self, args, OUTCOME_NONE);
}

PyObject *core_call(PyObject *self, PyObject *args)
{
	return submit_message(self, args, OUTCOME_REPLY);
}

PyObject *core_reply(PyObject *self, PyObject *args)
{
	fabrt_request_t request;
	uint32_t code;
	Py_buffer data;
	if (!PyArg_ParseTuple(args, "O&O&y*:reply", convert_u64, &request.id, convert_u32, &code,
			      &data))
		return NULL;
	fabrt_t *rt = core_check((struct core *)self);
	PyObject *result =
		rt ? none_or_refusal(fabrt_reply(rt, request, code, data.buf, (size_t)data.len))
		   : NULL;
	PyBuffer_Release(&data);
	return result;
}
