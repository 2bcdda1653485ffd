"""Wyoming's events on a TCP connection, with the bounds and the counting that `Meter` gives a WebSocket."""

import asyncio
from typing import cast

from wyoming.event import Event, async_read_event, async_write_event

from nano_tts.errors import InvalidRequest
from nano_tts.server.caller import COPIES, PROGRESS_BYTES, Caller
from nano_tts.server.connection import keep_buffer_small
from nano_tts.server.errors import ClientGone, TooLarge
from nano_tts.settings import Settings


class EventSocket:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, caller: Caller, settings: Settings
    ) -> None:
        self._reader, self._writer, self._caller = reader, writer, caller
        self._max_bytes = settings.max_text_bytes + PROGRESS_BYTES
        self._unsent = caller.hold("memory_bytes")
        writer.transport.set_write_buffer_limits(0)  # An event that has been written cannot be lost by an abort.
        keep_buffer_small(writer.get_extra_info("socket"))

    async def read(self) -> Event:
        self._caller.memory.resize(0)
        try:
            event = await async_read_event(cast(asyncio.StreamReader, self))
        except (AttributeError, KeyError, RecursionError, TypeError):  # The package takes any JSON to be an event.
            event = None
        except (EOFError, OSError):
            raise ClientGone from None
        if not (event and isinstance(event.type, str) and isinstance(event.data, dict)):
            raise InvalidRequest("That is not a Wyoming event. One begins with a line of JSON that gives its type.")
        return event

    async def write(self, event: Event) -> None:
        size_bytes = len(event.payload or b"")
        self._unsent.resize(COPIES * size_bytes, force=True)
        try:
            if self._writer.is_closing():
                raise ClientGone
            with self._caller.waiting():
                await async_write_event(event, self._writer)
        except OSError:
            raise ClientGone from None
        self._caller.moved(size_bytes)
        self._unsent.resize(0)

    # The package reads through these two. Left to itself, it would take any length that a client states.

    async def readline(self) -> bytes:
        if not (line := await self._reader.readline()):  # The reader bounds a line.
            raise EOFError
        await asyncio.sleep(0)  # Events that are always ready must not keep the loop from its other work.
        return self._counted(line)

    async def readexactly(self, size_bytes: int) -> bytes:
        if size_bytes > self._max_bytes:
            raise TooLarge("The event is too large. Send less text.")
        parts = (min(size_bytes - at, PROGRESS_BYTES) for at in range(0, size_bytes, PROGRESS_BYTES))
        return b"".join([self._counted(await self._reader.readexactly(part)) for part in parts])

    def _counted(self, data: bytes) -> bytes:
        self._caller.memory.resize(self._caller.memory.amount + COPIES * len(data))
        self._caller.count_values(data)
        return data
