"""The package in a process of its own: the GIL, signals, exit and fork."""

import errno
import os
import queue
import signal

import numpy as np
import pytest
from support import ECHO, PRELUDE, run_python, started

import fabrt

# ctypes.PyDLL calls a function without releasing the GIL.
HOLDS_THE_GIL = """
    import ctypes, logging
    logging.basicConfig(level=logging.DEBUG, filename=os.devnull)
    rt = fabrt.Runtime()
    rt.serve(1, lambda message: b"answered")
    port = rt.listen("127.0.0.1:0")
    line = f"{port} {rt.register(bytearray(1 << 20), read=True, write=True, atomic=True).key.hex()}\\n".encode()
    sys.setswitchinterval(1000)
    libc = ctypes.PyDLL(None)
    libc.write(1, line, len(line))
    libc.getchar()
    sys.setswitchinterval(0.005)
    sys.stdin.read()
"""


@pytest.mark.parametrize("seconds", [0, pytest.param(60, marks=pytest.mark.minute)])
def test_peers_transfers_go_on_while_the_gil_is_held(client, seconds):
    with started("import fabrt, os, sys", HOLDS_THE_GIL) as target:
        port, key = target.stdout.readline().split()
        key, data, back = fabrt.Key(bytes.fromhex(key)), np.arange(1 << 16), np.empty(1 << 16, int)
        # The call blocks the target's dispatcher, and each connect makes its progress thread log.
        caller, peer = client.connect(f"127.0.0.1:{port}"), client.connect(f"127.0.0.1:{port}")
        call = caller.call(ECHO)
        for count in range(seconds + 2):
            data += 1
            # An atomic of the caller's would keep its place behind the call.
            mover = caller if count % 2 else peer
            mover.read(back, key, offset=8, after=mover.write(data, key, offset=8, notify=count)).result()
            assert np.array_equal(data, back) and peer.add(key).result() == count
            assert not call.wait(1 if seconds else 0.01)
        target.stdin.write("\n")
        target.stdin.flush()
        assert call.result() == b"answered"


def test_a_read_goes_on_while_its_own_process_holds_the_gil():
    program = """
        key = rt.register(b"12345678", read=True).key
        peer.ping().result()
        sys.setswitchinterval(1000)
        read = peer.read(out := bytearray(8), key)
        while 0 in out:
            pass
        sys.setswitchinterval(0.005)
        print(out.decode(), read.result())
    """
    assert run_python(PRELUDE, program) == "12345678 8\n"


def test_a_message_may_wait_for_the_gil_while_its_handler_is_removed():
    program = """
        import ctypes, logging
        logging.disable()
        failure = None
        while not isinstance(failure, fabrt.ReplyError):
            rt.serve(2, lambda message: None)
            peer.ping().result()
            sys.setswitchinterval(1000)
            call = peer.call(2)
            ctypes.PyDLL(None).usleep(20_000)
            rt.serve(2, None)
            sys.setswitchinterval(0.005)
            failure = call.exception()
        print(failure)
    """
    assert "the handler was removed" in run_python(PRELUDE, program)


def test_a_watch_drops_a_peer_that_has_stopped(client):
    with started(PRELUDE, "print(address, flush=True); sys.stdin.read()") as target:
        peer = client.connect(target.stdout.readline().strip())
        peer.ping().result()
        events = queue.Queue()
        client.on_event(events.put)
        target.send_signal(signal.SIGSTOP)
        peer.watch(0.05)
        assert events.get().error.errno == errno.EHOSTDOWN


def test_ctrl_c_interrupts_any_wait():
    program = """
        import asyncio, signal, traceback
        signal.signal(signal.SIGINT, signal.default_int_handler)
        never, in_handler, may_return = rt.sleep(1000), threading.Event(), threading.Event()
        rt.serve(2, lambda message: in_handler.set() or may_return.wait() and None)

        def close_region():
            with rt.register(bytearray(8)) as region:
                peer.read(region, region.key, after=never)

        def close_runtime():
            peer.send(2)
            in_handler.wait()
            rt.close()

        async def await_timer():
            await rt.sleep(1000)

        def interrupt_in(function):
            while function not in (frame.f_code.co_qualname for frame, _ in traceback.walk_stack(main_frame())):
                time.sleep(0.005)
            os.kill(os.getpid(), signal.SIGINT)

        def main_frame():
            return sys._current_frames()[threading.main_thread().ident]

        for wait, function in [
            (never.result, "Operation.result"),
            (lambda: never.wait(1000), "Operation.wait"),
            (lambda: asyncio.run(await_timer()), "EpollSelector.select"),
            (close_region, "Operation.result"),
            (close_runtime, "Dispatcher.join"),
        ]:
            threading.Thread(target=interrupt_in, args=(function,)).start()
            try:
                wait()
            except KeyboardInterrupt:
                print("interrupted")
        may_return.set()
    """
    assert run_python(PRELUDE, program) == "interrupted\n" * 5


def test_the_package_leaves_signal_handlers_and_the_environment_alone():
    program = """
        import ctypes, signal
        libc = ctypes.CDLL(None)

        def state():
            actions = [ctypes.create_string_buffer(256) for _ in range(32)]
            for number, action in enumerate(actions):
                libc.sigaction(number, None, action)
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
            return [action.raw[:8] for action in actions], mask, libc.getenv(b"IPATH_NO_BACKTRACE")

        signal.signal(signal.SIGTERM, print)
        before = state()
    """
    environment = {name: value for name, value in os.environ.items() if name != "IPATH_NO_BACKTRACE"}
    check = "peer.ping().result(); print(state() == before, 'numpy' in sys.modules)"
    assert run_python(program, PRELUDE, check, env=environment) == "True False\n"


def test_exit_is_clean_with_work_in_flight_and_daemon_threads():
    program = """
        import asyncio
        key = rt.alloc(1 << 22, read=True, write=True).key
        all_run = threading.Barrier(5)

        async def slow(message):
            await asyncio.sleep(1000)

        async def call_for_ever():
            while True:
                await peer.call(1)

        def write_for_ever():
            while True:
                peer.write(bytearray(1 << 22), key).result()

        def open_for_ever():
            while True:
                fabrt.Runtime().close()

        rt.serve(2, slow)
        rt.on_event(lambda event: event.kind == fabrt.EventKind.PEER_DOWN and print("down"))
        for work in (peer.call(2).result, write_for_ever, open_for_ever, lambda: asyncio.run(call_for_ever())):
            threading.Thread(target=lambda work=work: (all_run.wait(), work()), daemon=True).start()
        all_run.wait()
        peer.read(bytearray(1 << 22), key).result()
        reads = [peer.read(bytearray(1 << 22), key) for _ in range(8)]
    """
    assert run_python(PRELUDE, program) == "down\n" * 2


def test_a_callback_learns_that_the_exit_has_cancelled_its_operation():
    program = "peer.call(1, after=rt.sleep(1000)).add_done_callback(lambda call: print(call.exception().errno))"
    assert run_python(PRELUDE, program) == f"{errno.ECANCELED}\n"


def test_a_handler_that_never_returns_does_not_stop_the_exit():
    program = """
        import logging
        logging.basicConfig(stream=sys.stdout)
        fabrt._dispatcher._EXIT_SECONDS = 0.01
        in_handler = threading.Event()
        rt.serve(2, lambda message: in_handler.set() or time.sleep(1000))
        peer.call(2)
        in_handler.wait()
    """
    assert "has not returned" in run_python(PRELUDE, program)


def test_a_forked_child_cannot_disturb_its_parent_and_may_open_its_own_runtime():
    program = """
        import asyncio, errno, gc, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        region = rt.alloc(1 << 22, read=True)
        reads = [peer.read(bytearray(1 << 22), region.key) for _ in range(8)]
        pending = peer.call(1, after=rt.sleep(1000))

        def errno_of(use):
            try:
                use()
            except OSError as error:
                return error.errno

        if os.fork() == 0:
            uses = [pending.result, lambda: asyncio.run(asyncio.wait_for(pending, None)), peer.ping, region.close]
            assert {errno_of(use) for use in uses} == {errno.ESHUTDOWN}
            assert rt.closed and not pending.cancel() and bytes(region)[-1] == 0
            rt.close()
            del rt, peer, region, reads, pending, uses
            gc.collect()
            with fabrt.Runtime() as own:
                print(own.connect(address).call(1, b"child").result().decode())
            sys.exit()
        assert os.wait()[1] == 0
        print(sum(read.result() for read in reads) >> 22, peer.call(1, b"parent").result().decode())

        rt.serve(2, lambda message: b"forked" if os.fork() and os.wait()[1] == 0 else b"from the child")
        print(peer.call(2).result().decode())
    """
    assert run_python(PRELUDE, program) == "child\n8 parent\nforked\n"
