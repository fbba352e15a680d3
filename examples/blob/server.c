/* A blob store in a libuv loop. The server pauses a client from each request until its reply. So
 * however many requests a client sends ahead, it uses one chunk of memory and at most one worker,
 * and the disk sets the pace.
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
	/* A client that is silent for this long is dropped, and its draft is deleted. */
	CLIENT_TIMEOUT_MS = 60000,
};

/* The peer_data of one client. */
struct client {
	bool is_busy; /* From a request to its reply. A worker may be using transfer. */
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
	struct client *client = arg;

	client->step(&client->transfer);
}

static void run_on_worker(struct client *client, void (*step)(struct transfer *),
			  fabrt_done_fn then)
{
	client->step = step;
	client->task = (struct task){.work = run_step, .done = then, .arg = client};
	workers_submit(&client->task);
}

static void report(const struct client *client)
{
	const struct transfer *transfer = &client->transfer;
	struct blob_info info = {htole64(transfer->size), transfer->checksum};

	if (transfer->error[0]) {
		puts(transfer->error);
		refuse(client->caller, "%s", transfer->error);
		return;
	}
	if (client->method == BLOB_COMMIT)
		printf("stored '%s': %" PRIu64 " bytes\n", transfer->name, transfer->size);
	answer(client->caller, &info, client->method == BLOB_GET ? sizeof info : 0);
}

static void finish_request(void *arg, const fabrt_result_t *result);

/* Ends the transfer on a worker thread, because closing a large draft is slow. */
static void abandon(struct client *client, const char *why)
{
	struct transfer *transfer = &client->transfer;

	client->is_busy = true;
	snprintf(transfer->error, sizeof transfer->error, "gave up on '%s': %s", transfer->name,
		 why);
	run_on_worker(client, store_end, finish_request);
}

/* For a client with no request in progress: ends its job, and frees it if it has disconnected. */
static void update_client(struct client *client)
{
	if (client->transfer.state != IDLE) {
		if (client->is_gone)
			abandon(client, "its client is gone");
		return;
	}
	if (client->has_job) {
		client->has_job = false;
		service_end_job(&service);
	}
	if (client->is_gone)
		free(client);
}

static void finish_request(void *arg, const fabrt_result_t *result)
{
	struct client *client = arg;

	report(client);
	client->is_busy = false;
	fabrt_peer_resume(result->rt, client->caller.peer);
	update_client(client);
}

static struct client *client_of(const fabrt_message_t *call)
{
	struct client *client = call->peer_data;

	if (!client && (client = calloc(1, sizeof *client))) {
		client->transfer.folder = folder;
		fabrt_peer_attach(call->rt, call->peer, client);
		fabrt_peer_watch(call->rt, call->peer, CLIENT_TIMEOUT_MS);
	}
	return client;
}

/* Returns NULL if this function has refused the request, or abandoned the transfer. */
static struct client *start_request(const fabrt_message_t *call, enum transfer_state needs,
				    bool is_well_formed)
{
	struct client *client = client_of(call);

	if (!client) {
		refuse(caller_of(call), OUT_OF_MEMORY);
		return NULL;
	}
	if (client->transfer.state == IDLE && (needs != IDLE || service.draining)) {
		refuse(caller_of(call), needs == IDLE ? SHUTTING_DOWN : "no transfer is under way");
		return NULL;
	}
	fabrt_peer_pause(call->rt, call->peer);
	if (!client->has_job)
		service_begin_job(&service);
	client->has_job = true;
	client->is_busy = true;
	client->caller = caller_of(call);
	client->method = call->method;
	client->transfer.error[0] = '\0';
	if (is_well_formed && client->transfer.state == needs)
		return client;
	abandon(client, "a request was malformed, or out of turn");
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
	struct client *client = start_request(call, IDLE, true);

	if (!client)
		return;
	snprintf(client->transfer.name, sizeof client->transfer.name, "%.*s", (int)call->len,
		 (const char *)call->data);
	run_on_worker(client, call->method == BLOB_PUT ? store_start_upload : store_start_download,
		      finish_request);
}

static struct client *start_chunk(const fabrt_message_t *call, enum transfer_state needs)
{
	const struct chunk *chunk = call->data;
	bool is_well_formed = call->len == sizeof *chunk && le64toh(chunk->len) <= BLOB_CHUNK_MAX;
	struct client *client = start_request(call, needs, is_well_formed);

	if (client && is_well_formed) {
		client->window = chunk->key;
		client->transfer.chunk_len = le64toh(chunk->len);
	}
	return client;
}

static void on_chunk_read(void *client, const fabrt_result_t *result)
{
	if (result->status < 0)
		abandon(client, result->detail);
	else
		run_on_worker(client, store_append, finish_request);
}

static void on_append(void *arg, const fabrt_message_t *call)
{
	struct client *client = start_chunk(call, UPLOADING);

	(void)arg;
	if (client &&
	    fabrt_read(call->rt, call->peer, client->transfer.chunk, client->transfer.chunk_len,
		       &client->window, 0, &(fabrt_op_t){.done = on_chunk_read, .arg = client}) < 0)
		abandon(client, fabrt_error());
}

static void on_chunk_written(void *client, const fabrt_result_t *result)
{
	if (result->status < 0)
		abandon(client, result->detail);
	else
		finish_request(client, result);
}

static void on_fetched(void *arg, const fabrt_result_t *result)
{
	struct client *client = arg;
	const struct transfer *transfer = &client->transfer;

	if (transfer->error[0])
		finish_request(client, result);
	else if (fabrt_write(result->rt, client->caller.peer, transfer->chunk, transfer->chunk_len,
			     &client->window, 0,
			     &(fabrt_op_t){.done = on_chunk_written, .arg = client}) < 0)
		abandon(client, fabrt_error());
}

static void on_fetch(void *arg, const fabrt_message_t *call)
{
	struct client *client = start_chunk(call, DOWNLOADING);

	(void)arg;
	if (client)
		run_on_worker(client, store_fetch, on_fetched);
}

static void on_commit(void *arg, const fabrt_message_t *call)
{
	struct client *client =
		start_request(call, UPLOADING, call->len == sizeof(XXH128_canonical_t));

	(void)arg;
	if (!client)
		return;
	memcpy(&client->transfer.checksum, call->data, call->len);
	run_on_worker(client, store_commit, finish_request);
}

static void on_event(void *arg, fabrt_event_t event, const fabrt_result_t *result)
{
	struct client *client = result->peer_data;

	(void)arg;
	if (event != FABRT_EVENT_PEER_DOWN || !client)
		return;
	client->is_gone = true;
	if (!client->is_busy)
		update_client(client);
}

static void on_signal(uv_signal_t *handle, int signal_number)
{
	(void)handle;
	(void)signal_number;
	service_drain(&service);
}

/* uv_run returns once all handles have been closed. */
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
	/* A write beyond RLIMIT_FSIZE then fails, as on a full disk, and does not kill the
	 * server. */
	signal(SIGXFSZ, SIG_IGN);

	/* Each client takes one chunk, so max_peers bounds the server's memory. */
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
