#include "errors.h"

static PyObject *make_exception, *reply_error;

bool errors_init(void)
{
	PyObject *errors = PyImport_ImportModule("fabrt._errors");
	make_exception = errors ? PyObject_GetAttrString(errors, "exception_to_raise") : NULL;
	reply_error = make_exception ? PyObject_GetAttrString(errors, "ReplyError") : NULL;
	Py_XDECREF(errors);
	return reply_error != NULL;
}

static PyObject *raise_new(PyObject *exception)
{
	if (exception)
		PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
	Py_XDECREF(exception);
	return NULL;
}

PyObject *raise_failure(int status, const char *detail, bool in_doubt)
{
	return raise_new(PyObject_CallFunction(make_exception, "iyi", -status, detail, in_doubt));
}

PyObject *raise_reply(uint32_t code, PyObject *data)
{
	return raise_new(PyObject_CallFunction(reply_error, "IO", code, data));
}

PyObject *raise_refusal(int status)
{
	return raise_failure(status, fabrt_error(), false);
}

PyObject *none_or_refusal(int status)
{
	return status < 0 ? raise_refusal(status) : Py_NewRef(Py_None);
}
