/* fabrt_post and fabrt_stop from other threads, a runtime that moves between threads, and a runtime
 * with a progress thread that many threads use at once. This is a
 * plain program, because Criterion's runner does not work under ThreadSanitizer. */
#include <errno.h>
#include <fabrt/fabrt.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REQUIRE(condition) require(condition, __LINE__, #condition)

enum {
	POSTERS = 4,
	POSTS = 5000,
	STOPS = 2000,
	ROUNDS = 30,
	BLOCKING_ROUNDS = 300,
};

static void require(bool holds, int line, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "line %d: not so: %s (%s)\n", line, what, fabrt_error());
	exit(EXIT_FAILURE);
}

static fabrt_t *open_runtime(void)
{
	fabrt_t *rt;
	REQUIRE(fabrt_open(&rt, NULL) == 0);
	return rt;
}

static pthread_t start(void *(*run)(void *), void *arg)
{
	pthread_t thread;
	REQUIRE(pthread_create(&thread, NULL, run, arg) == 0);
	return thread;
}

struct poster {
	fabrt_t *rt;
	unsigned received;
	struct letter {
		struct poster *from;
		unsigned number;
	} letters[POSTS];
};

static unsigned letters_received;

/* Plain fields: the post alone must make them visible. */
static void receive(void *arg, const fabrt_result_t *result)
{
	struct letter *letter = arg;
	REQUIRE(result->status == 0 && letter->number == letter->from->received++);
	if (++letters_received == POSTERS * POSTS)
		fabrt_stop(result->rt);
}

static void *post_all(void *arg)
{
	struct poster *poster = arg;
	for (unsigned i = 0; i < POSTS; i++) {
		poster->letters[i] = (struct letter){poster, i};
		REQUIRE(fabrt_post(poster->rt, receive, &poster->letters[i]) == 0);
		if (i % 64 == 0)
			sched_yield(); /* lets the loop fall asleep now and then */
	}
	return NULL;
}

static void run_embedded(fabrt_t *rt)
{
	struct pollfd host = {.fd = fabrt_fd(rt), .events = POLLIN};
	while (letters_received < POSTERS * POSTS) {
		int ready = poll(&host, 1, 60000);
		REQUIRE(ready > 0 || (ready < 0 && errno == EINTR));
		if (ready > 0)
			REQUIRE(fabrt_step(rt, 0) >= 0);
	}
}

static void posts_arrive_in_order(bool embedded)
{
	static struct poster posters[POSTERS];
	pthread_t threads[POSTERS];
	fabrt_t *rt = open_runtime();
	letters_received = 0;
	for (int i = 0; i < POSTERS; i++) {
		posters[i].rt = rt;
		posters[i].received = 0;
		threads[i] = start(post_all, &posters[i]);
	}
	if (embedded)
		run_embedded(rt);
	else
		REQUIRE(fabrt_run(rt) == 0);
	/* Before the joins: the last poster may not have returned yet. */
	REQUIRE(fabrt_close(rt) == 0);
	for (int i = 0; i < POSTERS; i++) {
		pthread_join(threads[i], NULL);
		REQUIRE(posters[i].received == POSTS);
	}
}

static void posts_reach_a_running_loop(void)
{
	posts_arrive_in_order(false);
}

static void posts_reach_a_host_loop(void)
{
	posts_arrive_in_order(true);
}

static void *stop_often(void *rt)
{
	for (int i = 0; i < STOPS; i++)
		fabrt_stop(rt);
	return NULL;
}

static void count_and_stop(void *count, const fabrt_result_t *result)
{
	++*(int *)count;
	fabrt_stop(result->rt);
}

static void each_stop_ends_one_run(void)
{
	fabrt_t *rt = open_runtime();
	pthread_t threads[] = {start(stop_often, rt), start(stop_often, rt)};
	for (int i = 0; i < 2 * STOPS; i++)
		REQUIRE(fabrt_run(rt) == 0);
	int fired = 0;
	REQUIRE(fabrt_after(rt, 2000, &(fabrt_op_t){.done = count_and_stop, .arg = &fired}) == 0);
	REQUIRE(fabrt_run(rt) == 0 && fired == 1);
	REQUIRE(fabrt_close(rt) == 0);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

static void *stop_once(void *rt)
{
	fabrt_stop(rt);
	return NULL;
}

static void close_may_follow_a_stop_at_once(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		fabrt_t *rt = open_runtime();
		pthread_t thread = start(stop_once, rt);
		REQUIRE(fabrt_run(rt) == 0 && fabrt_close(rt) == 0);
		pthread_join(thread, NULL);
	}
}

static fabrt_t *signalled;

static void stop_on_signal(int number)
{
	(void)number;
	fabrt_stop(signalled);
}

static void *raise_signal(void *arg)
{
	raise(SIGUSR1);
	return arg;
}

static void a_signal_handler_may_stop_the_loop(void)
{
	signalled = open_runtime();
	REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stop_on_signal}, NULL) == 0);
	pthread_t thread = start(raise_signal, NULL);
	REQUIRE(fabrt_run(signalled) == 0);
	pthread_join(thread, NULL);
	REQUIRE(fabrt_close(signalled) == 0);
}

static void note_status(void *status, const fabrt_result_t *result)
{
	*(int *)status = result->status;
	fabrt_stop(result->rt);
}

static void *run_once(void *rt)
{
	REQUIRE(fabrt_run(rt) == 0);
	return NULL;
}

/* The look-up has a thread of its own, which may finish before or after the close. */
static void names_resolve_and_may_be_abandoned(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		fabrt_t *rt = open_runtime();
		char address[32];
		int status = 1;
		bool abandon = i % 2;
		snprintf(address, sizeof address, "localhost:%d", fabrt_listen(rt, "127.0.0.1:0"));
		fabrt_op_t op = {.done = note_status, .arg = &status};
		REQUIRE(fabrt_connect(rt, address, &(fabrt_peer_t){0}, &op) == 0);
		if (!abandon)
			pthread_join(start(run_once, rt), NULL);
		REQUIRE(fabrt_close(rt) == 0);
		/* A progress thread may finish the connect before the close. */
		bool may_succeed = !abandon || getenv("FABRT_PROGRESS");
		REQUIRE((abandon && status == -ECANCELED) || (may_succeed && status == 0));
	}
}

/* ---- progress=thread ---- */

static fabrt_t *open_with_thread(void)
{
	fabrt_t *rt;
	REQUIRE(fabrt_open(&rt, "progress=thread") == 0);
	return rt;
}

static struct {
	fabrt_t *server, *client;
	char address[32];
	fabrt_key_t key;
	uint64_t counter, slots[POSTERS];
} shared;

struct waiter {
	sem_t ended;
	int status;
	uint64_t value;
};

static void end_wait(void *arg, const fabrt_result_t *result)
{
	struct waiter *waiter = arg;
	waiter->status = result->status;
	waiter->value = result->value;
	sem_post(&waiter->ended);
}

static uint64_t wait_for(struct waiter *waiter, int rc)
{
	REQUIRE(rc == 0);
	while (sem_wait(&waiter->ended) != 0)
		REQUIRE(errno == EINTR);
	REQUIRE(waiter->status == 0);
	return waiter->value;
}

static void reply_with_length(void *arg, const fabrt_message_t *message)
{
	(void)arg;
	/* A few handlers are slow enough for the progress thread to take over. */
	if (message->len % 64 == 0)
		usleep(2000);
	REQUIRE(fabrt_reply(message->rt, message->request, (uint32_t)message->len, NULL, 0) == 0);
}

static void *use_client(void *slot)
{
	static const char payload[BLOCKING_ROUNDS];
	const fabrt_atomic_t add = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};
	const uint64_t offset = (uint64_t)((char *)slot - (char *)&shared.counter);
	struct waiter waiter;
	const fabrt_op_t op = {.done = end_wait, .arg = &waiter};
	fabrt_t *rt = shared.client;
	fabrt_peer_t peer;
	sem_init(&waiter.ended, 0, 0);
	REQUIRE(fabrt_connect(rt, shared.address, &peer, NULL) == 0);
	for (uint64_t i = 0; i < BLOCKING_ROUNDS; i++) {
		uint64_t copy = 0;
		REQUIRE(wait_for(&waiter, fabrt_call(rt, peer, 1, payload, i, &op)) == i);
		wait_for(&waiter, fabrt_write(rt, peer, &i, sizeof i, &shared.key, offset, &op));
		wait_for(&waiter,
			 fabrt_read(rt, peer, &copy, sizeof copy, &shared.key, offset, &op));
		wait_for(&waiter, fabrt_atomic(rt, peer, &add, &shared.key, 0, &op));
		REQUIRE(copy == i);
	}
	REQUIRE(fabrt_disconnect(rt, peer) == 0);
	sem_destroy(&waiter.ended);
	return NULL;
}

static atomic_bool stepping_ends;

static void *step_in_host_loop(void *rt)
{
	struct pollfd host = {.fd = fabrt_fd(rt), .events = POLLIN};
	while (!stepping_ends) {
		int ready = poll(&host, 1, 60000);
		REQUIRE(ready > 0 || (ready < 0 && errno == EINTR));
		REQUIRE(fabrt_step(rt, 0) >= 0);
	}
	return NULL;
}

static void threads_share_a_client(void *(*step_client)(void *), void *(*step_server)(void *))
{
	fabrt_region_t region = {.addr = &shared.counter,
				 .len = sizeof shared.counter + sizeof shared.slots,
				 .access = FABRT_REMOTE_READ | FABRT_REMOTE_WRITE |
					   FABRT_REMOTE_ATOMIC};
	fabrt_mem_t mem;
	shared.counter = 0;
	shared.server = open_with_thread();
	shared.client = open_with_thread();
	REQUIRE(fabrt_register(shared.server, &region, &mem) == 0);
	REQUIRE(fabrt_key(shared.server, mem, &shared.key) == 0);
	REQUIRE(fabrt_serve(shared.server, 1, reply_with_length, NULL) == 0);
	snprintf(shared.address, sizeof shared.address, "127.0.0.1:%d",
		 fabrt_listen(shared.server, "127.0.0.1:0"));
	stepping_ends = false;
	pthread_t steppers[] = {start(step_client, shared.client),
				start(step_server, shared.server)};
	pthread_t users[POSTERS];
	for (int i = 0; i < POSTERS; i++)
		users[i] = start(use_client, &shared.slots[i]);
	for (int i = 0; i < POSTERS; i++)
		pthread_join(users[i], NULL);
	stepping_ends = true;
	fabrt_stop(shared.client);
	fabrt_stop(shared.server);
	pthread_join(steppers[0], NULL);
	pthread_join(steppers[1], NULL);
	REQUIRE(fabrt_close(shared.client) == 0 && fabrt_close(shared.server) == 0);
	REQUIRE(shared.counter == (uint64_t)POSTERS * BLOCKING_ROUNDS);
}

static void any_thread_may_submit(void)
{
	threads_share_a_client(run_once, step_in_host_loop);
	threads_share_a_client(step_in_host_loop, run_once);
}

static void only_one_thread_steps(void)
{
	struct waiter waiter;
	fabrt_t *rt = open_with_thread();
	pthread_t thread = start(run_once, rt);
	sem_init(&waiter.ended, 0, 0);
	wait_for(&waiter, fabrt_post(rt, end_wait, &waiter));
	REQUIRE(fabrt_step(rt, 0) == -EBUSY && fabrt_run(rt) == -EBUSY &&
		fabrt_close(rt) == -EBUSY);
	fabrt_stop(rt);
	pthread_join(thread, NULL);
	REQUIRE(fabrt_close(rt) == 0);
	sem_destroy(&waiter.ended);
}

int main(void)
{
	void (*const tests[])(void) = {
		posts_reach_a_running_loop,
		posts_reach_a_host_loop,
		each_stop_ends_one_run,
		close_may_follow_a_stop_at_once,
		a_signal_handler_may_stop_the_loop,
		names_resolve_and_may_be_abandoned,
		any_thread_may_submit,
		only_one_thread_steps,
	};
	size_t passed = 0;
	for (; passed < sizeof tests / sizeof *tests; passed++)
		tests[passed]();
	printf("threads: %zu passed, 0 failed\n", passed);
	return 0;
}
