"""`--cors-origin`: the headers that let a browser show our replies to another site's page."""

import re

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

_API_PATH = re.compile(r"/v1/|/gradio_api/|/(health|config)$")
_EXPOSED = (
    "retry-after",
    "x-audio-channels",
    "x-audio-duration-seconds",
    "x-audio-sample-rate",
    "x-audio-truncated",
    "x-request-id",
    "x-seed",
)


class AllowOrigins:
    """Answers the listed origins, on the API's paths only. `Access` is what refuses the others."""

    def __init__(self, app: ASGIApp, origins: tuple[str, ...]) -> None:
        self._app = app
        self._cors = CORSMiddleware(
            app, allow_origins=origins, allow_methods=["*"], allow_headers=["*"], expose_headers=_EXPOSED
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_api = scope["type"] == "http" and _API_PATH.search(scope["path"])
        is_listed = is_api and self._cors.is_allowed_origin(Headers(scope=scope).get("origin", ""))
        await (self._cors if is_listed else self._app)(scope, receive, send)
