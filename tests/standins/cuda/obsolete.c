/* The real driver resolves these names too, to entry points with older arguments or meanings. */
#include "driver.h"

#define OBSOLETE(name)                                                                             \
	EXPORT int name(void)                                                                      \
	{                                                                                          \
		ENTER();                                                                           \
		standin_violation("this entry point is obsolete: use " #name "_v2");               \
	}

OBSOLETE(cuCtxCreate)
OBSOLETE(cuCtxDestroy)
OBSOLETE(cuCtxPopCurrent)
OBSOLETE(cuCtxPushCurrent)
OBSOLETE(cuDevicePrimaryCtxRelease)
OBSOLETE(cuEventDestroy)
OBSOLETE(cuMemAlloc)
OBSOLETE(cuMemFree)
OBSOLETE(cuMemGetAddressRange)
OBSOLETE(cuMemHostRegister)
OBSOLETE(cuMemcpyDtoH)
OBSOLETE(cuMemcpyDtoHAsync)
OBSOLETE(cuMemcpyHtoD)
OBSOLETE(cuMemcpyHtoDAsync)
OBSOLETE(cuStreamDestroy)
