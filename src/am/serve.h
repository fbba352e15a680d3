/* The side that is called: handlers, and the requests that await a reply. */
#ifndef FABRT_AM_SERVE_H
#define FABRT_AM_SERVE_H

#include "am/session.h"

void serve_open(struct am *am);
void serve_close(struct am *am);

/* A NULL @fn removes the handler. */
int serve_method(struct am *am, uint32_t method, fabrt_handler_fn fn, void *arg);
int serve_reply(struct am *am, fabrt_request_t handle, uint32_t code, const void *data, size_t len);
int serve_attach(struct am *am, fabrt_request_t handle, void *arg);

/* Takes a whole SEND or CALL. */
void serve_take(struct session *session, const struct record *record);
void serve_take_given_up(struct session *session, const struct record *record);
/* The peer is gone: its requests need no reply. */
void serve_forget(struct session *session);

#endif
