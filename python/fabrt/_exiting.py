"""Whether the interpreter is exiting."""

thread: int | None = None
"""The id of the thread that runs the exit handlers, once the package's own has begun."""

awaited: set[int | None] = set()
"""The ids of the dispatchers for which that thread is waiting."""
