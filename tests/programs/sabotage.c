/* Linked between the fabrt command and the library, to show that the benchmark notices a transport
 * that misbehaves while reporting success. SABOTAGE is lose, repeat or corrupt, and SABOTAGE_AT
 * the number of the one measured operation that suffers it. */
#include <fabrt/fabrt.h>

#include <stdlib.h>
#include <string.h>

enum {
	/* The tests' --size, which tells measured calls from those that set a run up. */
	MEASURED_SIZE = 100,
	/* Out of the reach of the stamps at either end. */
	SPOILT_BYTE = 50,
};

enum fault {
	NONE,
	LOSE,
	REPEAT,
	CORRUPT,
};

#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(fabrt_call);
WRAPPED(fabrt_send);
WRAPPED(fabrt_atomic);
WRAPPED(fabrt_write);
WRAPPED(fabrt_read);
WRAPPED(fabrt_writev);
WRAPPED(fabrt_readv);

static enum fault next_fault(void)
{
	static unsigned long number;
	const char *fault = getenv("SABOTAGE");
	const char *at = getenv("SABOTAGE_AT");

	if (!fault || !at || number++ != strtoul(at, NULL, 10))
		return NONE;
	if (!strcmp(fault, "lose"))
		return LOSE;
	return !strcmp(fault, "repeat") ? REPEAT : CORRUPT;
}

static int pretend(fabrt_t *rt, const fabrt_op_t *op)
{
	return fabrt_after(rt, 0, &(fabrt_op_t){.done = op->done, .arg = op->arg});
}

static const void *spoilt_copy(const void *data)
{
	static unsigned char copy[MEASURED_SIZE];

	memcpy(copy, data, sizeof copy);
	copy[SPOILT_BYTE] ^= 1;
	return copy;
}

static int message(__typeof__(fabrt_send) *submit, fabrt_t *rt, fabrt_peer_t peer, uint32_t method,
		   const void *data, size_t len, const fabrt_op_t *op)
{
	enum fault fault = len == MEASURED_SIZE ? next_fault() : NONE;

	if (fault == LOSE)
		return pretend(rt, op);
	if (fault == REPEAT)
		submit(rt, peer, method, data, len, NULL);
	return submit(rt, peer, method, fault == CORRUPT ? spoilt_copy(data) : data, len, op);
}

int __wrap_fabrt_call(fabrt_t *rt, fabrt_peer_t peer, uint32_t method, const void *data, size_t len,
		      const fabrt_op_t *op)
{
	return message(__real_fabrt_call, rt, peer, method, data, len, op);
}

int __wrap_fabrt_send(fabrt_t *rt, fabrt_peer_t peer, uint32_t method, const void *data, size_t len,
		      const fabrt_op_t *op)
{
	return message(__real_fabrt_send, rt, peer, method, data, len, op);
}

int __wrap_fabrt_atomic(fabrt_t *rt, fabrt_peer_t peer, const fabrt_atomic_t *what,
			const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *op)
{
	if (next_fault() == REPEAT)
		__real_fabrt_atomic(rt, peer, what, key, offset, NULL);
	return __real_fabrt_atomic(rt, peer, what, key, offset, op);
}

int __wrap_fabrt_write(fabrt_t *rt, fabrt_peer_t peer, const void *from, size_t len,
		       const fabrt_key_t *key, uint64_t offset, const fabrt_op_t *op)
{
	enum fault fault = next_fault();

	if (fault == LOSE)
		return pretend(rt, op);
	if (fault == REPEAT)
		__real_fabrt_write(rt, peer, from, len, key, offset,
				   &(fabrt_op_t){.flags = op->flags, .notify = op->notify});
	return __real_fabrt_write(rt, peer, fault == CORRUPT ? spoilt_copy(from) : from, len, key,
				  offset, op);
}

int __wrap_fabrt_read(fabrt_t *rt, fabrt_peer_t peer, void *to, size_t len, const fabrt_key_t *key,
		      uint64_t offset, const fabrt_op_t *op)
{
	enum fault fault = next_fault();

	if (fault == LOSE)
		return pretend(rt, op);
	return __real_fabrt_read(rt, peer, to, fault == CORRUPT ? SPOILT_BYTE : len, key, offset,
				 op);
}

int __wrap_fabrt_readv(fabrt_t *rt, fabrt_peer_t peer, const fabrt_segment_t *segments,
		       size_t count, const fabrt_op_t *op)
{
	return __real_fabrt_readv(rt, peer, segments, next_fault() == LOSE ? count - 1 : count, op);
}

int __wrap_fabrt_writev(fabrt_t *rt, fabrt_peer_t peer, const fabrt_segment_t *segments,
			size_t count, const fabrt_op_t *op)
{
	return __real_fabrt_writev(rt, peer, segments, next_fault() == LOSE ? count - 1 : count,
				   op);
}
