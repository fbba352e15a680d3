/* The lock of a runtime that has a progress thread. It is recursive, because a function that
 * reports to the application at once, such as fabrt_stats, keeps the lock while it does. */
#ifndef FABRT_RUNTIME_LOCK_H
#define FABRT_RUNTIME_LOCK_H

#include <pthread.h>

struct lock {
	pthread_mutex_t mutex;
	/* A thread holds this while it waits for `mutex`. A thread that turns the loop would
	 * otherwise take `mutex` again before the waiting thread has woken, time after time. */
	pthread_mutex_t turnstile;
	unsigned depth; /* how often the owner has acquired the lock */
};

void lock_init(struct lock *lock);
void lock_destroy(struct lock *lock);
void lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);
/* Lets a waiting thread have the lock, and then takes it back. The depth is 1. */
void lock_yield(struct lock *lock);

#endif
