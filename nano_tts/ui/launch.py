"""Serve the page and the API on one port until told to stop."""

import logging
import os
import secrets
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, asynccontextmanager, suppress
from socket import socket
from typing import Self

import uvicorn
from gradio import networking
from gradio.tunneling import CURRENT_TUNNELS

from nano_tts.engines import EngineLoader
from nano_tts.errors import NanoTTSError
from nano_tts.hub import Unreachable
from nano_tts.server import Api, WyomingServer, collect_garbage_promptly, fit_uvicorn, listen, log_to_stderr
from nano_tts.settings import Settings
from nano_tts.tts import NanoTTS
from nano_tts.ui.app import studio_app

log = logging.getLogger("nano_tts")

_EXIT_SECONDS = 5


class Studio:
    """The page and the API, listening for as long as a `with` block lasts. It neither loads nor closes `tts`.

    Attributes:
        url: The local link.
        public_url: With `share`, the tunnel's link, if it could be made.
    """

    url: str
    public_url: str | None = None

    def __init__(self, tts: NanoTTS, settings: Settings) -> None:
        self._settings = settings
        self._api = Api(tts, settings)
        self.wyoming = WyomingServer(self._api)
        self.app = studio_app(self._api)
        self.app.root_path = (settings.root_path or "").rstrip("/")  # For a proxy that passes its subpath on.
        self.app.router.lifespan_context = self._lifespan

    @property
    def owner_url(self) -> str:
        """The local link. Where strangers can reach the server, it carries the token that marks its owner."""
        return f"{self.url}#token={self._api.access.owner_token}" if self._settings.public else self.url

    def __enter__(self) -> Self:
        host = self._settings.host.strip("[]")
        with ExitStack() as stack:
            listener = stack.enter_context(listen(host, self._settings.port))
            port = listener.getsockname()[1]
            self.url = f"http://{'localhost' if host == '0.0.0.0' else f'[{host}]' if ':' in host else host}:{port}/"
            self._start(listener, stack)
            if self._settings.share:
                self.public_url = _open_tunnel(host, port, stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        async with self._api.lifespan(), self.wyoming.serving():
            yield

    def _start(self, listener: socket, stack: ExitStack) -> None:
        # Left to itself, Uvicorn would take uvloop where Ray has brought it, and wait for stalled clients at shutdown.
        config = uvicorn.Config(self.app, loop="asyncio", log_level="warning", timeout_graceful_shutdown=1)
        fit_uvicorn(config, self._api)
        server = uvicorn.Server(config)

        def stop() -> None:
            self._api.close()
            server.should_exit = True
            thread.join(_EXIT_SECONDS)
            self._api.temp_folder.close()

        thread = threading.Thread(target=server.run, args=([listener],), name="nano-tts-server", daemon=True)
        thread.start()
        stack.callback(stop)
        while not server.started:
            thread.join(0.01)
            if not thread.is_alive():
                raise NanoTTSError("The server could not start. The lines above have the cause.")


def _open_tunnel(host: str, port: int, stack: ExitStack) -> str | None:
    try:
        address = networking.setup_tunnel(
            local_host=host,
            local_port=port,
            share_token=secrets.token_urlsafe(32),
            share_server_address=None,
            share_server_tls_certificate=None,
        )
    except Exception as error:  # Gradio's errors here have no common base.
        log.warning("Gradio's tunnel failed: %s", error)
        return None
    finally:
        for tunnel in CURRENT_TUNNELS:
            stack.callback(tunnel.kill)
    return f"https://{address.partition('://')[2]}"


def serve(settings: Settings, loader: EngineLoader | None = None) -> None:
    """Listen at once, load the model behind the page, and block until SIGINT or SIGTERM."""
    log_to_stderr()
    # An `--api-base` on this machine must not be reached through a proxy.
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
    print(*lines, *studio.wyoming.launch_lines, sep="\n", flush=True)
