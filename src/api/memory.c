/* <fabrt/memory.h> */
#include "api/runtime.h"

static int find_mem(fabrt_t *rt, fabrt_mem_t handle, struct mem **mem)
{
	int rc = check_runtime(rt);
	if (rc < 0)
		return rc;
	*mem = mem_find(&rt->regions, handle);
	return *mem ? 0 : -ENOENT;
}

int fabrt_register(fabrt_t *rt, const fabrt_region_t *region, fabrt_mem_t *mem)
{
	return fabrt_register_on(rt, region, NULL, 0, mem);
}

int fabrt_register_on(fabrt_t *rt, const fabrt_region_t *region, const uint32_t *rails,
		      size_t count, fabrt_mem_t *mem)
{
	LOCK_RUNTIME(rt);
	struct mem *made;
	int rc = check_running(rt);
	if (rc == 0)
		rc = check_given(region, "region");
	if (rc == 0)
		rc = check_given(mem, "mem");
	if (rc == 0 && count > 0)
		rc = check_given(rails, "rails");
	if (rc == 0)
		rc = mem_register(&rt->regions, region, rails, count, &made);
	if (mem)
		mem->id = rc == 0 ? table_id(made) : 0;
	return finish_call(rc);
}

int fabrt_alloc(fabrt_t *rt, size_t len, uint32_t access, void **addr, fabrt_mem_t *mem)
{
	LOCK_RUNTIME(rt);
	struct mem *made;
	int rc = check_running(rt);
	if (rc == 0)
		rc = check_given(addr, "addr");
	if (rc == 0)
		rc = check_given(mem, "mem");
	if (rc == 0)
		rc = mem_allocate(&rt->regions, len, access, &made);
	if (addr)
		*addr = rc == 0 ? made->addr : NULL;
	if (mem)
		mem->id = rc == 0 ? table_id(made) : 0;
	return finish_call(rc);
}

int fabrt_window(fabrt_t *rt, fabrt_mem_t of, uint64_t offset, size_t len, uint32_t access,
		 fabrt_mem_t *window)
{
	LOCK_RUNTIME(rt);
	struct mem *whole, *made;
	int rc = check_running(rt);
	if (rc == 0)
		rc = check_given(window, "window");
	if (rc == 0)
		rc = find_mem(rt, of, &whole);
	if (rc == 0)
		rc = mem_window(&rt->regions, whole, offset, len, access, &made);
	if (window)
		window->id = rc == 0 ? table_id(made) : 0;
	return finish_call(rc);
}

int fabrt_key(fabrt_t *rt, fabrt_mem_t mem, fabrt_key_t *key)
{
	LOCK_RUNTIME(rt);
	struct mem *found;
	int rc = find_mem(rt, mem, &found);
	if (rc == 0)
		rc = check_given(key, "key");
	if (rc == 0)
		key_encode(key, &found->key);
	return finish_call(rc);
}

int fabrt_deregister(fabrt_t *rt, fabrt_mem_t mem, const fabrt_op_t *op)
{
	LOCK_RUNTIME(rt);
	struct mem *found;
	int rc = find_mem(rt, mem, &found);
	if (rc == 0)
		rc = op_check(&op, 0);
	if (rc == 0)
		mem_deregister(&rt->regions, found, op);
	return finish_call(rc);
}
