"""`/speak` and `/voices`, for Gradio's clients and for MCP.

Gradio lists them, but its queue, cache and MCP server never run them. Those name a file by its content, read paths and
fetch URLs that a caller gives, and call back over loopback, where every visitor would pass for the owner. Its queue
also mishandles cancelling: see docs/gradio.md. So the few routes that the clients need are served here.
"""

import gradio as gr
from starlette.routing import BaseRoute

from nano_tts.server import Api
from nano_tts.ui.endpoints.functions import ARGUMENTS, Functions
from nano_tts.ui.endpoints.reference import declare_endpoints, reference_router
from nano_tts.ui.endpoints.routes import GradioRoutes

__all__ = ["declare_endpoints", "endpoint_routes"]


def endpoint_routes(page: gr.Blocks, api: Api) -> list[BaseRoute]:
    """`page` was built with `declare_endpoints`."""
    functions = Functions(api)
    names = {each["id"]: each["api_name"] for each in page.config["dependencies"] if each["api_name"] in ARGUMENTS}
    routes = [*reference_router(page, functions).routes, *GradioRoutes(functions, names).router.routes]
    if api.settings.mcp:
        from nano_tts.ui.endpoints.tools import McpTools

        routes += McpTools(functions).router.routes
    return routes
