#include "memory.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "arguments.h"
#include "errors.h"

PyTypeObject *memory_type;

static struct memory *new_of_type(PyTypeObject *type)
{
	struct memory *memory = (struct memory *)PyType_GenericAlloc(type, 0);
	if (memory) {
		memory->extent.kind = FABRT_MEM_HOST;
		memory->dmabuf_fd = -1;
	}
	return memory;
}

struct memory *memory_new(void)
{
	return new_of_type(memory_type);
}

static void memory_dealloc(struct memory *memory)
{
	if (memory->view.obj)
		PyBuffer_Release(&memory->view);
	if (memory->tensor.managed)
		tensor_release(&memory->tensor);
	if (memory->owns_mapping)
		munmap(as_pointer(memory->extent.addr), memory->extent.len);
	if (memory->dmabuf_fd >= 0)
		close(memory->dmabuf_fd);
	release(memory->guard);
	release(memory->whole);
	object_free(memory);
}

bool memory_check_writable(const struct memory *memory)
{
	if (memory->extent.is_readonly)
		PyErr_SetString(PyExc_ValueError, "the buffer is read-only");
	return !memory->extent.is_readonly;
}

bool memory_check_range(const struct memory *memory, uint64_t offset, uint64_t len)
{
	char detail[128];
	if (offset <= memory->extent.len && len <= memory->extent.len - offset)
		return true;
	snprintf(detail, sizeof detail,
		 "%zu bytes at %zu are out of range of a buffer of %zu bytes", (size_t)len,
		 (size_t)offset, memory->extent.len);
	raise_failure(-ERANGE, detail, false);
	return false;
}

/* ---- Parts ---- */

static PyObject *new_part(PyTypeObject *type, struct memory *of, size_t offset, size_t len)
{
	struct memory *part = new_of_type(type);
	if (!part)
		return NULL;
	part->whole = retain(memory_whole(of));
	part->extent = of->extent;
	part->extent.addr += offset;
	part->extent.len = len;
	return (PyObject *)part;
}

PyObject *memory_new_part(struct memory *of, size_t offset, size_t len)
{
	return new_part(memory_type, of, offset, len);
}

/* Memory(other) is for subclasses. */
static PyObject *memory_construct(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
	struct memory *of;
	if (!PyArg_ParseTuple(args, "O!:Memory", memory_type, &of))
		return NULL;
	return new_part(type, of, 0, of->extent.len);
}

static PyObject *memory_part(PyObject *self, PyObject *args)
{
	struct memory *memory = (struct memory *)self;
	uint64_t offset, len;
	if (!PyArg_ParseTuple(args, "O&O&:part", convert_u64, &offset, convert_u64, &len) ||
	    !memory_check_range(memory, offset, len))
		return NULL;
	return memory_new_part(memory, offset, len);
}

/* ---- Sources ---- */

/* Whether a format in the syntax of the struct module has a pointer, such as a PyObject *. */
static bool has_pointers(const char *format)
{
	bool in_name = false;
	for (const char *at = format; at && *at; at++) {
		bool is_complex = *at == 'Z' && at[1] && strchr("efdg", at[1]);
		in_name ^= *at == ':';
		if (!in_name && !is_complex && strchr("OPXzZ&", *at))
			return true;
	}
	return false;
}

static bool borrow_buffer(struct memory *memory, PyObject *source)
{
	Py_buffer *view = &memory->view;
	if (PyObject_GetBuffer(source, view, PyBUF_FULL_RO) < 0)
		return false;
	memory->extent.addr = (uintptr_t)view->buf;
	memory->extent.len = (size_t)view->len;
	memory->extent.is_readonly = view->readonly;
	if (!PyBuffer_IsContiguous(view, 'C'))
		PyErr_SetString(PyExc_ValueError, "the buffer is not C-contiguous");
	else if (has_pointers(view->format))
		PyErr_SetString(PyExc_ValueError, "the buffer holds objects or pointers");
	return !PyErr_Occurred();
}

static PyObject *borrow(PyObject *Py_UNUSED(module), PyObject *args)
{
	PyObject *source, *guard = NULL;
	if (!PyArg_ParseTuple(args, "O|O:borrow", &source, &guard))
		return NULL;
	struct memory *memory = memory_new();
	if (!memory)
		return NULL;
	memory->guard = retain(guard);
	if (PyCapsule_CheckExact(source) ? tensor_take(&memory->tensor, source, &memory->extent)
					 : borrow_buffer(memory, source))
		return (PyObject *)memory;
	release(memory);
	return NULL;
}

static bool check_size(uint64_t start, uint64_t len)
{
	bool fits = len <= PY_SSIZE_T_MAX && start <= UINT64_MAX - len;
	if (!fits)
		PyErr_SetString(PyExc_ValueError, "the memory's size is out of range");
	return fits;
}

static PyObject *at_address(PyObject *Py_UNUSED(module), PyObject *args)
{
	uint64_t addr, len;
	uint32_t kind;
	int device, is_readonly;
	PyObject *owner;
	if (!PyArg_ParseTuple(args, "O&O&O&ipO:at_address", convert_u64, &addr, convert_u64, &len,
			      convert_u32, &kind, &device, &is_readonly, &owner) ||
	    !check_size(addr, len))
		return NULL;
	struct memory *memory = memory_new();
	if (memory) {
		memory->extent = (struct extent){addr, len, kind, device, is_readonly};
		memory->guard = retain(owner);
	}
	return (PyObject *)memory;
}

static PyObject *in_dmabuf(PyObject *Py_UNUSED(module), PyObject *args)
{
	uint64_t len, offset;
	int fd;
	if (!PyArg_ParseTuple(args, "iO&O&:in_dmabuf", &fd, convert_u64, &len, convert_u64,
			      &offset) ||
	    !check_size(offset, len))
		return NULL;
	struct memory *memory = memory_new();
	if (!memory)
		return NULL;
	memory->extent = (struct extent){.len = len, .kind = FABRT_MEM_DMABUF};
	memory->dmabuf_offset = offset;
	memory->dmabuf_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (memory->dmabuf_fd >= 0)
		return (PyObject *)memory;
	raise_failure(-errno, "cannot duplicate the dmabuf's fd", false);
	release(memory);
	return NULL;
}

/* ---- The type ---- */

static int memory_get_buffer(struct memory *memory, Py_buffer *view, int flags)
{
	const struct extent *extent = &memory->extent;
	if (extent->kind == FABRT_MEM_HOST)
		return PyBuffer_FillInfo(view, (PyObject *)memory, as_pointer(extent->addr),
					 (Py_ssize_t)extent->len, extent->is_readonly, flags);
	view->obj = NULL;
	PyErr_SetString(PyExc_ValueError,
			"the CPU cannot access device memory: only writes and reads can");
	return -1;
}

static Py_ssize_t memory_length(struct memory *memory)
{
	return (Py_ssize_t)memory->extent.len;
}

static PyMethodDef methods[] = {
	{"part", memory_part, METH_VARARGS,
	 "part($self, offset, size, /)\n--\n\nReturn `size` bytes from `offset` on, without a "
	 "copy."},
	{0},
};

static PyType_Slot slots[] = {
	{Py_tp_doc, "Contiguous bytes that stay in place for as long as this object lives."},
	{Py_tp_new, memory_construct},
	{Py_tp_dealloc, memory_dealloc},
	{Py_tp_methods, methods},
	{Py_bf_getbuffer, memory_get_buffer},
	{Py_mp_length, memory_length},
	{0},
};

PyType_Spec memory_spec = {
	.name = "fabrt.Memory",
	.basicsize = sizeof(struct memory),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_BASETYPE,
	.slots = slots,
};

PyMethodDef memory_functions[] = {
	{"borrow", borrow, METH_VARARGS, NULL},
	{"at_address", at_address, METH_VARARGS, NULL},
	{"in_dmabuf", in_dmabuf, METH_VARARGS, NULL},
	{0},
};
