"""The API's routes, for the page's app to carry, and as an app of their own."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import BaseRoute
from starlette.types import Receive, Scope, Send
from uvicorn.lifespan.on import LifespanOn

from nano_tts.server import batch, openapi, realtime, speech, status, voices, websocket
from nano_tts.server.api import Api
from nano_tts.server.connection import fit_uvicorn
from nano_tts.server.cors import AllowOrigins
from nano_tts.server.hosting import warm_up_in_background
from nano_tts.server.meter import Meter
from nano_tts.server.routing import ApiRoute, misdirected
from nano_tts.server.wyoming import WyomingServer
from nano_tts.settings import Settings
from nano_tts.tts import NanoTTS


def api_routes(api: Api) -> list[BaseRoute]:
    """Serve them behind `Middleware(Meter, api)`."""
    router = APIRouter(route_class=ApiRoute)
    for module in (speech, batch, websocket, realtime, voices, status):
        module.add_routes(router, api)
    openapi.add_routes(router)
    return router.routes


class _App(FastAPI):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Uvicorn begins an app's lifespan before it listens. So whoever runs this one has nothing to set.
        if isinstance(lifespan := getattr(receive, "__self__", None), LifespanOn):
            fit_uvicorn(lifespan.config, self.state.api)
        await super().__call__(scope, receive, send)


def create_app(tts: NanoTTS, settings: Settings) -> FastAPI:
    """The API with no page. It warms `tts` up as it starts, and `app.state` has its `api` and `wyoming`."""
    api = Api(tts, settings)
    wyoming = WyomingServer(api)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        warm_up_in_background(tts)
        async with api.lifespan(), wyoming.serving():
            yield

    middleware = [Middleware(AllowOrigins, settings.cors_origin), Middleware(Meter, api)]
    app = _App(routes=api_routes(api), middleware=middleware, lifespan=lifespan, openapi_url=None)
    app.add_exception_handler(HTTPException, _no_such_route)
    app.state.api, app.state.wyoming = api, wyoming
    return app


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = misdirected(error.status_code)
    response.headers.update(error.headers or {})
    return response
