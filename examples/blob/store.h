/* The blobs on disk: a file for each, with its checksum after its bytes. Each step blocks, so it
 * belongs on a worker. One that fails sets the error and ends the transfer. */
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
	XXH128_canonical_t checksum; /* What the client claims, or the file holds. */
	uint64_t size;		     /* So far; or, of a download, what remains. */

	struct draft draft;
	XXH3_state_t *hash;
	int fd;

	size_t chunk_len;
	unsigned char chunk[BLOB_CHUNK_MAX];
};

/* Whether it names a file in the store's folder itself, and no draft. */
bool store_accepts_name(const char *name, size_t len);

void store_start_upload(struct transfer *transfer);
void store_append(struct transfer *transfer);
void store_commit(struct transfer *transfer);

/* A download ends by itself once nothing remains. */
void store_start_download(struct transfer *transfer);
void store_fetch(struct transfer *transfer);

/* Ends the transfer, if there is one. An upload leaves no trace. */
void store_end(struct transfer *transfer);

#endif
