#include "arguments.h"

static bool convert_up_to(PyObject *object, uint64_t max, uint64_t *number)
{
	PyObject *integer = PyNumber_Index(object);
	if (!integer)
		return false;
	*number = PyLong_AsUnsignedLongLong(integer);
	bool fits = *number <= max && !(*number == UINT64_MAX && PyErr_Occurred());
	if (!fits) {
		PyErr_Clear();
		PyErr_Format(PyExc_ValueError, "%R is out of range: it must be from 0 to %llu",
			     integer, (unsigned long long)max);
	}
	Py_DECREF(integer);
	return fits;
}

int convert_u32(PyObject *object, void *number)
{
	uint64_t wide;
	if (!convert_up_to(object, UINT32_MAX, &wide))
		return false;
	*(uint32_t *)number = (uint32_t)wide;
	return true;
}

int convert_u64(PyObject *object, void *number)
{
	return convert_up_to(object, UINT64_MAX, number);
}

int convert_key(PyObject *object, void *key)
{
	if (!PyBytes_Check(object) || PyBytes_Size(object) != sizeof(fabrt_key_t)) {
		PyErr_Format(PyExc_TypeError, "a key must be a fabrt.Key, not %R", Py_TYPE(object));
		return false;
	}
	*(const fabrt_key_t **)key = (const fabrt_key_t *)PyBytes_AsString(object);
	return true;
}

int convert_timeout(PyObject *object, void *timeout_ms)
{
	uint32_t *result = timeout_ms;
	*result = 0;
	if (object == Py_None)
		return true;
	double ms = PyFloat_AsDouble(object) * 1000;
	if (PyErr_Occurred())
		return false;
	if (!(ms >= 0)) {
		PyErr_Format(PyExc_ValueError, "a timeout must be 0 or more, not %R", object);
		return false;
	}
	/* libfabrt's timeouts end after 49 days. Anything longer is as good as none. */
	if (ms < UINT32_MAX)
		*result = (uint32_t)ms + ((uint32_t)ms < ms || ms == 0);
	return true;
}
