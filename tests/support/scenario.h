/* A scenario is a Criterion test that cleans up after itself, and fails if that shows a fault: a
 * lost callback, a leak, or a target that does not exit cleanly. A .fini function cannot do that,
 * since Criterion has given its verdict by then. Each scenario has a process to itself. */
#ifndef TESTS_SCENARIO_H
#define TESTS_SCENARIO_H

#include <criterion/criterion.h>
#include <stdint.h>

#define Scenario(topic, behaviour)                                                                 \
	static void topic##_##behaviour##_body(void);                                              \
	Test(topic, behaviour)                                                                     \
	{                                                                                          \
		scenario_run(topic##_##behaviour##_body);                                          \
	}                                                                                          \
	static void topic##_##behaviour##_body(void)

void scenario_run(void (*body)(void));

/* Runs fn at the end of the scenario, after its runtimes are closed. The function deferred last
 * runs first. */
void defer(void (*fn)(void *arg), void *arg);

/* Memory that lasts to the end of the scenario: zeroed, or filled by pattern_fill. */
void *buffer_new(size_t len);
uint8_t *pattern_new(size_t len, uint64_t seed);
char *text_new(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
