/* Whatever decodes as a record stays inside its frame, and means the same when encoded again. */
#include "wire/frame.h"

#include <fabrt/message.h>

#include "fuzz.h"

static void check_limits(const struct record *record)
{
	enum record_type type = record->type;
	REQUIRE(record->status <= 0);
	if (type == RECORD_SEND || type == RECORD_CALL || type == RECORD_REPLY)
		REQUIRE(record->len <= record->message.total &&
			record->message.total <= FABRT_MESSAGE_MAX);
	if (type == RECORD_WRITE)
		REQUIRE(record->len <= record->access.extent);
	if (type == RECORD_READ)
		REQUIRE(record->access.wanted <= min_u64(record->access.extent, MAX_READ_SIZE));
	if (type == RECORD_ATOMIC)
		REQUIRE(atomic_is_valid(record->atomic.kind, record->atomic.width));
}

static void check_round_trip(const struct record *record, size_t size)
{
	uint8_t *once = malloc(size), *twice = malloc(size);
	REQUIRE(once && twice);
	/* Different, so that a byte which encoding leaves alone shows. */
	memset(once, 0x11, size);
	memset(twice, 0x22, size);
	struct record again;
	record_encode(once, record);
	REQUIRE(record_decode(once, size, &again) == size);
	REQUIRE(again.type == record->type && again.id == record->id);
	REQUIRE(again.status == record->status && again.len == record->len);
	REQUIRE(memcmp(again.data, record->data, record->len) == 0);
	record_encode(twice, &again);
	REQUIRE(memcmp(once, twice, size) == 0);
	free(once);
	free(twice);
}

static void check_credit_update(const uint8_t *bytes)
{
	struct credit_update update;
	uint8_t again[CREDIT_UPDATE_SIZE];
	if (!credit_update_decode(bytes, &update))
		return;
	for (size_t i = 0; i < LANES; i++)
		REQUIRE(update.wanted[i] <= MAX_CREDIT && update.granted[i] >= INITIAL_CREDIT);
	credit_update_encode(again, &update);
	REQUIRE(memcmp(bytes, again, sizeof again) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct frame_header header;
	if (!frame_header_decode(data, size, &header))
		return 0;
	if (header.lane == LANE_NONE) {
		REQUIRE(size == FRAME_HEADER_SIZE ||
			size == FRAME_HEADER_SIZE + CREDIT_UPDATE_SIZE);
		if (size > FRAME_HEADER_SIZE)
			check_credit_update(data + FRAME_HEADER_SIZE);
		return 0;
	}
	struct record record;
	for (size_t at = FRAME_HEADER_SIZE, taken; at < size; at += taken) {
		taken = record_decode(data + at, size - at, &record);
		if (taken == 0)
			break;
		REQUIRE(taken <= size - at && taken % 8 == 0);

		REQUIRE((const uint8_t *)record.data + record.len <= data + at + taken);
		check_limits(&record);
		check_round_trip(&record, taken);
	}
	return 0;
}
