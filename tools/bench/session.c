#include "session.h"

#include "memory.h"
#include "protocol.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

bool session_fail(struct session *session, const char *format, ...)
{
	char why[400];
	va_list arguments;

	if (session->failed)
		return false;
	session->failed = true;
	va_start(arguments, format);
	vsnprintf(why, sizeof why, format, arguments);
	va_end(arguments);
	if (session->rt)
		fabrt_stop(session->rt);
	return complain("%s: %s", workload_name(session->plan.workload), why);
}

static bool succeeded(struct session *session, int rc)
{
	return rc >= 0 || session_fail(session, "%s", fabrt_error());
}

bool session_wait(struct session *session, const bool *done)
{
	while (!*done && !session->failed)
		succeeded(session, fabrt_run(session->rt));
	return !session->failed;
}

static void on_reply(void *arg, const fabrt_result_t *result)
{
	struct session *session = arg;

	if (session->failed)
		return;
	if (result->status == -ENOSYS)
		session_fail(session, "the server is not 'fabrt bench --listen'");
	else if (result->status < 0)
		session_fail(session, "%s", result->detail);
	else if (result->value == REPLY_REFUSED && result->len > 0)
		session_fail(session, "the server says: %.*s", (int)result->len,
			     (const char *)result->data);
	else if (result->value != REPLY_OK || result->len != session->reply_len)
		session_fail(session, "the server is not this version of 'fabrt bench --listen'");
	else if (result->len > 0)
		memcpy(session->reply, result->data, result->len);
	session->replied = true;
	fabrt_stop(session->rt);
}

static bool ask(struct session *session, uint32_t method, const void *request, size_t len,
		void *reply, size_t reply_len)
{
	fabrt_op_t op = {.done = on_reply, .arg = session};

	session->replied = false;
	session->reply = reply;
	session->reply_len = reply_len;
	return succeeded(session,
			 fabrt_call(session->rt, session->peer, method, request, len, &op)) &&
	       session_wait(session, &session->replied);
}

static void on_connected(void *arg, const fabrt_result_t *result)
{
	struct session *session = arg;

	if (result->status == -ECONNREFUSED)
		session_fail(session, "%s; is 'fabrt bench --listen' running there?",
			     result->detail);
	else if (result->status < 0)
		session_fail(session, "%s", result->detail);
	session->replied = true;
	if (!session->failed)
		fabrt_stop(session->rt);
}

static bool reach_server(struct session *session, const char *address)
{
	fabrt_op_t op = {.done = on_connected, .arg = session};

	return succeeded(session, fabrt_connect(session->rt, address, &session->peer, &op)) &&
	       session_wait(session, &session->replied);
}

static bool set_up_our_memory(struct session *session)
{
	session->memory = memory_allocate(&session->plan);
	if (!session->memory)
		return session_fail(session, "cannot allocate %" PRIu64 " bytes: %s",
				    plan_memory(&session->plan), memory_error());

	fabrt_region_t region = memory_region(&session->plan, session->memory, 0);
	return succeeded(session, fabrt_register(session->rt, &region, &session->region));
}

static bool set_up_server(struct session *session)
{
	const struct plan *plan = &session->plan;
	uint64_t request[] = {htole64(PROTOCOL_VERSION), htole64(plan->workload),
			      htole64(plan->size),	 htole64(plan->pages),
			      htole64(plan->window),	 htole64(plan->memory)};

	return ask(session, METHOD_SETUP, request, sizeof request, &session->key,
		   sizeof session->key);
}

bool session_open(struct session *session, const struct plan *plan, const char *settings,
		  const char *address)
{
	*session = (struct session){.plan = *plan};
	return succeeded(session, fabrt_open(&session->rt, settings)) &&
	       set_up_our_memory(session) && reach_server(session, address) &&
	       set_up_server(session);
}

void session_close(struct session *session)
{
	/* What closing cancels is no news. */
	session->failed = true;
	fabrt_close(session->rt);
	memory_free(&session->plan, session->memory);
}

static uint64_t slice_at(const struct session *session, uint64_t offset)
{
	uint64_t left = plan_memory(&session->plan) - offset;

	return left < SLICE_BYTES ? left : SLICE_BYTES;
}

bool session_fill(struct session *session, uint64_t our_seed, uint64_t their_seed)
{
	for (uint64_t at = 0, len; (len = slice_at(session, at)) > 0; at += len) {
		uint64_t request[] = {htole64(at), htole64(len), htole64(their_seed + at)};

		if (!memory_fill(&session->plan, session->memory + at, len, our_seed + at))
			return session_fail(session, "%s", memory_error());
		if (!ask(session, METHOD_FILL, request, sizeof request, NULL, 0))
			return false;
	}
	return true;
}

bool session_compare(struct session *session)
{
	for (uint64_t at = 0, len; (len = slice_at(session, at)) > 0; at += len) {
		uint64_t request[] = {htole64(at), htole64(len)};
		uint64_t ours;
		uint64_t theirs = 0;

		if (!ask(session, METHOD_DIGEST, request, sizeof request, &theirs, sizeof theirs))
			return false;
		if (!memory_digest(&session->plan, session->memory + at, len, &ours))
			return session_fail(session, "%s", memory_error());
		if (le64toh(theirs) != ours)
			return session_fail(session,
					    "wrong data: the two ends differ within bytes %" PRIu64
					    " to %" PRIu64,
					    at, at + len - 1);
	}
	return true;
}

bool session_tally(struct session *session, struct tally *tally)
{
	uint64_t words[3] = {0};

	if (!ask(session, METHOD_TALLY, NULL, 0, words, sizeof words))
		return false;
	*tally = (struct tally){le64toh(words[0]), le64toh(words[1]), le64toh(words[2])};
	return true;
}
