/* fabrt: remote calls, remote memory access and atomics over libfabric, with completion
 * callbacks. The manual's glossary (docs/glossary.md) defines the terms that these headers use.
 *
 * Six rules apply to the whole API:
 *  1. Errors are negative errno values. An unknown flag or a non-zero reserved field fails with
 *     -EINVAL.
 *  2. A function that takes a fabrt_op_t either returns 0 and later runs op->done exactly once,
 *     or returns an error and never runs op->done. Callbacks run only inside fabrt_step,
 *     fabrt_run and fabrt_close, and are never nested. A callback may call any function except
 *     those three, which fail there with -EDEADLK.
 *  3. A function copies its arguments before it returns. The only exception is the data buffer
 *     of a write or read, which the caller must keep valid until the callback. After the
 *     callback, whatever its status, fabrt never touches that buffer.
 *  4. Handles are values and cannot dangle. Using a handle that is stale, is zero or belongs to
 *     another runtime returns an error.
 *  5. Only one thread at a time may use a runtime. The exceptions are fabrt_post and fabrt_stop,
 *     which any thread may call until fabrt_close is called.
 *  6. Both sides must keep running their event loops, even a side that only offers memory to
 *     others. If a peer's loop does not run for peer_timeout_ms while something is waiting for
 *     that peer, fabrt drops the peer with -EHOSTDOWN. (An access to memory that has been mapped
 *     waits for nobody: see fabrt_alloc.)
 *
 * The setting progress=thread lifts rules 5 and 6. A thread of fabrt's then does all work that
 * needs no callback, whenever the application is outside fabrt_step or inside a slow callback. Any
 * thread may call any function until fabrt_close is called. Callbacks still run only inside
 * fabrt_step, fabrt_run and fabrt_close, and those fail with -EBUSY while another thread is in one
 * of them. docs/embedding.md has the details. */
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
