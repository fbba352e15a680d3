/* A blob store in a libuv loop. A client is paused from each request to its reply, so however many
 * it sends ahead, it takes one chunk of memory and at most one worker, and the disk sets the pace.
 *
 *     FABRT_SECRET=... blob-server 0.0.0.0:7404 /srv/blobs */
#include "../arguments.h"
#include "../service.h"
#include "../support.h"
#include "store.h"
#include "workers.h"

#include <fabrt/uv.h>

#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	/* A client that has stopped must not keep its draft for good. */
	LONGEST_SILENCE_MS = 60000,
};

/* Its client's peer_data. */
struct session {
	bool is_busy; /* From a request to its reply. A worker may have the transfer then. */
	bool is_gone;
	bool has_job;
	struct caller caller;
	uint32_t method;
	fabrt_key_t window;
	struct task task;
	void (*step)(struct transfer *transfer);
	struct transfer transfer;
};

static struct service service;
static int folder;
static uv_handle_t *adapter;
static uv_signal_t interrupt, terminate;

static void run_step(void *arg)
{
	struct session *session = arg;

	session->step(&session->transfer);
}

static void on_worker(struct session *session, void (*step)(struct transfer *), fabrt_done_fn then)
{
	session->step = step;
	session->task = (struct task){.work = run_step, .done = then, .arg = session};
	workers_submit(&session->task);
}

static void report(const struct session *session)
{
	const struct transfer *transfer = &session->transfer;
	struct blob_info info = {htole64(transfer->size), transfer->checksum};

	if (transfer->error[0]) {
		puts(transfer->error);
		refuse(session->caller, "%s", transfer->error);
		return;
	}
	if (session->method == BLOB_COMMIT)
		printf("stored '%s': %" PRIu64 " bytes\n", transfer->name, transfer->size);
	answer(session->caller, &info, session->method == BLOB_GET ? sizeof info : 0);
}

static void finish_request(void *arg, const fabrt_result_t *result);

/* On a worker, since to close a large draft takes long. */
static void abandon(struct session *session, const char *why)
{
	struct transfer *transfer = &session->transfer;

	session->is_busy = true;
	snprintf(transfer->error, sizeof transfer->error, "gave up on '%s': %s", transfer->name,
		 why);
	on_worker(session, store_end, finish_request);
}

/* Decides what becomes of a session that has no request under way. */
static void settle(struct session *session)
{
	if (session->transfer.state != IDLE) {
		if (session->is_gone)
			abandon(session, "its client is gone");
		return;
	}
	if (session->has_job) {
		session->has_job = false;
		service_end_job(&service);
	}
	if (session->is_gone)
		free(session);
}

static void finish_request(void *arg, const fabrt_result_t *result)
{
	struct session *session = arg;

	report(session);
	session->is_busy = false;
	fabrt_peer_resume(result->rt, session->caller.peer);
	settle(session);
}

static struct session *session_of(const fabrt_message_t *call)
{
	struct session *session = call->peer_data;

	if (!session && (session = calloc(1, sizeof *session))) {
		session->transfer.folder = folder;
		fabrt_peer_attach(call->rt, call->peer, session);
		fabrt_peer_watch(call->rt, call->peer, LONGEST_SILENCE_MS);
	}
	return session;
}

/* Returns NULL if it has dealt with the request itself. */
static struct session *start_request(const fabrt_message_t *call, enum transfer_state needs,
				     bool is_well_formed)
{
	struct session *session = session_of(call);

	if (!session) {
		refuse(caller_of(call), OUT_OF_MEMORY);
		return NULL;
	}
	if (session->transfer.state == IDLE && (needs != IDLE || service.draining)) {
		refuse(caller_of(call), needs == IDLE ? SHUTTING_DOWN : "no transfer is under way");
		return NULL;
	}
	fabrt_peer_pause(call->rt, call->peer);
	if (!session->has_job)
		service_begin_job(&service);
	session->has_job = true;
	session->is_busy = true;
	session->caller = caller_of(call);
	session->method = call->method;
	session->transfer.error[0] = '\0';
	if (is_well_formed && session->transfer.state == needs)
		return session;
	abandon(session, "a request was malformed, or out of turn");
	return NULL;
}

static void on_put_or_get(void *arg, const fabrt_message_t *call)
{
	(void)arg;
	if (!store_accepts_name(call->data, call->len)) {
		refuse(caller_of(call),
		       "choose a name of 1 to %d bytes, with no slash, control character or "
		       "leading dot",
		       BLOB_NAME_MAX);
		return;
	}
	struct session *session = start_request(call, IDLE, true);

	if (!session)
		return;
	snprintf(session->transfer.name, sizeof session->transfer.name, "%.*s", (int)call->len,
		 (const char *)call->data);
	on_worker(session, call->method == BLOB_PUT ? store_start_upload : store_start_download,
		  finish_request);
}

static struct session *start_chunk(const fabrt_message_t *call, enum transfer_state needs)
{
	const struct chunk *chunk = call->data;
	bool is_well_formed = call->len == sizeof *chunk && le64toh(chunk->len) <= BLOB_CHUNK_MAX;
	struct session *session = start_request(call, needs, is_well_formed);

	if (session && is_well_formed) {
		session->window = chunk->key;
		session->transfer.chunk_len = le64toh(chunk->len);
	}
	return session;
}

static void on_pulled(void *session, const fabrt_result_t *result)
{
	if (result->status < 0)
		abandon(session, result->detail);
	else
		on_worker(session, store_append, finish_request);
}

static void on_append(void *arg, const fabrt_message_t *call)
{
	struct session *session = start_chunk(call, UPLOADING);

	(void)arg;
	if (session &&
	    fabrt_read(call->rt, call->peer, session->transfer.chunk, session->transfer.chunk_len,
		       &session->window, 0, &(fabrt_op_t){.done = on_pulled, .arg = session}) < 0)
		abandon(session, fabrt_error());
}

static void on_pushed(void *session, const fabrt_result_t *result)
{
	if (result->status < 0)
		abandon(session, result->detail);
	else
		finish_request(session, result);
}

static void on_fetched(void *arg, const fabrt_result_t *result)
{
	struct session *session = arg;
	const struct transfer *transfer = &session->transfer;

	if (transfer->error[0])
		finish_request(session, result);
	else if (fabrt_write(result->rt, session->caller.peer, transfer->chunk, transfer->chunk_len,
			     &session->window, 0,
			     &(fabrt_op_t){.done = on_pushed, .arg = session}) < 0)
		abandon(session, fabrt_error());
}

static void on_fetch(void *arg, const fabrt_message_t *call)
{
	struct session *session = start_chunk(call, DOWNLOADING);

	(void)arg;
	if (session)
		on_worker(session, store_fetch, on_fetched);
}

static void on_commit(void *arg, const fabrt_message_t *call)
{
	struct session *session =
		start_request(call, UPLOADING, call->len == sizeof(XXH128_canonical_t));

	(void)arg;
	if (!session)
		return;
	memcpy(&session->transfer.checksum, call->data, call->len);
	on_worker(session, store_commit, finish_request);
}

static void on_event(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	struct session *session = result->peer_data;

	(void)arg;
	if (event != FABRT_EVENT_PEER_DOWN || !session)
		return;
	session->is_gone = true;
	if (!session->is_busy)
		settle(session);
}

static void on_signal(uv_signal_t *handle, int signal_number)
{
	(void)handle;
	(void)signal_number;
	service_drain(&service);
}

/* Without handles, uv_run returns. */
static void close_handles(void)
{
	fabrt_uv_detach(adapter);
	uv_close((uv_handle_t *)&interrupt, NULL);
	uv_close((uv_handle_t *)&terminate, NULL);
}

static void check_uv(int rc)
{
	if (rc < 0)
		errx(EXIT_FAILURE, "cannot set up the loop: %s", uv_strerror(rc));
}

static void run_loop(const char *address)
{
	uv_loop_t loop;

	check_uv(uv_loop_init(&loop));
	check_uv(fabrt_uv_attach(service.rt, &loop, &adapter));
	check_uv(uv_signal_init(&loop, &interrupt));
	check_uv(uv_signal_init(&loop, &terminate));
	check_uv(uv_signal_start(&interrupt, on_signal, SIGINT));
	check_uv(uv_signal_start(&terminate, on_signal, SIGTERM));
	service.on_drained = close_handles;
	service_listen(&service, address);
	uv_run(&loop, UV_RUN_DEFAULT);
	uv_loop_close(&loop);
}

int main(int argc, char **argv)
{
	uint64_t workers = 4;
	const struct setting settings[] = {
		{"--workers", "Threads for file I/O", &workers, 1, MAX_WORKERS},
		service_drain_setting(&service),
		{0},
	};
	const struct usage usage = {"HOST:PORT FOLDER", "Keeps blobs in that folder.", settings};
	char **operands = parse_arguments(argc, argv, &usage);

	folder = open(operands[1], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		errx(EXIT_FAILURE, "cannot open %s: %s\nMake that folder, or name another.",
		     operands[1], strerror(errno));
	/* Past a limit on file sizes a write then fails, as on a full disk. */
	signal(SIGXFSZ, SIG_IGN);

	/* With a chunk for each client, this bounds the server's memory. */
	check(fabrt_open(&service.rt, "max_peers=256"));
	check(fabrt_serve(service.rt, BLOB_PUT, on_put_or_get, NULL));
	check(fabrt_serve(service.rt, BLOB_APPEND, on_append, NULL));
	check(fabrt_serve(service.rt, BLOB_COMMIT, on_commit, NULL));
	check(fabrt_serve(service.rt, BLOB_GET, on_put_or_get, NULL));
	check(fabrt_serve(service.rt, BLOB_FETCH, on_fetch, NULL));
	check(fabrt_on_event(service.rt, on_event, NULL));
	workers_start(service.rt, workers);
	run_loop(operands[0]);
	workers_stop();
	check(fabrt_close(service.rt));
	close(folder);
	return EXIT_SUCCESS;
}
