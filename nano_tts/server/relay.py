"""One port in front of several servers. It passes bytes on only as fast as they are taken, in both directions.

So a client that stalls holds one block here, and the server behind sees it stall, and applies its own rules. Ray's HTTP
proxy would instead gather all of a request, and all of a reply, however slow the other end is.
"""

import asyncio
import hmac
import json
import logging
import re
import socket
import struct
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager, suppress

from cachetools import TTLCache
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nano_tts.server.connection import keep_buffer_small
from nano_tts.server.errors import error_object
from nano_tts.server.routing import error_response

log = logging.getLogger(__name__)

Address = tuple[str, int]
Lease = Callable[[], AbstractAsyncContextManager[Address]]
"""Picks a server, which counts as having one more request for as long as the block lasts."""

MAX_WAITING = 4096
_BLOCK_BYTES = 2**16
_HEAD_BYTES = 2**12
_ATTEMPTS = 4
_CONNECT_SECONDS = 5
_LINGER_SECONDS = 5
_REMEMBERED_SECONDS = 600  # Longer than a server keeps a request's status.
_REMEMBERED_COUNT = 100_000
_SECRET_HEADER = b"x-nano-tts-relay"
_ASKS_FOR_STATUS = re.compile(rb"GET \S*/v1/audio/speech/(speech_[\w-]+)")
_GIVES_ID = re.compile(rb"(?:HTTP/1.1 100 .*\n\r\n)?(?:[^\r\n]+\r\n)+?x-request-id: (speech_[\w-]+)\r\n")


class Relay:
    """A connection carries one request, so each goes to the server that suits it. Those serve `Relayed` apps."""

    def __init__(self, lease: Lease, secret: str, stall_seconds: float, max_waiting: int = MAX_WAITING) -> None:
        self._take_lease = lease
        self._header = b"%s: %s\r\n" % (_SECRET_HEADER, secret.encode())
        self._stall_seconds = stall_seconds
        self._max_waiting = max_waiting
        self._waiting: dict[asyncio.Timeout, None] = {}  # The longest wait is first.
        self._speaking: dict[bytes, Address] = {}
        self._spoken: TTLCache[bytes, Address] = TTLCache(_REMEMBERED_COUNT, _REMEMBERED_SECONDS)

    @contextmanager
    def serving(self, listener: socket.socket) -> Iterator[None]:
        """Relay on a thread of its own while the block lasts."""
        runner, stop = asyncio.Runner(loop_factory=asyncio.new_event_loop), asyncio.Event()
        loop = runner.get_loop()

        def run() -> None:
            with runner:  # Closing it cancels the tasks.
                _accepting = loop.create_task(self._accept(listener))
                runner.run(stop.wait())

        thread = threading.Thread(target=run, name="nano-tts-relay", daemon=True)
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()

    async def _accept(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        tasks = set()
        while True:
            try:
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # No file descriptor is free, or the client has left already.
                await asyncio.sleep(0.1)
            else:
                tasks.add(task := asyncio.create_task(self._serve(client)))
                task.add_done_callback(tasks.discard)
                await asyncio.sleep(0)

    async def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError):
            try:
                await self._relay(_tuned(client))
            except TimeoutError:  # A reset, or the system would go on holding what is unsent.
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    async def _relay(self, client: socket.socket) -> None:
        async with AsyncExitStack() as stack:
            lease = await stack.enter_async_context(AsyncExitStack())
            async with self._waiting_for(self._stall_seconds):
                line, rest = await _first_line(client)
                found = await self._connect(line, lease)
            server = stack.enter_context(found[0]) if found else None
            upload = asyncio.create_task(_upload(client, server, line + self._header + rest))
            stack.push_async_callback(_cancel, upload)
            if found:
                await self._download(*found, client)
            else:
                await asyncio.get_running_loop().sock_sendall(client, _unavailable())
            await lease.aclose()
            # To close while a refused request is still arriving would reset the connection, and lose the reply.
            client.shutdown(socket.SHUT_WR)
            with suppress(TimeoutError):
                async with self._waiting_for(_LINGER_SECONDS):
                    await upload

    async def _connect(self, request_line: bytes, lease: AsyncExitStack) -> tuple[socket.socket, Address] | None:
        """To the server that has the status asked for, or else to any. One may have died since it was picked."""
        asked = _ASKS_FOR_STATUS.match(request_line)
        if asked and (address := self._speaking.get(asked[1]) or self._spoken.get(asked[1])):
            with suppress(OSError):
                return await _connected(address), address
        for _ in range(_ATTEMPTS):
            try:
                address = await lease.enter_async_context(self._take_lease())
                return await _connected(address), address
            except OSError as error:
                log.warning("A replica did not answer: %s", error)
                await lease.aclose()
        return None

    async def _download(self, server: socket.socket, address: Address, client: socket.socket) -> None:
        request_id, start = None, b""
        try:
            while block := await _next_block(server):
                if not request_id and len(start) < _HEAD_BYTES:
                    start += block[: _HEAD_BYTES - len(start)]
                    if given := _GIVES_ID.match(start):
                        self._speaking[request_id := given[1]] = address
                async with self._waiting_for(self._stall_seconds):
                    await asyncio.get_running_loop().sock_sendall(client, block)
        finally:
            if request_id:
                self._spoken[request_id] = self._speaking.pop(request_id)

    @asynccontextmanager
    async def _waiting_for(self, seconds: float) -> AsyncIterator[None]:
        """For a wait that no server may know of. With too many of those, the longest times out at once."""
        if len(self._waiting) >= self._max_waiting:
            del self._waiting[longest := next(iter(self._waiting))]
            if not longest.expired():
                longest.reschedule(0)
        async with asyncio.timeout(seconds) as deadline:
            self._waiting[deadline] = None
            try:
                yield
            finally:
                self._waiting.pop(deadline, None)


class Relayed:
    """`app` as it is served behind the relay at `address`, and to no one else."""

    def __init__(self, app: ASGIApp, secret: str, address: Address) -> None:
        self._app, self._secret, self._address = app, secret.encode(), address

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        given = next((value for name, value in scope["headers"] if name == _SECRET_HEADER), b"")
        if not hmac.compare_digest(given, self._secret):
            return await error_response(403, "This is one replica. Use the cluster's address.")(scope, receive, send)

        async def send_and_close(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = [header for header in message.get("headers", ()) if header[0] != b"connection"]
                message = {**message, "headers": [*headers, (b"connection", b"close")]}
            await send(message)

        scope["server"] = self._address  # The access rules compare its port with a page's.
        if scope["path"] == "/-/healthz":  # Where a load balancer looks on any other Ray Serve.
            scope["path"] = "/health"
        return await self._app(scope, receive, send_and_close)


def _tuned(connection: socket.socket) -> socket.socket:
    connection.setblocking(False)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    keep_buffer_small(connection)
    return connection


async def _connected(address: Address) -> socket.socket:
    server = _tuned(socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET))
    try:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BLOCK_BYTES)
        async with asyncio.timeout(_CONNECT_SECONDS):
            await asyncio.get_running_loop().sock_connect(server, address)
    except BaseException:
        server.close()
        raise
    return server


async def _next_block(connection: socket.socket) -> bytes:
    """Empty once the other end has gone, in whatever way."""
    await asyncio.sleep(0)  # Two quick ends would otherwise keep the loop to themselves.
    try:
        return await asyncio.get_running_loop().sock_recv(connection, _BLOCK_BYTES)
    except OSError:
        return b""


async def _first_line(client: socket.socket) -> tuple[bytes, bytes]:
    """The request line, and what has come after it."""
    data = b""
    while b"\n" not in data:
        if len(data) >= _BLOCK_BYTES or not (block := await _next_block(client)):
            raise ConnectionAbortedError
        data = (data + block).lstrip(b"\r\n")
    end = data.index(b"\n") + 1
    return data[:end], data[end:]


async def _upload(client: socket.socket, server: socket.socket | None, block: bytes) -> None:
    """Until the client stops sending. What the server will not take any more is dropped."""
    if server:
        with suppress(OSError):
            while block:
                await asyncio.get_running_loop().sock_sendall(server, block)
                block = await _next_block(client)
            server.shutdown(socket.SHUT_WR)
    while await _next_block(client):
        pass


async def _cancel(task: asyncio.Task[None]) -> None:
    """The loop must have let go of a socket before it is closed."""
    task.cancel()
    await asyncio.wait([task])


def _unavailable() -> bytes:
    body = json.dumps({"error": error_object(503, "No replica answers. Try again in a moment.", None)}).encode()
    head = b"HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nconnection: close\r\n"
    return b"%scontent-length: %d\r\n\r\n%s" % (head, len(body), body)
