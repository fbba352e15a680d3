/* fabrt: calls, remote memory and atomics over libfabric, with completion callbacks.
 *
 * Six rules hold everywhere:
 *  1. Errors are negative errno values. Unknown flags and non-zero reserved fields are -EINVAL.
 *  2. A call that takes a fabrt_op_t either returns 0 and later runs op->done exactly once, or
 *     returns an error and never runs it. Callbacks run only inside fabrt_step, fabrt_run and
 *     fabrt_close, never nested, and may make any call but those three (-EDEADLK).
 *  3. Arguments are copied before a call returns. Only the data of a write or read is lent, until
 *     its callback; after the callback, whatever its status, fabrt never touches that memory.
 *  4. Handles are values and cannot dangle: a stale, zero or other runtime's one gets an error.
 *  5. One thread at a time uses a runtime. Any thread may call fabrt_post and fabrt_stop, until
 *     fabrt_close is called.
 *  6. Both sides keep turning their loop, even one that only exposes memory. A peer that does not
 *     for peer_timeout_ms, while something waits on it, is dropped (-EHOSTDOWN). */
#ifndef FABRT_H
#define FABRT_H

#include <fabrt/info.h>
#include <fabrt/memory.h>
#include <fabrt/message.h>
#include <fabrt/op.h>
#include <fabrt/peer.h>
#include <fabrt/rma.h>
#include <fabrt/runtime.h>
#include <fabrt/topology.h>

#endif
