"""The page and the API as one ASGI app, which `python app.py` serves and `mount_studio` puts under someone else's."""

import atexit
import inspect
import secrets
from typing import Any, cast

import gradio as gr
from fastapi import FastAPI, Request
from fastapi.responses import RedirectResponse
from gradio.routes import App
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Match, Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from nano_tts.errors import InvalidRequest
from nano_tts.paths import bundled
from nano_tts.server import AllowOrigins, Api, Meter, api_routes, warm_up_in_background
from nano_tts.settings import Settings
from nano_tts.tts import NanoTTS
from nano_tts.ui import logout
from nano_tts.ui.endpoints import declare_endpoints, endpoint_routes
from nano_tts.ui.gate import Gate
from nano_tts.ui.page import build_page, build_theme
from nano_tts.ui.routes import studio_router
from nano_tts.ui.zerogpu import zero_gpu_middleware

_LAUNCHER_SETTINGS = ("port", "share", "wyoming", "wyoming_voice")
_ENGINE_SETTINGS = (*inspect.signature(NanoTTS).parameters, "no_cuda_graphs")


def studio_app(api: Api) -> FastAPI:
    """It needs no lifespan: the page uses neither Gradio's queue nor its sessions, so those are never started."""
    page, holder, settings = build_page(declare_endpoints), FastAPI(), api.settings
    routes = [*api_routes(api), *studio_router(api).routes, *endpoint_routes(page, api), *logout.router.routes]
    middleware = [Middleware(Meter, api), Middleware(Gate, routes), *zero_gpu_middleware(page)]
    gr.mount_gradio_app(
        holder,  # It changes the lifespan of the app that it is given.
        page,
        "/",
        auth=api.access.is_login if settings.auth else None,
        auth_message="<strong>Nano TTS</strong> needs the username and password that its owner gave you.",
        app_kwargs={"routes": routes, "middleware": middleware},
        theme=build_theme(),
        favicon_path=str(bundled("static") / "page" / "icon.svg"),
        footer_links=["api"],
        max_file_size=settings.max_clip_bytes,
        ssr_mode=False,
        pwa=False,
        mcp_server=False,  # `endpoint_routes` serves MCP itself.
        run_history=False,
    )
    page.config["mcp_server"] = settings.mcp  # For the footer's link.
    app = cast(App, cast(Mount, holder.routes[-1]).app)
    app.add_middleware(AllowOrigins, settings.cors_origin)  # Outside Gradio's own, which answers every preflight.
    # It reads only cookies, which a WebSocket has too.
    api.access.accept_logins(app.get_current_user)  # type: ignore[arg-type]
    return app


def mount_studio(app: Starlette, path: str, *, tts: NanoTTS | None = None, **settings: Any) -> None:
    """Serve the page and the API under `path`, and begin to load the model. Nothing else of `app` is changed.

    Args:
        tts: The engine, which stays yours to close. By default, one is made from `settings`.
        settings: The server's flags by their Python names, such as `api_key` or `max_characters`. `host` is the
            address that `app` listens on. Unless it is given as loopback, a caller with no key or login is a visitor.
    """
    if not path.startswith("/"):
        raise InvalidRequest(f"path should begin with a slash, as in /tts, not {path!r}.", param="path")
    for name in settings:
        if name in _LAUNCHER_SETTINGS:
            raise InvalidRequest(f"{name} is for `nano-tts serve`. A mounted studio opens no port.", param=name)
        if tts and name in _ENGINE_SETTINGS:
            raise InvalidRequest(f"{name} is the engine's. Give it to NanoTTS, or leave out tts.", param=name)
    defaults: dict[str, Any] = {"host": "0.0.0.0"} | ({"api_base": tts.config.api_base} if tts else {})
    try:
        checked = Settings(**defaults | settings)
    except ValidationError as error:
        name, fault = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"].removeprefix("Value error, ")
        fault = fault if name in Settings.model_fields else "there is no such setting"
        raise InvalidRequest(f"{name}: {fault}. `nano-tts serve --help` lists the settings.", param=name) from None
    api = Api(tts or checked.make_tts(), checked)
    _mount(app, path.rstrip("/"), studio_app(api))
    atexit.register(api.temp_folder.close)
    warm_up_in_background(api.tts)


def _mount(app: Starlette, path: str, studio: ASGIApp) -> None:
    """`app.mount` would lose to an earlier catch-all route, and at the root it would hide every later route."""
    if not path:
        app.router.default = studio
        return

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        # `FastAPI(root_path=…)` leaves its prefix out of the path, and then nothing in a mounted app would match.
        prefix = "" if scope["path"].startswith(scope["root_path"]) else scope["app_root_path"]
        await studio({**scope, "path": prefix + scope["path"]}, receive, send)

    async def add_slash(request: Request) -> RedirectResponse:
        return RedirectResponse(f"{path.rpartition('/')[2]}/?{request.url.query}".removesuffix("?"))

    unknown = {"type": "http", "method": "GET", "path": f"{path}/{secrets.token_hex()}/a/b/c/d", "headers": []}
    routes = app.router.routes
    at = next((at for at, route in enumerate(routes) if route.matches({**unknown})[0] is not Match.NONE), len(routes))
    routes[at:at] = Route(path, add_slash), Mount(path, serve)
