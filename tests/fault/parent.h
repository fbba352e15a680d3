/* The methods of parent_main.c. Each starts a child, which lives until its stdin ends. */
#ifndef TESTS_FAULT_PARENT_H
#define TESTS_FAULT_PARENT_H

enum {
	PARENT_FORKS = 1,
	/* With posix_spawn, which runs no fork handler. */
	PARENT_SPAWNS,
};

#endif
