#include "mem/atomics.h"

#include <fabrt/rma.h>
#include <stdatomic.h>
#include <stdbool.h>

static uint64_t load(void *at, uint32_t width)
{
	return width == 4 ? atomic_load((_Atomic uint32_t *)at)
			  : atomic_load((_Atomic uint64_t *)at);
}

/* Compare-and-swap. On failure, sets *old to the current value. */
static bool replace(void *at, uint32_t width, uint64_t *old, uint64_t with)
{
	if (width == 8)
		return atomic_compare_exchange_weak((_Atomic uint64_t *)at, old, with);
	uint32_t narrow = (uint32_t)*old;
	bool replaced =
		atomic_compare_exchange_weak((_Atomic uint32_t *)at, &narrow, (uint32_t)with);
	*old = narrow;
	return replaced;
}

/* Flipping the sign bit turns a signed comparison into an unsigned one. */
static uint64_t combine(uint32_t kind, uint64_t sign, uint64_t old, uint64_t operand)
{
	switch (kind) {
	case FABRT_ATOMIC_AND:
		return old & operand;
	case FABRT_ATOMIC_OR:
		return old | operand;
	case FABRT_ATOMIC_XOR:
		return old ^ operand;
	case FABRT_ATOMIC_MIN:
		return (operand ^ sign) < (old ^ sign) ? operand : old;
	case FABRT_ATOMIC_MAX:
		return (operand ^ sign) > (old ^ sign) ? operand : old;
	case FABRT_ATOMIC_UMIN:
		return operand < old ? operand : old;
	case FABRT_ATOMIC_UMAX:
		return operand > old ? operand : old;
	default:
		return operand;
	}
}

uint64_t atomic_apply(void *at, uint32_t kind, uint32_t width, uint64_t operand, uint64_t expected)
{
	if (kind == FABRT_ATOMIC_ADD) /* one instruction, which no other CPU can make fail */
		return width == 4 ? atomic_fetch_add((_Atomic uint32_t *)at, (uint32_t)operand)
				  : atomic_fetch_add((_Atomic uint64_t *)at, operand);
	uint64_t mask = width == 4 ? UINT32_MAX : UINT64_MAX, sign = mask / 2 + 1;
	uint64_t old = load(at, width);
	while (kind != FABRT_ATOMIC_LOAD &&
	       (kind != FABRT_ATOMIC_CSWAP || old == (expected & mask)))
		if (replace(at, width, &old, combine(kind, sign, old, operand & mask)))
			break;
	return old;
}
