#include "device.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static char why[320];

bool device_fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(why, sizeof why, format, arguments);
	va_end(arguments);
	return false;
}

const char *device_error(void)
{
	return why;
}

bool device_check(const char *call, int status)
{
	return status == 0 || device_fail("%s failed with status %d", call, status);
}

/* The library is never unloaded, because its threads may outlive the last call to it. */
static void *load_first(const char *const *files)
{
	for (size_t i = 0; files[i]; i++) {
		void *library = dlopen(files[i], RTLD_NOW | RTLD_LOCAL);

		if (library)
			return library;
		if (i == 0)
			device_fail("cannot load the driver: %s", dlerror());
	}
	return NULL;
}

bool device_load(const char *const *files, const struct device_symbol *symbols)
{
	void *library = load_first(files);

	for (size_t i = 0; library && symbols[i].name; i++) {
		void *found = dlsym(library, symbols[i].name);

		if (!found)
			return device_fail("the driver %s has no %s", files[0], symbols[i].name);
		memcpy(symbols[i].pointer, &found, sizeof found);
	}
	return library != NULL;
}
