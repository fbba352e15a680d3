/* A server that starts children on request. See parent.h.
 *
 *   parent ADDRESS SETTINGS
 *
 * It writes a line to stdout once it listens, and runs until it is killed. */
#include <spawn.h>

#include "parent.h"
#include "require.h"

static void fork_child(void *arg, const fabrt_message_t *message)
{
	pid_t child = fork();
	char byte;

	(void)arg;
	(void)message;
	require(child >= 0, "fork");
	if (child == 0)
		_exit(read(STDIN_FILENO, &byte, 1) < 0);
}

static void spawn_child(void *arg, const fabrt_message_t *message)
{
	char *argv[] = {"cat", NULL};
	pid_t child;

	(void)arg;
	(void)message;
	require(posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) == 0, "start cat");
}

int main(int argc, char **argv)
{
	fabrt_t *rt;

	require(argc == 3, "run without its two arguments");
	require(fabrt_open(&rt, argv[2]) == 0, "open a runtime");
	require(fabrt_serve(rt, PARENT_FORKS, fork_child, NULL) == 0, "serve a method");
	require(fabrt_serve(rt, PARENT_SPAWNS, spawn_child, NULL) == 0, "serve a method");
	require(fabrt_listen(rt, argv[1]) > 0, "listen");
	require(write(STDOUT_FILENO, "\n", 1) == 1, "say that it is ready");
	return fabrt_run(rt) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
