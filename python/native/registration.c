#include "registration.h"

#include <sys/mman.h>

#include "arguments.h"
#include "errors.h"
#include "indexes.h"
#include "submit.h"

struct registration {
	PyObject ob_base;
	struct core *core;
	fabrt_mem_t mem;
	size_t offset, len;	     /* within the region */
	struct registration *region; /* NULL unless this is a window */

	/* Only an open region has the remaining fields. */
	struct memory *memory;
	uintptr_t addr; /* libfabrt's address of the first byte */
	struct registration *next, **link;
};

PyTypeObject *registration_type;

static struct registration *registration_new(struct core *core, size_t len)
{
	struct registration *made =
		(struct registration *)PyType_GenericAlloc(registration_type, 0);
	if (made) {
		made->core = retain(core);
		made->len = len;
	}
	return made;
}

static void registration_dealloc(struct registration *registration)
{
	release(registration->region);
	release(registration->core);
	object_free(registration);
}

static PyObject *discard(struct registration *registration, int status)
{
	raise_refusal(status);
	release(registration);
	return NULL;
}

static bool check_rights(const struct memory *memory, uint32_t rights)
{
	return !(rights & ~(uint32_t)FABRT_REMOTE_READ) || memory_check_writable(memory);
}

/* ---- The runtime's lists of regions ---- */

static bool contains(struct memory *outer, struct memory *inner)
{
	uintptr_t offset = inner->extent.addr - outer->extent.addr;
	bool has_own_addresses = inner->extent.kind == FABRT_MEM_DMABUF;
	return outer->extent.kind == inner->extent.kind && offset <= outer->extent.len &&
	       inner->extent.len <= outer->extent.len - offset &&
	       (!has_own_addresses || memory_whole(outer) == memory_whole(inner));
}

/* Only its address shows that an array or tensor is a view of an allocation. */
static struct registration *find_located(struct core *core, struct memory *memory)
{
	struct registration *region = core->located_regions;
	while (region && !contains(region->memory, memory))
		region = region->next;
	return region;
}

static PyObject *add_region(struct registration *region, struct memory *memory, void *addr)
{
	struct core *core = region->core;
	bool is_plain = memory->extent.kind == FABRT_MEM_HOST && !memory->owns_mapping &&
			!find_located(core, memory);
	region->memory = retain(memory);
	region->addr = (uintptr_t)addr;
	region->link = is_plain ? &core->plain_regions : &core->located_regions;
	region->next = *region->link;
	if (region->next)
		region->next->link = &region->next;
	*region->link = retain(region);
	return (PyObject *)region;
}

/* May run any Python code, after it has changed the list. */
static void remove_region(struct registration *region)
{
	struct memory *memory = region->memory;
	*region->link = region->next;
	if (region->next)
		region->next->link = region->link;
	region->memory = NULL;
	release(region);
	release(memory);
}

void registrations_release(struct core *core)
{
	while (core->plain_regions)
		remove_region(core->plain_regions);
	while (core->located_regions)
		remove_region(core->located_regions);
}

int registrations_locate(struct core *core, struct memory *memory, fabrt_mem_t *mem, void **addr)
{
	*mem = (fabrt_mem_t){0};
	*addr = as_pointer(memory->extent.addr);
	if (memory->extent.len == 0)
		return 0;
	struct registration *region = find_located(core, memory);
	if (region) {
		*mem = region->mem;
		*addr = as_pointer(region->addr + memory->extent.addr -
				   region->memory->extent.addr);
	}
	if (region || memory->extent.kind == FABRT_MEM_HOST)
		return 0;
	fabrt_set_error("device memory must lie within a registered region: register it first");
	return -EINVAL;
}

/* ---- Making regions ---- */

static PyObject *register_on(struct core *core, struct memory *memory, uint32_t rights,
			     const struct indexes *rails)
{
	const struct extent *extent = &memory->extent;
	fabrt_region_t request = {.addr = as_pointer(extent->addr),
				  .len = extent->len,
				  .access = rights,
				  .kind = extent->kind,
				  .device = extent->kind == FABRT_MEM_HOST ? 0 : extent->device};
	if (extent->kind == FABRT_MEM_DMABUF) {
		request.dmabuf_fd = memory_whole(memory)->dmabuf_fd;
		request.dmabuf_offset = memory_whole(memory)->dmabuf_offset + extent->addr;
	}
	struct registration *region = registration_new(core, extent->len);
	struct slow_call call;
	fabrt_t *rt = region ? slow_call_begin(&call, core) : NULL;
	if (!rt) {
		release(region);
		return NULL;
	}
	int rc = fabrt_register_on(rt, &request, rails->values, rails->count, &region->mem);
	slow_call_end(&call);
	return rc < 0 ? discard(region, rc) : add_region(region, memory, request.addr);
}

PyObject *core_register(PyObject *self, PyObject *args)
{
	struct memory *memory;
	uint32_t rights;
	PyObject *list, *region = NULL;
	struct indexes rails;
	if (!PyArg_ParseTuple(args, "O!O&O:register", memory_type, &memory, convert_u32, &rights,
			      &list) ||
	    !check_rights(memory, rights))
		return NULL;
	if (indexes_copy(&rails, list))
		region = register_on((struct core *)self, memory, rights, &rails);
	indexes_free(&rails);
	return region;
}

/* libfabrt unmaps an allocation with its region, while an array may still use it. So Python code
 * sees only a second mapping of the same pages, which lasts as long as @memory. */
static int allocate(fabrt_t *rt, struct registration *region, uint32_t rights,
		    struct memory *memory, void **addr)
{
	int rc = fabrt_alloc(rt, region->len, rights, addr, &region->mem);
	if (rc < 0)
		return rc;
	void *second = mremap(*addr, 0, region->len, MREMAP_MAYMOVE);
	if (second == MAP_FAILED) {
		fabrt_deregister(rt, region->mem, NULL);
		fabrt_set_error("cannot map the allocation a second time");
		return -ENOMEM;
	}
	memory->extent.addr = (uintptr_t)second;
	memory->extent.len = region->len;
	memory->owns_mapping = true;
	return 0;
}

PyObject *core_alloc(PyObject *self, PyObject *args)
{
	uint64_t len;
	uint32_t rights;
	if (!PyArg_ParseTuple(args, "O&O&:alloc", convert_u64, &len, convert_u32, &rights))
		return NULL;
	struct memory *memory = memory_new();
	struct registration *region = memory ? registration_new((struct core *)self, len) : NULL;
	struct slow_call call;
	fabrt_t *rt = region ? slow_call_begin(&call, region->core) : NULL;
	PyObject *result = NULL;
	if (rt) {
		void *addr;
		int rc = allocate(rt, region, rights, memory, &addr);
		slow_call_end(&call);
		result = rc < 0 ? discard(region, rc) : add_region(region, memory, addr);
	} else {
		release(region);
	}
	release(memory);
	return result;
}

/* ---- Methods ---- */

static struct registration *region_of(struct registration *registration)
{
	return registration->region ? registration->region : registration;
}

/* Like core_check, and the region or window must be open. */
static fabrt_t *check_open(struct registration *registration, fabrt_key_t *key)
{
	fabrt_t *rt = core_check(registration->core);
	if (!rt || fabrt_key(rt, registration->mem, key) == 0)
		return rt;
	raise_failure(-ENOENT, "the region or window is closed", false);
	return NULL;
}

static PyObject *registration_key(PyObject *self, PyObject *Py_UNUSED(args))
{
	fabrt_key_t key;
	if (!check_open((struct registration *)self, &key))
		return NULL;
	return PyBytes_FromStringAndSize((const char *)key.bytes, sizeof key.bytes);
}

static PyObject *registration_memory(PyObject *self, PyObject *Py_UNUSED(args))
{
	struct registration *registration = (struct registration *)self;
	if (!check_open(registration, &(fabrt_key_t){0}))
		return NULL;
	return memory_new_part(region_of(registration)->memory, registration->offset,
			       registration->len);
}

static PyObject *registration_window(PyObject *self, PyObject *args)
{
	struct registration *of = (struct registration *)self;
	uint64_t offset, len;
	uint32_t rights;
	if (!PyArg_ParseTuple(args, "O&O&O&:window", convert_u64, &offset, convert_u64, &len,
			      convert_u32, &rights))
		return NULL;
	fabrt_t *rt = check_open(of, &(fabrt_key_t){0});
	if (!rt || !check_rights(region_of(of)->memory, rights))
		return NULL;
	struct registration *window = registration_new(of->core, len);
	if (!window)
		return NULL;
	window->region = retain(region_of(of));
	window->offset = of->offset + offset;
	int rc = fabrt_window(rt, of->mem, offset, len, rights, &window->mem);
	return rc < 0 ? discard(window, rc) : (PyObject *)window;
}

static int start_deregister(const struct submission *submission, fabrt_t *rt, const fabrt_op_t *op)
{
	const struct registration *registration = submission->arg;
	return fabrt_deregister(rt, registration->mem, op);
}

/* The ticket takes a region's memory over. */
static PyObject *registration_close(PyObject *self, PyObject *Py_UNUSED(args))
{
	struct registration *registration = (struct registration *)self;
	PyObject *ticket = submit(&(struct submission){.start = start_deregister,
						       .arg = registration,
						       .core = registration->core,
						       .loans = (PyObject *)registration->memory});
	if (ticket && registration->memory)
		remove_region(registration);
	return ticket;
}

static PyMethodDef methods[] = {
	{"key", registration_key, METH_NOARGS, NULL},
	{"memory", registration_memory, METH_NOARGS, NULL},
	{"window", registration_window, METH_VARARGS, NULL},
	{"close", registration_close, METH_NOARGS, NULL},
	{0},
};

static PyType_Slot slots[] = {
	{Py_tp_dealloc, registration_dealloc},
	{Py_tp_methods, methods},
	{0},
};

PyType_Spec registration_spec = {
	.name = "fabrt._native.Registration",
	.basicsize = sizeof(struct registration),
	.flags = SEALED_TYPE,
	.slots = slots,
};
