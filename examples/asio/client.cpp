// A client of rpc-server in C++20. Each of its coroutines puts values and gets them back. The
// client may start before the server, and waits for it until its time limit.
//
//     asio-client server:7400 [SECONDS]
#include "../rpc/protocol.h"
#include "runtime.hpp"

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>

constexpr int WORKERS = 32;
constexpr int KEYS_PER_WORKER = 200;

struct Client {
	Runtime &runtime;
	fabrt_peer_t server{};

	asio::awaitable<void> connect(const char *address)
	{
		fabrt_op_t options{};
		auto submit = [&](fabrt_t *rt, const fabrt_op_t *op) {
			return fabrt_connect(rt, address, &server, op);
		};

		options.flags = FABRT_WAIT_FOR_READY;
		co_await runtime.run(submit, options);
	}

	asio::awaitable<std::string> call(uint32_t method, const std::string &request)
	{
		auto submit = [&](fabrt_t *rt, const fabrt_op_t *op) {
			return fabrt_call(rt, server, method, request.data(), request.size(), op);
		};
		Result reply = co_await runtime.run(submit);

		if (reply.value != KV_OK)
			throw std::runtime_error("reply code " + std::to_string(reply.value));
		co_return std::move(reply.data);
	}

	asio::awaitable<void> work(int worker)
	{
		for (int i = 0; i < KEYS_PER_WORKER; i++) {
			std::string value = std::to_string(worker * KEYS_PER_WORKER + i);
			std::string key = value + '\0';
			std::string pair = key + value;

			co_await call(KV_PUT, pair);
			std::string stored = co_await call(KV_GET, key);
			if (stored != value)
				throw std::runtime_error("the server has returned a wrong value");
		}
	}
};

// An exception that ends a coroutine leaves io_context::run.
static void rethrow(const std::exception_ptr &error)
{
	if (error)
		std::rethrow_exception(error);
}

static void run_client(const char *address, std::chrono::seconds patience)
{
	asio::cancellation_signal give_up; // must outlive the coroutine, which `io` owns
	asio::io_context io(1);
	Runtime runtime(io.get_executor(), "name=asio-client");
	Client client{runtime};
	asio::steady_timer limit(io, patience);
	int working = WORKERS;

	auto on_worked = [&](const std::exception_ptr &error) {
		rethrow(error);
		if (--working == 0)
			io.stop();
	};
	auto on_connected = [&](const std::exception_ptr &error) {
		rethrow(error);
		give_up.slot().clear();
		for (int worker = 0; worker < WORKERS; worker++)
			asio::co_spawn(io, client.work(worker), on_worked);
	};

	// The operation's timeout_ms would do the same. This shows Asio's cancellation.
	limit.async_wait(
		[&](asio::error_code) { give_up.emit(asio::cancellation_type::terminal); });
	asio::co_spawn(io, client.connect(address),
		       asio::bind_cancellation_slot(give_up.slot(), on_connected));
	io.run();
	std::printf("verified %d keys\n", WORKERS * KEYS_PER_WORKER);
}

int main(int argc, char **argv)
{
	int seconds = argc == 3 ? std::atoi(argv[2]) : 60;

	if (argc < 2 || argc > 3 || argv[1][0] == '-' || seconds <= 0) {
		std::fputs(
			"Usage: asio-client HOST:PORT [SECONDS]\n"
			"Waits that long (default: 60) for the rpc-server there, and calls it.\n",
			stderr);
		return 2;
	}
	try {
		run_client(argv[1], std::chrono::seconds(seconds));
	} catch (const std::exception &error) {
		std::fprintf(stderr, "asio-client: %s\n", error.what());
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
