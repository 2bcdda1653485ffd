"""The whole API as one router, for the page's app to carry, and as an app of its own."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.exceptions import HTTPException

from nano_tts.errors import NanoTTSError
from nano_tts.server import batch, openapi, speech, status, voices, websocket
from nano_tts.server.cors import AllowOrigins
from nano_tts.server.gateway import Gateway
from nano_tts.server.routing import ApiRoute, misdirected
from nano_tts.settings import Settings
from nano_tts.tts import NanoTTS

log = logging.getLogger(__name__)


class Service:
    """Every API route over one `NanoTTS`, which the caller warms up and closes.

    Give Gradio `app_kwargs={"routes": service.router.routes, "lifespan": service.lifespan}`.
    """

    def __init__(self, tts: NanoTTS, settings: Settings) -> None:
        self.gateway = Gateway(tts, settings)
        self.access = self.gateway.access
        self.router = APIRouter(route_class=ApiRoute)
        for module in (speech, batch, websocket, voices, status):
            module.add_routes(self.router, self.gateway)
        openapi.add_routes(self.router)

    @asynccontextmanager
    async def lifespan(self, app: FastAPI) -> AsyncIterator[None]:
        """Applies `--cors-origin`, and closes the service when the app stops. The routes work without it."""
        # Gradio answers preflights before any route sees them, and only now can we get outside its middleware.
        if (origins := self.gateway.settings.cors_origin) and app.middleware_stack:
            app.middleware_stack = AllowOrigins(app.middleware_stack, origins)
        # It grows as needed. In the default pool of six, a few clips being decoded would hold up every encoder.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(64, thread_name_prefix="nano-tts-pool"))
        try:
            yield
        finally:
            self.close()

    def close(self) -> None:
        """Cancel every stream and WebSocket, and refuse new ones. It does not block, and any thread may call it."""
        self.gateway.supervisor.close()


def create_app(tts: NanoTTS, settings: Settings) -> FastAPI:
    """The API with no page. It warms `tts` up as it starts, and `app.state.service` is its `Service`."""
    service = Service(tts, settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=_warm_up, args=(tts,), name="nano-tts-warmup", daemon=True).start()
        async with service.lifespan(app):
            yield

    app = FastAPI(routes=service.router.routes, lifespan=lifespan, openapi_url=None)
    app.add_exception_handler(HTTPException, _no_such_route)
    app.state.service = service
    return app


def _warm_up(tts: NanoTTS) -> None:
    try:
        tts.warmup()
    except NanoTTSError as error:
        log.error("%s", error.message)
    tts.host.await_moss()


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = misdirected(error.status_code)
    response.headers.update(error.headers or {})
    return response
