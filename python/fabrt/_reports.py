"""What libfabrt reports about connections, devices and the host."""

import enum
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from . import _native
from ._errors import Error, error_for
from ._settings import Setting, format_settings


def rows(report: bytes, width: int) -> Iterator[list[str]]:
    """Split a report of the extension module, in which a NUL ends each field."""
    fields = report.decode(errors="replace").split("\0")[:-1]
    return (fields[start : start + width] for start in range(0, len(fields), width))


def counters_in(report: bytes) -> dict[str, int]:
    return {name: int(value) for name, value in rows(report, 2)}


def _rails_in(field: str) -> tuple[int, ...]:
    return tuple(map(int, field.split()))


@dataclass(frozen=True)
class Connection:
    """What two runtimes have negotiated."""

    provider: str
    endpoint: str
    rails: tuple[int, ...]
    far_rail_count: int
    link_count: int
    fallback: str
    """On the side that connected: which preferred providers are not used, and why."""
    name: str
    """The other side's `name` setting."""
    runtime_id: int
    """A new id at an old address means that the other side has restarted."""
    outgoing: bool


def connection_in(report: bytes) -> Connection:
    [[provider, endpoint, rails, far_rails, links, fallback, name, runtime_id, outgoing]] = rows(report, 9)
    return Connection(
        provider,
        endpoint,
        _rails_in(rails),
        int(far_rails),
        int(links),
        fallback,
        name,
        int(runtime_id),
        outgoing == "1",
    )


class DeviceKind(enum.IntEnum):
    NIC = 1
    ACCELERATOR = 2


@dataclass(frozen=True)
class Device:
    """A NIC with its rails, or an accelerator with the rails that its regions use."""

    kind: DeviceKind
    numa_node: int | None
    pci: str
    name: str
    rails: tuple[int, ...]


def devices_in(report: bytes) -> list[Device]:
    return [
        Device(DeviceKind(int(kind)), None if node == "-1" else int(node), pci, name, _rails_in(rails))
        for kind, node, pci, name, rails in rows(report, 5)
    ]


def topology_of(xml_file: str | os.PathLike[str], nics: Iterable[str]) -> list[Device]:
    """Like `Runtime.topology`, for the host on which `lstopo --whole-io --of xml` wrote the file.

    Rail i is on the NIC at the PCI address `nics[i]`.
    """
    return devices_in(_native.topology_of(os.fsencode(xml_file), tuple(nics)))


class FindingKind(enum.IntEnum):
    LIBRARY = 1
    REACTOR = 2
    PROVIDER = 3
    NIC = 4
    SETTING = 5
    VARIABLE = 6
    DEVICE = 7


class Native(enum.IntFlag):
    """What a provider or NIC does natively. fabrt emulates the rest."""

    RMA = 1
    DEVICES = 2
    WAKE = 4


@dataclass(frozen=True)
class Finding:
    """One result of `survey`. <fabrt/info.h> describes the fields. A string that does not apply is empty."""

    kind: FindingKind
    error: Error | None
    """Why a runtime could not use this item."""
    name: str
    version: str
    endpoint: str
    pci: str
    native: Native
    pins: bool
    native_from: int
    why_staged: str
    value: str
    source: str


def _finding_in(row: list[str]) -> Finding:
    kind, number, detail, name, version, endpoint, pci, native, pins, native_from, why_staged, value, source = row
    return Finding(
        kind=FindingKind(int(kind)),
        error=error_for(int(number), detail.encode()) if int(number) else None,
        name=name,
        version=version,
        endpoint=endpoint,
        pci=pci,
        native=Native(int(native)),
        pins=pins == "1",
        native_from=int(native_from),
        why_staged=why_staged,
        value=value,
        source=source,
    )


def survey(**settings: Setting) -> list[Finding]:
    """Report the libraries, settings, providers and NICs that a runtime with these settings would find."""
    return [_finding_in(row) for row in rows(_native.survey(format_settings(settings)), 13)]
