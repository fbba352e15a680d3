/* Threads for work that blocks. The only fabrt function that they call is fabrt_post. */
#ifndef BLOB_WORKERS_H
#define BLOB_WORKERS_H

#include <fabrt/fabrt.h>

#include <sys/queue.h>

#define MAX_WORKERS 64

/* From workers_submit until done runs, the task and all the data that work uses belong to the
 * worker thread. */
struct task {
	void (*work)(void *arg); /* On a worker. */
	fabrt_done_fn done;	 /* Then, on the runtime's thread. */
	void *arg;
	STAILQ_ENTRY(task) link;
};

/* Prints an error and exits on failure. */
void workers_start(fabrt_t *rt, size_t count);
void workers_submit(struct task *task);

/* Call this before fabrt_close, because fabrt_post must not be called on a closed runtime. */
void workers_stop(void);

#endif
