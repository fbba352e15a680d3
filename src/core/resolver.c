#include "core/resolver.h"

#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/threads.h"

/* Adds the first address of @family at or after @found. Returns where to continue the search. */
static const struct addrinfo *collect_next(const struct addrinfo *found, int family, uint16_t port,
					   struct ips *ips)
{
	while (found && (found->ai_family != family || found->ai_addrlen > sizeof(union ip)))
		found = found->ai_next;
	if (!found || ips->count == COUNT_OF(ips->at))
		return NULL;
	union ip *ip = &ips->at[ips->count++];
	*ip = (union ip){0};
	memcpy(ip, found->ai_addr, found->ai_addrlen);
	ip_unmap(ip);
	ip_set_port(ip, port);
	return found->ai_next;
}

struct lookup_result {
	int code;     /* getaddrinfo's */
	int shortage; /* the status, if a lack of fds or memory caused the failure; else 0 */
};

/* Without an fd for its files, glibc may report an unknown name. Only errno shows the cause. */
static struct lookup_result look_up(const struct address *address, int flags, struct ips *ips)
{
	struct addrinfo hints = {.ai_flags = flags, .ai_socktype = SOCK_STREAM}, *found;
	errno = 0;
	int code = getaddrinfo(address->host[0] ? address->host : "0.0.0.0", NULL, &hints, &found);
	int cause = code == EAI_MEMORY ? -ENOMEM : -errno;
	ips->count = 0;
	if (code != 0)
		return (struct lookup_result){code, status_is_shortage(cause) ? cause : 0};
	for (const struct addrinfo *v4 = found, *v6 = found; v4 || v6;) {
		v4 = collect_next(v4, AF_INET, address->port, ips);
		v6 = collect_next(v6, AF_INET6, address->port, ips);
	}
	freeaddrinfo(found);
	return (struct lookup_result){.code = ips->count > 0 ? 0 : EAI_NONAME};
}

static int status_of(const struct address *address, struct lookup_result result)
{
	if (result.code == 0)
		return 0;
	return fail(result.shortage ? result.shortage : -EHOSTUNREACH, "cannot resolve '%s': %s",
		    address->host,
		    result.shortage ? status_text(result.shortage) : gai_strerror(result.code));
}

bool resolve_number(const struct address *address, struct ips *ips)
{
	return look_up(address, AI_NUMERICHOST, ips).code == 0;
}

int resolve_blocking(const struct address *address, struct ips *ips)
{
	return status_of(address, look_up(address, 0, ips));
}

/* The thread owns a lookup until it posts it to the loop. Then the loop owns it. */
struct lookup {
	struct posted_task task;
	pthread_mutex_t lock;
	struct loop *loop; /* NULL once abandoned; under the lock */
	resolved_fn done;
	void *arg;
	struct address address;
	struct ips ips;
	struct lookup_result result;
};

static void free_lookup(struct lookup *lookup)
{
	pthread_mutex_destroy(&lookup->lock);
	heap_free(lookup);
}

static void deliver(struct posted_task *task)
{
	struct lookup *lookup = container_of(task, struct lookup, task);
	pthread_mutex_lock(&lookup->lock); /* also waits until the thread has unlocked */
	bool wanted = lookup->loop != NULL;
	pthread_mutex_unlock(&lookup->lock);
	if (wanted)
		lookup->done(lookup->arg, status_of(&lookup->address, lookup->result),
			     &lookup->ips);
	free_lookup(lookup);
}

static void *run_lookup(void *arg)
{
	struct lookup *lookup = arg;
	lookup->result = look_up(&lookup->address, 0, &lookup->ips);
	pthread_mutex_lock(&lookup->lock);
	struct loop *loop = lookup->loop;
	if (loop)
		loop_post(loop, &lookup->task);
	pthread_mutex_unlock(&lookup->lock);
	if (!loop)
		free_lookup(lookup);
	return NULL;
}

/* The thread blocks all signals, so that the application's signals go to its own threads. */
static int start_thread(struct lookup *lookup)
{
	pthread_t thread;
	int error = thread_start(&thread, run_lookup, lookup);
	return error ? error : pthread_detach(thread);
}

int lookup_start(struct loop *loop, const struct address *address, resolved_fn done, void *arg,
		 struct lookup **started)
{
	struct lookup *lookup = heap_alloc(sizeof *lookup);
	if (!lookup)
		return fail(-ENOMEM, "no memory to resolve '%s'", address->host);
	*lookup = (struct lookup){
		.task.run = deliver, .loop = loop, .done = done, .arg = arg, .address = *address};
	pthread_mutex_init(&lookup->lock, NULL);
	if (start_thread(lookup) != 0) {
		free_lookup(lookup);
		return fail(-ENOMEM, "cannot start a thread to resolve '%s'", address->host);
	}
	*started = lookup;
	return 0;
}

void lookup_abandon(struct lookup *lookup)
{
	pthread_mutex_lock(&lookup->lock);
	lookup->loop = NULL;
	pthread_mutex_unlock(&lookup->lock);
}
