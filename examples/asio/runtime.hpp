// A fabrt runtime inside Asio's event loop, whose operations can be awaited in coroutines.
#ifndef EXAMPLES_ASIO_RUNTIME_HPP
#define EXAMPLES_ASIO_RUNTIME_HPP

#include <fabrt/fabrt.h>

#include <memory>
#include <string>
#include <system_error>
#include <utility> // Asio 1.22 needs this, and does not include it.

#include <asio/awaitable.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/use_awaitable.hpp>

// A copy of what fabrt_result_t holds only during a callback.
struct Result {
	uint64_t value = 0;
	std::string data;
};

// The executor must run one handler at a time: use one thread, or a strand. Destroy the runtime
// only after the executor has stopped, and before its context.
class Runtime
{
      public:
	Runtime(const asio::any_io_executor &executor, const char *options)
	    : rt(open(options), fabrt_close), descriptor(executor, check(fabrt_fd(rt.get())))
	{
		step_when_readable();
	}

	// The fd belongs to fabrt, so Asio must not close it.
	~Runtime()
	{
		descriptor.release();
	}

	// Calls submit(rt, op), and waits for that operation. A failure throws std::system_error.
	// Cancelling the coroutine cancels the operation. Even then the coroutine continues only
	// after fabrt's callback, so a buffer in the coroutine's frame is safe to lend.
	template <typename Submit> asio::awaitable<Result> run(Submit submit, fabrt_op_t op = {})
	{
		auto start = [this, submit, op](auto handler) mutable {
			auto *pending = new Pending<decltype(handler)>{std::move(handler)};
			fabrt_ticket_t ticket;

			op.done = pending->on_done;
			op.arg = pending;
			op.ticket = &ticket;
			if (int rc = submit(rt.get(), &op); rc < 0)
				pending->finish(failure(rc, fabrt_error()), {});
			else
				pending->forward_cancellation(rt.get(), ticket);
		};
		return asio::async_initiate<decltype(asio::use_awaitable),
					    void(std::exception_ptr, Result)>(start,
									      asio::use_awaitable);
	}

      private:
	template <typename Handler> struct Pending {
		Handler handler;

		// A ticket that has become stale is harmless, so the slot needs no clearing.
		void forward_cancellation(fabrt_t *rt, fabrt_ticket_t ticket)
		{
			auto slot = asio::get_associated_cancellation_slot(handler);

			if (slot.is_connected())
				slot.assign(
					[=](asio::cancellation_type) { fabrt_cancel(rt, ticket); });
		}

		// Posting the handler keeps coroutines, and their exceptions, out of fabrt_step.
		void finish(std::exception_ptr error, Result result)
		{
			std::unique_ptr<Pending> self(this);
			auto executor = asio::get_associated_executor(handler);

			asio::post(executor, [resume = std::move(handler), error,
					      result = std::move(result)]() mutable {
				resume(error, std::move(result));
			});
		}

		static void on_done(void *arg, const fabrt_result_t *result) noexcept
		{
			auto *pending = static_cast<Pending *>(arg);
			auto *data = static_cast<const char *>(result->data);

			if (result->status < 0)
				pending->finish(failure(result->status, result->detail), {});
			else
				pending->finish(nullptr,
						{result->value, {data, data + result->len}});
		}
	};

	static std::exception_ptr failure(int status, const char *detail)
	{
		return std::make_exception_ptr(
			std::system_error(-status, std::generic_category(), detail));
	}

	static int check(int rc)
	{
		if (rc < 0)
			std::rethrow_exception(failure(rc, fabrt_error()));
		return rc;
	}

	static fabrt_t *open(const char *options)
	{
		fabrt_t *opened;

		check(fabrt_open(&opened, options));
		return opened;
	}

	void step_when_readable()
	{
		descriptor.async_wait(descriptor.wait_read, [this](asio::error_code error) {
			if (error)
				return;
			check(fabrt_step(rt.get(), 0));
			step_when_readable();
		});
	}

	std::unique_ptr<fabrt_t, decltype(&fabrt_close)> rt;
	asio::posix::stream_descriptor descriptor;
};

#endif
