#include "exporter.h"

#include "../support.h"
#include "metrics.h"

#include <err.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	/* These limits keep scrapers from using up the server's fds and memory. */
	MAX_SCRAPERS = 32,
	SCRAPER_TIMEOUT_SECONDS = 5,
};

struct exporter {
	struct MHD_Daemon *daemon;
	fabrt_t *const *runtimes;
	unsigned count;
};

/* MHD_NO closes the connection. */
static enum MHD_Result respond(struct MHD_Connection *scraper, unsigned status, const char *text)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, METRICS_CONTENT_TYPE);
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	enum MHD_Result queued = MHD_queue_response(scraper, status, response);
	MHD_destroy_response(response);
	return queued;
}

static enum MHD_Result on_request(void *arg, struct MHD_Connection *scraper, const char *path,
				  const char *method, const char *version, const char *body,
				  size_t *body_len, void **state)
{
	const struct exporter *exporter = arg;

	(void)version, (void)body, (void)body_len, (void)state;
	if (strcmp(path, "/metrics") != 0)
		return respond(scraper, MHD_HTTP_NOT_FOUND, "Ask for /metrics.\n");
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return respond(scraper, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");

	char *text = metrics_text(exporter->runtimes, exporter->count);
	if (!text)
		return respond(scraper, MHD_HTTP_SERVICE_UNAVAILABLE, "No memory. Try again.\n");
	enum MHD_Result queued = respond(scraper, MHD_HTTP_OK, text);
	free(text);
	return queued;
}

static struct addrinfo *resolve(const char *address)
{
	const char *colon = strrchr(address, ':');
	const char *port = colon ? colon + 1 : address;
	char host[NI_MAXHOST] = "127.0.0.1";
	struct addrinfo *found;

	option_between("the port of --metrics", port, 0, UINT16_MAX);
	if (colon && colon > address) {
		int bracket = address[0] == '[' && colon[-1] == ']';
		int len = (int)(colon - address) - 2 * bracket;

		snprintf(host, sizeof host, "%.*s", len, address + bracket);
	}
	int rc = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
	if (rc != 0)
		errx(2, "--metrics: %s: %s; give an address of this host", host, gai_strerror(rc));
	return found;
}

/* Opens the socket here, because libmicrohttpd would not report why that failed. */
static int listen_at(const char *address)
{
	struct addrinfo *at = resolve(address);
	int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
	    bind(fd, at->ai_addr, at->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		err(EXIT_FAILURE, "give --metrics another address: cannot listen on %s", address);
	freeaddrinfo(at);
	return fd;
}

struct exporter *exporter_start(const char *address, fabrt_t *const *runtimes, unsigned count,
				int *port)
{
	struct MHD_OptionItem options[] = {
		{MHD_OPTION_LISTEN_SOCKET, listen_at(address), NULL},
		{MHD_OPTION_CONNECTION_LIMIT, MAX_SCRAPERS, NULL},
		{MHD_OPTION_CONNECTION_TIMEOUT, SCRAPER_TIMEOUT_SECONDS, NULL},
		{MHD_OPTION_END, 0, NULL},
	};
	struct exporter *exporter = malloc(sizeof *exporter);

	if (!exporter)
		err(EXIT_FAILURE, "cannot serve metrics");
	*exporter = (struct exporter){.runtimes = runtimes, .count = count};
	exporter->daemon =
		MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
				 on_request, exporter, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
	if (!exporter->daemon)
		errx(EXIT_FAILURE, "cannot serve metrics: check the limits on fds and threads");
	*port = MHD_get_daemon_info(exporter->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
	return exporter;
}

void exporter_stop(struct exporter *exporter)
{
	if (exporter)
		MHD_stop_daemon(exporter->daemon);
	free(exporter);
}
