"""Whether the interpreter is exiting."""

thread: int | None = None
"""The id of the thread that runs the exit handlers, once the package's own has begun."""
