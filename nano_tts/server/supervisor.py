"""Ends work that nobody is waiting for: when its client leaves or stops reading, and when the server stops."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocketDisconnect

from nano_tts.server.errors import ClientGone, ShuttingDown


class Supervisor:
    def __init__(self, stall_seconds: float) -> None:
        self.stall_seconds = stall_seconds
        self.closed = False
        self._stoppers: set[Callable[[], object]] = set()

    @asynccontextmanager
    async def watch(self, receive: Receive | None = None) -> AsyncIterator[None]:
        """Interrupt the block with `ShuttingDown` on `close()`, or with `ClientGone` when `receive` says so.

        Give `receive` only once the request's body has been read.
        """
        loop = asyncio.get_running_loop()
        # Classes, since an error kept here would tie its traceback, and so the request's audio, into a cycle.
        reasons: list[type[ClientGone | ShuttingDown]] = []

        def interrupt(reason: type[ClientGone | ShuttingDown]) -> None:
            if stop in self._stoppers and not reasons:
                reasons.append(reason)
                deadline.reschedule(loop.time())

        def stop() -> None:
            loop.call_soon_threadsafe(interrupt, ShuttingDown)

        async def listen(receive: Receive) -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            interrupt(ClientGone)

        listener = asyncio.create_task(listen(receive)) if receive else None
        try:
            async with asyncio.timeout(None) as deadline:
                self._stoppers.add(stop)
                if self.closed:
                    raise ShuttingDown
                yield
        except TimeoutError:
            if not reasons:
                raise
            raise reasons[0] from None
        finally:
            self._stoppers.discard(stop)
            if listener:
                listener.cancel()

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[None]:
        """Raise `ClientGone` if the block, which sends something, finds the client gone or no longer reading."""
        try:
            async with asyncio.timeout(self.stall_seconds):
                yield
        except (OSError, WebSocketDisconnect):  # A timeout is an OSError too.
            raise ClientGone from None

    def close(self) -> None:
        """Interrupt all work, and refuse more. Safe from any thread, and from a signal handler."""
        self.closed = True
        for stop in list(self._stoppers):
            with suppress(RuntimeError):  # Its loop has closed already.
                stop()


class LiveResponse(Response):
    """Sends `first`, and then `rest` as it comes. However that ends, `rest` is closed.

    A failure leaves the body unfinished, so that the client sees a broken connection and not a short, clean one.
    """

    def __init__(
        self, first: bytes, rest: AsyncGenerator[bytes, None], headers: Mapping[str, str], supervisor: Supervisor
    ) -> None:
        self.status_code = 200
        self.background = None
        # The second keeps nginx from gathering the stream into one lump.
        self.init_headers({"cache-control": "no-store, no-transform", "x-accel-buffering": "no", **headers})
        self._first = first
        self._rest = rest
        self._supervisor = supervisor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientGone, ShuttingDown):
            async with aclosing(self._rest):
                await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
                async with self._supervisor.watch(receive):
                    data: bytes | None = self._first
                    while data is not None:
                        async with self._supervisor.sending():
                            await send({"type": "http.response.body", "body": data, "more_body": True})
                        data = await anext(self._rest, None)
                await send({"type": "http.response.body"})
