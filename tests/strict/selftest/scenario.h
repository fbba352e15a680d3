/* Each scenario runs in its own process, because a process has only one profile and may abort. */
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
	const char *violation; /* part of the message with which it must abort, or NULL */
};

#define SCENARIO(function, ...)                                                                    \
	{                                                                                          \
#function, function, .profiles = __VA_ARGS__                                       \
	}

/* Each array ends with a scenario whose name is NULL. */
extern const struct scenario behaviours[], violations[];
