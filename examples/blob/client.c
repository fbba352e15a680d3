/* Copies a file into or out of the store, through a few chunk buffers. Each request carries the key
 * of a window over one buffer. The client deregisters that window after the reply.
 *
 *     FABRT_SECRET=... blob-client server:7404 put model.bin model
 *     FABRT_SECRET=... blob-client server:7404 get model copy.bin */
#include "../arguments.h"
#include "../support.h"
#include "../waiting.h"
#include "files.h"
#include "protocol.h"

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	SLOTS = 4,
};

struct slot {
	struct future call;
	fabrt_mem_t window;
	size_t len;
};

struct client {
	fabrt_t *rt;
	fabrt_peer_t server;
	const char *address;
	uint64_t step;

	XXH3_state_t *hash;
	uint64_t size; /* 0 if it is not known. */
	uint64_t copied;
	double started_at, reported_at;

	/* The slots form a ring. The server can access those from requests_done to
	 * requests_sent. */
	uint64_t requests_sent, requests_done;
	struct slot slots[SLOTS];
	fabrt_mem_t mem;
	unsigned char chunks[SLOTS][BLOB_CHUNK_MAX];
};

/* For the atexit handler. */
static struct draft download;
static bool has_download;

static void call(struct client *client, uint32_t method, const void *data, size_t len,
		 struct blob_info *info)
{
	struct future answered;

	submitted(fabrt_call(client->rt, client->server, method, data, len,
			     reply_into(&answered, info, info ? sizeof *info : 0)));
	await(client->rt, &answered);
}

static void start(struct client *client)
{
	fabrt_region_t region = {.addr = client->chunks, .len = sizeof client->chunks};

	client->hash = XXH3_createState();
	if (!client->hash || XXH3_128bits_reset(client->hash) != XXH_OK)
		errx(EXIT_FAILURE, "out of memory");
	check(fabrt_open(&client->rt, NULL));
	check(fabrt_register(client->rt, &region, &client->mem));
	client->server = await_server(client->rt, client->address, "blob-server");
	client->started_at = seconds_now();
}

static void submit_slot(struct client *client, uint32_t method, size_t len)
{
	size_t index = client->requests_sent++ % SLOTS;
	struct slot *slot = &client->slots[index];
	struct chunk chunk = {.len = htole64(len)};
	uint32_t access = method == BLOB_APPEND ? FABRT_REMOTE_READ : FABRT_REMOTE_WRITE;

	slot->len = len;
	check(fabrt_window(client->rt, client->mem, index * BLOB_CHUNK_MAX, len, access,
			   &slot->window));
	check(fabrt_key(client->rt, slot->window, &chunk.key));
	submitted(fabrt_call(client->rt, client->server, method, &chunk, sizeof chunk,
			     reply_into(&slot->call, NULL, 0)));
}

static void report_progress(struct client *client)
{
	if (!client->step && seconds_now() < client->reported_at + 1)
		return;
	client->reported_at = seconds_now();
	printf("copied %" PRIu64 " MiB", client->copied >> 20);
	if (client->size)
		printf(" (%.0f%%)", 100.0 * (double)client->copied / (double)client->size);
	puts(client->step ? "; press Enter" : "");
	if (client->step)
		await_enter(client->rt);
}

/* Waits for the oldest slot's reply, revokes its window, and returns the slot's index. */
static size_t complete_slot(struct client *client)
{
	size_t index = client->requests_done++ % SLOTS;
	struct slot *slot = &client->slots[index];
	struct future revoked;

	await(client->rt, &slot->call);
	check(fabrt_deregister(client->rt, slot->window, into(&revoked)));
	await(client->rt, &revoked);
	XXH3_128bits_update(client->hash, client->chunks[index], slot->len);
	client->copied += slot->len;
	report_progress(client);
	return index;
}

static void finish(struct client *client, const char *verb)
{
	XXH128_hash_t checksum = XXH3_128bits_digest(client->hash);
	double seconds = seconds_now() - client->started_at;

	printf("%s %" PRIu64 " bytes in %.1f s (%.0f MB/s), XXH128 %016" PRIx64 "%016" PRIx64 "\n",
	       verb, client->copied, seconds, (double)client->copied / 1e6 / seconds,
	       checksum.high64, checksum.low64);
	check(fabrt_close(client->rt));
	XXH3_freeState(client->hash);
}

/* The source may be a pipe, and the loop must keep running while the pipe is empty. */
static size_t read_chunk(struct client *client, int fd, const char *path)
{
	await_readable(client->rt, fd);
	ssize_t len = TEMP_FAILURE_RETRY(
		read(fd, client->chunks[client->requests_sent % SLOTS], BLOB_CHUNK_MAX));

	if (len < 0)
		err(EXIT_FAILURE, "cannot read %s", path);
	return (size_t)len;
}

static void put(struct client *client, const char *path, const char *name)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	XXH128_canonical_t checksum;
	struct stat file;

	if (fd < 0 || fstat(fd, &file) < 0)
		err(EXIT_FAILURE, "cannot open %s", path);
	client->size = (uint64_t)file.st_size;
	start(client);
	call(client, BLOB_PUT, name, strlen(name), NULL);
	for (size_t len; (len = read_chunk(client, fd, path)) > 0;) {
		submit_slot(client, BLOB_APPEND, len);
		if (client->requests_sent - client->requests_done == SLOTS)
			complete_slot(client);
	}
	while (client->requests_done < client->requests_sent)
		complete_slot(client);
	XXH128_canonicalFromHash(&checksum, XXH3_128bits_digest(client->hash));
	call(client, BLOB_COMMIT, &checksum, sizeof checksum, NULL);
	close(fd);
	finish(client, "put");
}

static void close_download(void)
{
	if (has_download)
		draft_close(&download);
}

/* Opens the draft, and returns the name to publish it under. An existing file keeps its mode. If @p
 * path is a symbolic link, the link's target is replaced. */
static const char *open_download(const char *path)
{
	static char target[PATH_MAX], parent[PATH_MAX];
	struct stat file;
	bool exists = stat(path, &file) == 0;

	if ((exists && !S_ISREG(file.st_mode)) || !*path || path[strlen(path) - 1] == '/')
		usage_error("'%s' is no regular file: name one, or a new one", path);
	if (exists ? !realpath(path, target) : errno != ENOENT)
		err(EXIT_FAILURE, "cannot write %s", path);
	if (!exists)
		snprintf(target, sizeof target, "%s", path);
	memcpy(parent, target, sizeof parent);

	int folder = open(dirname(parent), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	has_download = folder >= 0 && draft_open(&download, folder);
	atexit(close_download);
	if (!has_download || (exists && fchmod(download.fd, file.st_mode & 0777) < 0))
		err(EXIT_FAILURE, "cannot write %s", path);
	return basename(target);
}

static void fetch_chunks(struct client *client, const char *path)
{
	for (uint64_t asked = 0; client->copied < client->size;) {
		while (asked < client->size &&
		       client->requests_sent - client->requests_done < SLOTS) {
			uint64_t left = client->size - asked;
			size_t len = left < BLOB_CHUNK_MAX ? (size_t)left : BLOB_CHUNK_MAX;

			submit_slot(client, BLOB_FETCH, len);
			asked += len;
		}
		size_t index = complete_slot(client);
		if (!write_fully(download.fd, client->chunks[index], client->slots[index].len))
			err(EXIT_FAILURE, "cannot write %s, which is as it was", path);
	}
}

static void get(struct client *client, const char *name, const char *path)
{
	const char *target = open_download(path);
	struct blob_info info;

	start(client);
	call(client, BLOB_GET, name, strlen(name), &info);
	client->size = le64toh(info.size);
	fetch_chunks(client, path);
	if (!XXH128_isEqual(XXH3_128bits_digest(client->hash),
			    XXH128_hashFromCanonical(&info.checksum)))
		errx(EXIT_FAILURE,
		     "'%s' does not match its checksum, so %s is as it was\n"
		     "If that happens again, the blob is damaged: put it again.",
		     name, path);
	if (!draft_publish(&download, target))
		err(EXIT_FAILURE, "cannot write %s", path);
	finish(client, "got");
}

int main(int argc, char **argv)
{
	static struct client client;
	const struct setting settings[] = {
		{"--step", "Wait for Enter after each chunk", &client.step, 0, 0},
		{0},
	};
	const struct usage usage = {
		"HOST:PORT put|get FROM TO",
		"put copies a file to a blob, and get a blob to a file.\n"
		"What was there is replaced only by a whole copy with the right checksum.",
		settings,
	};
	char **operands = parse_arguments(argc, argv, &usage);

	setlinebuf(stdout);
	client.address = operands[0];
	if (!strcmp(operands[1], "put"))
		put(&client, operands[2], operands[3]);
	else if (!strcmp(operands[1], "get"))
		get(&client, operands[2], operands[3]);
	else
		usage_error("there is no command '%s'", operands[1]);
	return EXIT_SUCCESS;
}
