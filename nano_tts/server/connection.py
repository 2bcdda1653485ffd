"""What ASGI cannot see of a connection: its time between requests, its buffers, and a WebSocket's half-sent message."""

import asyncio
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

from starlette.types import Scope
from uvicorn import Config
from uvicorn.protocols.http.h11_impl import H11Protocol

from nano_tts.server.account import Account, Hold
from nano_tts.server.api import Api

_STATE_KEY = "nano_tts.connection"
_UNSENT_BYTES = 2**14
_TCP_NOTSENT_LOWAT = 0x201 if sys.platform == "darwin" else 25  # Some builds of Python, such as conda's, lack it.
# Longer than clients and proxies keep theirs. Uvicorn's 5 s is httpx's too, whose next request would cross the closing.
_KEEP_ALIVE_SECONDS = 75
_TURNS_TO_BEGIN_A_REQUEST = 4  # Of the event loop, for a request that came with its connection. It takes three.
_FAREWELL_BYTES = 2**16  # What a client may still send on a WebSocket that we have closed.


def fit_uvicorn(config: Config, api: Api) -> None:
    """Give each socket a `Connection`. It is for a server that has yet to listen, and serves all behind the `Meter`."""
    protocol: Any = partial(Connection, api.account, api.settings.stall_timeout)
    config.http = config.http_protocol_class = protocol
    config.timeout_keep_alive = max(config.timeout_keep_alive, _KEEP_ALIVE_SECONDS)
    config.ws_max_size = max(config.ws_max_size, api.settings.max_body_bytes)
    # Sound gains little by it, and a few bytes of a caller's would unpack to megabytes that nobody had counted.
    config.ws_per_message_deflate = False
    _allow_open_files(8 * api.account.limits["connections"])


def keep_buffer_small(connection: socket.socket) -> None:
    """So that a client who reads nothing soon holds the sender up. What is on its way is not limited, nor is speed."""
    if sys.platform != "win32":  # Windows fits the buffer to the link by itself.
        with suppress(OSError):  # It may be a Unix socket.
            connection.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, _UNSENT_BYTES)


def connection_of(scope: Scope) -> "Connection | None":
    """None unless the server was given to `fit_uvicorn`."""
    return cast(Connection | None, scope.get("state", {}).get(_STATE_KEY))


class Connection(asyncio.Protocol):
    """Stands between a socket and Uvicorn's protocol. With no request under way it is idle, whatever it sends.

    An idle one counts as its last request's caller's, and a new one as a visitor's. It ends after the stall timeout,
    and sooner if a newer one needs its place.
    """

    def __init__(self, account: Account, stall_seconds: float, *, app_state: dict[str, Any], **uvicorn: Any) -> None:
        self.spare_at = 0.0
        self._account, self._stall_seconds = account, stall_seconds
        # Of Uvicorn's parsers, this one bounds a request's head, and the requests that are sent ahead of their turn.
        self._protocol: asyncio.Protocol = H11Protocol(app_state={**app_state, _STATE_KEY: self}, **uvicorn)
        self._accepts: Callable[[int], bool] | None = None
        self._farewell_bytes = 0
        self._requests = 0
        self._idle: tuple[Hold, asyncio.TimerHandle] | None = None

    def begin_request(self, accepts: Callable[[int], bool] | None) -> None:
        """A WebSocket's `accepts` is asked about each lot of bytes, before they are gathered into a message."""
        self._follow_upgrade()
        self._requests, self._accepts = self._requests + 1, accepts
        self._end_idling()

    def end_request(self, *, is_owner: bool) -> None:
        self._requests, self._accepts = self._requests - 1, self._accepts and self._accepts_farewell
        if not self._requests and self._is_open:
            self._begin_idling(is_owner=is_owner)

    def drop(self) -> None:
        self._end_idling()
        if self._is_open:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(_UNSENT_BYTES)
        keep_buffer_small(transport.get_extra_info("socket"))
        self._protocol.connection_made(transport)
        self._begin_idling_after(_TURNS_TO_BEGIN_A_REQUEST)

    def connection_lost(self, error: Exception | None) -> None:
        self._end_idling()
        # Uvicorn's protocol refers to this one, and a cycle would keep its buffers until the next collection.
        protocol, self._protocol, self._accepts = self._protocol, asyncio.Protocol(), None
        protocol.connection_lost(error)

    def data_received(self, data: bytes) -> None:
        if not self._accepts or self._accepts(len(data)):
            self._protocol.data_received(data)
            self._follow_upgrade()

    def eof_received(self) -> bool | None:
        return self._protocol.eof_received()

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()

    @property
    def _is_open(self) -> bool:
        """One that is closing may still wait for its client to read the end of a reply."""
        return not self._transport.is_closing() or bool(self._transport.get_write_buffer_size())

    def _follow_upgrade(self) -> None:
        """For a WebSocket, Uvicorn puts another protocol in our place."""
        if (protocol := self._transport.get_protocol()) not in (self, None):
            self._protocol = cast(asyncio.Protocol, protocol)
            self._transport.set_protocol(self)

    def _accepts_farewell(self, size_bytes: int) -> bool:
        self._farewell_bytes += size_bytes
        return self._farewell_bytes <= _FAREWELL_BYTES

    def _begin_idling_after(self, turns: int) -> None:
        """The loop accepts a burst all at once, and its last would push out a first whose request is still unread."""
        if turns:
            asyncio.get_running_loop().call_soon(self._begin_idling_after, turns - 1)
        elif not (self._requests or self._idle) and self._is_open:
            self._begin_idling(is_owner=False)

    def _begin_idling(self, *, is_owner: bool) -> None:
        self.spare_at = time.monotonic()
        hold = self._account.hold("idle_connections", 1, owner=is_owner, holder=self)
        self._idle = hold, asyncio.get_running_loop().call_later(self._stall_seconds, self.drop)

    def _end_idling(self) -> None:
        if self._idle:
            (hold, timer), self._idle = self._idle, None
            hold.release()
            timer.cancel()


def _allow_open_files(count: int) -> None:
    """A shell's usual 256 or 1,024 would run out before the account does, and for the owner too."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
