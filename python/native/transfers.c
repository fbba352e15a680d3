/* Writes, reads and atomics. Every local byte that a transfer names lies within a Memory that its
 * ticket holds. */
#include "arguments.h"
#include "errors.h"
#include "indexes.h"
#include "methods.h"
#include "registration.h"
#include "submit.h"

/* A segment of a vector, or a layer of a strided request. */
struct item {
	struct memory *memory;
	const fabrt_key_t *key;
	uint64_t offset;
};

struct transfer {
	struct item *items;
	size_t count;
	/* Room for libfabrt's form of the items. */
	void *room;
	fabrt_strided_t shape;
};

/* The loans are a tuple with a (Memory, key, offset) for each item. Nothing can change it.
 */
static bool read_items(struct transfer *transfer, const struct submission *submission,
		       size_t room_for_each)
{
	PyObject *tuple = submission->loans;
	transfer->count = (size_t)PyTuple_Size(tuple);
	transfer->items = PyMem_Calloc(transfer->count, sizeof(struct item) + room_for_each);
	if (!transfer->items)
		return PyErr_NoMemory();
	transfer->room = transfer->items + transfer->count;
	for (size_t i = 0; i < transfer->count; i++) {
		struct item *item = &transfer->items[i];
		/* This refuses an item that is not a tuple. */
		if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, (Py_ssize_t)i), "O!O&O&", memory_type,
				      &item->memory, convert_key, &item->key, convert_u64,
				      &item->offset) ||
		    !(submission->is_write || memory_check_writable(item->memory)))
			return false;
	}
	return true;
}

/* ---- Vectors ---- */

static int start_vector(const struct submission *submission, fabrt_t *rt, const fabrt_op_t *op)
{
	const struct transfer *transfer = submission->arg;
	fabrt_segment_t *segments = transfer->room;
	for (size_t i = 0; i < transfer->count; i++) {
		const struct item *item = &transfer->items[i];
		segments[i] = (fabrt_segment_t){
			.len = item->memory->extent.len, .key = item->key, .offset = item->offset};
		int rc = registrations_locate(submission->core, item->memory, &segments[i].mem,
					      &segments[i].addr);
		if (rc < 0)
			return rc;
	}
	return (submission->is_write ? fabrt_writev : fabrt_readv)(rt, submission->target.peer,
								   segments, transfer->count, op);
}

PyObject *core_vector(PyObject *self, PyObject *args)
{
	struct transfer transfer = {0};
	struct submission submission = {start_vector, &transfer, (struct core *)self,
					.outcome = OUTCOME_BYTE_COUNT};
	PyObject *ticket = NULL;
	if (PyArg_ParseTuple(args, "O&pO!O!:vector", convert_target, &submission.target,
			     &submission.is_write, &PyTuple_Type, &submission.loans, &PyDict_Type,
			     &submission.options) &&
	    read_items(&transfer, &submission, sizeof(fabrt_segment_t)))
		ticket = submit(&submission);
	PyMem_Free(transfer.items);
	return ticket;
}

/* ---- Strided requests ---- */

/* One side of a request. */
struct side {
	PyObject *pages;
	uint64_t page_stride, slice_stride;
	struct indexes indexes;
};

static int start_strided(const struct submission *submission, fabrt_t *rt, const fabrt_op_t *op)
{
	struct transfer *transfer = submission->arg;
	fabrt_layer_t *layers = transfer->room;
	for (size_t i = 0; i < transfer->count; i++) {
		const struct item *item = &transfer->items[i];
		layers[i] = (fabrt_layer_t){.key = item->key, .offset = item->offset};
		int rc = registrations_locate(submission->core, item->memory, &layers[i].mem,
					      &layers[i].addr);
		if (rc < 0)
			return rc;
	}
	transfer->shape.layers = layers;
	transfer->shape.layer_count = transfer->count;
	return (submission->is_write ? fabrt_write_strided : fabrt_read_strided)(
		rt, submission->target.peer, &transfer->shape, op);
}

/* To libfabrt, a zero stands for a default. check_local_pages relies on the numbers as they are. */
static bool describe_shape(fabrt_strided_t *shape, const struct side *local,
			   const struct side *remote)
{
	shape->page_count = local->indexes.count;
	shape->local =
		(fabrt_layout_t){local->indexes.values, local->page_stride, local->slice_stride};
	shape->remote =
		(fabrt_layout_t){remote->indexes.values, remote->page_stride, remote->slice_stride};
	if (local->indexes.count != remote->indexes.count)
		PyErr_Format(PyExc_ValueError, "there are %zu local pages, but %zu remote pages",
			     local->indexes.count, remote->indexes.count);
	else if (!shape->slice_count || !shape->slice_size || !local->page_stride ||
		 !local->slice_stride || !remote->page_stride || !remote->slice_stride)
		PyErr_SetString(PyExc_ValueError, "sizes, counts and strides must be above 0");
	return !PyErr_Occurred();
}

static bool check_local_pages(const struct transfer *transfer, const struct side *local)
{
	const fabrt_strided_t *shape = &transfer->shape;
	uint64_t last_page, last_slice, end = 0;
	bool overflows =
		__builtin_mul_overflow(local->indexes.highest, local->page_stride, &last_page) ||
		__builtin_mul_overflow(shape->slice_count - 1, local->slice_stride, &last_slice) ||
		__builtin_add_overflow(last_page, last_slice, &end) ||
		__builtin_add_overflow(end, shape->slice_size, &end);
	for (size_t i = 0; shape->page_count > 0 && i < transfer->count; i++) {
		char detail[128];
		size_t len = transfer->items[i].memory->extent.len;
		if (!overflows && end <= len)
			continue;
		snprintf(detail, sizeof detail,
			 "local page %u is out of range of a buffer of %zu bytes",
			 local->indexes.highest, len);
		return raise_failure(-ERANGE, detail, false);
	}
	return true;
}

PyObject *core_strided(PyObject *self, PyObject *args)
{
	struct transfer transfer = {0};
	struct submission submission = {start_strided, &transfer, (struct core *)self,
					.outcome = OUTCOME_BYTE_COUNT};
	struct side local = {0}, remote = {0};
	PyObject *ticket = NULL;
	if (PyArg_ParseTuple(args, "O&pO!O&O&OO&O&OO&O&O!:strided", convert_target,
			     &submission.target, &submission.is_write, &PyTuple_Type,
			     &submission.loans, convert_u64, &transfer.shape.slice_count,
			     convert_u64, &transfer.shape.slice_size, &local.pages, convert_u64,
			     &local.page_stride, convert_u64, &local.slice_stride, &remote.pages,
			     convert_u64, &remote.page_stride, convert_u64, &remote.slice_stride,
			     &PyDict_Type, &submission.options) &&
	    read_items(&transfer, &submission, sizeof(fabrt_layer_t)) &&
	    indexes_copy(&local.indexes, local.pages) &&
	    indexes_copy(&remote.indexes, remote.pages) &&
	    describe_shape(&transfer.shape, &local, &remote) &&
	    check_local_pages(&transfer, &local))
		ticket = submit(&submission);
	indexes_free(&local.indexes);
	indexes_free(&remote.indexes);
	PyMem_Free(transfer.items);
	return ticket;
}

/* ---- Atomics ---- */

struct atomic {
	fabrt_atomic_t what;
	const fabrt_key_t *key;
	uint64_t offset;
};

static int start_atomic(const struct submission *submission, fabrt_t *rt, const fabrt_op_t *op)
{
	const struct atomic *atomic = submission->arg;
	return fabrt_atomic(rt, submission->target.peer, &atomic->what, atomic->key, atomic->offset,
			    op);
}

PyObject *core_atomic(PyObject *self, PyObject *args)
{
	struct atomic atomic = {0};
	fabrt_atomic_t *what = &atomic.what;
	struct submission submission = {start_atomic, &atomic, (struct core *)self,
					.outcome = OUTCOME_VALUE};
	if (!PyArg_ParseTuple(args, "O&O&O&O&O&O&O&O!:atomic", convert_target, &submission.target,
			      convert_u32, &what->kind, convert_u32, &what->width, convert_key,
			      &atomic.key, convert_u64, &atomic.offset, convert_u64, &what->operand,
			      convert_u64, &what->expected, &PyDict_Type, &submission.options))
		return NULL;
	return submit(&submission);
}
