"""Stands in front of Gradio's own routes: it closes all that the page does not need, and fits the page's head."""

import re
from collections.abc import Sequence

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.routing import BaseRoute, Match, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from nano_tts.errors import Overloaded
from nano_tts.server import TooLarge, bounded, error_response, misdirected
from nano_tts.ui.page import fragment

# Its uploads, files, queue and URL proxy are left out, and whatever a later Gradio adds. See `endpoints` for ours.
_GRADIO_PATHS = (
    "/assets/{path:path}",
    "/static/{path:path}",
    "/svelte/{path:path}",
    "/favicon.ico",
    "/robots.txt",
    "/theme.css",
    "/gradio_api/app_id",
)
_MAX_LOGIN_BYTES = 2**14
# Gradio's link previews name its own servers, and its manifest's address ignores any subpath.
_UNWANTED_TAGS = re.compile(rb'<meta\s+(?:property="og|name="twitter):[^>]*>|<link rel="manifest"[^>]*>')
# The script that fits the page to a Space's frame has a copy of the address that head.html corrects.
_COPIED_ROOT = re.compile(rb'(?<=const root = )"[^"]*"')


class Gate:
    """ASGI middleware. `routes` are ours, which check their own credentials."""

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self._app = app
        self._page = Route("/", app, methods=["GET"])
        self._login = Route("/login", app, methods=["POST"])
        self._open = [*routes, self._page, self._login, *(Route(path, app) for path in _GRADIO_PATHS)]
        self._head = b"<head>" + fragment("head").encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif not self._match(scope, Match.FULL):
            status = 405 if self._match(scope, Match.PARTIAL) else 404
            await (misdirected(status) if scope["type"] == "http" else WebSocketClose())(scope, receive, send)
        elif scope.get("method") == "GET" and self._page.matches(scope)[0] is Match.FULL:
            await self._send_page(scope, receive, send)
        elif self._login.matches(scope)[0] is Match.FULL:
            await self._log_in(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _match(self, scope: Scope, match: Match) -> bool:
        return any(route.matches(scope)[0] is match for route in self._open)

    async def _log_in(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Gradio would read a form of any size, from anyone."""
        try:
            request = bounded(Request(scope, receive), _MAX_LOGIN_BYTES)
        except Overloaded as error:
            await error_response(429, error.message)(scope, receive, send)
        except TooLarge:
            await error_response(413, "The form is too large. Send only username and password.")(scope, receive, send)
        else:
            await self._app(scope, request.receive, send)

    async def _send_page(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Gradio's own `head` option is applied by its script, too late to set the address that the script uses."""
        messages: list[Message] = []

        async def keep(message: Message) -> None:
            messages.append(message)

        # The query is for the page's script. Given `deep_link`, Gradio would look on the disk for a saved state.
        await self._app({**scope, "query_string": b""}, receive, keep)
        start = next(message for message in messages if message["type"] == "http.response.start")
        body = b"".join(message.get("body", b"") for message in messages)
        body = _UNWANTED_TAGS.sub(b"", body).replace(b"<head>", self._head, 1)
        body = _COPIED_ROOT.sub(b"window.gradio_config.root", body)
        MutableHeaders(scope=start)["content-length"] = str(len(body))
        await send(start)
        await send({"type": "http.response.body", "body": body})
