#include "wire/status.h"

#include "runtime/base.h"

/* The index is the code: only ever append. */
static const int statuses[] = {
	0,	 -EIO,	     -EACCES,	 -ERANGE,	   -EINVAL,  -ENOSYS, -EBUSY,
	-ENOMEM, -ECANCELED, -ETIMEDOUT, -EPROTONOSUPPORT, -ENOTSUP, -ENODEV,
};

uint8_t status_to_wire(int status)
{
	for (size_t code = 0; code < COUNT_OF(statuses); code++)
		if (statuses[code] == status)
			return (uint8_t)code;
	return 1;
}

int status_from_wire(uint8_t code)
{
	return code < COUNT_OF(statuses) ? statuses[code] : -EIO;
}
