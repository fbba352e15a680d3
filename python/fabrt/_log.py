"""Passes libfabrt's log to the logger "fabrt"."""

import logging

logger = logging.getLogger("fabrt")

# By libfabrt's level.
_LEVELS = {b"1": logging.WARNING, b"2": logging.INFO, b"3": logging.DEBUG}


def current_setting() -> str:
    """Return the value of the `log` setting that matches the logger's level."""
    if logger.isEnabledFor(logging.DEBUG):
        return "debug"
    return "info" if logger.isEnabledFor(logging.INFO) else "warn"


def deliver(lines: bytes, lost: int) -> None:
    for line in lines.split(b"\0")[:-1]:
        logger.log(_LEVELS[line[:1]], "%s", line[1:].decode(errors="replace"))
    if lost:
        logger.warning("%d lines of the log were lost while the interpreter was busy", lost)
