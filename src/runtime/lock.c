#include "runtime/lock.h"

void lock_init(struct lock *lock)
{
	*lock = (struct lock){.mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
			      .turnstile = PTHREAD_MUTEX_INITIALIZER};
}

void lock_destroy(struct lock *lock)
{
	pthread_mutex_destroy(&lock->turnstile);
	pthread_mutex_destroy(&lock->mutex);
}

static void wait_in_line(struct lock *lock)
{
	pthread_mutex_lock(&lock->turnstile);
	pthread_mutex_lock(&lock->mutex);
	pthread_mutex_unlock(&lock->turnstile);
}

void lock_acquire(struct lock *lock)
{
	if (pthread_mutex_trylock(&lock->mutex) != 0)
		wait_in_line(lock);
	lock->depth++;
}

void lock_release(struct lock *lock)
{
	lock->depth--;
	pthread_mutex_unlock(&lock->mutex);
}

void lock_yield(struct lock *lock)
{
	lock_release(lock);
	wait_in_line(lock);
	lock->depth++;
}
