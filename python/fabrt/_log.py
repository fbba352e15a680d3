"""The logger "fabrt", and its child "fabrt.library" for libfabrt's own log."""

import logging

logger = logging.getLogger("fabrt")
# libfabrt warns of every peer that leaves. As in C, only a program that sets up its log sees that.
_library = logger.getChild("library")
_library.addHandler(logging.NullHandler())

# By the digit with which a line begins: see native/log.h.
_DESTINATIONS = {b"0": logger.error, b"1": _library.warning, b"2": _library.info, b"3": _library.debug}


def current_setting() -> str:
    """Return the value of the `log` setting that matches the logger's level."""
    if _library.isEnabledFor(logging.DEBUG):
        return "debug"
    return "info" if _library.isEnabledFor(logging.INFO) else "warn"


def deliver(lines: bytes, lost: int) -> None:
    for line in lines.split(b"\0")[:-1]:
        _DESTINATIONS[line[:1]]("%s", line[1:].decode(errors="replace"))
    if lost:
        logger.warning("%d lines of the log were lost while the interpreter was busy", lost)
