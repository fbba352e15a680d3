/* libSynapse.so */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/card.h"
#include "core/queue.h"

/* Only the first two values are known to be SynapseAI's. */
enum {
	SUCCESS = 0,
	BUSY = 22,
	FAILURE = 26,
};

enum {
	TO_DEVICE,
	TO_HOST,
};

enum {
	TYPE_GAUDI = 2,
	TYPE_GAUDI2 = 4,
};

struct description {
	uint64_t unused_0, dram_base, unused_16, dram_size, unused_32;
	uint32_t unused_40, id, fd, type;
	uint64_t unused_56, hbm_base;
};
_Static_assert(sizeof(struct description) == 72, "the size of synDeviceInfoV2");

static unsigned initializations;

static void require_device(uint32_t id)
{
	const struct card *card = gaudi_card();
	REQUIRE(card->is_acquired && (int)id == card->hbm.device, "device %u is not acquired", id);
}

EXPORT int synInitialize(void)
{
	ENTER();
	require_application();
	initializations++;
	return SUCCESS;
}

EXPORT int synDestroy(void)
{
	ENTER();
	require_application();
	if (!initializations)
		return FAILURE;
	initializations--;
	return SUCCESS;
}

EXPORT int synDeviceGetCount(uint32_t *count)
{
	ENTER();
	if (!initializations || call_must_fail())
		return FAILURE;
	*count = 1;
	return SUCCESS;
}

EXPORT int synDeviceAcquireByModuleId(uint32_t *id, uint32_t module)
{
	ENTER();
	struct card *card = gaudi_card();
	require_application();
	if (!initializations || module != 0 || card->is_acquired)
		return FAILURE;
	card->fd = memfd_create("standin-gaudi", MFD_CLOEXEC);
	if (card->fd < 0)
		return FAILURE;
	arena_map(&card->hbm);
	card->is_acquired = true;
	*id = (uint32_t)card->hbm.device;
	return SUCCESS;
}

EXPORT int synDeviceRelease(uint32_t id)
{
	ENTER();
	struct card *card = gaudi_card();
	require_application();
	require_device(id);
	for (const struct queue *queue = queues(); queue; queue = queue->next)
		REQUIRE(queue->context != card, "the device still has a stream");
	REQUIRE(!pin_of_context(card), "the device still has a host buffer mapped");
	for (struct block *block; (block = block_of_context(card));)
		block_free(block);
	card->is_acquired = false;
	REQUIRE(close(card->fd) == 0, "somebody else has closed the device's fd");
	return SUCCESS;
}

EXPORT int synDeviceGetInfoV2(uint32_t ignored_id, void *to)
{
	ENTER();
	(void)ignored_id;
	const struct standin_board *board = standin_board();
	const struct card *card = gaudi_card();
	if (!card->is_acquired || call_must_fail())
		return FAILURE;
	struct description description = {
		.dram_base = card->hbm.base + ARENA_RESERVED,
		.dram_size = ARENA_SIZE - ARENA_RESERVED,
		.id = (uint32_t)card->hbm.device,
		.fd = (uint32_t)card->fd,
		.type = board->gaudi_is_first_generation ? TYPE_GAUDI : TYPE_GAUDI2,
		.hbm_base = card->hbm.base,
	};
	/* In a SynapseAI release where the last field is reserved, the call does not write that
	 * field. */
	memcpy(to, &description,
	       board->gaudi_hides_hbm_base ? offsetof(struct description, hbm_base)
					   : sizeof description);
	return SUCCESS;
}

EXPORT int synDeviceGetPCIBusId(char *text, int len, uint32_t id)
{
	ENTER();
	require_device(id);
	REQUIRE(len >= (int)sizeof STANDIN_GAUDI_PCI, "a PCI id does not fit in %d bytes", len);
	if (call_must_fail())
		return FAILURE;
	snprintf(text, (size_t)len, STANDIN_GAUDI_PCI);
	return SUCCESS;
}

EXPORT int synDeviceMalloc(uint32_t id, uint64_t size, uint64_t wanted_address, uint32_t flags,
			   uint64_t *address)
{
	ENTER();
	require_application();
	require_device(id);
	REQUIRE(size && !wanted_address && !flags, "give a size, no address and no flags");
	struct block *block = block_new(&gaudi_card()->hbm, size);
	if (!block)
		return FAILURE;
	block->context = gaudi_card();
	block->export_needs_read = true;
	*address = block->address;
	return SUCCESS;
}

static struct block *hbm_holding(uint64_t address, uint64_t len)
{
	struct block *block = block_holding(address, len);
	REQUIRE(block->context == gaudi_card(), "this is another device's memory");
	return block;
}

EXPORT int synDeviceFree(uint32_t id, uint64_t address, uint32_t flags)
{
	ENTER();
	require_application();
	require_device(id);
	struct block *block = hbm_holding(address, 1);
	REQUIRE(block->address == address && !flags, "give an allocation's start and no flags");
	block_free(block);
	return SUCCESS;
}

EXPORT int synHostMap(uint32_t id, uint64_t size, const void *buffer)
{
	ENTER();
	require_device(id);
	require_may_wait();
	if (!size || pin_overlapping(gaudi_card(), buffer, size) || call_must_fail())
		return FAILURE;
	pin_new(gaudi_card(), buffer, size)->context = gaudi_card();
	return SUCCESS;
}

EXPORT int synHostUnmap(uint32_t id, const void *buffer)
{
	ENTER();
	require_device(id);
	pin_free(pin_starting(gaudi_card(), buffer));
	return SUCCESS;
}

EXPORT int synStreamCreateGeneric(void **stream, uint32_t id, uint32_t flags)
{
	ENTER();
	require_device(id);
	REQUIRE(!flags, "the flags are %#x, not 0", flags);
	if (call_must_fail())
		return FAILURE;
	*stream = queue_new(gaudi_card());
	return SUCCESS;
}

static struct queue *stream_named(const void *handle)
{
	struct queue *queue = queue_named(handle);
	REQUIRE(queue->context == gaudi_card(), "this is another driver's stream");
	return queue;
}

EXPORT int synStreamDestroy(void *stream)
{
	ENTER();
	queue_free(stream_named(stream));
	return SUCCESS;
}

static int status_of(enum queue_state state)
{
	static const int statuses[] = {
		[QUEUE_DONE] = SUCCESS, [QUEUE_BUSY] = BUSY, [QUEUE_FAILED] = FAILURE};
	return statuses[state];
}

EXPORT int synStreamQuery(void *stream)
{
	ENTER();
	struct queue *queue = stream_named(stream);
	int status = status_of(queue_poll(queue, queue->started));
	standin_board()->logged_errors += status != SUCCESS;
	return status;
}

EXPORT int synEventCreate(void **event, uint32_t id, uint32_t flags)
{
	ENTER();
	require_device(id);
	REQUIRE(!flags, "the flags are %#x, not 0", flags);
	if (call_must_fail())
		return FAILURE;
	*event = event_new(gaudi_card());
	return SUCCESS;
}

EXPORT int synEventDestroy(void *event)
{
	ENTER();
	event_free(event_named(event));
	return SUCCESS;
}

EXPORT int synEventRecord(void *event, void *stream)
{
	ENTER();
	if (call_must_fail())
		return FAILURE;
	event_record(event_named(event), stream_named(stream));
	return SUCCESS;
}

EXPORT int synEventQuery(void *handle)
{
	ENTER();
	const struct event *event = event_named(handle);
	REQUIRE(event->queue, "the event has not been recorded");
	return status_of(event_poll(event));
}

EXPORT int synStreamSynchronize(void *stream)
{
	ENTER();
	struct queue *queue = stream_named(stream);
	return status_of(queue_wait(queue, queue->started));
}

EXPORT int synMemCopyAsync(void *stream, uint64_t from, uint64_t size, uint64_t to, int direction)
{
	ENTER();
	REQUIRE(direction == TO_DEVICE || direction == TO_HOST, "%d is no direction", direction);
	REQUIRE(size > 0 && size <= ARENA_SIZE, "the size goes between the two addresses");
	struct copy copy = {.len = size, .to_device = direction == TO_DEVICE};
	copy.address = copy.to_device ? to : from;
	copy.host = pointer_to(copy.to_device ? from : to);
	copy.block = hbm_holding(copy.address, size);
	copy.pin = pin_holding(gaudi_card(), copy.host, size);
	return queue_start(stream_named(stream), copy) ? SUCCESS : FAILURE;
}
