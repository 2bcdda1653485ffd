"""What the endpoints take and what they do, whichever protocol a caller speaks."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastapi import Request
from gradio.route_utils import get_root_url
from pydantic import ConfigDict, Field

from nano_tts.audio import SAMPLE_RATE
from nano_tts.errors import InvalidRequest
from nano_tts.limits import Allowance
from nano_tts.options import Fields
from nano_tts.server.access import Role
from nano_tts.server.delivery import Delivery
from nano_tts.server.gateway import Gateway, Order
from nano_tts.server.ledger import Entry
from nano_tts.server.routing import FORM_OVERHEAD_BYTES, bounded
from nano_tts.server.schema import growth_allowance, read_options
from nano_tts.stream import SpeechRequest
from nano_tts.ui.endpoints.temp_files import TempFiles
from nano_tts.voices import Voice

CLIP_KEEP_SECONDS = 120
RESULT_KEEP_SECONDS = 3600
_MAX_WAITING_CLIPS = 16  # Of the largest size.
_SMALL_BODY_BYTES = 2**20
_WAV = Delivery("wav", SAMPLE_RATE, 2, streamed=False)


class Speak(Fields):
    """Speak a text in a listed voice, or in the voice of a short recording. The result is a WAV file."""

    model_config = ConfigDict(extra="forbid")

    text: str = Field(description="What to say, as it is written. [pause 1.5s] adds a silence.")
    voice: str | None = Field(None, description="A name from the list of voices. By default, the first.")
    clip: Any = Field(None, description="A recording of 5 to 15 seconds, whose voice is cloned. It wins over voice.")
    speed: float = Field(1.0, description="The tempo, from 0.25 to 4, with the pitch kept.")
    seed: int | None = Field(None, description="The same seed gives the same sound. By default, a new one.")


class Voices(Fields):
    """List the voices that you can speak with, the default first."""

    model_config = ConfigDict(extra="forbid")


ARGUMENTS: dict[str, type[Fields]] = {"speak": Speak, "voices": Voices}


@dataclass(frozen=True)
class Client:
    """`root_url` is the app's address as this caller knows it, with no slash at its end."""

    role: Role
    root_url: str


@dataclass(frozen=True)
class Result:
    path: Path
    url: str
    entry: Entry


class Functions:
    """`clips` holds uploads until they are used, and `results` holds speech until it expires."""

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        settings = gateway.settings
        self.clips = TempFiles(_MAX_WAITING_CLIPS * (settings.max_clip_bytes + FORM_OVERHEAD_BYTES), CLIP_KEEP_SECONDS)
        # Room for the longest reply, and its header.
        self.results = TempFiles(int(_WAV.cost(settings.max_reply_hours * 3600 + 1)), RESULT_KEEP_SECONDS, ".wav")

    async def admit(self, request: Request) -> Client:
        return Client(await self.gateway.access.admit(request), self.root_url(request))

    def root_url(self, request: Request) -> str:
        return get_root_url(request, request.url.path, (self.gateway.settings.root_path or "").rstrip("/"))

    async def read_body(self, request: Request) -> bytes:
        """One that may hold a clip is read only if the queue has room. A small one may be a cancellation."""
        declared = request.headers.get("content-length", "")
        if not declared.isdecimal() or int(declared) > _SMALL_BODY_BYTES:
            self.gateway.tts.host.admission.check_room()
        async with self.gateway.supervisor.watch():
            return await bounded(request, self.gateway.settings.max_body_bytes).body()

    async def speak(self, values: Mapping[str, Any], client: Client) -> Result:
        """`clip` is base64, or the `FileData` of an upload, which is deleted whatever comes of the call."""
        settings, clip = self.gateway.settings, values.get("clip")
        uploaded = await self._take_upload(clip) if isinstance(clip, dict) else None
        if not isinstance(clip, str | dict | None):
            raise InvalidRequest("clip should be one uploaded file, or a string of base64.", param="clip")
        arguments = Speak.parse(values)
        growth = growth_allowance(len(arguments.text), settings)
        options = read_options({**values, "ref_audio": clip if uploaded is None else None}, settings)
        if uploaded is not None:
            options = options.model_copy(update={"ref_audio": uploaded})
        request = SpeechRequest(options, realtime=False, saved_voices=client.role is Role.OWNER, growth=growth)
        order, entry = Order(arguments.text, request, _WAV, may_be_silent=False), Entry(len(arguments.text))
        too_long = f"The speech would last over {settings.max_reply_hours * 60:g} minutes. Send the text in parts."
        allowance = Allowance(_WAV.cost(settings.max_reply_hours * 3600), too_long, param="text")
        async with aclosing(self.gateway.speak(order, entry, allowance)) as blocks:
            block = await anext(blocks)
            assert entry.size_bytes is not None
            with self.results.adding(entry.size_bytes) as path, path.open("wb") as file:
                while block:
                    await asyncio.to_thread(file.write, block)
                    block = await anext(blocks, b"")
        return Result(path, f"{client.root_url}/gradio_api/file={path.name}", entry)

    async def voices(self, values: Mapping[str, Any], client: Client) -> list[Voice]:
        Voices.parse(values)
        return await self.gateway.voices(client.role)

    def close(self) -> None:
        self.clips.close()
        self.results.close()

    async def _take_upload(self, file_data: dict[str, Any]) -> bytes:
        name = str(file_data.get("path"))
        if not self.clips.find(name):
            raise InvalidRequest(
                "The clip is not a file that is waiting here. Upload it for each call, as handle_file does with a "
                "local path, or send it as base64. This server opens no other path, and fetches no URL.",
                param="clip",
            )
        with self.clips.taking(name) as path:
            self.gateway.tts.host.admission.check_room()
            return await asyncio.to_thread(path.read_bytes)
