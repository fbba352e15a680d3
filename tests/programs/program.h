/* Runs the project's programs as a user would. A command is words apart by spaces, or in single
 * quotes; the first, such as HELLO, stands for the path that the build puts in PROGRAM_HELLO. */
#ifndef TESTS_PROGRAM_H
#define TESTS_PROGRAM_H

#include <sys/types.h>

#define COMMAND_FORMAT __attribute__((format(printf, 2, 3)))

struct program {
	char command[1024];
	pid_t pid;
	int out_fd;
	int err_fd;

	/* Once it has ended. */
	int status; /* As a shell gives it. */
	char out[8192];
	char err[8192];
};

/* The program dies with the test, however that ends. */
void program_start(struct program *program, const char *format, ...) COMMAND_FORMAT;

void program_wait(struct program *program);

/* Starts it and waits for it. */
void program_run(struct program *program, const char *format, ...) COMMAND_FORMAT;

/* Waits until the running program has printed a whole line, which is then in program->out. */
void program_await_line(struct program *program);

/* Waits until a server has printed its port. */
int program_port(struct program *program);

/* Signals a server, and asserts that it ends well. */
void program_stop(struct program *program, int signal_number);

/* Status 0, and nothing on stderr, which is also where sanitizers report. */
void assert_succeeded(const struct program *program);

/* This status, @p complaint on stderr, and no sanitizer's report. */
void assert_failed(const struct program *program, int status, const char *complaint);

void assert_printed(const struct program *program, const char *text);

/* A loopback port that this test holds until it ends, and where nobody listens. */
int refusing_port(void);

#endif
