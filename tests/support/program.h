/* Starts the child processes of every suite. A child is killed when its test ends. */
#ifndef TESTS_PROGRAM_H
#define TESTS_PROGRAM_H

#include <stddef.h>
#include <sys/types.h>

/* Like fork, but the child is killed when the calling thread ends. */
pid_t fork_dependent(void);

/* Runs argv[0] in such a child, whose file descriptor i is a copy of fds[i]. */
pid_t process_spawn(const char *const *argv, const int *fds, size_t fd_count);

#define COMMAND_FORMAT __attribute__((format(printf, 2, 3)))

/* A command that runs with its output captured. Spaces separate the words of a command, except in
 * single quotes. A first word in capitals, such as HELLO, stands for the path that the build puts
 * in the variable PROGRAM_HELLO. */
struct program {
	int in_fd; /* Becomes the program's stdin. The default, 0, is the test's own stdin. */

	char command[1024];
	pid_t pid;
	int out_fd;
	int err_fd;

	/* Complete once the program has ended. */
	int status; /* The exit status, or 128 plus the number of the fatal signal. */
	char out[16384];
	char err[8192];
};

void program_start(struct program *program, const char *format, ...) COMMAND_FORMAT;

void program_wait(struct program *program);

/* Starts the program and waits for it to end. */
void program_run(struct program *program, const char *format, ...) COMMAND_FORMAT;

/* Waits until the running program has printed a whole line, which is then in program->out. */
void program_await_line(struct program *program);

/* Waits until the program has printed @p text. Fails if the program ends without printing it. */
void await_printed(struct program *program, const char *text);

/* Waits until a server has printed its port. */
int program_port(struct program *program);

/* Signals a server, and asserts that it succeeds. */
void program_stop(struct program *program, int signal_number);

/* Sends SIGKILL, and asserts that the program was still running. */
void program_kill(struct program *program);

/* Asserts status 0 and an empty stderr, which is also where sanitizers report. */
void assert_succeeded(const struct program *program);

/* Asserts this status, @p complaint on stderr, and no sanitizer's report. */
void assert_failed(const struct program *program, int status, const char *complaint);

void assert_printed(const struct program *program, const char *text);

/* A loopback port that this test holds until it ends, and on which nothing listens. */
int refusing_port(void);

#endif
