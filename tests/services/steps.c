#include "steps.h"

#include <criterion/criterion.h>

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	NAP_US = 2000,
	/* Only a hang gets there. */
	MAX_NAPS = 30000,
};

int attach_keyboard(void)
{
	int ends[2];

	cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
	cr_assert_eq(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
	close(ends[0]);
	return ends[1];
}

void press_enter(int keyboard)
{
	cr_assert_eq(write(keyboard, "\n", 1), 1);
}

static bool has_exited(const struct program *program)
{
	siginfo_t info = {0};

	waitid(P_PID, (id_t)program->pid, &info, WEXITED | WNOHANG | WNOWAIT);
	return info.si_pid != 0;
}

static void read_so_far(int fd, char *text, size_t size)
{
	ssize_t len = pread(fd, text, size - 1, 0);

	text[len > 0 ? len : 0] = '\0';
}

void await_printed(struct program *program, const char *text)
{
	bool is_over = false;

	for (int naps = 0; !is_over; naps++) {
		is_over = has_exited(program) || naps == MAX_NAPS;
		read_so_far(program->out_fd, program->out, sizeof program->out);
		if (strstr(program->out, text))
			return;
		usleep(NAP_US);
	}
	read_so_far(program->err_fd, program->err, sizeof program->err);
	cr_assert_fail("'%s' did not print \"%s\":\n%s%s", program->command, text, program->out,
		       program->err);
}

void kill_midway(struct program *program)
{
	cr_assert_eq(kill(program->pid, SIGKILL), 0);
	program_wait(program);
	assert_failed(program, 128 + SIGKILL, "");
}

void freeze(const struct program *program)
{
	int status;

	cr_assert_eq(kill(program->pid, SIGSTOP), 0);
	cr_assert_eq(waitpid(program->pid, &status, WUNTRACED), program->pid);
	cr_assert(WIFSTOPPED(status));
}

void thaw(const struct program *program)
{
	cr_assert_eq(kill(program->pid, SIGCONT), 0);
}

void start_drain(struct program *server)
{
	cr_assert_eq(kill(server->pid, SIGTERM), 0);
	await_printed(server, "draining\n");
}

void assert_finishes(struct program *program, const char *text)
{
	program_wait(program);
	assert_succeeded(program);
	assert_printed(program, text);
}
