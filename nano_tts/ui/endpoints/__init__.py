"""`/speak` and `/voices`, for Gradio's clients and for MCP.

Gradio lists them, but its queue, cache and MCP server never run them. Those name a file by its content, read paths and
fetch URLs that a caller gives, and call back over loopback, where every visitor would pass for the owner. Its queue
also mishandles cancelling: see docs/gradio.md. So the few routes that the clients need are served here.
"""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext

import gradio as gr

from nano_tts.server import Api
from nano_tts.ui.endpoints.functions import Functions
from nano_tts.ui.endpoints.reference import declare, reference_router
from nano_tts.ui.endpoints.routes import GradioRoutes


class Endpoints:
    """Adds the endpoints to `page`. Serve `routes` inside `lifespan()`."""

    def __init__(self, page: gr.Blocks, api: Api) -> None:
        functions = Functions(api)
        self.lifespan: Callable[[], AbstractAsyncContextManager[None]] = nullcontext
        self.routes = [*reference_router(page, functions).routes, *GradioRoutes(functions, declare(page)).router.routes]
        if api.settings.mcp:
            from nano_tts.ui.endpoints.tools import McpTools

            tools = McpTools(functions)
            self.routes += tools.router.routes
            self.lifespan = tools.lifespan
