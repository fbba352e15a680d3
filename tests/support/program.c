#include "program.h"

#include <criterion/criterion.h>

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	MAX_WORDS = 32,
	MAX_FDS = 8,
	POLL_INTERVAL_US = 2000,
	/* Three minutes: only a hang takes so long, even under a sanitizer on a busy machine. */
	MAX_POLLS = 90000,
};

pid_t fork_dependent(void)
{
	pid_t parent = getpid();
	pid_t pid = fork();

	if (pid < 0)
		cr_assert_fail("fork: %s", strerror(errno));
	if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
		_exit(EXIT_FAILURE);
	return pid;
}

pid_t process_spawn(const char *const *argv, const int *fds, size_t fd_count)
{
	int copies[MAX_FDS];

	cr_assert_leq(fd_count, MAX_FDS);
	pid_t pid = fork_dependent();
	if (pid > 0)
		return pid;
	/* Where Yama restricts ptrace, this lets the test count the child's system calls. */
	prctl(PR_SET_PTRACER, getppid());
	/* Copy all first, because one of `fds` may have a number that another is about to take. */
	for (size_t i = 0; i < fd_count; i++)
		copies[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, MAX_FDS);
	for (size_t i = 0; i < fd_count; i++)
		dup2(copies[i], (int)i);
	execvp(argv[0], (char *const *)argv);
	perror(argv[0]);
	_exit(127);
}

static char *next_word(char **rest)
{
	if (**rest != '\'')
		return strsep(rest, " ");
	(*rest)++;
	char *word = strsep(rest, "'");
	strsep(rest, " ");
	return word;
}

static const char *path_of(const char *word)
{
	char variable[64];

	if (!isupper((unsigned char)word[0]))
		return word;
	snprintf(variable, sizeof variable, "PROGRAM_%s", word);
	const char *path = getenv(variable);
	cr_assert_not_null(path, "%s is not set: run this through meson test", variable);
	return path;
}

static int open_capture(void)
{
	int fd = memfd_create("output", MFD_CLOEXEC);

	/* O_APPEND, because a program's own children write to the file too. */
	cr_assert(fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0);
	return fd;
}

static void start(struct program *program)
{
	char command[sizeof program->command];
	char *rest = memcpy(command, program->command, sizeof command);
	const char *words[MAX_WORDS + 1] = {path_of(next_word(&rest))};

	for (size_t i = 1; i < MAX_WORDS && rest; i++)
		words[i] = next_word(&rest);
	program->out_fd = open_capture();
	program->err_fd = open_capture();
	program->pid =
		process_spawn(words, (int[]){program->in_fd, program->out_fd, program->err_fd}, 3);
}

void program_start(struct program *program, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(program->command, sizeof program->command, format, arguments);
	va_end(arguments);
	start(program);
}

void program_run(struct program *program, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(program->command, sizeof program->command, format, arguments);
	va_end(arguments);
	start(program);
	program_wait(program);
}

static void read_capture(int fd, char *text, size_t size)
{
	ssize_t len = pread(fd, text, size - 1, 0);

	text[len > 0 ? len : 0] = '\0';
}

static void read_output(struct program *program)
{
	read_capture(program->out_fd, program->out, sizeof program->out);
	read_capture(program->err_fd, program->err, sizeof program->err);
}

/* Also reads the output so far. Leaves the process for program_wait to reap. */
static bool has_ended(struct program *program)
{
	siginfo_t end = {0};

	waitid(P_PID, (id_t)program->pid, &end, WEXITED | WNOHANG | WNOWAIT);
	if (end.si_pid)
		program->status = end.si_status + (end.si_code == CLD_EXITED ? 0 : 128);
	read_output(program);
	return end.si_pid != 0;
}

static void sleep_between_polls(const struct program *program, int polls_so_far)
{
	if (polls_so_far == MAX_POLLS)
		cr_assert_fail("'%s' hangs:\n%s%s", program->command, program->out, program->err);
	usleep(POLL_INTERVAL_US);
}

void program_wait(struct program *program)
{
	for (int polls = 0; !has_ended(program); polls++)
		sleep_between_polls(program, polls);
	waitpid(program->pid, NULL, 0);
	close(program->out_fd);
	close(program->err_fd);
}

void await_printed(struct program *program, const char *text)
{
	for (int polls = 0; !has_ended(program) && !strstr(program->out, text); polls++)
		sleep_between_polls(program, polls);
	if (!strstr(program->out, text))
		cr_assert_fail("'%s' ended with %d and did not print \"%s\":\n%s%s",
			       program->command, program->status, text, program->out, program->err);
}

void program_await_line(struct program *program)
{
	await_printed(program, "\n");
	cr_assert_not(has_ended(program), "'%s' ended with %d:\n%s", program->command,
		      program->status, program->err);
}

int program_port(struct program *program)
{
	static const char announcement[] = "listening on port ";

	program_await_line(program);
	cr_assert(!strncmp(program->out, announcement, strlen(announcement)), "%s", program->out);
	return (int)strtol(program->out + strlen(announcement), NULL, 10);
}

void program_stop(struct program *program, int signal_number)
{
	cr_assert_eq(kill(program->pid, signal_number), 0);
	program_wait(program);
	assert_succeeded(program);
}

void program_kill(struct program *program)
{
	cr_assert_eq(kill(program->pid, SIGKILL), 0);
	program_wait(program);
	assert_failed(program, 128 + SIGKILL, "");
}

void assert_succeeded(const struct program *program)
{
	cr_assert(program->status == 0 && !program->err[0], "'%s' ended with %d:\n%s",
		  program->command, program->status, program->err);
}

void assert_failed(const struct program *program, int status, const char *complaint)
{
	bool sanitized = strstr(program->err, "Sanitizer") || strstr(program->err, "runtime error");

	cr_assert(program->status == status && strstr(program->err, complaint) && !sanitized,
		  "'%s' should end with %d and say \"%s\", but ended with %d:\n%s",
		  program->command, status, complaint, program->status, program->err);
}

void assert_printed(const struct program *program, const char *text)
{
	cr_assert_not_null(strstr(program->out, text), "'%s' did not print \"%s\":\n%s",
			   program->command, text, program->out);
}

int refusing_port(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t len = sizeof address;
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	cr_assert_eq(bind(fd, (struct sockaddr *)&address, len), 0);
	cr_assert_eq(getsockname(fd, (struct sockaddr *)&address, &len), 0);
	return ntohs(address.sin_port);
}
