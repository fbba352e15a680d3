/* Short-lived clients of a target.
 *
 *   clients ADDRESS PROCESSES PEERS
 *
 * The program reads a key to the target's memory from stdin. One process after another then makes
 * PEERS connections and works on each. Every second process is killed, and the others close their
 * runtime. The processes are forked, because libfabric is slow to start. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "protocol.h"
#include "require.h"

static fabrt_key_t key;
/* Large enough to be read natively, so that the target exports an rkey to the peer. */
static uint8_t data[64 * KIB];
static long reads_ended;

static void on_read(void *arg, const fabrt_result_t *result)
{
	(void)arg;
	require(result->status == 0, result->detail);
	reads_ended++;
}

static void never_answer(void *arg, const fabrt_message_t *message)
{
	(void)arg;
	(void)message;
}

/* The call back leaves the target with a request and an operation for as long as the peer lasts. */
static void start_peer(fabrt_t *rt, const char *address)
{
	fabrt_op_t reading = {.done = on_read, .flags = FABRT_FENCE};
	fabrt_peer_t peer;

	require(fabrt_connect(rt, address, &peer, NULL) == 0, "connect");
	require(fabrt_call(rt, peer, METHOD_CALL_BACK, NULL, 0, NULL) == 0, "call");
	require(fabrt_read(rt, peer, data, sizeof(data), &key, 0, &reading) == 0, "read");
}

static _Noreturn void be_client(const char *address, long peers, bool is_killed)
{
	fabrt_t *rt;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	require(fabrt_open(&rt, NULL) == 0, "open a runtime");
	require(fabrt_serve(rt, METHOD_ECHO, never_answer, NULL) == 0, "serve a method");
	for (long i = 0; i < peers; i++)
		start_peer(rt, address);
	while (reads_ended < peers)
		require(fabrt_step(rt, -1) >= 0, "turn its loop");
	if (is_killed)
		raise(SIGKILL);
	require(fabrt_close(rt) == 0, "close its runtime");
	_exit(EXIT_SUCCESS);
}

static void run_client(const char *address, long peers, bool is_killed)
{
	pid_t client = fork();
	int status;

	require(client >= 0, "fork");
	if (client == 0)
		be_client(address, peers, is_killed);
	require(waitpid(client, &status, 0) == client, "wait");
	require(is_killed ? WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL : status == 0,
		"go on after a client has failed");
}

int main(int argc, char **argv)
{
	fabrt_t *rt;

	require(argc == 4, "run without its three arguments");
	require(read(STDIN_FILENO, &key, sizeof(key)) == sizeof(key), "read the key");
	require(fabrt_open(&rt, NULL) == 0 && fabrt_close(rt) == 0, "start libfabric");
	for (long i = 0; i < strtol(argv[2], NULL, 10); i++)
		run_client(argv[1], strtol(argv[3], NULL, 10), i % 2);
	return EXIT_SUCCESS;
}
