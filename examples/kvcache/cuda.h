/* Memory of a CUDA device. The driver is loaded as the program runs, so the build needs no SDK.
 * Each function says why and exits if it fails. */
#ifndef KVCACHE_CUDA_H
#define KVCACHE_CUDA_H

#include <stddef.h>

/* Of the first device; CUDA_VISIBLE_DEVICES chooses which that is. */
void cuda_open(void);
void cuda_close(void);

void *cuda_allocate(size_t len);
void cuda_free(void *memory);

/* The data may still be on its way until cuda_synchronize. */
void cuda_upload(void *to, const void *from, size_t len);
void cuda_download(void *to, const void *from, size_t len);
void cuda_synchronize(void);

#endif
