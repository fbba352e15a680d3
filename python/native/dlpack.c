#include "dlpack.h"

/* The structs and constants of DLPack's ABI, major version 1. */
enum {
	DL_MAJOR_VERSION = 1,
	DL_CPU = 1,
	DL_CUDA = 2,
	DL_CUDA_HOST = 3,
	DL_CUDA_MANAGED = 13,
	DL_OPAQUE_HANDLE = 3,
	DL_READ_ONLY = 1 << 0,
	DL_IS_COPIED = 1 << 1,
};

struct dl_tensor {
	void *data;
	int32_t device_type, device_id;
	int32_t ndim;
	uint8_t type_code, type_bits;
	uint16_t type_lanes;
	const int64_t *shape, *strides;
	uint64_t byte_offset;
};

struct dl_managed {
	struct dl_tensor tensor;
	void *context;
	void (*deleter)(struct dl_managed *self);
};

struct dl_versioned {
	uint32_t major, minor;
	void *context;
	void (*deleter)(struct dl_versioned *self);
	uint64_t flags;
	struct dl_tensor tensor;
};

static bool refuse(const char *why)
{
	PyErr_SetString(PyExc_ValueError, why);
	return false;
}

static bool count_elements(const struct dl_tensor *tensor, size_t *count)
{
	bool is_contiguous = true;
	*count = 1;
	for (int32_t i = tensor->ndim - 1; i >= 0; i--) {
		int64_t length = tensor->shape[i];
		if (tensor->strides && length > 1 && tensor->strides[i] != (int64_t)*count)
			is_contiguous = false;
		if (length < 0 || __builtin_mul_overflow(*count, length, count))
			return refuse("the tensor's shape is invalid");
	}
	return is_contiguous || *count == 0 || refuse("the tensor is not C-contiguous");
}

static bool describe(const struct dl_tensor *tensor, struct extent *extent)
{
	size_t count, bits = (size_t)tensor->type_bits * tensor->type_lanes;
	if (tensor->device_type == DL_CPU || tensor->device_type == DL_CUDA_HOST)
		extent->kind = FABRT_MEM_HOST;
	else if (tensor->device_type == DL_CUDA || tensor->device_type == DL_CUDA_MANAGED)
		extent->kind = FABRT_MEM_CUDA;
	else
		return refuse("the tensor is neither in host memory nor in CUDA memory");
	if (tensor->type_code == DL_OPAQUE_HANDLE || bits % 8 != 0)
		return refuse("the tensor's elements are not plain bytes");
	if (!count_elements(tensor, &count))
		return false;
	if (__builtin_mul_overflow(count, bits / 8, &extent->len) || extent->len > PY_SSIZE_T_MAX)
		return refuse("the tensor's shape is invalid");
	extent->addr = (uintptr_t)tensor->data + tensor->byte_offset;
	extent->device = tensor->device_id;
	return tensor->data || count == 0 || refuse("the tensor has no memory");
}

static bool describe_versioned(const struct dl_versioned *versioned, struct extent *extent)
{
	if (versioned->major != DL_MAJOR_VERSION)
		return refuse("the tensor has an unknown version of DLPack");
	if (versioned->flags & DL_IS_COPIED)
		return refuse("the object exports a copy of its memory");
	extent->is_readonly = versioned->flags & DL_READ_ONLY;
	return describe(&versioned->tensor, extent);
}

bool tensor_take(struct tensor *tensor, PyObject *capsule, struct extent *extent)
{
	bool is_versioned = PyCapsule_IsValid(capsule, "dltensor_versioned");
	void *managed =
		PyCapsule_GetPointer(capsule, is_versioned ? "dltensor_versioned" : "dltensor");
	if (!managed)
		return refuse("this is not an unused DLPack capsule");
	if (is_versioned ? !describe_versioned(managed, extent)
			 : !describe(&((struct dl_managed *)managed)->tensor, extent))
		return false;
	PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor");
	*tensor = (struct tensor){managed, is_versioned};
	return true;
}

void tensor_release(struct tensor *tensor)
{
	struct dl_versioned *versioned = tensor->is_versioned ? tensor->managed : NULL;
	struct dl_managed *managed = tensor->is_versioned ? NULL : tensor->managed;
	PyObject *type, *value, *traceback;

	/* A deleter may run Python code, which must not find an exception set. */
	PyErr_Fetch(&type, &value, &traceback);
	if (versioned && versioned->deleter)
		versioned->deleter(versioned);
	if (managed && managed->deleter)
		managed->deleter(managed);
	PyErr_Restore(type, value, traceback);
}
