#include "program.h"

#include <criterion/criterion.h>

#include <arpa/inet.h>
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
	NAP_US = 5000,
	/* A minute: only a hang gets there, even under a sanitizer on a busy machine. */
	MAX_NAPS = 12000,
};

static char *take_word(char **rest)
{
	if (**rest != '\'')
		return strsep(rest, " ");
	(*rest)++;
	char *word = strsep(rest, "'");
	strsep(rest, " ");
	return word;
}

static _Noreturn void become(struct program *program, char *path)
{
	char *words[MAX_WORDS + 1] = {path};
	char *rest = program->command;

	strsep(&rest, " ");
	for (size_t i = 1; i < MAX_WORDS && rest; i++)
		words[i] = take_word(&rest);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(program->out_fd, STDOUT_FILENO);
	dup2(program->err_fd, STDERR_FILENO);
	execv(path, words);
	perror(path);
	_exit(127);
}

static int open_capture(void)
{
	int fd = memfd_create("output", MFD_CLOEXEC);

	/* Appending, since a program's own children write there too. */
	cr_assert(fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0);
	return fd;
}

static void start(struct program *program)
{
	char variable[64];

	snprintf(variable, sizeof variable, "PROGRAM_%.*s", (int)strcspn(program->command, " "),
		 program->command);
	char *path = getenv(variable);
	cr_assert_not_null(path, "%s is not set: run this through meson test", variable);

	program->out_fd = open_capture();
	program->err_fd = open_capture();
	program->pid = fork();
	cr_assert_geq(program->pid, 0);
	if (program->pid == 0)
		become(program, path);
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

static bool has_ended(struct program *program)
{
	int status;
	bool ended = waitpid(program->pid, &status, WNOHANG) == program->pid;

	if (ended)
		program->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	read_output(program);
	return ended;
}

static void nap(const struct program *program, int naps_so_far)
{
	if (naps_so_far == MAX_NAPS)
		cr_assert_fail("'%s' hangs:\n%s%s", program->command, program->out, program->err);
	usleep(NAP_US);
}

void program_wait(struct program *program)
{
	for (int naps = 0; !has_ended(program); naps++)
		nap(program, naps);
	close(program->out_fd);
	close(program->err_fd);
}

void program_await_line(struct program *program)
{
	for (int naps = 0; !has_ended(program); naps++) {
		if (strchr(program->out, '\n'))
			return;
		nap(program, naps);
	}
	cr_assert_fail("'%s' ended with %d:\n%s", program->command, program->status, program->err);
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
