/* A key-value server on several cores. Each thread has its own runtime, and all of them listen on
 * one port. The kernel assigns each connection to one runtime. The threads share only the store.
 *
 *     FABRT_SECRET=... rpc-server --threads 4 --metrics 9400 0.0.0.0:7400 */
#include "../support.h"
#include "exporter.h"
#include "protocol.h"
#include "store.h"

#include <err.h>
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CAPACITY ((size_t)1 << 30)

enum {
	MAX_THREADS = 256,
};

struct server {
	const char *address;
	const char *metrics_address; /* NULL without --metrics. */
	unsigned thread_count;
	fabrt_t *runtimes[MAX_THREADS];
	pthread_t threads[MAX_THREADS];
	unsigned thread_numbers[MAX_THREADS];
};

/* This does not use check(), because one client's failure must not end the server. */
static void reply(const fabrt_message_t *call, uint32_t code, const void *data, size_t len)
{
	/* A send is handled like a call, but has no request to reply to. */
	if (call->request.id && fabrt_reply(call->rt, call->request, code, data, len) < 0) {
		warnx("dropping a client: %s", fabrt_error());
		fabrt_disconnect(call->rt, call->peer);
	}
}

/* Returns the request's key. If there is none, replies with KV_MALFORMED and returns NULL. */
static const char *key_of(const fabrt_message_t *call)
{
	if (call->len > 0 && memchr(call->data, '\0', call->len))
		return call->data;
	reply(call, KV_MALFORMED, NULL, 0);
	return NULL;
}

static void on_put(void *store, const fabrt_message_t *call)
{
	const char *key = key_of(call);

	if (!key)
		return;
	size_t key_size = strlen(key) + 1;
	bool stored = store_put(store, key, key + key_size, call->len - key_size);
	reply(call, stored ? KV_OK : KV_FULL, NULL, 0);
}

static void reply_with_value(const void *call, const void *value, size_t len)
{
	reply(call, KV_OK, value, len);
}

static void on_get(void *store, const fabrt_message_t *call)
{
	const char *key = key_of(call);

	if (key && !store_get(store, key, reply_with_value, call))
		reply(call, KV_NOT_FOUND, NULL, 0);
}

static void on_delete(void *store, const fabrt_message_t *call)
{
	const char *key = key_of(call);

	if (key)
		reply(call, store_delete(store, key) ? KV_OK : KV_NOT_FOUND, NULL, 0);
}

/* Several runtimes may serve one store. The store must outlive them. */
static void add_handlers(fabrt_t *rt, struct store *store)
{
	check(fabrt_serve(rt, KV_PUT, on_put, store));
	check(fabrt_serve(rt, KV_GET, on_get, store));
	check(fabrt_serve(rt, KV_DELETE, on_delete, store));
}

static _Noreturn void exit_with_usage(int status)
{
	fputs("Usage: rpc-server [--threads N] [--metrics [HOST:]PORT] HOST:PORT\n"
	      "Serves a key-value store there, until SIGINT or SIGTERM. Port 0 is any free one.\n"
	      "  --threads N            Serve on N threads (default: 1).\n"
	      "  --metrics [HOST:]PORT  Serve /metrics to Prometheus; HOST defaults to 127.0.0.1.\n"
	      "Beyond loopback, set the same FABRT_SECRET for the server and its clients.\n",
	      status == EXIT_SUCCESS ? stdout : stderr);
	exit(status);
}

static void parse_arguments(struct server *server, int argc, char **argv)
{
	static const struct option known[] = {
		{"threads", required_argument, NULL, 't'},
		{"metrics", required_argument, NULL, 'm'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};

	for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
		if (option == 't')
			server->thread_count = option_between("--threads", optarg, 1, MAX_THREADS);
		else if (option == 'm')
			server->metrics_address = optarg;
		else
			exit_with_usage(option == 'h' ? EXIT_SUCCESS : 2);
	}
	if (optind != argc - 1)
		exit_with_usage(2);
	server->address = argv[optind];
}

/* FABRT_LOG sets the level. On stderr, the lines of all runtimes would look alike. */
static void log_with_thread(void *thread, int level, const char *line)
{
	fprintf(stderr, "thread %u: %s%s\n", *(unsigned *)thread,
		level == FABRT_LOG_WARN ? "warning: " : "", line);
}

static void open_runtimes(struct server *server, struct store *store)
{
	for (unsigned i = 0; i < server->thread_count; i++) {
		char options[64];

		/* The name tells a client which thread serves its connection. Set reuse_port only
		 * if needed, because it also lets a second server share the port without any
		 * error. */
		snprintf(options, sizeof options, "name='thread %u' reuse_port=%d", i,
			 server->thread_count > 1);
		server->thread_numbers[i] = i;
		check(fabrt_open_with_log(&server->runtimes[i], options, log_with_thread,
					  &server->thread_numbers[i]));
		add_handlers(server->runtimes[i], store);
	}
}

/* Returns the port. The first runtime chooses the port, because the address may give port 0. */
static int listen_together(const struct server *server)
{
	int port = check(fabrt_listen(server->runtimes[0], server->address));
	int host_len = (int)(strrchr(server->address, ':') - server->address);
	char address[512];

	snprintf(address, sizeof address, "%.*s:%d", host_len, server->address, port);
	for (unsigned i = 1; i < server->thread_count; i++)
		check(fabrt_listen(server->runtimes[i], address));
	return port;
}

static void *run(void *rt)
{
	check(fabrt_run(rt));
	drain(rt);
	return NULL;
}

static void start_threads(struct server *server)
{
	for (unsigned i = 0; i < server->thread_count; i++) {
		int rc = pthread_create(&server->threads[i], NULL, run, server->runtimes[i]);

		if (rc != 0)
			errx(EXIT_FAILURE, "cannot start a thread: %s; try fewer --threads",
			     strerror(rc));
	}
}

static void stop_threads(const struct server *server)
{
	for (unsigned i = 0; i < server->thread_count; i++)
		fabrt_stop(server->runtimes[i]);
	for (unsigned i = 0; i < server->thread_count; i++) {
		pthread_join(server->threads[i], NULL);
		check(fabrt_close(server->runtimes[i]));
	}
}

/* Call this before starting threads. They inherit the mask, so only sigwait gets the signals. */
static void block_stop_signals(sigset_t *signals)
{
	sigemptyset(signals);
	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, signals, NULL);
}

int main(int argc, char **argv)
{
	struct server server = {.thread_count = 1};
	struct exporter *exporter = NULL;
	sigset_t stop_signals;

	parse_arguments(&server, argc, argv);
	block_stop_signals(&stop_signals);
	struct store *store = store_new(CAPACITY);
	if (!store)
		err(EXIT_FAILURE, "cannot create the store");
	open_runtimes(&server, store);
	int port = listen_together(&server);
	int metrics_port = 0;
	if (server.metrics_address)
		exporter = exporter_start(server.metrics_address, server.runtimes,
					  server.thread_count, &metrics_port);
	start_threads(&server);

	printf("listening on port %d\n", port);
	if (exporter)
		printf("serving /metrics on port %d\n", metrics_port);
	fflush(stdout);
	sigwait(&stop_signals, &(int){0});

	exporter_stop(exporter); /* First, because a scrape needs the threads. */
	stop_threads(&server);
	store_free(store);
	return EXIT_SUCCESS;
}
