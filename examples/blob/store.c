#include "store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool store_accepts_name(const char *name, size_t len)
{
	if (len == 0 || len > BLOB_NAME_MAX || name[0] == '.')
		return false;
	for (size_t i = 0; i < len; i++)
		if (name[i] == '/' || (unsigned char)name[i] < ' ')
			return false;
	return true;
}

void store_end(struct transfer *transfer)
{
	if (transfer->state == UPLOADING) {
		draft_close(&transfer->draft);
		XXH3_freeState(transfer->hash);
	} else if (transfer->state == DOWNLOADING) {
		close(transfer->fd);
	}
	transfer->state = IDLE;
}

static void fail(struct transfer *transfer, const char *verb, const char *why)
{
	snprintf(transfer->error, sizeof transfer->error, "cannot %s '%s': %s", verb,
		 transfer->name, why);
	store_end(transfer);
}

static void fail_with_errno(struct transfer *transfer, const char *verb)
{
	char text[128];

	fail(transfer, verb, strerror_r(errno, text, sizeof text));
}

void store_start_upload(struct transfer *transfer)
{
	if (!draft_open(&transfer->draft, transfer->folder)) {
		fail_with_errno(transfer, "store");
		return;
	}
	transfer->state = UPLOADING;
	transfer->size = 0;
	transfer->hash = XXH3_createState();
	if (!transfer->hash || XXH3_128bits_reset(transfer->hash) != XXH_OK)
		fail(transfer, "store", "out of memory; try again later");
}

void store_append(struct transfer *transfer)
{
	XXH3_128bits_update(transfer->hash, transfer->chunk, transfer->chunk_len);
	transfer->size += transfer->chunk_len;
	if (!write_fully(transfer->draft.fd, transfer->chunk, transfer->chunk_len))
		fail_with_errno(transfer, "store");
}

void store_commit(struct transfer *transfer)
{
	if (!XXH128_isEqual(XXH3_128bits_digest(transfer->hash),
			    XXH128_hashFromCanonical(&transfer->checksum)))
		fail(transfer, "store", "what has arrived has another checksum; put it again");
	else if (!write_fully(transfer->draft.fd, &transfer->checksum, sizeof transfer->checksum) ||
		 !draft_publish(&transfer->draft, transfer->name))
		fail_with_errno(transfer, "store");
	else
		store_end(transfer);
}

static bool read_trailer(struct transfer *transfer)
{
	const ssize_t len = sizeof transfer->checksum;
	struct stat file;

	if (fstat(transfer->fd, &file) < 0 || !S_ISREG(file.st_mode) || file.st_size < len)
		return false;
	transfer->size = (uint64_t)(file.st_size - len);
	return pread(transfer->fd, &transfer->checksum, len, file.st_size - len) == len;
}

void store_start_download(struct transfer *transfer)
{
	/* A symbolic link could lead out of the folder, and a FIFO would block the worker. */
	transfer->fd = openat(transfer->folder, transfer->name,
			      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (transfer->fd < 0) {
		if (errno == ENOENT)
			fail(transfer, "read", "there is no such blob; check the name, or put it");
		else
			fail_with_errno(transfer, "read");
		return;
	}
	transfer->state = DOWNLOADING;
	if (!read_trailer(transfer))
		fail(transfer, "read", "its file is not a blob; put it again");
	else if (transfer->size == 0)
		store_end(transfer);
}

void store_fetch(struct transfer *transfer)
{
	if (transfer->chunk_len > transfer->size) {
		fail(transfer, "read", "the chunk reaches past its end");
		return;
	}
	ssize_t got = read_fully(transfer->fd, transfer->chunk, transfer->chunk_len);

	transfer->size -= transfer->chunk_len;
	if (got < 0)
		fail_with_errno(transfer, "read");
	else if ((size_t)got < transfer->chunk_len)
		fail(transfer, "read", "its file has shrunk; put it again");
	else if (transfer->size == 0)
		store_end(transfer);
}
