/* Holds a program at a known point of its work, by its output and not by the clock. */
#ifndef TESTS_STEPS_H
#define TESTS_STEPS_H

#include "program.h"

/* Makes a pipe the stdin of the programs that start from now on, and returns the write end. A
 * program that runs with --step takes one step for each line, and all remaining steps once the pipe
 * is closed. */
int attach_keyboard(void);
void press_enter(int keyboard);

/* Returns once the program has stopped. */
void freeze(const struct program *program);
void thaw(const struct program *program);

/* Sends SIGTERM, and returns once the server has stopped listening. */
void start_drain(struct program *server);

/* Waits for the program, and asserts that it succeeds and has printed @p text. */
void assert_finishes(struct program *program, const char *text);

#endif
