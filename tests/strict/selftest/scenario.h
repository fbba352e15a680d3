/* A scenario runs in a process of its own, since a process has one profile and may abort. */
#pragma once

enum {
	EFA = 1,
	EFA_DIRECT = 2,
	VERBS = 4,
	CXI = 8,
	PLAIN = 16,
	ALL = EFA | EFA_DIRECT | VERBS | CXI | PLAIN,
	WITH_RMA = ALL & ~PLAIN,
	CONNECTIONLESS = ALL & ~VERBS,
};

struct scenario {
	const char *name;
	void (*run)(void);
	unsigned profiles;
	const char *violation; /* part of the line that it must abort with, or NULL */
};

#define SCENARIO(function, ...)                                                                    \
	{                                                                                          \
#function, function, .profiles = __VA_ARGS__                                       \
	}

/* Each ends with a nameless one. */
extern const struct scenario behaviours[], violations[];
