#include "rules.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "exports.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct standin_board private_board, *board = &private_board;
static int resources[RESOURCES];

static _Thread_local const char *call_name;
static _Thread_local enum standin_role role;
static _Thread_local unsigned pushed, pushed_by_application;

int lock_begin(const char *name)
{
	pthread_mutex_lock(&lock);
	call_name = name;
	return 0;
}

int call_begin(const char *name)
{
	lock_begin(name);
	board->calls += role != STANDIN_APPLICATION;
	return 0;
}

void call_end(const int *call)
{
	(void)call;
	pthread_mutex_unlock(&lock);
}

void standin_violation(const char *format, ...)
{
	char line[256];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(line, sizeof line, format, arguments);
	va_end(arguments);
	fprintf(stderr, "stand-in: violation in %s: %s\n", call_name, line);
	fflush(stderr);
	abort();
}

bool caller_is_application(void)
{
	return role == STANDIN_APPLICATION;
}

void require_application(void)
{
	REQUIRE(role == STANDIN_APPLICATION, "only the application may call this");
}

void require_may_wait(void)
{
	REQUIRE(role != STANDIN_LOOP, "this can wait for the device, and the loop is turning");
}

void standin_use_board(struct standin_board *chosen)
{
	LOCK();
	board = chosen ? chosen : &private_board;
}

struct standin_board *standin_board(void)
{
	return board;
}

enum standin_role standin_act_as(enum standin_role next)
{
	enum standin_role previous = role;
	call_name = __func__;
	if (previous == STANDIN_APPLICATION)
		pushed_by_application = pushed;
	REQUIRE(pushed == pushed_by_application, "pushes and pops of a context do not balance");
	role = next;
	return previous;
}

bool countdown_expires(atomic_uint *countdown)
{
	return role != STANDIN_APPLICATION && *countdown > 0 && --*countdown == 0;
}

bool call_must_fail(void)
{
	return countdown_expires(&board->fail_call_in);
}

void resource_count(enum resource resource, int change)
{
	resources[resource] += change;
}

unsigned *contexts_pushed(void)
{
	return &pushed;
}

void *standin_allocate(size_t size)
{
	void *block = calloc(1, size);
	REQUIRE(block, "no memory for %zu bytes", size);
	return block;
}

unsigned standin_count_left(void)
{
	LOCK();
	unsigned count = exports_open();
	for (int i = 0; i < RESOURCES; i++)
		count += (unsigned)resources[i];
	return count;
}

__attribute__((destructor)) void standin_check_nothing_left(void)
{
	static const char *const names[RESOURCES] = {"streams", "events", "pinned buffers",
						     "retained contexts"};
	LOCK();
	for (int i = 0; i < RESOURCES; i++)
		REQUIRE(resources[i] == 0, "%s have leaked: %d", names[i], resources[i]);
	REQUIRE(pushed == 0, "a context was pushed and never popped");
	REQUIRE(exports_open() == 0, "the fd of an exported dmabuf has leaked");
}
