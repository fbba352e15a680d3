#include "driver.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static char why[320];

bool driver_fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(why, sizeof why, format, arguments);
	va_end(arguments);
	return false;
}

const char *driver_error(void)
{
	return why;
}

bool driver_check(const char *call, int status)
{
	return status == 0 || driver_fail("%s failed with status %d", call, status);
}

/* It stays loaded: a driver's threads may outlive its last call. */
static void *load_first(const char *const *files)
{
	for (size_t i = 0; files[i]; i++) {
		void *library = dlopen(files[i], RTLD_NOW | RTLD_LOCAL);

		if (library)
			return library;
		if (i == 0)
			driver_fail("cannot load the driver: %s", dlerror());
	}
	return NULL;
}

bool driver_load(const char *const *files, const struct symbol *symbols, size_t count)
{
	void *library = load_first(files);

	for (size_t i = 0; library && i < count; i++) {
		void *found = dlsym(library, symbols[i].name);

		if (!found)
			return driver_fail("the driver %s has no %s", files[0], symbols[i].name);
		memcpy(symbols[i].pointer, &found, sizeof found);
	}
	return library != NULL;
}
