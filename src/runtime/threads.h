/* Starts fabrt's own threads, which must take none of the application's signals. */
#ifndef FABRT_RUNTIME_THREADS_H
#define FABRT_RUNTIME_THREADS_H

#include <pthread.h>
#include <signal.h>

/* Like pthread_create, but the new thread has all signals blocked. */
static inline int thread_start(pthread_t *thread, void *(*run)(void *arg), void *arg)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

#endif
