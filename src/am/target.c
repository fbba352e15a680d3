#include "am/target.h"

#include <string.h>

#include "am/staged.h"
#include "mem/atomics.h"

/* Sets *found, if the key allows the access. */
static int admit(const struct session *session, const struct key *key, uint32_t right,
		 uint64_t offset, uint64_t extent, struct mem **found)
{
	*found = mem_find_key(session->am->regions, key);
	return *found ? access_check((*found)->rights, (*found)->len, right, offset, extent)
		      : -EACCES;
}

static void notify(struct session *session, uint64_t value, int status)
{
	char detail[DETAIL_SIZE];
	fabrt_result_t result = {.value = value, .status = status};
	if (status < 0) {
		struct failure failure = {.status = status, .what = "an incoming write"};
		result.in_doubt = 1;
		result.detail = peer_explain(&session->peer, &failure, detail);
	}
	peer_fill_result(&session->peer, &result);
	events_emit(session->am->loop, FABRT_EVENT_NOTIFY, &result);
}

static void answer_read(struct session *session, uint64_t id, const uint8_t *from, size_t len)
{
	struct record piece = {.type = RECORD_PIECE_DONE, .id = id};
	size_t done = 0;
	do {
		piece.data = done ? from + done : from;
		piece.len = len - done;
	} while (session_answer(session, &piece) && (done += piece.len) < len);
}

/* ---- Device memory ---- */

static void on_stored(struct staged *staged, int status, const uint8_t *fetched)
{
	(void)fetched;
	struct session *session = staged->session;
	session->being_copied -= staged->copy.len + STAGING_COST_OF_A_COPY;
	if (session->last_write == staged) {
		session->last_write = NULL;
		session->last_write_status = status;
	}
	if (!peer_is_up(&session->peer))
		return;
	session_acknowledge(session, RECORD_PIECE_DONE, staged->id, status);
	if (!staged->has_notice)
		return;
	notify(session, staged->notification, status);
	session_acknowledge(session, RECORD_NOTIFIED, staged->notification_id, 0);
}

static void on_fetched(struct staged *staged, int status, const uint8_t *fetched)
{
	struct session *session = staged->session;
	session->being_copied -= staged->copy.len + STAGING_COST_OF_A_COPY;
	if (!peer_is_up(&session->peer))
		return;
	if (status < 0)
		session_acknowledge(session, RECORD_PIECE_DONE, staged->id, status);
	else
		answer_read(session, staged->id, fetched, staged->copy.len);
}

static int start_copy(struct session *session, struct mem *mem, const struct record *record)
{
	bool stores = record->type == RECORD_WRITE;
	size_t len = stores ? record->len : record->access.wanted;
	struct staged *staged;
	int rc = staged_start(session, mem, address_plus(mem->addr, record->access.offset), len,
			      stores ? record->data : NULL, &staged);
	if (rc < 0)
		return rc;
	staged->done = stores ? on_stored : on_fetched;
	staged->id = record->id;
	session->being_copied += len + STAGING_COST_OF_A_COPY;
	if (stores)
		session->last_write = staged;
	return 0;
}

/* ---- Requests ---- */

void target_write(struct session *session, const struct record *record)
{
	const struct record_access *access = &record->access;
	struct mem *mem;
	int status = admit(session, &access->key, FABRT_REMOTE_WRITE, access->offset,
			   access->extent, &mem);
	session->last_write = NULL;
	if (status == 0 && !mem->device)
		memcpy(mem->addr + access->offset, record->data, record->len);
	else if (status == 0 && record->len > 0 && (status = start_copy(session, mem, record)) == 0)
		return;
	session->last_write_status = status;
	session_acknowledge(session, RECORD_PIECE_DONE, record->id, status);
}

/* Host memory is copied now, so that nothing here holds on to the region. */
void target_read(struct session *session, const struct record *record)
{
	const struct record_access *access = &record->access;
	struct mem *mem;
	int status = admit(session, &access->key, FABRT_REMOTE_READ, access->offset, access->extent,
			   &mem);
	if (status == 0 && !mem->device)
		answer_read(session, record->id, mem->addr + access->offset, access->wanted);
	else if (status < 0 || access->wanted == 0 ||
		 (status = start_copy(session, mem, record)) < 0)
		session_acknowledge(session, RECORD_PIECE_DONE, record->id, status);
}

void target_notify(struct session *session, const struct record *record)
{
	if (record->type == RECORD_NOTIFY_FAILED) {
		notify(session, record->value, record->status < 0 ? record->status : -EIO);
		return;
	}
	bool trails = record->type == RECORD_NOTIFY_LAST;
	if (trails && session->last_write) {
		session->last_write->has_notice = true;
		session->last_write->notification_id = record->id;
		session->last_write->notification = record->value;
		return;
	}
	notify(session, record->value, trails ? session->last_write_status : 0);
	session_acknowledge(session, RECORD_NOTIFIED, record->id, 0);
}

void target_atomic(struct session *session, const struct record *record)
{
	const struct record_atomic *atomic = &record->atomic;
	struct record done = {.type = RECORD_DONE, .id = record->id};
	struct mem *mem;
	done.status = admit(session, &atomic->key, FABRT_REMOTE_ATOMIC, atomic->offset,
			    atomic->width, &mem);
	if (done.status == 0 && mem->device)
		done.status = -ENOTSUP;
	if (done.status == 0 && (uintptr_t)(mem->addr + atomic->offset) % atomic->width != 0)
		done.status = -EINVAL;
	if (done.status == 0)
		done.value = atomic_apply(mem->addr + atomic->offset, atomic->kind, atomic->width,
					  atomic->operand, atomic->expected);
	session_answer(session, &done);
}
