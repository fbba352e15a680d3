/* A key-value service. Every request starts with a key, as a string that ends in a NUL. */
#ifndef RPC_PROTOCOL_H
#define RPC_PROTOCOL_H

/* Methods. */
enum {
	KV_PUT = 1, /* The value follows the key. */
	KV_GET,	    /* The reply is the value. */
	KV_DELETE,
};

/* Reply codes. */
enum {
	KV_OK,
	KV_NOT_FOUND,
	KV_FULL,
	KV_MALFORMED,
};

#endif
