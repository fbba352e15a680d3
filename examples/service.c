#include "service.h"

#include "support.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* For the signal handler. */
static fabrt_t *running;

static void on_drained(void *arg, const fabrt_result_t *result)
{
	struct service *service = arg;

	(void)result;
	service->drained = true;
	fabrt_cancel(service->rt, service->deadline);
	puts("drained");
	if (service->on_drained)
		service->on_drained();
}

/* No handler runs after fabrt_drain, so no further job can begin. */
static void advance_drain(struct service *service)
{
	if (service->draining && service->jobs == 0)
		check(fabrt_drain(service->rt, &(fabrt_op_t){.done = on_drained, .arg = service}));
}

static void disconnect(void *rt, fabrt_peer_t peer, void *peer_data)
{
	(void)peer_data;
	fabrt_disconnect(rt, peer);
}

static void drop_clients(struct service *service)
{
	puts("dropping the clients that remain");
	fabrt_peers(service->rt, disconnect, service->rt);
}

static void on_deadline(void *service, const fabrt_result_t *result)
{
	if (result->status == 0)
		drop_clients(service);
}

struct setting service_drain_setting(struct service *service)
{
	service->drain_seconds = 30;
	return (struct setting){"--drain-seconds", "After SIGTERM, wait this long for clients",
				&service->drain_seconds, 0, 86400};
}

void service_drain(struct service *service)
{
	fabrt_op_t deadline = {.done = on_deadline, .arg = service, .ticket = &service->deadline};

	if (service->draining) {
		drop_clients(service);
		return;
	}
	service->draining = true;
	check(fabrt_unlisten(service->rt, service->port));
	check(fabrt_after(service->rt, service->drain_seconds * 1000000, &deadline));
	advance_drain(service);
	puts("draining");
	if (service->on_draining)
		service->on_draining();
}

void service_begin_job(struct service *service)
{
	service->jobs++;
}

void service_end_job(struct service *service)
{
	service->jobs--;
	advance_drain(service);
}

void service_listen(struct service *service, const char *address)
{
	setlinebuf(stdout);
	service->port = check(fabrt_listen(service->rt, address));
	printf("listening on port %d\n", service->port);
}

static void stop_running(int signal_number)
{
	(void)signal_number;
	fabrt_stop(running);
}

static void on_stop_signals(void (*handler)(int))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static void stop_when_drained(void)
{
	fabrt_stop(running);
}

void service_run(struct service *service, const char *address)
{
	running = service->rt;
	service->on_drained = stop_when_drained;
	on_stop_signals(stop_running);
	service_listen(service, address);
	while (check(fabrt_run(service->rt)) == 0 && !service->drained)
		service_drain(service);
	/* The runtime is about to be closed, and the handler must not call fabrt_stop after
	 * that. */
	on_stop_signals(SIG_IGN);
}

struct caller caller_of(const fabrt_message_t *message)
{
	return (struct caller){message->rt, message->peer, message->request};
}

/* This does not use check(), because one client's failure must not end the server. */
static bool reply(struct caller caller, uint32_t code, const void *data, size_t len)
{
	int rc = fabrt_reply(caller.rt, caller.request, code, data, len);

	/* -ENOENT means that the caller is gone, or that the message was a send. */
	if (rc < 0 && rc != -ENOENT) {
		warnx("dropping a client: %s", fabrt_error());
		fabrt_disconnect(caller.rt, caller.peer);
	}
	return rc == 0;
}

bool answer(struct caller caller, const void *data, size_t len)
{
	return reply(caller, REPLY_OK, data, len);
}

bool refuse(struct caller caller, const char *format, ...)
{
	char why[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(why, sizeof why, format, arguments);
	va_end(arguments);
	return reply(caller, REPLY_REFUSED, why, strlen(why));
}
