/* The options of fabrt_open, and their overrides in the environment. */
#ifndef FABRT_RUNTIME_SETTINGS_H
#define FABRT_RUNTIME_SETTINGS_H

#include "runtime/base.h"

enum {
	ENDPOINT_AUTO,
	ENDPOINT_MSG,
	ENDPOINT_RDM
};
enum {
	RMA_AUTO,
	RMA_NATIVE,
	RMA_EMULATED
};
enum {
	MEM_KIND_AUTO,
	MEM_KIND_CUDA,
	MEM_KIND_GAUDI
};
enum {
	REACTOR_AUTO,
	REACTOR_IO_URING,
	REACTOR_EPOLL
};
enum {
	PROGRESS_CALLER,
	PROGRESS_THREAD
};
enum log_level {
	LOG_OFF,
	LOG_WARN,
	LOG_INFO,
	LOG_DEBUG
};

enum {
	SETTING_TEXT_SIZE = 1024,
	SECRET_KEY_SIZE = 32,
	MAX_RAILS = 64,
	MAX_RUNTIME_NAME_LEN = 63,
};

#define VARIABLE_PREFIX "FABRT_"

struct settings {
	char provider[SETTING_TEXT_SIZE]; /* lower case */
	char nics[SETTING_TEXT_SIZE];
	char name[MAX_RUNTIME_NAME_LEN + 1];
	/* Has room for a file's line ending. settings_load wipes it and keeps only secret_key. */
	char secret[SETTING_TEXT_SIZE + 8];
	char secret_file[SETTING_TEXT_SIZE];
	uint64_t endpoint, rma, mem_kind, reactor, progress, log;
	uint64_t rails, rail_port, vni; /* 0: not set */
	uint64_t reuse_port, allow_anyone, env;
	uint64_t spin_us, min_poll_us, max_poll_us, peer_timeout_ms;
	uint64_t queue_ops, queue_bytes, buffer_bytes, max_requests, max_peers;

	uint64_t from_options, from_environment; /* a bit for each setting */

	/* From fabrt_on_log; NULL for stderr. */
	void (*log_fn)(void *arg, int level, const char *line);
	void *log_arg;

	bool has_secret;
	const char *secret_hint;	  /* "", or a clause to append when a proof has failed */
	const char *secret_overridden_by; /* the variable that has replaced the options' secret */
	unsigned char secret_key[SECRET_KEY_SIZE];
};

/* Applies the defaults and then @options, which may be NULL. Ignores the environment. */
int settings_parse(struct settings *settings, const char *options);
/* Calls settings_parse, applies the environment, and derives secret_key. @settings must be zeroed,
 * except for log_fn and log_arg, which keep their values. */
int settings_load(struct settings *settings, const char *options);

typedef void (*setting_fn)(void *arg, const char *key, const char *value, const char *source);
/* Reports each setting of a successful settings_load, but not the text of the secret. */
void settings_each(const struct settings *settings, setting_fn fn, void *arg);
/* Fails, with the reason, unless settings_load reads the environment variable @name. */
int settings_check_variable(const struct settings *settings, const char *name);

#endif
