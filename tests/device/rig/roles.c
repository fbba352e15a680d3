/* The programs here tell the stand-ins that the loop is turning at all times, but for the two calls
 * that may block. The linker sends those through these wrappers. */
#include <fabrt/fabrt.h>

#include "standin.h"

int __real_fabrt_register(fabrt_t *rt, const fabrt_region_t *region, fabrt_mem_t *mem);
int __wrap_fabrt_register(fabrt_t *rt, const fabrt_region_t *region, fabrt_mem_t *mem);
int __real_fabrt_close(fabrt_t *rt);
int __wrap_fabrt_close(fabrt_t *rt);

int __wrap_fabrt_register(fabrt_t *rt, const fabrt_region_t *region, fabrt_mem_t *mem)
{
	enum standin_role role = standin_act_as(STANDIN_LIBRARY);
	int rc = __real_fabrt_register(rt, region, mem);

	standin_act_as(role);
	return rc;
}

int __wrap_fabrt_close(fabrt_t *rt)
{
	enum standin_role role = standin_act_as(STANDIN_LIBRARY);
	int rc = __real_fabrt_close(rt);

	standin_act_as(role);
	return rc;
}
