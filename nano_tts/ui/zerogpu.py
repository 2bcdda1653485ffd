"""Lets ZeroGPU serve our own routes as it does Gradio's event handlers."""

from importlib import import_module
from types import SimpleNamespace

import gradio
from gradio.context import LocalContext
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from nano_tts.engines import on_zero_gpu
from nano_tts.server import free_port


def zero_gpu_middleware(page: gradio.Blocks) -> list[Middleware]:
    """On ZeroGPU, this also reports our `@spaces.GPU` function. A Space that reports none is stopped."""
    if not on_zero_gpu():
        return []
    import_module("nano_tts.engines.zerogpu")
    # `spaces` reports when any Gradio app is first launched, and ours never is.
    with gradio.Blocks(analytics_enabled=False) as empty:
        pass
    empty.launch(
        server_name="127.0.0.1",
        server_port=free_port("127.0.0.1", 0),
        share=False,
        ssr_mode=False,
        mcp_server=False,
        quiet=True,
        prevent_thread_lock=True,
    )
    empty.close(verbose=False)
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
            self._page.server = SimpleNamespace(config=SimpleNamespace(port=scope["server"][1]))  # type: ignore[assignment]
            LocalContext.blocks.set(self._page)
        await self._app(scope, receive, send)
