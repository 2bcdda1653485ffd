"""The flags of `python app.py` and `nano-tts serve`. Each is declared once, with its check and its help."""

import argparse
import ipaddress
import math
import os
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from nano_tts.cores import CPU_STREAMS, GPU_STREAMS
from nano_tts.engines import ENGINES, PRECISIONS, EngineLoader
from nano_tts.engines.base import MAX_QUEUE
from nano_tts.errors import InvalidRequest
from nano_tts.text import read_pronunciations
from nano_tts.tts import NanoTTS

_PREFIX = "NANO_TTS_"


def _shaped(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"should be {expected}")
        return text

    return AfterValidator(check)


def _one_of(choices: tuple[str, ...]) -> AfterValidator:
    return _shaped("|".join(choices), f"one of {', '.join(choices)}")


def _split_origins(value: str | list[str]) -> list[str]:
    listed = (value if isinstance(value, str) else ",".join(value)).lower().split(",")
    return [origin.strip().rstrip("/") for origin in listed if origin.strip()]


_Text = Annotated[str, BeforeValidator(str), _shaped(r".+", "some text")]
_Url = Annotated[str, _shaped(r"https?://[^/\s?#]+[^\s?#]*", "an address such as http://localhost:8091")]
_Host = Annotated[str, _shaped(r"[^\s/]+", "a host name or an IP address")]
_RootPath = Annotated[str, _shaped(r"(/|https?://)\S*", "a path such as /tts")]
_Key = Annotated[str, _shaped(r"[!-~]+", "printable ASCII with no spaces")]
_Login = Annotated[str, _shaped(r"[^:]+:.+", "user:password")]
_Origin = Annotated[str, _shaped(r"\*|[a-z][a-z0-9+.-]*://[^/\s*@?#]+", "an origin such as https://example.com, or *")]
_Origins = Annotated[tuple[_Origin, ...], NoDecode, BeforeValidator(_split_origins)]
_Names = Annotated[
    tuple[_Text, ...], NoDecode, BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given)
]
_Port = Annotated[int, Field(ge=0, le=65535)]
_Count = Annotated[int, Field(ge=1)]
_Amount = Annotated[float, Field(gt=0, le=1e9)]


def _flag(default: Any, metavar: str | None, help: str, *, secret: bool = False) -> Any:
    """With no `metavar`, it is a switch."""
    return Field(default, title=metavar, description=help, repr=not secret)


class _EngineSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    engine: Annotated[str, _one_of(ENGINES)] = _flag(
        "auto", "{" + ",".join(ENGINES) + "}", "auto is MOSS, or Piper if MOSS cannot be downloaded"
    )
    model: _Text | None = _flag(None, "ID_OR_DIR", "the language model's repository or folder")
    codec: _Text | None = _flag(None, "ID_OR_DIR", "the codec's repository or folder")
    device: _Text = _flag("auto", "DEVICE", "cpu, cuda, cuda:1, or auto: CUDA when there is one")
    precision: Annotated[str, _one_of(PRECISIONS)] = _flag(
        "auto", "{" + ",".join(PRECISIONS) + "}", "auto is float32 on a CPU, bfloat16 on a GPU"
    )
    threads: _Count | None = _flag(None, "N", "CPU threads; by default the cores available, up to 8")
    max_streams: _Count | None = _flag(
        None, "N", f"requests served at once: at least {CPU_STREAMS} on a CPU, {GPU_STREAMS} on a GPU"
    )
    max_queue: Annotated[int, Field(ge=0)] = _flag(MAX_QUEUE, "N", "requests that may wait for a turn")
    no_cuda_graphs: bool = _flag(False, None, "run a GPU eagerly")
    pronunciations: _Text | None = _flag(None, "FILE", "a file of lines such as 'SQL -> sequel'")
    api_base: _Url | None = _flag(
        None, "URL", "use another server that speaks /v1/audio/speech, and load no model", secret=True
    )


class Settings(_EngineSettings):
    """How to run a server. The field `max_queue` is the flag `--max-queue` and the variable `NANO_TTS_MAX_QUEUE`."""

    host: _Host = _flag("127.0.0.1", "HOST", "the address to bind")
    port: _Port = _flag(7860, "PORT", "the port to bind")
    share: bool = _flag(False, None, "also serve on a public link, through Gradio's tunnel")
    mcp: bool = _flag(False, None, "also offer speech as MCP tools, as GRADIO_MCP_SERVER=true does")
    wyoming: _Port | None = _flag(None, "PORT", "also serve Home Assistant's Wyoming protocol, usually on 10200")
    wyoming_voice: _Names = _flag((), "NAME", "offer this saved voice on an open Wyoming port; may be repeated")
    root_path: _RootPath | None = _flag(None, "PATH", "the path at which a reverse proxy serves us")
    api_key: _Key | None = _flag(None, "KEY", "require this Bearer key", secret=True)
    auth: _Login | None = _flag(None, "USER:PASSWORD", "require this login", secret=True)
    cors_origin: _Origins = _flag((), "ORIGIN", "let this site's pages use the API; may be repeated")
    max_characters: _Count = _flag(50_000, "N", "the longest text in one request")
    max_clip_mb: _Amount = _flag(32, "MB", "the largest reference clip")
    max_memory_mb: _Amount | None = _flag(None, "MB", "memory for visitors' requests, and as much for the owner's")
    max_disk_mb: _Amount | None = _flag(None, "MB", "visitors' temporary files, and as much for the owner's")
    max_sockets: _Count = _flag(256, "N", "WebSockets and Wyoming connections that may be open at once")
    config_timeout: _Amount = _flag(10, "SECONDS", "how long a WebSocket may take to send session.config")
    idle_timeout: _Amount = _flag(120, "SECONDS", "how long a socket may stay silent with nothing to speak")
    stall_timeout: _Amount = _flag(300, "SECONDS", "how long a connection may make no progress")

    @classmethod
    def from_args(cls, namespace: argparse.Namespace) -> Self:
        """Each setting from its flag, else its variable, else its default. Flags that the parser lacks are left be."""
        given = {name: getattr(namespace, name, field.default) for name, field in cls.model_fields.items()}
        values = {name: value for name, value in given.items() if value is not None or not hasattr(namespace, name)}
        if os.environ.get("GRADIO_MCP_SERVER", "").lower() in ("true", "1") and not os.environ.get(_variable("mcp")):
            values.setdefault("mcp", True)
        if _on_space():
            values |= {"host": os.environ.get("GRADIO_SERVER_NAME") or "0.0.0.0", "share": False}
            values |= {"port": port} if (port := os.environ.get("GRADIO_SERVER_PORT")) else {}
        try:
            return cls(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            name, expected = str(fault["loc"][0]), re.sub(r"^.*?should |, unable to.*", "", fault["msg"])
            shown = f", not {fault['input']!r}" if cls.model_fields[name].repr else ""
            raise InvalidRequest(f"{_option(name)} ({_variable(name)}) should {expected}{shown}.", param=name) from None

    @property
    def public(self) -> bool:
        """Whether people on other machines can reach the server."""
        return self.share or _on_space() or not self.is_on_loopback

    @property
    def is_on_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host.strip("[]")).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    @property
    def max_reply_hours(self) -> float:
        """Room for the longest text in unhurried Chinese."""
        return max(1, self.max_characters / 12_500)

    @property
    def max_clip_bytes(self) -> int:
        return math.ceil(self.max_clip_mb * 2**20)

    @property
    def max_text_bytes(self) -> int:
        """The longest text, in JSON escapes."""
        return self.max_characters * 12

    @property
    def max_body_bytes(self) -> int:
        """Room for the largest clip in wrapped base64, the longest text, and the options."""
        return self.max_clip_bytes * 7 // 5 + self.max_text_bytes + 2**19

    @property
    def max_memory_bytes(self) -> int:
        """By default, room for two of the largest requests."""
        return int(self.max_memory_mb * 2**20) if self.max_memory_mb else max(256 * 2**20, 5 * self.max_body_bytes)

    @property
    def max_disk_bytes(self) -> int:
        """By default, room for the longest reply or the largest upload, and some more."""
        return int((self.max_disk_mb or max(800 * self.max_reply_hours, 2 * self.max_clip_mb)) * 2**20)

    def silence_seconds(self, *, is_configured: bool) -> float:
        """How long a socket may be silent. Unless its own flag is given, that is within the stall timeout too."""
        name = "idle_timeout" if is_configured else "config_timeout"
        seconds: float = getattr(self, name)
        return seconds if name in self.model_fields_set else min(seconds, self.stall_timeout)

    def make_tts(self, loader: EngineLoader | None = None) -> NanoTTS:
        return NanoTTS(
            engine=loader or self.engine,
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
    _add_arguments(parser, "engine", list(_EngineSettings.model_fields))


def add_server_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the rest of a server's flags. A server needs `add_engine_arguments` too."""
    _add_arguments(
        parser, "server", [name for name in Settings.model_fields if name not in _EngineSettings.model_fields]
    )


def _add_arguments(parser: argparse.ArgumentParser, title: str, names: list[str]) -> None:
    group = parser.add_argument_group(title, f"Each also has a variable, such as {_variable(names[0])}.")
    for name in names:
        field = Settings.model_fields[name]
        help = f"{field.description} (default: {field.default})" if field.default else field.description
        if field.title is None:
            group.add_argument(_option(name), action="store_true", default=None, help=help)
        else:
            group.add_argument(
                _option(name), action="append" if field.default == () else "store", metavar=field.title, help=help
            )


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _variable(name: str) -> str:
    return _PREFIX + name.upper()


def _on_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))
