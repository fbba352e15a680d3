/* Listening, connecting, and the functions of a peer that carry no data. */
#include "arguments.h"
#include "errors.h"
#include "methods.h"
#include "submit.h"

PyObject *core_listen(PyObject *self, PyObject *args)
{
	const char *address;
	struct slow_call call;
	if (!PyArg_ParseTuple(args, "s:listen", &address))
		return NULL;
	fabrt_t *rt = slow_call_begin(&call, (struct core *)self);
	if (!rt)
		return NULL;
	int port = fabrt_listen(rt, address);
	slow_call_end(&call);
	return port < 0 ? raise_refusal(port) : PyLong_FromLong(port);
}

PyObject *core_unlisten(PyObject *self, PyObject *args)
{
	int port;
	if (!PyArg_ParseTuple(args, "i:unlisten", &port))
		return NULL;
	fabrt_t *rt = core_check((struct core *)self);
	return rt ? none_or_refusal(fabrt_unlisten(rt, port)) : NULL;
}

static int start_connect(const struct submission *submission, fabrt_t *rt, const fabrt_op_t *op)
{
	struct ticket *ticket = op->arg;
	return fabrt_connect(rt, submission->arg, &ticket->peer, op);
}

PyObject *core_connect(PyObject *self, PyObject *args)
{
	char *address;
	PyObject *options;
	if (!PyArg_ParseTuple(args, "sO!:connect", &address, &PyDict_Type, &options))
		return NULL;
	return submit(&(struct submission){start_connect, address, (struct core *)self,
					   .options = options, .outcome = OUTCOME_CONNECTED});
}

PyObject *core_disconnect(PyObject *self, PyObject *args)
{
	fabrt_peer_t peer;
	if (!PyArg_ParseTuple(args, "O&:disconnect", convert_u64, &peer.id))
		return NULL;
	fabrt_t *rt = core_check((struct core *)self);
	return rt ? none_or_refusal(fabrt_disconnect(rt, peer)) : NULL;
}

PyObject *core_set_paused(PyObject *self, PyObject *args)
{
	fabrt_peer_t peer;
	int is_paused;
	if (!PyArg_ParseTuple(args, "O&p:set_paused", convert_u64, &peer.id, &is_paused))
		return NULL;
	fabrt_t *rt = core_check((struct core *)self);
	return rt ? none_or_refusal((is_paused ? fabrt_peer_pause : fabrt_peer_resume)(rt, peer))
		  : NULL;
}

PyObject *core_watch(PyObject *self, PyObject *args)
{
	fabrt_peer_t peer;
	uint32_t timeout_ms;
	if (!PyArg_ParseTuple(args, "O&O&:watch", convert_u64, &peer.id, convert_timeout,
			      &timeout_ms))
		return NULL;
	fabrt_t *rt = core_check((struct core *)self);
	return rt ? none_or_refusal(fabrt_peer_watch(rt, peer, timeout_ms)) : NULL;
}

static PyObject *submit_to_peer(struct submission *submission, PyObject *args)
{
	if (!PyArg_ParseTuple(args, "O&O!", convert_target, &submission->target, &PyDict_Type,
			      &submission->options))
		return NULL;
	return submit(submission);
}

static int start_ping(const struct submission *submission, fabrt_t *rt, const fabrt_op_t *op)
{
	return fabrt_ping(rt, submission->target.peer, op);
}

PyObject *core_ping(PyObject *self, PyObject *args)
{
	return submit_to_peer(&(struct submission){start_ping, .core = (struct core *)self}, args);
}

static int start_flush(const struct submission *submission, fabrt_t *rt, const fabrt_op_t *op)
{
	return fabrt_flush(rt, submission->target.peer, op);
}

PyObject *core_flush(PyObject *self, PyObject *args)
{
	return submit_to_peer(&(struct submission){start_flush, .core = (struct core *)self}, args);
}

static int start_drain(const struct submission *Py_UNUSED(submission), fabrt_t *rt,
		       const fabrt_op_t *op)
{
	return fabrt_drain(rt, op);
}

PyObject *core_drain(PyObject *self, PyObject *args)
{
	struct submission submission = {start_drain, .core = (struct core *)self};
	if (!PyArg_ParseTuple(args, "O!:drain", &PyDict_Type, &submission.options))
		return NULL;
	return submit(&submission);
}
