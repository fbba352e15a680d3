"""Settings, connections, events, drain, reports and the log."""

import errno
import logging
import os
import queue
import socket
import threading
from concurrent.futures import Future

import pytest
from support import ECHO, OTHER, ROOT, eventually, fails_with

import fabrt
from fabrt import EventKind


def listen_for_events(runtime):
    events = queue.Queue()
    runtime.on_event(events.put)
    return events


def next_event(events, kind):
    while (event := events.get()).kind != kind:
        pass
    return event


@pytest.mark.parametrize("name", ["prefill-0", "a, b secret=c", 'say "x"', "it's", "é'\""])
def test_keywords_are_the_settings(client, name):
    with fabrt.Runtime(name=name, reuse_port=True, queue_bytes="1 MiB", peer_timeout_ms=60_000, nics=None) as server:
        peer = client.connect(f"127.0.0.1:{server.listen('127.0.0.1:0')}")
        peer.connected.result()
        assert peer.describe().name == name


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="unknown setting 'sercet'"):
        fabrt.Runtime(sercet="x")
    for settings in ({"progress": "caller"}, {"name": "a\0b"}, {"name": "'a' \"b\""}, {"a=1 name": "b"}):
        with pytest.raises(ValueError):
            fabrt.Runtime(**settings)
    with pytest.raises(TypeError):
        fabrt.Runtime(secret=b"bytes")


def test_no_variable_takes_the_progress_thread_away(monkeypatch):
    monkeypatch.setenv("FABRT_PROGRESS", "caller")
    before = set(os.listdir("/proc/self/task"))
    with fabrt.Runtime():
        assert len(set(os.listdir("/proc/self/task")) - before) == 2  # That one, and the dispatcher.


def test_the_secrets_must_match(tmp_path):
    (path := tmp_path / "secret").write_text("known\n")
    with fabrt.Runtime(secret_file=path) as server, fabrt.Runtime(secret="known") as friend, fabrt.Runtime() as other:
        address = f"127.0.0.1:{server.listen('127.0.0.1:0')}"
        friend.connect(address).ping().result()
        with fails_with(errno.EACCES, PermissionError):
            other.connect(address).ping().result()


def test_a_connect_can_wait_for_its_server(client):
    with socket.socket() as bound, fabrt.Runtime(reuse_port=True) as late:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        bound.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{bound.getsockname()[1]}"
        ping = client.connect(address, wait_for_ready=True).ping()
        with fails_with(errno.ETIMEDOUT, TimeoutError):
            client.connect(address, wait_for_ready=True, timeout=0.05).connected.result()
        port = late.listen(address)
        ping.result()
        late.unlisten(port)
        with fails_with(errno.ECONNREFUSED):
            client.connect(address).connected.result()


def test_a_peer_comes_up_and_goes_down(server, client, address):
    events, addresses = listen_for_events(server), []
    server.on_event(lambda event: addresses.append(event.peer.address))
    peer = client.connect(address)
    up = events.get()
    peer.ping().result()
    assert (up.kind, up.error, client.peers(), peer.address) == (EventKind.PEER_UP, None, [peer], address)
    theirs, ours = peer.describe(), up.peer.describe()
    assert (theirs.name, theirs.outgoing, ours.name, ours.outgoing) == ("server", True, "client", False)
    assert theirs.runtime_id != ours.runtime_id and theirs.rails == (0,)
    peer.disconnect()
    down = events.get()
    assert (down.kind, {up.peer: "state"}[down.peer]) == (EventKind.PEER_DOWN, "state")
    assert isinstance(down.error, ConnectionResetError)
    server.close()
    assert len(addresses) == 2 and addresses[0] == addresses[1] and repr(up.peer) == "<fabrt.Peer, gone>"


def test_a_listener_gets_notifications_until_it_is_removed(server, peer, key, caplog):
    values = []

    def listener(event):
        values.extend([event.value] * (event.kind == EventKind.NOTIFY))

    server.on_event(lambda event: 1 / 0)
    server.on_event(listener)
    peer.write(b"x", key, notify=2**64 - 1).result()
    server.off_event(listener)
    peer.write(b"x", key, notify=0).result()
    assert values == [2**64 - 1] and "ZeroDivisionError" in caplog.text


def test_a_write_that_never_starts_still_notifies(server, peer, key, gate):
    events = listen_for_events(server)
    gate.operation.cancel()
    gate.operation.wait()
    peer.ping().result()
    peer.write(b"x", key, notify=7, after=gate.operation)
    event = next_event(events, EventKind.NOTIFY)
    assert (event.value, event.error.errno) == (7, errno.ECANCELED)


def test_a_server_learns_that_a_caller_has_given_up(server, peer):
    events, messages = listen_for_events(server), []
    server.serve(OTHER, lambda message: messages.append(message) or Future())
    call = peer.call(OTHER)
    peer.ping().result()
    call.cancel()
    assert next_event(events, EventKind.GIVEN_UP).request == messages[0].request


def test_a_full_queue_raises_and_then_has_an_event(address):
    with fabrt.Runtime(queue_ops=1) as client:
        events, peer, timer = listen_for_events(client), client.connect(address), client.sleep(1000)
        peer.connected.result()
        peer.send(ECHO, after=timer)
        with fails_with(errno.EAGAIN, BlockingIOError):
            peer.send(ECHO)
        timer.cancel()
        assert next_event(events, EventKind.WRITABLE).peer.call(ECHO, b"x").result() == b"x"


def test_a_drain_answers_open_calls_and_refuses_new_ones(server, peer):
    reply = Future()
    server.serve(OTHER, lambda message: reply)
    call = peer.call(OTHER)
    peer.ping().result()
    drain = server.drain()
    with fails_with(errno.ESHUTDOWN):
        peer.call(ECHO).result()
    assert not drain.done()
    reply.set_result(b"last")
    assert (call.result(), drain.result(), server.peers()) == (b"last", None, [])


def test_counters_count(client, peer, key):
    peer.write(bytes(1000), key).result()
    assert client.stats()["peers.open"] == 1 and client.stats()["ops.native"] + client.stats()["ops.emulated"] == 1
    assert peer.stats()["tx_bytes"] >= 1000 and peer.stats()["ops.outstanding"] == 0


def test_the_topology_names_devices_and_their_rails(client, monkeypatch):
    machine = ROOT / "tests/topology/machines/gaudi.xml"
    devices = fabrt.topology_of(machine, ["11:02.0"])
    assert devices[0] == fabrt.Device(fabrt.DeviceKind.NIC, 0, "0000:11:02.0", devices[0].name, (0,))
    monkeypatch.setenv("HWLOC_XMLFILE", str(machine))
    accelerators = [device.pci for device in client.topology() if device.kind == fabrt.DeviceKind.ACCELERATOR]
    assert accelerators == [device.pci for device in devices[1:]] != []
    with fails_with(errno.ENOENT):
        fabrt.topology_of("missing.xml", [])


def test_a_survey_reports_libraries_settings_and_providers():
    findings = {(finding.kind, finding.name): finding for finding in reversed(fabrt.survey(queue_ops=7, env=False))}
    setting, tcp = findings[fabrt.FindingKind.SETTING, "queue_ops"], findings[fabrt.FindingKind.PROVIDER, "tcp"]
    assert (setting.value, setting.source, tcp.error) == ("7", "options", None) and fabrt.Native.RMA in tcp.native
    assert findings[fabrt.FindingKind.LIBRARY, "fabrt"].version == fabrt.__version__


@pytest.mark.parametrize("level", [logging.INFO, logging.WARNING])
def test_the_log_goes_to_logging_at_the_level_of_the_logger(caplog, capfd, level):
    caplog.set_level(level, "fabrt")
    with fabrt.Runtime() as runtime:
        runtime.connect(f"127.0.0.1:{runtime.listen('127.0.0.1:0')}").ping().result()
        if level == logging.INFO:
            eventually(lambda: "is up" in caplog.text)
    lines = {(record.name, record.levelno) for record in caplog.records if "is up" in record.message}
    assert lines == ({("fabrt.library", logging.INFO)} if level == logging.INFO else set())
    assert ("waiting through" in caplog.text) == (level == logging.INFO)  # That line is from the opening.
    assert capfd.readouterr().err == ""


def test_a_log_that_nothing_reads_loses_lines_and_says_so(caplog):
    may_return = threading.Event()
    with fabrt.Runtime() as runtime:
        peer = runtime.connect(f"127.0.0.1:{runtime.listen('127.0.0.1:0')}")
        failures = [peer.send(OTHER) for _ in range(2000)]
        peer.flush().exception()
        has_blocked = threading.Event()
        runtime.serve(ECHO, lambda message: has_blocked.set() or may_return.wait() and None)
        peer.send(ECHO)
        has_blocked.wait()
        failures.clear()
        may_return.set()
    assert "were lost" in caplog.text
