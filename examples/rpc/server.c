/* A key-value server on several cores: one runtime a thread, all listening on one port. The kernel
 * deals each connection to one of them, and they share nothing but the store.
 *
 *     FABRT_SECRET=... rpc-server --threads 4 --metrics 9400 0.0.0.0:7400 */
#include "../support.h"
#include "exporter.h"
#include "service.h"

#include <err.h>
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CAPACITY ((size_t)1 << 30)

enum {
	MOST_THREADS = 256,
};

struct server {
	const char *address;
	const char *metrics_address; /* NULL: none are served. */
	unsigned thread_count;
	fabrt_t *runtimes[MOST_THREADS];
	pthread_t threads[MOST_THREADS];
};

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
			server->thread_count = option_between("--threads", optarg, 1, MOST_THREADS);
		else if (option == 'm')
			server->metrics_address = optarg;
		else
			exit_with_usage(option == 'h' ? EXIT_SUCCESS : 2);
	}
	if (optind != argc - 1)
		exit_with_usage(2);
	server->address = argv[optind];
}

static void open_runtimes(struct server *server, struct store *store)
{
	/* Only where it is needed: it also lets a second server share the port unnoticed. */
	const char *options = server->thread_count > 1 ? "reuse_port=1" : NULL;

	for (unsigned i = 0; i < server->thread_count; i++) {
		check(fabrt_open(&server->runtimes[i], options));
		service_start(server->runtimes[i], store);
	}
}

/* Returns the port. The first runtime settles it, since the address may ask for any. */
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

/* Before there are other threads, which inherit the mask and so leave the signals to sigwait. */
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

	exporter_stop(exporter); /* First, since a scrape waits for the threads. */
	stop_threads(&server);
	store_free(store);
	return EXIT_SUCCESS;
}
