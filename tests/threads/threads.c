/* fabrt_post and fabrt_stop from other threads, and a runtime that moves between threads. This is a
 * plain program, because Criterion's runner does not work under ThreadSanitizer. */
#include <errno.h>
#include <fabrt/fabrt.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) require(condition, __LINE__, #condition)

enum {
	POSTERS = 4,
	POSTS = 5000,
	STOPS = 2000,
	ROUNDS = 30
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
		REQUIRE(fabrt_close(rt) == 0 && status == (abandon ? -ECANCELED : 0));
	}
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
	};
	size_t passed = 0;
	for (; passed < sizeof tests / sizeof *tests; passed++)
		tests[passed]();
	printf("threads: %zu passed, 0 failed\n", passed);
	return 0;
}
