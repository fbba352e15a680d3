/* Threads for work that blocks. Of fabrt they use only fabrt_post. */
#ifndef BLOB_WORKERS_H
#define BLOB_WORKERS_H

#include <fabrt/fabrt.h>

#include <sys/queue.h>

#define MAX_WORKERS 64

/* From workers_submit until done runs, it and all that work touches are the worker's. */
struct task {
	void (*work)(void *arg); /* On a worker. */
	fabrt_done_fn done;	 /* Then, on the runtime's thread. */
	void *arg;
	STAILQ_ENTRY(task) link;
};

/* Says why and exits if it fails. */
void workers_start(fabrt_t *rt, size_t count);
void workers_submit(struct task *task);

/* Call it before fabrt_close, which no post may meet. */
void workers_stop(void);

#endif
