/* A mapped file that is truncated under a native transfer on tcp. */
#include <fcntl.h>
#include <sys/mman.h>

#include "fault.h"

#define PIECE (512 * KIB)
#define SETTINGS "rma=native " SHORT_TIMEOUT

enum {
	FILE_BYTE = 'F',
	OTHER_BYTE = 'G',
};

struct file {
	int fd;
	uint8_t *bytes;
	const fabrt_key_t *key; /* of the target's mapping */
};

static void file_close(void *arg)
{
	struct file *file = arg;

	munmap(file->bytes, PIECE);
	close(file->fd);
}

/* Both processes map the file. With two rails the peer outlives each broken link. */
static struct file *open_pair_with_file(unsigned rails)
{
	struct file *file = buffer_new(sizeof(*file));
	const char *path = temporary_file(""), *settings = text_new(SETTINGS " rails=%u", rails);
	const struct registration *registration;

	file->fd = open(path, O_RDWR | O_CLOEXEC);
	assert_ok(ftruncate(file->fd, PIECE));
	file->bytes = mmap(NULL, PIECE, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, 0);
	cr_assert_neq(file->bytes, MAP_FAILED);
	defer(file_close, file);
	memset(file->bytes, FILE_BYTE, PIECE);
	pair_open_with(settings, settings);
	memset(pair.target_memory, OTHER_BYTE, 2 * PIECE);
	registration = command(METHOD_REGISTER_FILE, path, strlen(path) + 1);
	file->key = &registration->key;
	/* Imports both keys, so that the reads of a scenario are posted in their order. */
	assert_ok(read_now(buffer_new(PIECE), PIECE, file->key, 0));
	assert_ok(read_now(buffer_new(PIECE), PIECE, pair.key, 0));
	return file;
}

static size_t count_other_than(const uint8_t *bytes, uint8_t wanted)
{
	size_t count = 0;

	for (size_t i = 0; i < PIECE; i++)
		count += bytes[i] != wanted && bytes[i] != 0;
	return count;
}

/* Returns the status of the read of the file. A read of healthy memory may follow that read. */
static int read_truncated(unsigned rails, size_t bytes_left, bool is_followed)
{
	struct file *file = open_pair_with_file(rails);
	uint8_t *to = buffer_new(PIECE), *other_to = buffer_new(PIECE);
	struct outcome *read, *other = NULL;

	assert_ok(ftruncate(file->fd, (off_t)bytes_left));
	read = start_read(to, PIECE, file->key, 0);
	if (is_followed)
		other = start_read(other_to, PIECE, pair.key, 0);
	turn_until(read->calls && (!other || other->calls));
	assert_equal(count_other_than(to, FILE_BYTE), 0);
	assert_equal(count_other_than(other_to, OTHER_BYTE), 0);
	if (other && other->result.status == 0)
		cr_assert_null(memchr(other_to, 0, PIECE));
	return read->result.status;
}

Scenario(truncation, a_read_does_not_take_the_next_response_for_its_own)
{
	assert_status(read_truncated(1, 0, true), -ECONNRESET);
}

Scenario(truncation, a_read_that_stops_halfway_is_not_filled_up_by_the_next)
{
	assert_status(read_truncated(1, 296 * KIB, true), -ECONNRESET);
}

Scenario(truncation, a_lone_read_without_a_response_ends)
{
	assert_status(read_truncated(1, 0, false), -ECONNRESET);
}

Scenario(truncation, a_lone_read_that_stops_halfway_ends)
{
	cr_assert_lt(read_truncated(1, 296 * KIB, false), 0);
}

Scenario(truncation, a_read_is_not_repeated_on_the_next_link)
{
	assert_status(read_truncated(2, 0, false), -EFAULT);
	assert_carries_data(pair.peer, pair.key);
}

/* The provider copies a piece's first bytes with the CPU, so each piece starts in the file. */
static int write_to_truncated(unsigned rails)
{
	struct file *file = open_pair_with_file(rails);

	assert_ok(ftruncate(file->fd, 400 * KIB));
	return write_now(pattern_new(PIECE, 1), PIECE, file->key, 0);
}

Scenario(truncation, a_write_to_the_file_fails)
{
	assert_status(write_to_truncated(1), -ECONNRESET);
}

Scenario(truncation, a_write_to_the_file_is_not_repeated_for_ever)
{
	assert_status(write_to_truncated(2), -ECONNABORTED);
	assert_carries_data(pair.peer, pair.key);
}

Scenario(truncation, of_local_memory_fails_that_transfer_alone)
{
	struct file *file = open_pair_with_file(1);

	assert_ok(ftruncate(file->fd, 296 * KIB));
	assert_status(write_now(file->bytes, PIECE, pair.key, 0), -EFAULT);
	assert_status(read_now(file->bytes, PIECE, pair.key, 0), -EFAULT);
	assert_equal(count_other_than(pair.target_memory, OTHER_BYTE), 0);
	assert_carries_data(pair.peer, pair.key);
}
