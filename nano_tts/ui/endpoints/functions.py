"""What the endpoints take and what they do, whichever protocol a caller speaks."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastapi import Request
from gradio.route_utils import get_root_url
from pydantic import ConfigDict, Field

from nano_tts.errors import InvalidRequest
from nano_tts.options import Fields
from nano_tts.server import Api, Hold, Wav, bounded, caller_of, is_owner
from nano_tts.ui.endpoints.kept_files import KeptFiles
from nano_tts.voices import Voice

CLIP_KEEP_SECONDS = 120
RESULT_KEEP_SECONDS = 3600
_SMALL_BODY_BYTES = 2**20


class Speak(Fields):
    """Speak a text in a listed voice, or in the voice of a short recording. The result is a WAV file."""

    model_config = ConfigDict(extra="forbid")

    text: str = Field(description="What to say, as it is written. [pause 1.5s] adds a silence.")
    voice: str | None = Field(None, description="A listed voice. By default, one in the text's language.")
    clip: Any = Field(None, description="A recording of 5 to 15 seconds, whose voice is cloned. It wins over voice.")
    speed: float = Field(1.0, description="The tempo, from 0.25 to 4, with the pitch kept.")
    seed: int | None = Field(None, description="The same seed gives the same sound. By default, a new one.")
    sentence_pause: float | None = Field(None, description="Seconds of silence to add between sentences, up to 30.")
    paragraph_pause: float | None = Field(None, description="Seconds of silence between paragraphs: 0.6 by default.")


class Voices(Fields):
    """List the voices that you can speak with."""

    model_config = ConfigDict(extra="forbid")


ARGUMENTS: dict[str, type[Fields]] = {"speak": Speak, "voices": Voices}


@dataclass(frozen=True)
class Client:
    """`root_url` is the app's address as this caller knows it, with no slash at its end."""

    is_owner: bool
    root_url: str


@dataclass(frozen=True)
class Result:
    path: Path
    name: str
    url: str
    wav: Wav


class Functions:
    """`clips` holds uploads until they are used, and `results` holds speech until it expires."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.clips, self.results = KeptFiles(api, CLIP_KEEP_SECONDS), KeptFiles(api, RESULT_KEEP_SECONDS)

    def client(self, request: Request) -> Client:
        return Client(is_owner(request), self.root_url(request))

    def require_login(self, request: Request) -> None:
        """For what the page itself shows: with `--auth` that needs credentials, and with only a key it does not."""
        if self.api.settings.auth:
            caller_of(request).require_access()

    def root_url(self, request: Request) -> str:
        root_path = self.api.settings.root_path or request.scope.get("root_path", "")
        return get_root_url(request, request.url.path, root_path.rstrip("/"))

    async def read_body(self, request: Request) -> bytes:
        """One that may hold a clip is read only if the queue has room. A small one may be a cancellation."""
        declared = request.headers.get("content-length", "")
        if not declared.isdecimal() or int(declared) > _SMALL_BODY_BYTES:
            self.api.check_room(owner=is_owner(request))
        async with self.api.watch():
            body = await bounded(request, self.api.settings.max_body_bytes).body()
        caller_of(request).count_values(body)
        return body

    async def speak(self, values: Mapping[str, Any], client: Client) -> Result:
        """`clip` is base64, or the `FileData` of an upload, which is deleted whatever comes of the call."""
        clip = values.get("clip")
        if not isinstance(clip, str | dict | None):
            raise InvalidRequest("clip should be one uploaded file, or a string of base64.", param="clip")
        with self.api.account.hold("memory_bytes", owner=client.is_owner) as memory:
            uploaded = await self._take_upload(clip, memory) if isinstance(clip, dict) else None
            text = Speak.parse(values).text
            options = self.api.read_options({**values, "ref_audio": clip if uploaded is None else None})
            if uploaded is not None:
                options = options.model_copy(update={"ref_audio": uploaded})
            request = self.api.speech_request(options, len(text), owner=client.is_owner)
            with self.results.adding(owner=client.is_owner) as file:
                wav = await self.api.speak(text, request, file)
        name = f"{file.path.name}.wav"
        return Result(file.path, name, f"{client.root_url}/gradio_api/file={name}", wav)

    async def voices(self, values: Mapping[str, Any], client: Client) -> list[Voice]:
        Voices.parse(values)
        return await self.api.voices(owner=client.is_owner)

    async def _take_upload(self, file_data: dict[str, Any], memory: Hold) -> bytes:
        name = str(file_data.get("path"))
        if not self.clips.find(name):
            raise InvalidRequest(
                "The clip is not a file that is waiting here. Upload it for each call, as handle_file does with a "
                "local path, or send it as base64. This server opens no other path, and fetches no URL.",
                param="clip",
            )
        with self.clips.taking(name) as path:
            self.api.check_room(owner=memory.is_owner)
            memory.resize(path.stat().st_size)
            return await asyncio.to_thread(path.read_bytes)
