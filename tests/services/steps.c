#include "steps.h"

#include <criterion/criterion.h>

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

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
