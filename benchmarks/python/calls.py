"""Usage: calls.py fabrt|fabrt-async|grpcio|pyzmq [SETTING=VALUE...]

64 tasks of asyncio's own loop each make 8-byte calls to a Python handler that echoes them.
"""

import asyncio
import itertools
import sys
from collections.abc import Awaitable, Callable

from harness import RUN_SECONDS, WARMUP_SECONDS, Announce, Figures, Meter, open_runtime, run

import fabrt

TASKS = 64
METHOD = 1

Call = Callable[[bytes], Awaitable[bytes]]


def echo(message: fabrt.Message) -> bytes:
    return message.data


async def echo_in_task(message: fabrt.Message) -> bytes:
    return message.data


class Fabrt:
    def __init__(self, handler: fabrt.Handler) -> None:
        self.handler = handler

    async def serve(self, announce: Announce) -> None:
        with open_runtime() as runtime:
            runtime.serve(METHOD, self.handler)
            announce(runtime.listen("127.0.0.1:0"))
            await asyncio.Future()

    def connect(self, port: int) -> Call:
        peer = open_runtime().connect(f"127.0.0.1:{port}")
        return lambda data: peer.call(METHOD, data)


class Grpcio:
    """Unary calls with raw bytes, so that protobuf costs nothing."""

    async def serve(self, announce: Announce) -> None:
        import grpc

        async def echo(request: bytes, context: object) -> bytes:
            return request

        handlers = {"Echo": grpc.unary_unary_rpc_method_handler(echo)}
        server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("Bench", handlers)])
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        announce(port)
        await server.wait_for_termination()

    def connect(self, port: int) -> Call:
        import grpc

        self.channel = grpc.aio.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])
        call: Call = self.channel.unary_unary("/Bench/Echo")
        return call


class Pyzmq:
    """One DEALER socket and one ROUTER socket. A reply finds its request by the id at its start."""

    async def serve(self, announce: Announce) -> None:
        import zmq.asyncio

        socket = zmq.asyncio.Context.instance().socket(zmq.ROUTER)
        announce(socket.bind_to_random_port("tcp://127.0.0.1"))
        while True:
            await socket.send_multipart(await socket.recv_multipart())

    def connect(self, port: int) -> Call:
        import zmq.asyncio

        socket = zmq.asyncio.Context.instance().socket(zmq.DEALER)
        socket.connect(f"tcp://127.0.0.1:{port}")
        loop, numbers = asyncio.get_running_loop(), itertools.count()
        waiting: dict[bytes, asyncio.Future[bytes]] = {}

        async def receive() -> None:
            while True:
                reply = await socket.recv()
                waiting.pop(reply[:8]).set_result(reply[8:])

        async def call(data: bytes) -> bytes:
            number = next(numbers).to_bytes(8)
            reply: asyncio.Future[bytes] = loop.create_future()
            waiting[number] = reply
            await socket.send(number + data)
            return await reply

        self.receiver = asyncio.create_task(receive())
        return call


async def measure(connect: Callable[[int], Call], port: int) -> Figures:
    call, meter = connect(port), Meter()

    async def keep_calling(data: bytes) -> None:
        while meter.is_running:
            if await call(data) != data:
                raise ValueError("a reply is wrong")
            meter.count += 1

    await call(b"connect!")
    async with asyncio.TaskGroup() as tasks:
        for number in range(TASKS):
            tasks.create_task(keep_calling(number.to_bytes(8)))
        await asyncio.sleep(WARMUP_SECONDS)
        meter.start()
        await asyncio.sleep(RUN_SECONDS)
        rate = meter.stop()
    return {"ops_per_second": rate}


def main() -> None:
    libraries: dict[str, Callable[[], Fabrt | Grpcio | Pyzmq]] = {
        "fabrt": lambda: Fabrt(echo),
        "fabrt-async": lambda: Fabrt(echo_in_task),
        "grpcio": Grpcio,
        "pyzmq": Pyzmq,
    }
    if len(sys.argv) < 2 or sys.argv[1] not in libraries:
        sys.exit(__doc__)
    library = libraries[sys.argv[1]]()
    run(lambda announce: asyncio.run(library.serve(announce)), lambda port: asyncio.run(measure(library.connect, port)))


if __name__ == "__main__":
    main()
