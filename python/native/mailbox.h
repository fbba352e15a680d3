/* The type Mailbox: how the dispatcher tells an asyncio loop, without the GIL, that operations have
 * ended. A mailbox holds letters, and has an eventfd that is its bell. */
#ifndef FABRT_NATIVE_MAILBOX_H
#define FABRT_NATIVE_MAILBOX_H

#include "native.h"

/* It has its own reference count, because a sender may outlive the Python object. */
struct mailbox;

/* From malloc, at the start of its allocation. */
struct letter {
	struct letter *next;
	uint64_t token;
};

extern PyTypeObject *mailbox_type;
extern PyType_Spec mailbox_spec;

/* Returns a new reference to the mailbox of a Mailbox object. */
struct mailbox *mailbox_of(PyObject *object);

/* The remaining functions need no GIL. */
void mailbox_release(struct mailbox *mailbox);
/* Hands @letter over. Returns true if the caller must ring the bell. */
bool mailbox_post(struct mailbox *mailbox, struct letter *letter);
void mailbox_ring(struct mailbox *mailbox);

#endif
