/* with-gpu PROGRAM ARGUMENT...: runs the program if there is a CUDA device, else reports a skip. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	EXIT_SKIPPED = 77,
};

static bool has_device(void *driver)
{
	int (*init)(unsigned) = dlsym(driver, "cuInit");
	int (*get_count)(int *) = dlsym(driver, "cuDeviceGetCount");
	int count = 0;

	return init && get_count && init(0) == 0 && get_count(&count) == 0 && count > 0;
}

int main(int argc, char **argv)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);

	if (!driver || !has_device(driver)) {
		puts(driver ? "there is no CUDA device" : "there is no libcuda.so.1");
		return EXIT_SKIPPED;
	}
	if (argc > 1)
		execv(argv[1], argv + 1);
	perror("with-gpu: cannot run the program");
	return EXIT_FAILURE;
}
