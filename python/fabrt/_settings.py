"""Turns keyword arguments into libfabrt's string of options."""

import os
import re
from collections.abc import Mapping

Setting = str | int | float | os.PathLike[str] | None


def _quoted(name: str, value: str) -> str:
    for quote in "\"'":
        if quote not in value:
            return f"{quote}{value}{quote}"
    if re.search(r"^[\"']|[\s,]", value):
        raise ValueError(f"{name} cannot have both kinds of quote, unless they are inside a single word")
    return value


def format_settings(settings: Mapping[str, Setting]) -> bytes:
    """Leave out settings that are None, so that they keep their defaults."""
    pairs = []
    for name, value in settings.items():
        if not name.isidentifier():
            raise ValueError(f"{name!r} is not a setting")
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif not isinstance(value, str | int | float | None):
            raise TypeError(f"{name} must be a str, a number or a path, not {type(value).__name__}")
        if value is not None:
            pairs.append(f"{name}={_quoted(name, str(value))}")
    return os.fsencode(" ".join(pairs))
