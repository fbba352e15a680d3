#include "workers.h"

#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <uv.h>

static uv_thread_t threads[MAX_WORKERS];
static size_t thread_count;

static uv_mutex_t mutex; /* Guards the tasks and stopping. */
static uv_cond_t changed;
static STAILQ_HEAD(, task) tasks = STAILQ_HEAD_INITIALIZER(tasks);
static bool stopping;

/* Waits for a task. Returns NULL when the worker must exit. */
static struct task *next_task(void)
{
	uv_mutex_lock(&mutex);
	while (STAILQ_EMPTY(&tasks) && !stopping)
		uv_cond_wait(&changed, &mutex);
	struct task *task = STAILQ_FIRST(&tasks);
	if (task)
		STAILQ_REMOVE_HEAD(&tasks, link);
	uv_mutex_unlock(&mutex);
	return task;
}

static void run_tasks(void *rt)
{
	for (struct task *task; (task = next_task());) {
		task->work(task->arg);
		/* Retry, because without this post the client would wait for ever. */
		while (fabrt_post(rt, task->done, task->arg) == -ENOMEM)
			uv_sleep(10);
	}
}

void workers_start(fabrt_t *rt, size_t count)
{
	if (uv_mutex_init(&mutex) < 0 || uv_cond_init(&changed) < 0)
		errx(EXIT_FAILURE, "cannot make a queue for the workers");
	for (; thread_count < count; thread_count++)
		if (uv_thread_create(&threads[thread_count], run_tasks, rt) < 0)
			errx(EXIT_FAILURE, "cannot start a thread; use fewer --workers");
}

void workers_submit(struct task *task)
{
	uv_mutex_lock(&mutex);
	STAILQ_INSERT_TAIL(&tasks, task, link);
	uv_cond_signal(&changed);
	uv_mutex_unlock(&mutex);
}

void workers_stop(void)
{
	uv_mutex_lock(&mutex);
	stopping = true;
	uv_cond_broadcast(&changed);
	uv_mutex_unlock(&mutex);
	while (thread_count > 0)
		uv_thread_join(&threads[--thread_count]);
	uv_cond_destroy(&changed);
	uv_mutex_destroy(&mutex);
}
