"""The port: who its callers are, and serving them for as long as the API is served."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from nano_tts.server.api import Api
from nano_tts.server.caller import calling
from nano_tts.server.hosting import listen
from nano_tts.server.wyoming.connection import Connection
from nano_tts.server.wyoming.discovery import announce
from nano_tts.server.wyoming.event_socket import EventSocket
from nano_tts.server.wyoming.voices import check_offered


class WyomingServer:
    """Making one binds its port, or raises `InvalidRequest`. Without `--wyoming` it does nothing.

    The protocol has no credentials. So its callers are the owner only where a request with none would be.
    """

    def __init__(self, api: Api) -> None:
        settings = api.settings
        self._api, self._host = api, settings.host.strip("[]")
        self._is_owner = settings.is_on_loopback and not (settings.api_key or settings.auth)
        check_offered(api)
        self._listener = None if settings.wyoming is None else listen(self._host, settings.wyoming, "--wyoming")
        self.port: int | None = self._listener.getsockname()[1] if self._listener else None

    @property
    def launch_lines(self) -> list[str]:
        if not self.port:
            return []
        lines = [f"The Wyoming protocol, for Home Assistant, is on port {self.port} of {self._host}"]
        if not self._is_owner:
            voices = " and ".join(("the presets", *self._api.settings.wyoming_voice))
            lines.append(f"That port is open: anyone who can reach it can speak with {voices}, with no key or login.")
        return lines

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Enter it on the event loop that serves the API, since the two share one account."""
        if not self.port:
            yield
            return
        tasks = {asyncio.create_task(announce(self._host, self.port))}

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            tasks.add(task := asyncio.create_task(self._serve(reader, writer)))
            task.add_done_callback(tasks.discard)

        server = await asyncio.start_server(accept, sock=self._listener)
        try:
            yield
        finally:
            server.close()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        api = self._api
        try:
            async with calling(api.account, api.settings.stall_timeout, is_owner=self._is_owner) as caller:
                await Connection(EventSocket(reader, writer, caller, api.settings), api, caller).run()
        finally:
            writer.transport.abort()  # Closing would wait for a client that has stalled.
