"""Lets ZeroGPU serve our own routes as it does Gradio's event handlers."""

from importlib import import_module

import gradio
from gradio.context import LocalContext
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from nano_tts.engines import on_zero_gpu


def zero_gpu_middleware(page: gradio.Blocks) -> list[Middleware]:
    """Call it before `page.launch`: ZeroGPU stops a Space that has no `@spaces.GPU` function by then."""
    if not on_zero_gpu():
        return []
    import_module("nano_tts.engines.zerogpu")
    return [Middleware(_GradioContext, page)]


class _GradioContext:
    def __init__(self, app: ASGIApp, page: gradio.Blocks) -> None:
        self._app = app
        self._page = page

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            # `spaces` reads only its headers, which a WebSocket has too, for the token that names the visitor's quota.
            LocalContext.request.set(gradio.Request(HTTPConnection(scope)))  # type: ignore[arg-type]
            # From the page it learns our port, so that a forked worker can let go of the visitors' connections.
            LocalContext.blocks.set(self._page)
        await self._app(scope, receive, send)
