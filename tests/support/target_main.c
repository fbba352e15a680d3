/* The other side of a test: a server that uses only the public API. See protocol.h.
 *
 *   target ADDRESS SETTINGS
 *
 * The target exits with 0 on SIGTERM. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "allocations.h"
#include "protocol.h"
#include "require.h"
#include "seccomp.h"
#include "target_memory.h"

enum {
	MAX_HELD = 1 << 16,
};

struct held {
	fabrt_request_t request;
	uint64_t value;
};

/* A call that is answered when an operation ends. */
struct pending {
	fabrt_request_t request;
	struct range to_poison;
};

static fabrt_t *runtime;
static struct shared *shared;
static struct held held[MAX_HELD];
static size_t held_count;

static void answer(fabrt_request_t request, uint32_t code, const void *data, size_t len)
{
	int rc = request.id ? fabrt_reply(runtime, request, code, data, len) : 0;

	/* The caller may be gone, and this runtime closing. */
	require(rc == 0 || rc == -ENOENT || rc == -ESHUTDOWN, "reply");
}

static void answer_status(fabrt_request_t request, int status)
{
	answer(request, (uint32_t)-status, NULL, 0);
}

static void record(struct journal_item item)
{
	item.watched = target_memory_digest();
	journal_add(&shared->journal, &item);
}

static void on_event(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	(void)arg;
	record(item_of_event(event, result));
}

static const void *body_of(const fabrt_message_t *message, size_t len)
{
	require(message->len == len, "understand a message");
	return message->data;
}

static void answer_pending(void *arg, const fabrt_result_t *result)
{
	struct pending *pending = arg;

	memset(shared->memory + pending->to_poison.offset, POISON, pending->to_poison.len);
	if (result->status < 0)
		answer_status(pending->request, result->status);
	else
		answer(pending->request, (uint32_t)result->value, result->data, result->len);
	free(pending);
}

static fabrt_op_t answering(const fabrt_message_t *message)
{
	struct pending *pending = calloc(1, sizeof(*pending));

	require(pending != NULL, "allocate");
	pending->request = message->request;
	return (fabrt_op_t){.done = answer_pending, .arg = pending};
}

static void answer_if_refused(const fabrt_op_t *op, int rc)
{
	struct pending *pending = op->arg;

	if (rc == 0)
		return;
	answer_status(pending->request, rc);
	free(pending);
}

static void echo(const fabrt_message_t *message)
{
	answer(message->request, ECHO_CODE, message->data, message->len);
}

static void note(const fabrt_message_t *message)
{
	record(item_of_message(message));
	answer_status(message->request, 0);
}

static void hold(const fabrt_message_t *message)
{
	struct journal_item item = item_of_message(message);

	require(held_count < MAX_HELD, "hold another call");
	held[held_count++] = (struct held){message->request, item.value};
	record(item);
}

static void release(const fabrt_message_t *message)
{
	while (held_count > 0) {
		const struct held *call = &held[--held_count];

		answer(call->request, 0, &call->value, sizeof(call->value));
	}
	answer_status(message->request, 0);
}

static void call_back(const fabrt_message_t *message)
{
	fabrt_op_t op = answering(message);

	answer_if_refused(&op, fabrt_call(runtime, message->peer, METHOD_ECHO, message->data,
					  message->len, &op));
}

static void write_back(const fabrt_message_t *message)
{
	const struct transfer *to = body_of(message, sizeof(*to));
	fabrt_op_t op = answering(message);

	answer_if_refused(&op, fabrt_write(runtime, message->peer, shared->memory, to->len,
					   &to->key, 0, &op));
}

static void read_back(const fabrt_message_t *message)
{
	const struct transfer *from = body_of(message, sizeof(*from));
	fabrt_op_t op = answering(message);

	answer_if_refused(&op, fabrt_read(runtime, message->peer, shared->memory, from->len,
					  &from->key, 0, &op));
}

static void answer_registration(fabrt_request_t request, int rc, fabrt_mem_t mem)
{
	struct registration registration = {.mem = mem};

	if (rc == 0)
		rc = fabrt_key(runtime, mem, &registration.key);
	answer(request, (uint32_t)-rc, &registration, sizeof(registration));
}

static void register_memory(fabrt_request_t request, void *addr, size_t len, uint32_t access)
{
	fabrt_region_t region = {.addr = addr, .len = len, .access = access};
	fabrt_mem_t mem = {0};
	int rc = fabrt_register(runtime, &region, &mem);

	answer_registration(request, rc, mem);
}

static void make_window(fabrt_request_t request, fabrt_mem_t of, const struct range *range)
{
	fabrt_mem_t window = {0};
	int rc = fabrt_window(runtime, of, range->offset, range->len, (uint32_t)range->access,
			      &window);

	answer_registration(request, rc, window);
}

static void register_range(const fabrt_message_t *message)
{
	const struct range *range = body_of(message, sizeof(*range));

	if (shared->memfd)
		make_window(message->request, shared->mem, range);
	else
		register_memory(message->request, shared->memory + range->offset, range->len,
				(uint32_t)range->access);
}

static void register_on_rails(const fabrt_message_t *message)
{
	const struct listed_range *range = body_of(message, sizeof(*range));
	fabrt_region_t region = {
		.addr = shared->memory + range->offset, .len = range->len, .access = ALL_RIGHTS};
	fabrt_mem_t mem = {0};
	int rc = fabrt_register_on(runtime, &region, range->rails.at, range->rails.count, &mem);

	answer_registration(message->request, rc, mem);
}

static void register_file(const fabrt_message_t *message)
{
	int fd = open(message->data, O_RDWR | O_CLOEXEC);
	size_t len = (size_t)lseek(fd, 0, SEEK_END);
	void *addr = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	require(addr != MAP_FAILED, "map a file");
	close(fd);
	register_memory(message->request, addr, len, ALL_RIGHTS);
}

static void register_vast(const fabrt_message_t *message)
{
	register_memory(message->request, vast_map(TARGET_SHARED_FD), VAST_LEN, ALL_RIGHTS);
}

static void open_window(const fabrt_message_t *message)
{
	const struct range *range = body_of(message, sizeof(*range));

	make_window(message->request, range->mem, range);
}

static void deregister(const fabrt_message_t *message)
{
	const struct range *range = body_of(message, sizeof(*range));
	fabrt_op_t op = answering(message);
	struct pending *pending = op.arg;

	pending->to_poison = *range;
	answer_if_refused(&op, fabrt_deregister(runtime, range->mem, &op));
}

static void disconnect(const fabrt_message_t *message)
{
	require(fabrt_disconnect(runtime, message->peer) == 0, "disconnect");
}

static void forbid(const fabrt_message_t *message)
{
	const int *number = body_of(message, sizeof(*number));

	answer_status(message->request, forbid_system_call(*number) ? 0 : -errno);
}

static void (*const handlers[METHOD_UNSERVED])(const fabrt_message_t *) = {
	[METHOD_ECHO] = echo,
	[METHOD_NOTE] = note,
	[METHOD_HOLD] = hold,
	[METHOD_RELEASE] = release,
	[METHOD_CALL_BACK] = call_back,
	[METHOD_WRITE_BACK] = write_back,
	[METHOD_READ_BACK] = read_back,
	[METHOD_REGISTER] = register_range,
	[METHOD_WINDOW] = open_window,
	[METHOD_REGISTER_ON] = register_on_rails,
	[METHOD_REGISTER_FILE] = register_file,
	[METHOD_REGISTER_VAST] = register_vast,
	[METHOD_DEREGISTER] = deregister,
	[METHOD_DISCONNECT] = disconnect,
	[METHOD_FORBID] = forbid,
};

static void dispatch(void *arg, const fabrt_message_t *message)
{
	(void)arg;
	handlers[message->method](message);
}

static void start_serving(const char *address, const char *settings)
{
	require(fabrt_open(&runtime, settings) == 0, "open a runtime");
	require(fabrt_on_event(runtime, on_event, NULL) == 0, "listen for events");
	for (uint32_t method = METHOD_ECHO; method < METHOD_UNSERVED; method++)
		require(fabrt_serve(runtime, method, dispatch, NULL) == 0, "serve a method");
	target_memory_start(runtime);
	shared->port = fabrt_listen(runtime, address);
	require(shared->port > 0, "listen");
}

static void on_sigterm(int number)
{
	(void)number;
	fabrt_stop(runtime);
}

int main(int argc, char **argv)
{
	struct sigaction stop = {.sa_handler = on_sigterm, .sa_flags = SA_RESTART};

	require(argc == 3, "run without its two arguments");
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, TARGET_SHARED_FD,
		      0);
	require(shared != MAP_FAILED, "map the shared file");
	allocations_count_in(&shared->allocations);
	target_memory_init(shared);

	start_serving(argv[1], argv[2]);
	require(sigaction(SIGTERM, &stop, NULL) == 0, "handle SIGTERM");
	require(write(TARGET_READY_FD, "", 1) == 1, "say that it is ready");

	require(fabrt_run(runtime) == 0, "run its loop");
	target_memory_close(runtime);
	runtime = NULL; /* Otherwise LeakSanitizer would treat memory reachable from here as in use.
			 */
	return EXIT_SUCCESS;
}
