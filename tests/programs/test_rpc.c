/* The RPC example on several threads, and its metrics. */
#include "program.h"

#include <criterion/criterion.h>

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define SCRAPE "GET /metrics HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n"

static struct program server;
static struct program client;
static int port, metrics_port;

static void start_server(unsigned threads)
{
	static const char announcement[] = "serving /metrics on port ";

	program_start(&server, "RPC_SERVER --threads %u --metrics 0 127.0.0.1:0", threads);
	port = program_port(&server);
	assert_printed(&server, announcement);
	metrics_port =
		(int)strtol(strstr(server.out, announcement) + strlen(announcement), NULL, 10);
}

static void run_client(unsigned connections)
{
	program_run(&client, "RPC_CLIENT --connections %u 127.0.0.1:%d", connections, port);
	assert_succeeded(&client);
	assert_printed(&client, "verified 100000 keys");
}

/* Returns a socket, or a negative errno value. */
static int connect_to_exporter(in_addr_t host)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons((uint16_t)metrics_port),
		.sin_addr = {htonl(host)},
	};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
		return fd;
	int rc = -errno;
	close(fd);
	return rc;
}

static int send_to_exporter(const char *request)
{
	int fd = connect_to_exporter(INADDR_LOOPBACK);

	cr_assert_geq(fd, 0, "%s", strerror(-fd));
	cr_assert_eq(send(fd, request, strlen(request), MSG_NOSIGNAL), (ssize_t)strlen(request));
	return fd;
}

/* The result is valid until the next call. */
static char *response_to(const char *request)
{
	static char response[65536];
	int fd = send_to_exporter(request);
	size_t len = 0;
	ssize_t got;

	do {
		cr_assert_eq(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 60000), 1, "no response");
		got = read(fd, response + len, sizeof response - 1 - len);
		len += got > 0 ? (size_t)got : 0;
	} while (got > 0);
	close(fd);
	response[len] = '\0';
	return response;
}

static bool matches(const char *text, const char *pattern)
{
	regex_t regex;

	cr_assert_eq(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB), 0);
	bool matched = regexec(&regex, text, 0, NULL, 0) == 0;
	regfree(&regex);
	return matched;
}

static void assert_matches(const char *text, const char *pattern)
{
	cr_assert(matches(text, pattern), "\"%s\" does not match:\n%s", pattern, text);
}

static char *scrape(void)
{
	char *response = response_to(SCRAPE);

	assert_matches(response,
		       "^HTTP/1.1 200 .*Content-Type: text/plain; version=0.0.4.*\r\n\r\n#");
	return strstr(response, "\r\n\r\n") + 4;
}

static unsigned long long value_of(const char *metrics, const char *name, unsigned thread)
{
	char series[128];

	snprintf(series, sizeof series, "\n%s{thread=\"%u\"} ", name, thread);
	const char *line = strstr(metrics, series);
	cr_assert_not_null(line, "no%s in:\n%s", series, metrics);
	return strtoull(line + strlen(series), NULL, 10);
}

/* A line that came again would be a second header for a family, or a second sample of a series. */
static void assert_unique(const char *line, const char *rest)
{
	size_t len = line[0] == '#' ? strlen(line) : strcspn(line, " ");

	cr_assert_null(memmem(rest, strlen(rest), line, len), "twice: %s", line);
}

static void assert_well_formed(char *metrics)
{
	char family[64] = "";

	assert_matches(metrics, "\n$");
	for (char *line; (line = strsep(&metrics, "\n")) && metrics;) {
		assert_unique(line, metrics);
		if (sscanf(line, "# TYPE %63s", family) == 1) {
			assert_matches(line, " fabrt_[a-z_]+(_total counter| gauge)$");
		} else if (!matches(line, "^# HELP fabrt_[a-z_]+ [A-Z]")) {
			assert_matches(line,
				       "^[a-z_]+\\{thread=\"[0-9]+\"(,rail=\"[0-9]+\")?} [0-9]+$");
			cr_assert(strcspn(line, "{") == strlen(family) &&
					  !strncmp(line, family, strlen(family)),
				  "%s is under %s", line, family);
		}
	}
}

Test(rpc, shares_a_store_and_a_port_among_threads_and_reports_on_each)
{
	static struct program other;
	unsigned busy_threads = 0;

	setenv("FABRT_SPIN_US", "0", 1); /* There may be fewer cores than threads. */
	start_server(4);
	program_start(&other, "RPC_CLIENT --connections 4 127.0.0.1:%d", port);
	run_client(16);
	program_wait(&other);
	assert_succeeded(&other);
	assert_matches(client.out, "^(connected to 'thread [0-3]' over [a-z]+\n){16}put ");

	char *metrics = scrape();
	for (unsigned thread = 0; thread < 4; thread++)
		busy_threads += value_of(metrics, "fabrt_frames_received_total", thread) > 0;
	/* The kernel gives all 20 connections to one thread once in 4^19 runs. */
	cr_assert_geq(busy_threads, 2, "%s", metrics);
	assert_matches(metrics, "# TYPE fabrt_peers_open gauge\n");
	assert_matches(metrics, "\nfabrt_rail_tx_bytes_total\\{thread=\"[0-3]\",rail=\"0\"} [1-9]");
	assert_well_formed(metrics);
	program_stop(&server, SIGTERM);
}

Test(rpc, is_not_held_up_by_slow_or_rude_scrapers)
{
	/* If the server accepted them all, it would have no fd left for a client. */
	int slow[120];
	struct rlimit few = {sizeof slow / sizeof *slow, sizeof slow / sizeof *slow};

	start_server(1);
	cr_assert_eq(prlimit(server.pid, RLIMIT_NOFILE, &few, NULL), 0);
	cr_assert_eq(value_of(scrape(), "fabrt_frames_sent_total", 0), 0);
	for (size_t i = 0; i < sizeof slow / sizeof *slow; i++)
		slow[i] = send_to_exporter(i % 2 ? "GET /metr" : "");
	run_client(1);
	for (size_t i = 0; i < sizeof slow / sizeof *slow; i++)
		close(slow[i]);

	close(send_to_exporter(SCRAPE));
	assert_matches(response_to("\x16\x03\x01 what?\r\n\r\n"), "^(HTTP/1.1 4|$)");
	assert_matches(response_to("GET / HTTP/1.0\r\n\r\n"), "^HTTP/1.. 404 .*/metrics");
	assert_matches(response_to("DELETE /metrics HTTP/1.0\r\n\r\n"), "^HTTP/1.. 405 ");
	cr_assert_gt(value_of(scrape(), "fabrt_frames_sent_total", 0), 0);

	int lingering = send_to_exporter("GET /metr");
	program_stop(&server, SIGINT);
	close(lingering);
}

Test(rpc, serves_metrics_only_if_asked_and_by_default_on_loopback)
{
	program_start(&server, "RPC_SERVER 127.0.0.1:0");
	program_port(&server);
	program_stop(&server, SIGTERM);
	cr_assert_null(strstr(server.out, "metrics"));

	start_server(1);
	/* 127.0.0.2, where a listener on every interface would answer. */
	cr_assert_eq(connect_to_exporter(INADDR_LOOPBACK + 1), -ECONNREFUSED);

	program_run(&client, "RPC_SERVER --metrics 127.0.0.1:%d 127.0.0.1:0", metrics_port);
	assert_failed(&client, 1, "give --metrics another address");
	program_stop(&server, SIGTERM);
}

Test(rpc, marks_each_log_line_with_its_thread)
{
	setenv("FABRT_LOG", "info", 1);
	program_start(&server, "RPC_SERVER --threads 2 127.0.0.1:0");
	program_port(&server);
	cr_assert_eq(kill(server.pid, SIGTERM), 0);
	program_wait(&server);
	assert_failed(&server, 0, "thread 0: listening on");
	assert_failed(&server, 0, "thread 1: listening on");
}

Test(rpc, explains_its_options)
{
	program_run(&server, "RPC_SERVER --help");
	assert_succeeded(&server);
	assert_printed(&server, "--metrics [HOST:]PORT");
	program_run(&client, "RPC_CLIENT --help");
	assert_succeeded(&client);
	assert_printed(&client, "--connections N");

	program_run(&server, "RPC_SERVER --threads 0 127.0.0.1:0");
	assert_failed(&server, 2, "from 1 to 256");
	program_run(&server, "RPC_SERVER --metrics 65536 127.0.0.1:0");
	assert_failed(&server, 2, "from 0 to 65535");
	program_run(&client, "RPC_CLIENT --connections many 127.0.0.1:%d", refusing_port());
	assert_failed(&client, 2, "not 'many'");
}
