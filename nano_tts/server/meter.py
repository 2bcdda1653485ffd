"""The middleware that finds who is calling, enters each request in the account, and times each wait for its client."""

import asyncio
from contextlib import suppress

from starlette import status
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from nano_tts.errors import NanoTTSError
from nano_tts.server.api import Api
from nano_tts.server.caller import COPIES, PROGRESS_BYTES, SCOPE_KEY, Caller, calling
from nano_tts.server.connection import connection_of
from nano_tts.server.routing import response_for

_SMALL_REPLY_BYTES = 2**20  # It is counted, but never refused.


class Meter:
    """Every route of an `Api` must be served behind it: `Middleware(Meter, api)`."""

    def __init__(self, app: ASGIApp, api: Api) -> None:
        self._app, self._api = app, api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        api = self._api
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        is_owner, refusal, connection, caller = False, None, connection_of(scope), None
        try:
            is_owner = await api.access.admit(HTTPConnection(scope))
        except NanoTTSError as error:
            refusal = error.with_traceback(None)
        try:
            async with calling(api.account, api.settings.stall_timeout, is_owner=is_owner) as caller:
                scope[SCOPE_KEY], caller.refusal = caller, refusal
                exchange = (_Request if scope["type"] == "http" else _Socket)(caller, scope, receive, send)
                if connection:
                    connection.begin_request(exchange.accepts if isinstance(exchange, _Socket) else None)
                await exchange.serve(self._app)
        finally:
            if connection and caller:
                connection.end_request(is_owner=is_owner)
                if caller.is_dropped:
                    connection.drop()
                    await asyncio.sleep(0)  # Uvicorn hears of it, and so does not blame the app for a missing reply.


class _Exchange:
    def __init__(self, caller: Caller, scope: Scope, receive: Receive, send: Send) -> None:
        self._caller, self._scope, self._receive, self._send = caller, scope, receive, send
        self._unsent = caller.hold("memory_bytes")

    async def _pass_on(self, message: Message, size_bytes: int = 0) -> None:
        with self._caller.waiting():
            await self._send(message)
        self._caller.moved(size_bytes)


class _Request(_Exchange):
    _has_body_to_come = True
    _start: Message | None = None

    async def serve(self, app: ASGIApp) -> None:
        try:
            self._caller.hold("connections", 1)
        except NanoTTSError as error:
            app = response_for(error)
        await app(self._scope, self.receive, self.send)

    async def receive(self) -> Message:
        if not self._has_body_to_come:
            return await self._receive()
        with self._caller.waiting():
            message = await self._receive()
        self._has_body_to_come = message.get("more_body", False)
        self._caller.moved(len(message["body"]) if self._has_body_to_come else PROGRESS_BYTES)
        return message

    async def send(self, message: Message) -> None:
        """A body stays here and goes in slices. In the socket's buffer it would be neither counted nor timed."""
        if message["type"] == "http.response.start":
            self._start = message  # The status waits until it is known that there is room for the reply.
            return
        (start, self._start), body, has_more = (self._start, None), message.get("body", b""), message.get("more_body")
        is_whole = start is not None and not has_more
        if is_whole:
            self._caller.memory.resize(0)
        try:
            self._unsent.resize(len(body), force=not is_whole or len(body) <= _SMALL_REPLY_BYTES)
        except NanoTTSError as error:
            await response_for(error)(self._scope, self.receive, self.send)
            return
        if start:
            await self._pass_on(start)
        if len(body) <= PROGRESS_BYTES:
            await self._pass_on(message, len(body))
        else:
            for at in range(0, len(body), PROGRESS_BYTES):
                part, is_last = body[at : at + PROGRESS_BYTES], at + PROGRESS_BYTES >= len(body)
                await self._pass_on({**message, "body": part, "more_body": bool(has_more) or not is_last}, len(part))
        self._unsent.resize(0)


class _Socket(_Exchange):
    """Its route knows whether the client waits for us, and so it is the route that closes a silent one."""

    _arriving_bytes = _message_bytes = 0
    _refusal: asyncio.Task[None] | None = None

    async def serve(self, app: ASGIApp) -> None:
        try:
            self._caller.require_access()
            self._caller.hold_socket()
        except NanoTTSError as error:
            socket = WebSocket(self._scope, self.receive, self.send)
            if "websocket.http.response" in self._scope.get("extensions", {}):
                await socket.send_denial_response(response_for(error))
            else:  # A server without that extension turns this into a bare 403.
                await socket.close(status.WS_1008_POLICY_VIOLATION)
        else:
            await app(self._scope, self.receive, self.send)

    def accepts(self, size_bytes: int) -> bool:
        """Half a message cannot be skipped. So if there is no room for the rest, the socket is closed."""
        if not self._refusal:
            self._arriving_bytes += size_bytes
            try:
                self._count(force=self._arriving_bytes <= PROGRESS_BYTES)
            except NanoTTSError as error:
                self._refusal = asyncio.create_task(self._close(error.message))
        return not self._refusal

    async def receive(self) -> Message:
        self._message_bytes = 0
        self._count(force=True)
        message = await self._receive()
        self._arriving_bytes, self._message_bytes = 0, _size(message)
        self._count(force=True)
        return message

    async def send(self, message: Message) -> None:
        self._unsent.resize(COPIES * _size(message), force=True)  # The one before it may be in the socket's buffer.
        await self._pass_on(message, _size(message))
        self._unsent.resize(0)

    def _count(self, *, force: bool) -> None:
        self._caller.memory.resize(COPIES * (self._arriving_bytes + self._message_bytes), force=force)

    async def _close(self, reason: str) -> None:
        with suppress(OSError, RuntimeError):  # It may be closed already.
            await self._pass_on({"type": "websocket.close", "code": status.WS_1013_TRY_AGAIN_LATER, "reason": reason})
        self._caller.drop()


def _size(message: Message) -> int:
    return len(message.get("text") or message.get("bytes") or "")
