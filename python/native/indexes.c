#include "indexes.h"

#include "arguments.h"

static bool allocate(struct indexes *indexes, Py_ssize_t count)
{
	indexes->count = (size_t)count;
	indexes->values = PyMem_New(uint32_t, count);
	return indexes->values || PyErr_NoMemory();
}

static bool copy_sequence(struct indexes *indexes, PyObject *source)
{
	/* An item's __index__ could change a list. */
	PyObject *items = PySequence_Tuple(source);
	bool ok = items && allocate(indexes, PyTuple_Size(items));
	for (size_t i = 0; ok && i < indexes->count; i++) {
		PyObject *item = PyTuple_GetItem(items, (Py_ssize_t)i);
		if (PyBool_Check(item))
			PyErr_SetString(PyExc_TypeError, "indexes must be integers, not a mask");
		ok = !PyBool_Check(item) && convert_u32(item, &indexes->values[i]);
	}
	Py_XDECREF(items);
	return ok;
}

/* Copies integers of the two widths that index arrays usually have. Returns false for any other
 * buffer, and if an index is out of range. */
static bool copy_usual_array(struct indexes *indexes, const Py_buffer *view)
{
	const char *format = view->format, *item = view->buf;
	uint64_t all_bits = 0;
	if (!format || !format[0] || format[1] || !strchr("ilqILQ", format[0]) || view->suboffsets)
		return false;
	Py_ssize_t stride = view->strides ? view->strides[0] : view->itemsize;
	for (size_t i = 0; i < indexes->count; i++, item += stride) {
		uint64_t wide;
		uint32_t narrow;
		if (view->itemsize == sizeof wide) {
			memcpy(&wide, item, sizeof wide);
		} else {
			memcpy(&narrow, item, sizeof narrow);
			wide = narrow;
		}
		all_bits |= wide;
		indexes->values[i] = (uint32_t)wide;
	}
	bool is_signed_and_narrow = view->itemsize == sizeof(int32_t) && strchr("il", format[0]);
	return all_bits <= (is_signed_and_narrow ? INT32_MAX : UINT32_MAX);
}

static bool copy_buffer(struct indexes *indexes, PyObject *source)
{
	Py_buffer view;
	if (PyObject_GetBuffer(source, &view, PyBUF_FULL_RO) < 0)
		return false;
	if (view.ndim != 1)
		PyErr_SetString(PyExc_ValueError, "an array of indexes must have one dimension");
	else if (view.format && strchr(view.format, '?'))
		PyErr_SetString(PyExc_TypeError, "indexes must be integers, not a mask");
	bool is_valid = !PyErr_Occurred() && allocate(indexes, view.shape[0]);
	bool is_copied = is_valid && copy_usual_array(indexes, &view);
	PyBuffer_Release(&view);
	if (is_copied || !is_valid)
		return is_copied;
	indexes_free(indexes);
	return copy_sequence(indexes, source); /* which also names a bad index */
}

bool indexes_copy(struct indexes *indexes, PyObject *source)
{
	*indexes = (struct indexes){0};
	if (!(PyObject_CheckBuffer(source) ? copy_buffer : copy_sequence)(indexes, source))
		return false;
	uint32_t highest = 0;
	for (size_t i = 0; i < indexes->count; i++)
		highest = indexes->values[i] > highest ? indexes->values[i] : highest;
	indexes->highest = highest;
	return true;
}

void indexes_free(struct indexes *indexes)
{
	PyMem_Free(indexes->values);
	*indexes = (struct indexes){0};
}
