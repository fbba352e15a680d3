#include "core.h"

#include "errors.h"

PyTypeObject *core_type;
static unsigned fork_generation;

static void on_fork_in_child(void)
{
	fork_generation++;
}

bool core_watch_forks(void)
{
	return pthread_atfork(NULL, NULL, on_fork_in_child) == 0 || PyErr_NoMemory();
}

static bool open_runtime(struct core *core, const char *options)
{
	core->fork_generation = fork_generation;
	pthread_rwlock_init(&core->slow_calls, NULL);
	int rc = log_open(&core->log);
	if (rc < 0)
		return raise_failure(rc, "cannot create a pipe for the log", false);
	PyThreadState *thread = PyEval_SaveThread();
	fabrt_t *rt;
	rc = fabrt_open_with_log(&rt, options, log_write, &core->log);
	core->rt = rt;
	PyEval_RestoreThread(thread);
	return rc == 0 || raise_refusal(rc);
}

PyObject *core_construct(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
	const char *options;
	if (!PyArg_ParseTuple(args, "y:Core", &options))
		return NULL;
	/* The last pair overrides earlier ones. Only this mode is safe for several threads. */
	PyObject *all_options = PyBytes_FromFormat("%s progress=thread", options);
	struct core *core = all_options ? (struct core *)PyType_GenericAlloc(type, 0) : NULL;
	bool is_open = core && open_runtime(core, PyBytes_AsString(all_options));
	release(all_options);
	if (is_open)
		return (PyObject *)core;
	release(core);
	return NULL;
}

/* Each ticket and region holds a reference. So if the runtime is still open, it has neither, and
 * it never had a dispatcher. */
void core_dealloc(struct core *core)
{
	fabrt_close(core->rt);
	log_close(&core->log);
	object_free(core);
}

bool core_is_inherited(const struct core *core)
{
	return core->fork_generation != fork_generation;
}

bool core_on_dispatcher(const struct core *core)
{
	return core->has_dispatcher && pthread_equal(core->dispatcher, pthread_self());
}

PyObject *raise_inherited(void)
{
	return raise_failure(-ESHUTDOWN, "the runtime belongs to the parent of this forked process",
			     false);
}

/* The callbacks inside fabrt_close may still use the runtime, which refuses new work itself. */
fabrt_t *core_check(struct core *core)
{
	if (core_is_inherited(core))
		raise_inherited();
	else if (!core->rt || (core->is_closing && !core_on_dispatcher(core)))
		raise_failure(-ESHUTDOWN, "the runtime is closed", false);
	else
		return core->rt;
	return NULL;
}

fabrt_t *slow_call_begin(struct slow_call *call, struct core *core)
{
	fabrt_t *rt = core_check(core);
	if (!rt)
		return NULL;
	pthread_rwlock_rdlock(&core->slow_calls);
	*call = (struct slow_call){core, PyEval_SaveThread()};
	return rt;
}

void slow_call_end(struct slow_call *call)
{
	PyEval_RestoreThread(call->thread);
	pthread_rwlock_unlock(&call->core->slow_calls);
}

/* ---- For the dispatcher ---- */

void core_ring(struct core *core)
{
	if (!core->unrung)
		return;
	mailbox_ring(core->unrung);
	mailbox_release(core->unrung);
	core->unrung = NULL;
}

void core_post(struct core *core, struct mailbox *mailbox, struct letter *letter)
{
	if (!mailbox_post(mailbox, letter)) {
		mailbox_release(mailbox);
		return;
	}
	core_ring(core);
	core->unrung = mailbox;
}

void core_enter_python(struct core *core)
{
	core_ring(core);
	if (core->saved_thread)
		PyEval_RestoreThread(core->saved_thread);
	core->saved_thread = NULL;
}

void core_leave_python(struct core *core)
{
	if (!core->saved_thread)
		core->saved_thread = PyEval_SaveThread();
}

void core_finish_callback(struct core *core, PyObject *callback, PyObject *result)
{
	if (!result)
		PyErr_WriteUnraisable(callback);
	Py_XDECREF(result);
	/* The callback has forked. The child's only thread has nothing to return to. */
	if (core_is_inherited(core))
		_exit(EXIT_SUCCESS);
}
