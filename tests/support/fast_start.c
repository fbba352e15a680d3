/* As it starts, libfabric's verbs provider reads all of /proc/kallsyms twice, to learn whether the
 * kernel can register GPU memory. That costs each process more CPU than a typical test, and the tcp
 * provider has no use for the answer. So the test programs give it an empty file. */
#undef _FILE_OFFSET_BITS /* It would rename this function to fopen64. */

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

FILE *fopen(const char *restrict filename, const char *restrict modes)
{
	FILE *(*next_fopen)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");

	return next_fopen(strcmp(filename, "/proc/kallsyms") == 0 ? "/dev/null" : filename, modes);
}
