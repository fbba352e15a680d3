#include "server.h"

#include "../cli.h"
#include "../clock.h"
#include "loop.h"
#include "memory.h"
#include "pattern.h"
#include "protocol.h"

#include <fabrt/fabrt.h>

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

struct server {
	uint64_t spare_memory;	      /* What --max-memory leaves for further clients. */
	enum memory_kind host_memory; /* For a client that asks for MEMORY_HOST. */
	int device;
};

/* The peer_data of a client that has called METHOD_SETUP. */
struct client {
	struct server *server;
	struct plan plan;
	struct memory memory;
	uint64_t references;	 /* The connection, and each deregistration in progress. */
	uint64_t arrivals;	 /* Messages or notifications. */
	uint64_t number_balance; /* Zero if every operation so far was notified exactly once. */
	char fault[160];	 /* The first wrong operation, or empty. */
};

/* For the signal handler. */
static struct loop serving;

static void answer(const fabrt_message_t *message, uint32_t code, const void *data, size_t len)
{
	/* Disconnect if the reply fails, or the client would wait for ever. */
	if (message->request.id && fabrt_reply(message->rt, message->request, code, data, len) < 0)
		fabrt_disconnect(message->rt, message->peer);
}

static void refuse(const fabrt_message_t *message, const char *why)
{
	answer(message, REPLY_REFUSED, why, strlen(why));
}

static void record_fault(struct client *client, uint64_t number, const char *what)
{
	if (!client->fault[0])
		snprintf(client->fault, sizeof client->fault, "operation %" PRIu64 " %s", number,
			 what);
}

static void client_release(struct client *client)
{
	if (--client->references > 0)
		return;
	client->server->spare_memory += plan_memory(&client->plan);
	memory_free(&client->memory);
	free(client);
}

static void on_deregistered(void *client, const fabrt_result_t *result)
{
	(void)result;
	client_release(client);
}

/* Frees the client once all its regions have been deregistered. */
static void client_close(fabrt_t *rt, struct client *client)
{
	fabrt_op_t op = {.done = on_deregistered, .arg = client};

	client->references += memory_deregister(&client->memory, rt, &op);
	client_release(client);
}

static uint32_t access_for(const struct plan *plan)
{
	/* A peer maps the memory only if its key allows all that a mapping does. */
	if (plan->memory == MEMORY_ALLOCATED)
		return FABRT_REMOTE_READ | FABRT_REMOTE_WRITE | FABRT_REMOTE_ATOMIC;
	if (plan->workload == WORKLOAD_ATOMIC)
		return FABRT_REMOTE_ATOMIC;
	if (plan->workload == WORKLOAD_READ || plan->workload == WORKLOAD_READV)
		return FABRT_REMOTE_READ;
	return plan_copies_memory(plan) ? FABRT_REMOTE_WRITE : 0;
}

/* Sets the peer's peer_data to a new client. Returns that client, or NULL after refusing. */
static struct client *client_open(struct server *server, const fabrt_message_t *message,
				  const struct plan *plan)
{
	struct client *client = malloc(sizeof *client);

	if (!client) {
		refuse(message, "out of memory");
		return NULL;
	}
	*client = (struct client){.server = server, .plan = *plan, .references = 1};
	server->spare_memory -= plan_memory(plan);
	if (!memory_open_device(plan->memory, server->device) ||
	    !memory_create(&client->memory, &client->plan, message->rt, access_for(plan))) {
		refuse(message, memory_error());
		client_close(message->rt, client);
		return NULL;
	}
	fabrt_peer_attach(message->rt, message->peer, client);
	return client;
}

static void reply_with_keys(const fabrt_message_t *message, const struct memory *memory)
{
	fabrt_key_t *keys = calloc(memory->plan->regions, sizeof *keys);
	const char *problem = keys ? NULL : "out of memory";

	for (uint64_t i = 0; !problem && i < memory->region_count; i++)
		if (fabrt_key(message->rt, memory->regions[i], &keys[i]) < 0)
			problem = fabrt_error();
	if (problem)
		refuse(message, problem);
	else
		answer(message, REPLY_OK, keys, memory->region_count * sizeof *keys);
	free(keys);
}

static const char *decode_plan(const struct server *server, const fabrt_message_t *message,
			       struct plan *plan)
{
	static const char mismatch[] = "the two ends run different versions of fabrt bench";
	uint64_t words[SETUP_WORDS_WITH_POOL] = {0};
	bool has_pool = message->len == sizeof words;

	if (!words_decode(message->data, message->len, words,
			  has_pool ? SETUP_WORDS_WITH_POOL : SETUP_WORDS) ||
	    words[0] != PROTOCOL_VERSION || words[1] >= WORKLOAD_COUNT ||
	    words[5] >= MEMORY_KIND_COUNT)
		return mismatch;
	*plan = (struct plan){
		.workload = (enum workload)words[1],
		.size = words[2],
		.pages = words[3],
		.window = words[4],
		.memory =
			words[5] == MEMORY_HOST ? server->host_memory : (enum memory_kind)words[5],
		.pool = words[6],
		.regions = has_pool ? words[7] : 1,
	};
	return plan_uses_pool(plan) == has_pool ? plan_check(plan, server->spare_memory) : mismatch;
}

static void on_setup(void *server, const fabrt_message_t *message)
{
	struct plan plan;
	const char *problem = message->peer_data ? "this client is set up already"
						 : decode_plan(server, message, &plan);

	if (problem) {
		refuse(message, problem);
		return;
	}
	const struct client *client = client_open(server, message, &plan);
	if (client)
		reply_with_keys(message, &client->memory);
}

static void on_echo(void *server, const fabrt_message_t *message)
{
	(void)server;
	answer(message, REPLY_OK, message->data, message->len);
}

static struct client *client_of(const fabrt_message_t *message)
{
	if (!message->peer_data)
		refuse(message, "this client is not set up");
	return message->peer_data;
}

/* Decodes a request that starts with an offset and a length. Returns false after refusing. */
static bool decode_slice(const fabrt_message_t *message, uint64_t *words, size_t count)
{
	struct client *client = client_of(message);

	if (!client)
		return false;
	uint64_t size = plan_data_bytes(&client->plan);
	if (words_decode(message->data, message->len, words, count) && words[0] <= size &&
	    words[1] <= size - words[0] && words[1] <= SLICE_BYTES)
		return true;
	refuse(message, "that range is not a slice of this client's memory");
	return false;
}

static void on_fill(void *server, const fabrt_message_t *message)
{
	uint64_t words[3];
	const struct client *client = message->peer_data;

	(void)server;
	if (!decode_slice(message, words, COUNT_OF(words)))
		return;
	if (memory_fill(&client->memory, words[0], words[1], words[2]))
		answer(message, REPLY_OK, NULL, 0);
	else
		refuse(message, memory_error());
}

static void on_digest(void *server, const fabrt_message_t *message)
{
	uint64_t words[2];
	const struct client *client = message->peer_data;
	uint64_t digest;

	(void)server;
	if (!decode_slice(message, words, COUNT_OF(words)))
		return;
	if (memory_digest(&client->memory, words[0], words[1], &digest))
		answer(message, REPLY_OK, &(uint64_t){htole64(digest)}, sizeof digest);
	else
		refuse(message, memory_error());
}

static uint64_t operations_seen(const struct client *client)
{
	if (client->plan.workload != WORKLOAD_ATOMIC)
		return client->arrivals;
	if (client->plan.size == 4)
		return __atomic_load_n((const uint32_t *)client->memory.base, __ATOMIC_RELAXED);
	return __atomic_load_n((const uint64_t *)client->memory.base, __ATOMIC_RELAXED);
}

static void on_stats(void *server, const fabrt_message_t *message)
{
	struct client *client = client_of(message);

	(void)server;
	if (!client)
		return;
	if (client->fault[0]) {
		refuse(message, client->fault);
	} else if (client->number_balance) {
		refuse(message, "a notification was lost or repeated");
	} else {
		uint64_t stats[] = {htole64(operations_seen(client)), htole64(now_ns()),
				    htole64(cpu_ns())};
		answer(message, REPLY_OK, stats, sizeof stats);
	}
}

static bool message_is_correct(const fabrt_message_t *message, struct client *client,
			       uint64_t number)
{
	if (message->len != client->plan.size || !plan_sends_messages(&client->plan))
		return false;
	if (message->method == METHOD_COMPARED_MESSAGE)
		return pattern_holds(message->data, client->memory.base, message->len, number);
	return stamp_holds(message->data, message->len, number);
}

static void on_message(void *server, const fabrt_message_t *message)
{
	struct client *client = client_of(message);

	(void)server;
	if (!client)
		return;
	/* Messages arrive in order, so a lost or repeated message shows as a wrong stamp. */
	uint64_t number = client->arrivals++;
	if (!message_is_correct(message, client, number))
		record_fault(client, number, "arrived with wrong data, or out of order");
	answer(message, REPLY_OK, message->data, message->len);
}

static void check_notification(struct client *client, const fabrt_result_t *result)
{
	const struct plan *plan = &client->plan;
	uint64_t number = notify_number(result->value);
	uint64_t slot = notify_slot(result->value);

	/* Writes may overtake each other, so only the sum of their numbers can be checked. */
	client->number_balance += number - client->arrivals++;
	if (result->status < 0 || plan->workload != WORKLOAD_NOTIFY || slot >= plan->window ||
	    (plan_uses_stamps(plan) &&
	     !stamp_holds(client->memory.base + slot * plan->size, plan->size, number)))
		record_fault(client, number, "was notified with wrong data in place");
}

static void on_event(void *server, fabrt_event_t event, const fabrt_result_t *result)
{
	struct client *client = result->peer_data;

	(void)server;
	if (client && event == FABRT_EVENT_NOTIFY)
		check_notification(client, result);
	else if (client && event == FABRT_EVENT_PEER_DOWN)
		client_close(result->rt, client);
}

static bool add_handlers(fabrt_t *rt, struct server *server)
{
	static const struct {
		uint32_t method;
		fabrt_handler_fn handle;
	} handlers[] = {
		{METHOD_SETUP, on_setup},     {METHOD_FILL, on_fill},
		{METHOD_DIGEST, on_digest},   {METHOD_STATS, on_stats},
		{METHOD_MESSAGE, on_message}, {METHOD_COMPARED_MESSAGE, on_message},
		{METHOD_ECHO, on_echo},
	};

	for (size_t i = 0; i < COUNT_OF(handlers); i++)
		if (fabrt_serve(rt, handlers[i].method, handlers[i].handle, server) < 0)
			return false;
	return fabrt_on_event(rt, on_event, server) == 0;
}

static void stop_serving(int signal_number)
{
	(void)signal_number;
	loop_stop_from_signal_handler(&serving);
}

static void on_stop_signals(void (*handler)(int))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

/* Returns NULL, or the text of the error. */
static const char *serve(struct server *server, const char *address,
			 void (*listening)(void *arg, int port), void *arg)
{
	int port = add_handlers(serving.rt, server) ? fabrt_listen(serving.rt, address) : -1;

	if (port < 0)
		return fabrt_error();
	listening(arg, port);
	return loop_run(&serving);
}

bool server_run(const struct options *options, const char *address,
		void (*listening)(void *arg, int port), void *arg)
{
	struct server server = {
		.spare_memory = options->max_memory,
		.host_memory = memory_kind_is_host(options->memory) ? options->memory : MEMORY_HOST,
		.device = options->device};

	if (!memory_open_device(options->memory, options->device))
		return print_error("%s", memory_error());
	const char *error = loop_open(&serving, options->settings, options->in_epoll);
	if (!error) {
		on_stop_signals(stop_serving);
		error = serve(&server, address, listening, arg);
		/* The handler must not run once the loop has been closed. */
		on_stop_signals(SIG_IGN);
	}
	bool served = !error || print_error("%s", error);
	loop_close(&serving);
	return served;
}
