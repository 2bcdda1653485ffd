"""The flags of `python app.py` and `nano-tts serve`. Each is declared once, with its check and its help."""

import argparse
import ipaddress
import math
import os
import re
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from typing import Any, Self

from nano_tts.engines import ENGINES, PRECISIONS
from nano_tts.errors import InvalidRequest
from nano_tts.text import read_pronunciations
from nano_tts.tts import NanoTTS


@dataclass(frozen=True)
class _Kind:
    """A kind of value. `read` takes it as typed or as already read, and raises `ValueError` if it is not `expected`."""

    metavar: str
    expected: str
    read: Callable[[Any], object]


def _text(metavar: str, expected: str = "some text", pattern: str = r".+") -> _Kind:
    def read(value: Any) -> str:
        if not re.fullmatch(pattern, text := str(value)):
            raise ValueError
        return text

    return _Kind(metavar, expected, read)


def _choice(choices: tuple[str, ...]) -> _Kind:
    return _text("{" + ",".join(choices) + "}", f"one of {', '.join(choices)}", "|".join(choices))


def _number(metavar: str, expected: str, convert: Callable[[str], float], least: float, most: float = 1e9) -> _Kind:
    def read(value: Any) -> float:
        if not least <= (number := convert(str(value))) <= most:
            raise ValueError
        return number

    return _Kind(metavar, expected, read)


def _read_switch(value: Any) -> bool:
    return ("0", "false", "no", "off", "1", "true", "yes", "on").index(str(value).lower()) >= 4


def _read_origins(value: Any) -> tuple[str, ...]:
    listed = (value if isinstance(value, str) else ",".join(value)).lower().split(",")
    origins = tuple(origin.strip().rstrip("/") for origin in listed if origin.strip())
    if not all(re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/\s*@?#]+", origin) for origin in origins):
        raise ValueError
    return origins


_SWITCH = _Kind("", "true or false", _read_switch)
_ORIGINS = _Kind("ORIGIN", "an origin such as https://example.com, or *", _read_origins)
_COUNT = _number("N", "a whole number, 1 or more", int, 1)
_SECONDS = _number("SECONDS", "a number of seconds above 0", float, 0.001)
_URL = _text("URL", "an address such as http://localhost:8091", r"https?://[^/\s?#]+[^\s?#]*")


def _flag(default: Any, kind: _Kind, help: str, *, engine: bool = False, secret: bool = False) -> Any:
    return field(default=default, repr=not secret, metadata={"kind": kind, "help": help, "engine": engine})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to run a server. The field `max_queue` is the flag `--max-queue` and the variable `NANO_TTS_MAX_QUEUE`."""

    engine: str = _flag("auto", _choice(ENGINES), "auto is MOSS, or Piper if MOSS cannot be downloaded", engine=True)
    model: str | None = _flag(None, _text("ID_OR_DIR"), "the language model's repository or folder", engine=True)
    codec: str | None = _flag(None, _text("ID_OR_DIR"), "the codec's repository or folder", engine=True)
    device: str = _flag("auto", _text("DEVICE"), "cpu, cuda, cuda:1, or auto: CUDA when there is one", engine=True)
    precision: str = _flag("auto", _choice(PRECISIONS), "auto is float32 on a CPU, bfloat16 on a GPU", engine=True)
    threads: int | None = _flag(None, _COUNT, "CPU threads; by default the cores available, up to 8", engine=True)
    max_streams: int | None = _flag(None, _COUNT, "requests served at once: 4 on a CPU, 16 on a GPU", engine=True)
    max_queue: int = _flag(
        32, _number("N", "a whole number, 0 or more", int, 0), "requests that may wait for a turn", engine=True
    )
    no_cuda_graphs: bool = _flag(False, _SWITCH, "run a GPU eagerly", engine=True)
    pronunciations: str | None = _flag(None, _text("FILE"), "a file of lines such as 'SQL -> sequel'", engine=True)
    api_base: str | None = _flag(
        None, _URL, "use another server that speaks /v1/audio/speech, and load no model", engine=True, secret=True
    )

    host: str = _flag("127.0.0.1", _text("HOST", "a host name or an IP address", r"[^\s/]+"), "the address to bind")
    port: int = _flag(7860, _number("PORT", "a port from 0 to 65535", int, 0, 65535), "the port to bind")
    share: bool = _flag(False, _SWITCH, "also serve on a public link, through Gradio's tunnel")
    root_path: str | None = _flag(
        None, _text("PATH", "a path such as /tts", r"(/|https?://)\S*"), "the path at which a reverse proxy serves us"
    )
    api_key: str | None = _flag(
        None, _text("KEY", "printable ASCII with no spaces", r"[!-~]+"), "require this Bearer key", secret=True
    )
    auth: str | None = _flag(
        None, _text("USER:PASSWORD", "user:password", r"[^:]+:.+"), "require this login", secret=True
    )
    cors_origin: tuple[str, ...] = _flag((), _ORIGINS, "let this site's pages use the API; may be repeated")
    max_characters: int = _flag(50_000, _COUNT, "the longest text in one request")
    max_clip_mb: float = _flag(32, _number("MB", "a number above 0", float, 0.001), "the largest reference clip")
    max_sockets: int = _flag(256, _COUNT, "WebSockets that may be open at once")
    openai_defaults: bool = _flag(False, _SWITCH, "give every model name OpenAI's defaults: 24 kHz mono, and mp3")
    public_listing: bool = _flag(False, _SWITCH, "list the models and our own presets without a key")
    config_timeout: float = _flag(10, _SECONDS, "how long a WebSocket may take to send session.config")
    idle_timeout: float = _flag(120, _SECONDS, "how long a WebSocket may stay silent with nothing to speak")
    stall_timeout: float = _flag(300, _SECONDS, "how long a client may leave its audio unread")

    def __post_init__(self) -> None:
        for setting in fields(self):
            if (value := getattr(self, setting.name)) is None:
                continue
            kind = setting.metadata["kind"]
            try:
                object.__setattr__(self, setting.name, kind.read(value))
            except ValueError:
                given = f", not {value!r}" if setting.repr else ""
                message = f"{_option(setting)} ({_variable(setting)}) should be {kind.expected}{given}."
                raise InvalidRequest(message, param=setting.name) from None

    @classmethod
    def from_args(cls, namespace: argparse.Namespace) -> Self:
        """Each setting from its flag, else its variable, else its default. Flags that the parser lacks are left be."""
        values: dict[str, Any] = {}
        for setting in fields(cls):
            if hasattr(namespace, setting.name):
                given = getattr(namespace, setting.name)
                if (value := (os.environ.get(_variable(setting)) or None) if given is None else given) is not None:
                    values[setting.name] = value
        if _on_space():
            values["host"] = os.environ.get("GRADIO_SERVER_NAME") or "0.0.0.0"
            values["port"] = os.environ.get("GRADIO_SERVER_PORT") or values.get("port", 7860)
            values["share"] = False
        return cls(**values)

    @property
    def public(self) -> bool:
        """Whether people on other machines can reach the server."""
        try:
            loopback = ipaddress.ip_address(self.host.strip("[]")).is_loopback
        except ValueError:
            loopback = self.host.lower() == "localhost"
        return self.share or _on_space() or not loopback

    @property
    def max_reply_hours(self) -> float:
        """Room for the longest text in unhurried Chinese."""
        return max(1, self.max_characters / 12_500)

    @property
    def max_clip_bytes(self) -> int:
        return math.ceil(self.max_clip_mb * 2**20)

    @property
    def max_body_bytes(self) -> int:
        """Room for the largest clip in wrapped base64, the longest text in JSON escapes, and the options."""
        return self.max_clip_bytes * 7 // 5 + self.max_characters * 12 + 2**19

    def make_tts(self) -> NanoTTS:
        return NanoTTS(
            engine=self.engine,
            model=self.model,
            codec=self.codec,
            device=self.device,
            precision=self.precision,
            threads=self.threads,
            max_streams=self.max_streams,
            max_queue=self.max_queue,
            cuda_graphs=not self.no_cuda_graphs,
            api_base=self.api_base,
            pronunciations=read_pronunciations(self.pronunciations) if self.pronunciations else None,
        )


def add_engine_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that build a `NanoTTS`."""
    _add_arguments(parser, "engine", engine=True)


def add_server_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the rest of a server's flags. A server needs `add_engine_arguments` too."""
    _add_arguments(parser, "server", engine=False)


def _add_arguments(parser: argparse.ArgumentParser, title: str, *, engine: bool) -> None:
    settings = [setting for setting in fields(Settings) if setting.metadata["engine"] == engine]
    group = parser.add_argument_group(title, f"Each also has a variable, such as {_variable(settings[0])}.")
    for setting in settings:
        kind, help = setting.metadata["kind"], setting.metadata["help"]
        help += f" (default: {setting.default})" if setting.default else ""
        if kind is _SWITCH:
            group.add_argument(_option(setting), action="store_true", default=None, help=help)
        else:
            action = "append" if kind is _ORIGINS else "store"
            group.add_argument(_option(setting), action=action, metavar=kind.metavar, help=help)


def _option(setting: Field[Any]) -> str:
    return "--" + setting.name.replace("_", "-")


def _variable(setting: Field[Any]) -> str:
    return "NANO_TTS_" + setting.name.upper()


def _on_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))
