#include "server.h"

#include "../cli.h"
#include "../clock.h"
#include "memory.h"
#include "pattern.h"
#include "protocol.h"

#include <fabrt/fabrt.h>

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

struct server {
	uint64_t spare_memory; /* What --max-memory leaves for further clients. */
	int device;
};

/* A client that has been set up; its peer's peer_data. */
struct guest {
	struct server *server;
	struct plan plan;
	unsigned char *memory;
	fabrt_mem_t region;
	uint64_t arrivals;	 /* Messages or notifications. */
	uint64_t number_balance; /* Zero when each number up to there was notified once. */
	char fault[160];	 /* The first thing that was wrong. */
};

/* For the signal handler. */
static fabrt_t *serving;

static void answer(const fabrt_message_t *message, uint32_t code, const void *data, size_t len)
{
	/* A client that cannot be answered must not wait for ever. */
	if (message->request.id && fabrt_reply(message->rt, message->request, code, data, len) < 0)
		fabrt_disconnect(message->rt, message->peer);
}

static void refuse(const fabrt_message_t *message, const char *why)
{
	answer(message, REPLY_REFUSED, why, strlen(why));
}

static void note_fault(struct guest *guest, uint64_t number, const char *what)
{
	if (!guest->fault[0])
		snprintf(guest->fault, sizeof guest->fault, "operation %" PRIu64 " %s", number,
			 what);
}

static void guest_free(struct guest *guest)
{
	guest->server->spare_memory += plan_memory(&guest->plan);
	memory_free(&guest->plan, guest->memory);
	free(guest);
}

static uint32_t access_for(const struct plan *plan)
{
	if (plan->workload == WORKLOAD_ATOMIC)
		return FABRT_REMOTE_ATOMIC;
	if (plan->workload == WORKLOAD_READ)
		return FABRT_REMOTE_READ;
	return plan_copies_memory(plan) ? FABRT_REMOTE_WRITE : 0;
}

/* Returns NULL, or why the peer could not become a guest. */
static const char *guest_admit(struct server *server, const fabrt_message_t *message,
			       const struct plan *plan, fabrt_key_t *key)
{
	struct guest *guest = calloc(1, sizeof *guest);

	if (!guest)
		return "out of memory";
	guest->server = server;
	guest->plan = *plan;
	server->spare_memory -= plan_memory(plan);
	guest->memory = memory_open(plan->memory, server->device) ? memory_allocate(plan) : NULL;

	fabrt_region_t region = memory_region(plan, guest->memory, access_for(plan));
	if (!guest->memory || fabrt_register(message->rt, &region, &guest->region) < 0) {
		const char *why = guest->memory ? fabrt_error() : memory_error();
		guest_free(guest);
		return why;
	}
	fabrt_peer_attach(message->rt, message->peer, guest);
	return fabrt_key(message->rt, guest->region, key) < 0 ? fabrt_error() : NULL;
}

static void on_deregistered(void *guest, const fabrt_result_t *result)
{
	(void)result;
	guest_free(guest);
}

static void guest_dismiss(fabrt_t *rt, struct guest *guest)
{
	fabrt_op_t op = {.done = on_deregistered, .arg = guest};

	/* Refused only by a runtime that is closing, when no peer reaches the memory any more. */
	if (fabrt_deregister(rt, guest->region, &op) < 0)
		guest_free(guest);
}

static const char *decode_plan(const struct server *server, const fabrt_message_t *message,
			       struct plan *plan)
{
	uint64_t words[6];

	if (!words_decode(message->data, message->len, words, COUNT_OF(words)) ||
	    words[0] != PROTOCOL_VERSION || words[1] >= WORKLOAD_COUNT ||
	    words[5] >= MEMORY_KIND_COUNT)
		return "the two ends run different versions of fabrt bench";
	*plan = (struct plan){
		.workload = (enum workload)words[1],
		.size = words[2],
		.pages = words[3],
		.window = words[4],
		.memory = (enum memory_kind)words[5],
	};
	return plan_check(plan, server->spare_memory);
}

static void on_setup(void *server, const fabrt_message_t *message)
{
	struct plan plan;
	fabrt_key_t key;
	const char *problem = message->peer_data ? "this client is set up already"
						 : decode_plan(server, message, &plan);

	if (!problem)
		problem = guest_admit(server, message, &plan, &key);
	if (problem)
		refuse(message, problem);
	else
		answer(message, REPLY_OK, &key, sizeof key);
}

static struct guest *guest_of(const fabrt_message_t *message)
{
	if (!message->peer_data)
		refuse(message, "this client is not set up");
	return message->peer_data;
}

/* Decodes a request whose first two words are an offset and a length; NULL if it refused. */
static unsigned char *slice_of(const fabrt_message_t *message, uint64_t *words, size_t count)
{
	struct guest *guest = guest_of(message);

	if (!guest)
		return NULL;
	uint64_t size = plan_memory(&guest->plan);
	if (words_decode(message->data, message->len, words, count) && words[0] <= size &&
	    words[1] <= size - words[0] && words[1] <= SLICE_BYTES)
		return guest->memory + words[0];
	refuse(message, "that is no slice of this client's memory");
	return NULL;
}

static void on_fill(void *server, const fabrt_message_t *message)
{
	uint64_t words[3];
	unsigned char *slice = slice_of(message, words, COUNT_OF(words));
	const struct guest *guest = message->peer_data;

	(void)server;
	if (!slice)
		return;
	if (memory_fill(&guest->plan, slice, words[1], words[2]))
		answer(message, REPLY_OK, NULL, 0);
	else
		refuse(message, memory_error());
}

static void on_digest(void *server, const fabrt_message_t *message)
{
	uint64_t words[2];
	const unsigned char *slice = slice_of(message, words, COUNT_OF(words));
	const struct guest *guest = message->peer_data;
	uint64_t digest;

	(void)server;
	if (!slice)
		return;
	if (memory_digest(&guest->plan, slice, words[1], &digest))
		answer(message, REPLY_OK, &(uint64_t){htole64(digest)}, sizeof digest);
	else
		refuse(message, memory_error());
}

static uint64_t operations_seen(const struct guest *guest)
{
	if (guest->plan.workload != WORKLOAD_ATOMIC)
		return guest->arrivals;
	if (guest->plan.size == 4)
		return __atomic_load_n((const uint32_t *)guest->memory, __ATOMIC_RELAXED);
	return __atomic_load_n((const uint64_t *)guest->memory, __ATOMIC_RELAXED);
}

static void on_tally(void *server, const fabrt_message_t *message)
{
	struct guest *guest = guest_of(message);

	(void)server;
	if (!guest)
		return;
	if (guest->fault[0]) {
		refuse(message, guest->fault);
	} else if (guest->number_balance) {
		refuse(message, "a notification was lost or repeated");
	} else {
		uint64_t tally[] = {htole64(operations_seen(guest)), htole64(now_ns()),
				    htole64(cpu_ns())};
		answer(message, REPLY_OK, tally, sizeof tally);
	}
}

static bool message_is(const fabrt_message_t *message, struct guest *guest, uint64_t number)
{
	if (message->len != guest->plan.size || !plan_sends_messages(&guest->plan))
		return false;
	if (message->method == METHOD_COMPARED_MESSAGE)
		return pattern_holds(message->data, guest->memory, message->len, number);
	return stamp_holds(message->data, message->len, number);
}

static void on_message(void *server, const fabrt_message_t *message)
{
	struct guest *guest = guest_of(message);

	(void)server;
	if (!guest)
		return;
	/* Messages come in order, so one that is lost or repeated shows as a wrong stamp. */
	uint64_t number = guest->arrivals++;
	if (!message_is(message, guest, number))
		note_fault(guest, number, "arrived with wrong data, or out of turn");
	answer(message, REPLY_OK, message->data, message->len);
}

static void check_notification(struct guest *guest, const fabrt_result_t *result)
{
	const struct plan *plan = &guest->plan;
	uint64_t number = notify_number(result->value);
	uint64_t slot = notify_slot(result->value);

	/* Writes may overtake each other, so only the sum of their numbers is known. */
	guest->number_balance += number - guest->arrivals++;
	if (result->status < 0 || plan->workload != WORKLOAD_NOTIFY || slot >= plan->window ||
	    (plan_is_on_host(plan) &&
	     !stamp_holds(guest->memory + slot * plan->size, plan->size, number)))
		note_fault(guest, number, "was notified with wrong data in place");
}

static void on_event(void *server, fabrt_event_t event, const fabrt_result_t *result)
{
	struct guest *guest = result->peer_data;

	(void)server;
	if (guest && event == FABRT_EVENT_NOTIFY)
		check_notification(guest, result);
	else if (guest && event == FABRT_EVENT_PEER_DOWN)
		guest_dismiss(result->rt, guest);
}

static bool add_handlers(fabrt_t *rt, struct server *server)
{
	static const struct {
		uint32_t method;
		fabrt_handler_fn handle;
	} handlers[] = {
		{METHOD_SETUP, on_setup},     {METHOD_FILL, on_fill},
		{METHOD_DIGEST, on_digest},   {METHOD_TALLY, on_tally},
		{METHOD_MESSAGE, on_message}, {METHOD_COMPARED_MESSAGE, on_message},
	};

	for (size_t i = 0; i < COUNT_OF(handlers); i++)
		if (fabrt_serve(rt, handlers[i].method, handlers[i].handle, server) < 0)
			return false;
	return fabrt_on_event(rt, on_event, server) == 0;
}

static void stop_serving(int signal_number)
{
	(void)signal_number;
	fabrt_stop(serving);
}

static void on_stop_signals(void (*handler)(int))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

bool server_run(const struct options *options, const char *address,
		void (*listening)(void *arg, int port), void *arg)
{
	struct server server = {.spare_memory = options->max_memory, .device = options->device};

	if (!memory_open(options->memory, options->device))
		return complain("%s", memory_error());
	if (fabrt_open(&serving, options->settings) < 0)
		return complain("%s", fabrt_error());
	on_stop_signals(stop_serving);

	int port = add_handlers(serving, &server) ? fabrt_listen(serving, address) : -1;
	if (port >= 0)
		listening(arg, port);
	bool served = (port >= 0 && fabrt_run(serving) == 0) || complain("%s", fabrt_error());

	/* fabrt_stop must not meet a closed runtime. */
	on_stop_signals(SIG_IGN);
	fabrt_close(serving);
	serving = NULL;
	return served;
}
