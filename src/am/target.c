#include "am/target.h"

#include <string.h>

#include "mem/atomics.h"

/* Sets *at to the first byte, if the key allows the access. */
static int admit(const struct session *session, const struct key *key, uint32_t right,
		 uint64_t offset, uint64_t extent, uint8_t **at)
{
	const struct mem *mem = mem_find_key(session->am->regions, key);
	int status = mem ? access_check(mem->rights, mem->len, right, offset, extent) : -EACCES;
	if (status == 0)
		*at = mem->addr + offset;
	return status;
}

void target_write(struct session *session, const struct record *record)
{
	const struct record_access *access = &record->access;
	uint8_t *to;
	int status = admit(session, &access->key, FABRT_REMOTE_WRITE, access->offset,
			   access->extent, &to);
	if (status == 0)
		memcpy(to, record->data, record->len);
	session->last_write_status = status;
	session_acknowledge(session, RECORD_PIECE, record->id, status);
}

/* The data is copied now, so that nothing here holds on to the region. */
void target_read(struct session *session, const struct record *record)
{
	const struct record_access *access = &record->access;
	uint8_t *from;
	int status = admit(session, &access->key, FABRT_REMOTE_READ, access->offset, access->extent,
			   &from);
	if (status < 0) {
		session_acknowledge(session, RECORD_PIECE, record->id, status);
		return;
	}
	struct record piece = {.type = RECORD_PIECE, .id = record->id};
	size_t done = 0;
	do {
		piece.data = from + done;
		piece.len = access->wanted - done;
	} while (session_answer(session, &piece) && (done += piece.len) < access->wanted);
}

void target_notify(struct session *session, const struct record *record)
{
	char detail[DETAIL_SIZE];
	fabrt_result_t result = {.value = record->value};
	if (record->type == RECORD_NOTIFY_LAST)
		result.status = session->last_write_status;
	if (record->type == RECORD_CUT_SHORT)
		result.status = record->status < 0 ? record->status : -EIO;
	if (result.status < 0) {
		struct failure failure = {.status = result.status, .what = "an incoming write"};
		result.in_doubt = 1;
		result.detail = peer_explain(&session->peer, &failure, detail);
	}
	peer_describe(&session->peer, &result);
	events_emit(session->am->loop, FABRT_EVENT_NOTIFY, &result);
	if (record->type != RECORD_CUT_SHORT)
		session_acknowledge(session, RECORD_NOTIFIED, record->id, 0);
}

void target_atomic(struct session *session, const struct record *record)
{
	const struct record_atomic *atomic = &record->atomic;
	struct record done = {.type = RECORD_DONE, .id = record->id};
	uint8_t *at;
	done.status = admit(session, &atomic->key, FABRT_REMOTE_ATOMIC, atomic->offset,
			    atomic->width, &at);
	if (done.status == 0 && (uintptr_t)at % atomic->width != 0)
		done.status = -EINVAL;
	if (done.status == 0)
		done.value = atomic_apply(at, atomic->kind, atomic->width, atomic->operand,
					  atomic->expected);
	session_answer(session, &done);
}
