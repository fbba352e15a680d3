#include "local_end.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

int memfd_new(size_t size, int seals)
{
	int fd = keep_fd(memfd_create("impostor", MFD_CLOEXEC | MFD_ALLOW_SEALING));

	assert_ok(ftruncate(fd, (off_t)size));
	assert_ok(fcntl(fd, F_ADD_SEALS, seals));
	return fd;
}

static void unmap_side(void *arg)
{
	struct local_side *side = arg;

	munmap(side->memory, RING_AT + side->capacity);
}

static void map_side(struct local_side *side, int protection)
{
	struct stat file;

	assert_ok(fstat(side->memfd, &file));
	side->capacity = (size_t)file.st_size - RING_AT;
	assert_at_least(side->capacity, MIN_RING);
	assert_at_most(side->capacity, MAX_RING);
	assert_equal(side->capacity & (side->capacity - 1), 0);
	side->memory = mmap(NULL, (size_t)file.st_size, protection, MAP_SHARED, side->memfd, 0);
	cr_assert_neq(side->memory, MAP_FAILED);
	defer(unmap_side, side);
}

struct local_end *local_end_new(void)
{
	struct local_end *end = buffer_new(sizeof(*end));

	end->own.memfd = memfd_new(RING_AT + MIN_RING, F_SEAL_SHRINK);
	end->own.wake_fd = keep_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	map_side(&end->own, PROT_READ | PROT_WRITE);
	return end;
}

bool local_end_send_hello(struct local_end *end, const struct entrance *rail, const void *token,
			  size_t len, const int *fds, size_t fd_count)
{
	int remote_fds[2];

	end->socket = keep_fd(entrance_connect(rail));
	send_with_fds(end->socket, token, len, fds, fd_count);
	if (receive_fds(end->socket, remote_fds, LENGTH(remote_fds)) == 0)
		return false;
	end->remote.memfd = keep_fd(remote_fds[0]);
	end->remote.wake_fd = keep_fd(remote_fds[1]);
	map_side(&end->remote, PROT_READ);
	return true;
}

_Atomic uint64_t *word_of(const struct local_side *side, size_t offset)
{
	return (_Atomic uint64_t *)(void *)(side->memory + offset);
}

static size_t offset_in_ring(const struct local_side *side, size_t offset)
{
	return RING_AT + (side->at + offset) % side->capacity;
}

_Atomic uint64_t *next_entry_word(const struct local_side *side, size_t offset)
{
	return word_of(side, offset_in_ring(side, offset));
}

static size_t left_before_wrap(const struct local_side *side)
{
	return side->capacity - side->at % side->capacity;
}

static size_t data_at(const struct ring_entry *entry)
{
	return entry->kind == KIND_FRAME ? 8 : 64;
}

static size_t size_of(const struct ring_entry *entry)
{
	size_t size = data_at(entry) + entry->len;

	return (size + ENTRY_ALIGNMENT - 1) / ENTRY_ALIGNMENT * ENTRY_ALIGNMENT;
}

uint64_t head_of(const struct ring_entry *entry)
{
	return entry->kind | (uint64_t)entry->is_last << 8 | (uint64_t)entry->len << 32;
}

void local_end_write(struct local_end *end, const struct ring_entry *entry)
{
	struct local_side *own = &end->own;

	*next_entry_word(own, KEY_AT) = entry->key;
	*next_entry_word(own, ADDRESS_AT) = entry->address;
	*next_entry_word(own, WANTED_AT) = entry->wanted;
	if (entry->data) {
		assert_at_most(size_of(entry), left_before_wrap(own));
		memcpy(own->memory + offset_in_ring(own, data_at(entry)), entry->data, entry->len);
	}
	*next_entry_word(own, size_of(entry)) = 0;
	*next_entry_word(own, HEAD_AT) = head_of(entry);
	own->at += size_of(entry);
}

void local_end_wake(struct local_end *end, uint64_t reason)
{
	uint64_t sleep_word = *word_of(&end->remote, SLEEP_AT);

	if (!(sleep_word & reason) || sleep_word == end->woken_sleep)
		return;
	end->woken_sleep = sleep_word;
	assert_ok(eventfd_write(end->remote.wake_fd, 1));
}

void local_end_put(struct local_end *end, const struct ring_entry *entry)
{
	local_end_write(end, entry);
	local_end_wake(end, WAKE_FOR_ENTRY);
}

bool local_end_is_drained(const struct local_end *end)
{
	return *word_of(&end->remote, TAKEN_AT) == end->own.at;
}

void local_end_set_taken(struct local_end *end, uint64_t taken)
{
	*word_of(&end->own, TAKEN_AT) = taken;
	local_end_wake(end, WAKE_FOR_TAKEN);
}

/* Includes the first word of the next entry. */
static bool has_room_for(const struct local_end *end, const struct ring_entry *entry)
{
	return end->own.at + size_of(entry) < *word_of(&end->remote, TAKEN_AT) + end->own.capacity;
}

void local_end_send(struct local_end *end, const void *frame, size_t len)
{
	struct ring_entry part = {.kind = KIND_FRAME};

	for (size_t sent = 0; !part.is_last; sent += part.len) {
		size_t most = left_before_wrap(&end->own) - data_at(&part);

		part.is_last = len - sent <= most;
		part.len = (uint32_t)(part.is_last ? len - sent : most);
		part.data = (const uint8_t *)frame + sent;
		turn_until(has_room_for(end, &part) || is_hung_up(end->socket));
		local_end_put(end, &part);
	}
}

/* False if there is none yet. */
static bool next_entry(struct local_side *remote, struct ring_entry *entry)
{
	uint64_t head = *next_entry_word(remote, HEAD_AT);

	if (head == 0)
		return false;
	*entry = (struct ring_entry){
		.kind = (uint8_t)head,
		.is_last = (uint8_t)(head >> 8) == 1,
		.len = (uint32_t)(head >> 32),
		.key = *next_entry_word(remote, KEY_AT),
		.address = *next_entry_word(remote, ADDRESS_AT),
		.wanted = *next_entry_word(remote, WANTED_AT),
	};
	entry->data = remote->memory + offset_in_ring(remote, data_at(entry));
	assert_equal(head, head_of(entry));
	assert_at_most(size_of(entry), left_before_wrap(remote));
	remote->at += size_of(entry);
	return true;
}

void local_end_poll(struct local_end *end,
		    void (*take)(void *arg, const uint8_t *frame, size_t len), void *arg)
{
	struct ring_entry entry;

	while (next_entry(&end->remote, &entry)) {
		if (entry.kind == KIND_READ)
			end->read = entry;
		if (entry.kind != KIND_FRAME)
			continue;
		assert_at_most(end->frame_len + entry.len, sizeof(end->frame));
		memcpy(end->frame + end->frame_len, entry.data, entry.len);
		end->frame_len += entry.len;
		if (entry.is_last) {
			take(arg, end->frame, end->frame_len);
			end->frame_len = 0;
		}
	}
	if (*word_of(&end->own, TAKEN_AT) != end->remote.at)
		local_end_set_taken(end, end->remote.at);
}
