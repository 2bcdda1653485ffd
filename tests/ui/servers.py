"""Small servers on loopback for the page to talk to."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from nano_tts import NanoTTS
from nano_tts.settings import Settings
from nano_tts.ui.launch import Studio


@contextmanager
def serving(handler: Callable[..., BaseHTTPRequestHandler]) -> Iterator[str]:
    """The address of a server that runs `handler` until the block ends."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


class Quiet(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: object) -> None:
        pass

    def read_body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("content-length", 0)))

    def reply(self, status: int, headers: Iterable[tuple[str, str]], chunks: Iterable[bytes]) -> None:
        """Send each chunk as it comes. If `chunks` raises `ConnectionError`, the body is left unfinished."""
        self.send_response(status)
        for name, value in (*headers, ("transfer-encoding", "chunked"), ("connection", "close")):
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            for chunk in chunks:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")


def speech_server(speak: Callable[[dict[str, Any]], Iterable[bytes]], **headers: str) -> type[Quiet]:
    """Another make of server: `speak` answers each request, and there is no voice list or any other route."""

    class Handler(Quiet):
        def do_GET(self) -> None:
            self.send_error(404)

        def do_POST(self) -> None:
            named = [(name.replace("_", "-"), value) for name, value in headers.items()]
            self.reply(
                200, [("content-type", "audio/pcm;rate=48000;channels=2"), *named], speak(json.loads(self.read_body()))
            )

    return Handler


def forwarding_proxy(target: str, prefix: str = "", *, announced: bool = True) -> type[Quiet]:
    """Serves `target` under `prefix`, and nothing else. Unless `announced`, it adds no X-Forwarded headers."""

    class Handler(Quiet):
        def forward(self) -> None:
            if not self.path.startswith(f"{prefix}/"):
                self.send_error(404)
                return
            headers = {name.lower(): value for name, value in self.headers.items()}
            host = headers.pop("host")
            if announced:
                headers |= {"x-forwarded-host": host, "x-forwarded-proto": "http", "x-forwarded-for": "127.0.0.1"}
            with closing(HTTPConnection(urlsplit(target).netloc)) as connection:
                connection.request(self.command, self.path.removeprefix(prefix), self.read_body(), headers)
                response = connection.getresponse()
                framing = ("content-length", "transfer-encoding", "connection", "date", "server")
                passed = [(name, value) for name, value in response.getheaders() if name.lower() not in framing]
                self.reply(response.status, passed, iter(response.read1, b""))

        do_GET = do_POST = do_PATCH = do_DELETE = forward

    return Handler


@contextmanager
def studio(tts: NanoTTS, **settings: Any) -> Iterator[Studio]:
    with Studio(tts, Settings(api_base=tts.config.api_base, **{"port": 0} | settings)) as running:
        yield running


def port_of(server: Studio) -> int | None:
    return urlsplit(server.url).port


@contextmanager
def relaying_studio(upstream: type[Quiet]) -> Iterator[Studio]:
    with serving(upstream) as url, NanoTTS(api_base=url) as tts, studio(tts) as running:
        tts.warmup()
        yield running
