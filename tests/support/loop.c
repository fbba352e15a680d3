#include "loop.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "protocol.h"
#include "scenario.h"

enum {
	MAX_RUNTIMES = 16,
};

struct runtime {
	fabrt_t *rt;
	struct journal *events;
};

struct counter_search {
	const char *name;
	uint64_t value;
	unsigned matches;
};

static struct runtime runtimes[MAX_RUNTIMES];
static size_t runtime_count;
static bool progresses_only_in_steps;

static void record_event(void *journal, fabrt_event_t event, const fabrt_result_t *result)
{
	struct journal_item item = item_of_event(event, result);

	journal_add(journal, &item);
}

static void echo(void *arg, const fabrt_message_t *message)
{
	(void)arg;
	if (message->request.id)
		assert_ok(fabrt_reply(message->rt, message->request, ECHO_CODE, message->data,
				      message->len));
}

void progress_only_in_steps(void)
{
	progresses_only_in_steps = true;
}

static fabrt_t *open_with_journal(const char *settings, struct journal *events)
{
	struct runtime runtime = {.events = events};
	bool overrides = progresses_only_in_steps && variant_is("FABRT_PROGRESS", "thread");

	assert_at_most(runtime_count, MAX_RUNTIMES - 1);
	if (overrides)
		unsetenv("FABRT_PROGRESS");
	assert_ok(fabrt_open(&runtime.rt, settings));
	if (overrides)
		setenv("FABRT_PROGRESS", "thread", 1);
	runtimes[runtime_count++] = runtime;
	if (events)
		assert_ok(fabrt_on_event(runtime.rt, record_event, runtime.events));
	assert_ok(fabrt_serve(runtime.rt, METHOD_ECHO, echo, NULL));
	return runtime.rt;
}

fabrt_t *runtime_open(const char *settings)
{
	return open_with_journal(settings, buffer_new(sizeof(struct journal)));
}

fabrt_t *runtime_open_without_journal(const char *settings)
{
	return open_with_journal(settings, NULL);
}

static struct runtime *runtime_find(const fabrt_t *rt)
{
	for (size_t i = 0; i < runtime_count; i++) {
		if (runtimes[i].rt == rt)
			return &runtimes[i];
	}
	fail_at(SOURCE_LINE(rt), "not a runtime from runtime_open, or closed");
}

void runtime_close(fabrt_t *rt)
{
	struct runtime *runtime = runtime_find(rt);

	assert_ok(fabrt_close(rt));
	*runtime = runtimes[--runtime_count];
	runtimes[runtime_count] = (struct runtime){0};
}

void runtimes_close_all(void)
{
	while (runtime_count > 0)
		runtime_close(runtimes[runtime_count - 1].rt);
}

struct journal *events_of(const fabrt_t *rt)
{
	return runtime_find(rt)->events;
}

static void match_counter(void *arg, const char *name, uint64_t value)
{
	struct counter_search *search = arg;

	if (fnmatch(search->name, name, 0) != 0)
		return;
	search->value += value;
	search->matches++;
}

uint64_t counter(fabrt_t *rt, const char *name)
{
	struct counter_search search = {.name = name};

	assert_ok(fabrt_stats(rt, match_counter, &search));
	cr_assert(search.matches == 1 || (search.matches > 1 && strchr(name, '*')),
		  "%u counters are named %s", search.matches, name);
	return search.value;
}

bool variant_is(const char *variable, const char *value)
{
	const char *set = getenv(variable);

	return set && strcmp(set, value) == 0;
}

uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t now_ms(void)
{
	return now_us() / 1000;
}

void turn(int timeout_ms)
{
	/* While one runtime waits, another may have work. */
	if (runtime_count > 1 && timeout_ms > 1)
		timeout_ms = 1;
	for (size_t i = 0; i < runtime_count; i++) {
		int rc = fabrt_step(runtimes[i].rt, i == 0 ? timeout_ms : 0);

		if (rc < 0)
			assert_ok(rc);
	}
}

void turn_for_ms(unsigned duration_ms)
{
	uint64_t end_ms = now_ms() + duration_ms;

	for (uint64_t at_ms = now_ms(); at_ms < end_ms; at_ms = now_ms())
		turn((int)(end_ms - at_ms));
}

void turn_before(struct source_line where, uint64_t deadline_ms, int timeout_ms)
{
	turn(timeout_ms);
	if (now_ms() >= deadline_ms)
		fail_at(where, "did not happen in time");
}

const struct journal_item *await_item_at(struct source_line where, const struct journal *journal,
					 int kind, size_t index)
{
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;
	const struct journal_item *item;

	while (!(item = journal_find(journal, kind, index)))
		turn_before(where, deadline_ms, 1);
	return item;
}
