"""A few places for the page's work beside speech, so that it can neither pile up nor go on for ever."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from fastapi import Request

from nano_tts.errors import Overloaded
from nano_tts.server.access import Role
from nano_tts.server.errors import ClientGone
from nano_tts.server.gateway import Gateway

_PLACES = 8
_PARSERS = 2
_DECODERS = 2
_Result = TypeVar("_Result")


class Chores:
    """Whoever parses a document holds one of `parsers` too, since that takes a process."""

    def __init__(self, gateway: Gateway) -> None:
        self.parsers = asyncio.Semaphore(_PARSERS)
        self._decoders = ThreadPoolExecutor(_DECODERS, "nano-tts-clip")
        self._gateway = gateway
        self._taken = 0

    @asynccontextmanager
    async def admit(self, request: Request) -> AsyncIterator[bool]:
        """Check a request's credentials, and hold a place for it. Gives whether it is the owner's."""
        role = await self._gateway.access.admit(request)
        if self._taken >= _PLACES:
            raise Overloaded("The server is busy. Try again in a moment.")
        self._taken += 1
        try:
            async with asyncio.timeout(self._gateway.settings.stall_timeout):
                yield role is Role.OWNER
        except TimeoutError:
            raise ClientGone("That took too long. Try again, with less.") from None
        finally:
            self._taken -= 1

    async def decode(self, request: Request, work: Callable[[], _Result]) -> _Result:
        """Run `work` on a recording in its turn, once the request's body has been read.

        A long one takes seconds and cannot be interrupted. So only a few run at once, whatever has become of their
        requests, and one whose client has left is not begun.
        """
        async with self._gateway.supervisor.watch(request.receive):
            return await asyncio.wrap_future(self._decoders.submit(work))
