"""Wakes the tasks of an asyncio loop when their operations end."""

import asyncio
import weakref

from ._native import Mailbox, Ticket


class _Waker:
    """One loop's mailbox. The loop owns it, as a reader, and so drops it when it closes."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop  # This keeps the loop's id from being reused.
        self.mailbox = Mailbox()
        self.waiting: dict[int, asyncio.Future[None]] = {}
        loop.add_reader(self.mailbox.fileno(), self._wake)

    def _wake(self) -> None:
        for token in self.mailbox.take():
            future = self.waiting.pop(token)
            if not future.cancelled():
                future.set_result(None)


_wakers: weakref.WeakValueDictionary[int, _Waker] = weakref.WeakValueDictionary()


def when_done(ticket: Ticket) -> asyncio.Future[None]:
    """Return a future of the running loop, which is resolved once the ticket is done."""
    loop = asyncio.get_running_loop()
    try:
        waker = _wakers[id(loop)]
    except KeyError:
        waker = _wakers[id(loop)] = _Waker(loop)
    future = loop.create_future()
    token = id(future)
    waker.waiting[token] = future
    if not ticket.post_when_done(waker.mailbox, token):
        waker.waiting.pop(token).set_result(None)
    return future
