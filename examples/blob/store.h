/* The blobs on disk. Each blob is a file that holds the data and then the checksum. These functions
 * block, so call them on a worker. On failure, a function sets transfer->error and ends the
 * transfer. */
#ifndef BLOB_STORE_H
#define BLOB_STORE_H

#include "files.h"
#include "protocol.h"

struct transfer {
	enum transfer_state {
		IDLE,
		UPLOADING,
		DOWNLOADING
	} state;
	int folder;
	char name[BLOB_NAME_MAX + 1];
	char error[480];
	XXH128_canonical_t checksum; /* From the client, or from the file. */
	uint64_t size;		     /* Bytes uploaded so far, or left to download. */

	struct draft draft;
	XXH3_state_t *hash;
	int fd;

	size_t chunk_len;
	unsigned char chunk[BLOB_CHUNK_MAX];
};

/* Whether @p name is a file directly in the store's folder, and cannot be a draft's hidden name. */
bool store_accepts_name(const char *name, size_t len);

void store_start_upload(struct transfer *transfer);
void store_append(struct transfer *transfer);
void store_commit(struct transfer *transfer);

/* A download ends by itself once nothing remains. */
void store_start_download(struct transfer *transfer);
void store_fetch(struct transfer *transfer);

/* Ends the transfer, if there is one. An unfinished upload is deleted. */
void store_end(struct transfer *transfer);

#endif
