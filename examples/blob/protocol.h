/* A store of named blobs. A connection has one upload or download at a time, in chunks that follow
 * each other. The request for a chunk holds no data, only the key of a window of the client's
 * memory, which the server reads or writes when it is ready to. A refused chunk or commit ends the
 * transfer. */
#ifndef BLOB_PROTOCOL_H
#define BLOB_PROTOCOL_H

#include <fabrt/fabrt.h>

#include <xxhash.h>

#define BLOB_CHUNK_MAX ((size_t)1 << 20)
#define BLOB_NAME_MAX 255

/* Methods. Numbers are little-endian, and a checksum is the XXH128 of the whole blob. */
enum {
	BLOB_PUT = 0x300, /* A name, without a terminating NUL. */
	BLOB_APPEND,	  /* A struct chunk for the server to read. */
	BLOB_COMMIT,	  /* An XXH128_canonical_t. Once this is answered, the blob is on disk. */
	BLOB_GET,	  /* A name. The reply is a struct blob_info. */
	BLOB_FETCH,	  /* A struct chunk for the server to write. The last ends the download. */
};

struct chunk {
	fabrt_key_t key;
	uint64_t len;
};

struct blob_info {
	uint64_t size;
	XXH128_canonical_t checksum;
};

#endif
