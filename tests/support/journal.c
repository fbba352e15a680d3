#include "journal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bytes.h"

uint64_t next_moment(void)
{
	static uint64_t moment;

	return ++moment;
}

struct journal_item item_of_event(fabrt_event_t event, const fabrt_result_t *result)
{
	return (struct journal_item){
		.kind = (int)event,
		.moment = next_moment(),
		.peer = result->peer,
		.peer_data = result->peer_data,
		.value = result->value,
		.status = result->status,
		.in_doubt = result->in_doubt,
		.has_detail = result->detail && result->detail[0],
		.op_arg = result->op_arg,
		.request = result->request,
	};
}

struct journal_item item_of_message(const fabrt_message_t *message)
{
	struct journal_item item = {
		.kind = ITEM_MESSAGE,
		.moment = next_moment(),
		.peer = message->peer,
		.peer_data = message->peer_data,
		.len = message->len,
		.digest = digest_of(message->data, message->len),
		.method = message->method,
		.timeout_ms = message->timeout_ms,
		.request = message->request,
		.is_call = message->request.id != 0,
		.is_aligned = (uintptr_t)message->data % 8 == 0,
	};

	if (message->len >= sizeof(item.value))
		memcpy(&item.value, message->data, sizeof(item.value));
	return item;
}

void journal_add(struct journal *journal, const struct journal_item *item)
{
	size_t length = journal->length;

	if (length == JOURNAL_CAPACITY) {
		fputs("the journal is full\n", stderr);
		abort();
	}
	journal->items[length] = *item;
	journal->length = length + 1;
}

size_t journal_count(const struct journal *journal, int kind)
{
	size_t length = journal->length;
	size_t count = 0;

	for (size_t i = 0; i < length; i++)
		count += journal->items[i].kind == kind;
	return count;
}

size_t journal_count_besides_rails(const struct journal *journal)
{
	size_t length = journal->length;
	size_t count = 0;

	for (size_t i = 0; i < length; i++) {
		int kind = journal->items[i].kind;

		count += kind != FABRT_EVENT_RAIL_DOWN && kind != FABRT_EVENT_RAIL_UP;
	}
	return count;
}

const struct journal_item *journal_find(const struct journal *journal, int kind, size_t index)
{
	size_t length = journal->length;

	for (size_t i = 0; i < length; i++) {
		if (journal->items[i].kind == kind && index-- == 0)
			return &journal->items[i];
	}
	return NULL;
}
