"""The page's work other than speech. Each is a task in the account, and the owner's never waits for a visitor's."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from fastapi import Request

from nano_tts.server import Api, caller_of

_DECODERS = 2
_DOCUMENT_BYTES = 2**27  # A small file can unpack to a text whose copies take so much.
_Result = TypeVar("_Result")


class Workers:
    """Come to them once the request's body has been read, so that a slow client holds no task."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._parsers = {owner: asyncio.Lock() for owner in (False, True)}
        self._decoders = {owner: ThreadPoolExecutor(_DECODERS, "nano-tts-clip") for owner in (False, True)}

    async def run(self, request: Request, work: Callable[..., _Result], *arguments: object) -> _Result:
        with caller_of(request).hold("tasks", 1):
            return await asyncio.to_thread(work, *arguments)

    async def decode(self, request: Request, work: Callable[..., _Result], *arguments: object) -> _Result:
        """Run `work` on a recording in its turn.

        A long one takes seconds and cannot be interrupted. So only a few run at once, whatever has become of their
        requests, and one whose client has left is not begun.
        """
        caller = caller_of(request)
        with caller.hold("tasks", 1):
            async with self._api.watch(request.receive):
                return await asyncio.wrap_future(self._decoders[caller.is_owner].submit(work, *arguments))

    @asynccontextmanager
    async def parsing(self, request: Request) -> AsyncIterator[None]:
        """A turn to open a document, which takes a process, and memory that its size does not tell."""
        caller = caller_of(request)
        more_bytes = max(min(_DOCUMENT_BYTES, self._api.settings.max_memory_bytes // 2) - caller.memory.amount, 0)
        with caller.hold("tasks", 1):
            async with self._api.watch(request.receive), self._parsers[caller.is_owner]:
                with caller.hold("memory_bytes", more_bytes):
                    yield
