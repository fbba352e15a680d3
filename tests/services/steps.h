/* Holds a program at a known point of its work, by its output and not by the clock. */
#ifndef TESTS_STEPS_H
#define TESTS_STEPS_H

#include "program.h"

/* Gives the programs that start from now on a stdin of their own, and returns its other end. One
 * that runs with --step takes a step for each line there, and the rest once that is closed. */
int attach_keyboard(void);
void press_enter(int keyboard);

/* Returns once it has stopped. */
void freeze(const struct program *program);
void thaw(const struct program *program);

/* Sends SIGTERM, and returns once the server has stopped listening. */
void start_drain(struct program *server);

/* Waits for it, and asserts that it ends well, having printed @p text. */
void assert_finishes(struct program *program, const char *text);

#endif
