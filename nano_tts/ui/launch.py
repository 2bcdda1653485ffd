"""Serve the page and the API on one port until told to stop."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Self

from gradio import http_server
from gradio.exceptions import ServerFailedToStartError
from gradio.routes import App
from gradio.tunneling import CURRENT_TUNNELS
from starlette.middleware import Middleware
from uvicorn import Config

from nano_tts.engines import EngineLoader
from nano_tts.errors import NanoTTSError
from nano_tts.hub import Unreachable
from nano_tts.paths import bundled
from nano_tts.server import Api, Meter, api_routes, collect_garbage_promptly, fit_uvicorn, free_port, log_to_stderr
from nano_tts.settings import Settings
from nano_tts.tts import NanoTTS
from nano_tts.ui import logout
from nano_tts.ui.endpoints import Endpoints
from nano_tts.ui.gate import Gate
from nano_tts.ui.page import build_page, build_theme
from nano_tts.ui.routes import studio_router
from nano_tts.ui.zerogpu import zero_gpu_middleware

log = logging.getLogger("nano_tts")


class _PatientServer(http_server.Server):
    """Gradio gives Uvicorn 5 s, which a first start on a slow machine can take, and then blames the port."""

    def __init__(self, api: Api, config: Config, **options: Any) -> None:
        fit_uvicorn(config, api)
        super().__init__(config, **options)

    def run_in_thread(self) -> None:
        with suppress(ServerFailedToStartError):
            super().run_in_thread()  # type: ignore[no-untyped-call]
        while not self.started:
            self.thread.join(0.01)
            if not self.thread.is_alive():
                raise NanoTTSError("The server could not start. The lines above have the cause.")


class Studio:
    """The page and the API, listening for as long as a `with` block lasts. It neither loads nor closes `tts`."""

    def __init__(self, tts: NanoTTS, settings: Settings) -> None:
        self._settings = settings
        self._api = Api(tts, settings)
        self._page = build_page()
        self._endpoints = Endpoints(self._page, self._api)
        self._routes = [
            *api_routes(self._api),
            *studio_router(self._api).routes,
            *self._endpoints.routes,
            *logout.router.routes,
        ]
        self._middleware = [
            Middleware(Meter, self._api),
            Middleware(Gate, self._routes),
            *zero_gpu_middleware(self._page),
        ]

    @property
    def url(self) -> str:
        return str(self._page.local_url)

    @property
    def owner_url(self) -> str:
        """The local link. Where strangers can reach the server, it carries the token that marks its owner."""
        return f"{self.url}#token={self._api.owner_token}" if self._settings.public else self.url

    @property
    def public_url(self) -> str | None:
        return self._page.share_url

    def __enter__(self) -> Self:
        settings = self._settings
        host = settings.host.strip("[]")
        try:
            http_server.Server = partial(_PatientServer, self._api)  # type: ignore[misc, assignment]
            self._page.launch(
                server_name=f"[{host}]" if ":" in host else host,
                server_port=free_port(host, settings.port),
                share=settings.share,
                root_path=(settings.root_path or "").rstrip("/"),
                auth=self._api.is_login if settings.auth else None,
                auth_message="<strong>Nano TTS</strong> needs the username and password that its owner gave you.",
                app_kwargs={
                    "routes": self._routes,
                    "middleware": self._middleware,
                    "lifespan": self._lifespan,
                },
                theme=build_theme(),
                favicon_path=bundled("static") / "page" / "icon.svg",
                footer_links=["api"],
                max_file_size=settings.max_clip_bytes,
                ssr_mode=False,
                pwa=False,
                mcp_server=False,  # `Endpoints` serves MCP itself.
                run_history=False,
                inline=False,
                quiet=True,
                prevent_thread_lock=True,
                _frontend=False,  # Else Gradio gives up if its own first request for the page takes 3 s.
            )
        except BaseException:
            self.__exit__()
            raise
        # The tunnel stays. But a page that knows of it would load Gradio's scripts from Gradio's servers.
        self._page.share = False
        self._page.config["mcp_server"] = settings.mcp  # For the footer's link.
        return self

    def __exit__(self, *_: object) -> None:
        self._api.close()
        for tunnel in CURRENT_TUNNELS:
            tunnel.kill()  # type: ignore[no-untyped-call]
        if self._page.is_running:
            self._page.server.config.timeout_graceful_shutdown = 1  # Else it waits for any client that has stalled.
            self._page.close(verbose=False)
        self._api.temp_folder.close()

    @asynccontextmanager
    async def _lifespan(self, app: App) -> AsyncIterator[None]:
        """Runs once Gradio has made its app, and before any request."""
        # It reads only cookies, which a WebSocket has too.
        self._api.accept_logins(app.get_current_user)  # type: ignore[arg-type]
        async with self._endpoints.lifespan(), self._api.lifespan(app):
            yield


def serve(settings: Settings, loader: EngineLoader | None = None) -> None:
    """Listen at once, load the model behind the page, and block until SIGINT or SIGTERM."""
    log_to_stderr()
    # Gradio calls itself as it starts, which must not go through a proxy.
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if exempt != "*":
        os.environ["no_proxy"] = ",".join(filter(None, (exempt, "localhost", settings.host.strip("[]"))))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)

    loading: Future[None] = Future()
    try:
        with suppress(KeyboardInterrupt), settings.make_tts(loader) as tts, Studio(tts, settings) as studio:
            _announce(studio, settings)
            threading.Thread(target=_load, args=(tts, settings, loading), name="nano-tts-load", daemon=True).start()
            # Short waits, since Windows delivers Ctrl+C only between them.
            while not wait([loading], 0.2).done:
                pass
            loading.result()
            while True:
                time.sleep(0.2)
    except NanoTTSError as error:
        sys.exit(f"error: {error}")
    if loading.running():
        # A download or a compiler cannot be interrupted, and Python would wait for it or crash beneath it.
        os._exit(0)


def _load(tts: NanoTTS, settings: Settings, outcome: Future[None]) -> None:
    outcome.set_running_or_notify_cancel()
    try:
        tts.warmup()
    except Exception as error:
        named = settings.model or settings.codec or settings.engine != "auto"
        if named or not isinstance(error, Unreachable):
            outcome.set_exception(error)
            return
        # The network may come back. The page says what is wrong, and each request tries again.
        log.error("%s", error)
    if info := tts.status.info:
        collect_garbage_promptly()
        log.info("Ready: %s", ", ".join(filter(None, (info.name, info.device, info.precision))))
    outcome.set_result(None)
    tts.host.await_moss()


def _announce(studio: Studio, settings: Settings) -> None:
    lines = [f"Nano TTS is at {studio.owner_url}"]
    if settings.public:
        lines.append("Keep that link to yourself: its token opens your saved voices.")
    if studio.public_url and (settings.auth or settings.api_key):
        lines.append(f"{studio.public_url} is public, and asks for your {'login' if settings.auth else 'API key'}.")
    elif studio.public_url:
        lines.append(f"{studio.public_url} is public: anyone with it can use this machine to speak.")
        lines.append("To ask for a login, add --auth USER:PASSWORD.")
    elif settings.share:
        lines.append("The public link could not be made. The local page still runs.")
    if settings.mcp:
        lines.append(f"MCP clients connect to {(studio.public_url or studio.url).rstrip('/')}/gradio_api/mcp/")
    print(*lines, sep="\n", flush=True)
