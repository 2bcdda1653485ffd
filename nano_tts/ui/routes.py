"""The routes that only the page needs. Speech itself, and saving voices, go through the API under `/proxy`."""

import asyncio
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse, StreamingResponse
from starlette.background import BackgroundTask

from nano_tts.audio import FILE_FORMATS, SAMPLE_RATE, encode
from nano_tts.documents import Document, parse_isolated
from nano_tts.errors import InvalidRequest, NanoTTSError, Overloaded
from nano_tts.options import SpeechOptions
from nano_tts.paths import bundled
from nano_tts.server.access import Access, Role
from nano_tts.server.errors import ClientGone, TooLarge
from nano_tts.server.routing import ApiRoute, Json, bounded, read_json
from nano_tts.settings import Settings
from nano_tts.stream import Load
from nano_tts.tts import NanoTTS
from nano_tts.ui.takes import FRAME_BYTES, compress

# Named here because Windows takes types from its registry, where .js is often text/plain.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_MAX_CHORES = 8
_MAX_PARSERS = 2
_MAX_PARSE_SECONDS = 30
_MAX_DOCUMENT_BYTES = 32 * 2**20
_MIN_OPENED_CHARACTERS = 1_000_000  # A long novel.
_WHOLE_BOOK = "Split it, or speak it whole with nano-tts say --file."
_PREVIEW_CHARACTERS = 5_000
_PREVIEW_SENTENCE = "Hello, this is how I sound."
# Slow speech. A take longer than the longest text at this pace can still be saved as WAV, which the page makes itself.
_CHARACTERS_PER_SECOND = 10
_MIN_TAKE_SECONDS = 600


class StudioRoutes:
    """`router` holds them. Nothing that a visitor sends is kept, or can be asked for by another."""

    def __init__(self, tts: NanoTTS, settings: Settings, access: Access) -> None:
        self._tts = tts
        self._settings = settings
        self._access = access
        self._chores = 0
        self._parsers = asyncio.Semaphore(_MAX_PARSERS)
        self.router = APIRouter(route_class=ApiRoute, include_in_schema=False)
        for path in sorted(bundled("static").glob("*/*")):
            if path.suffix in _MEDIA_TYPES:
                self.router.get(f"/static/{path.parent.name}/{path.name}")(_file_endpoint(path))
        self.router.get("/studio/state")(self._state)
        self.router.get("/studio/preview")(self._preview)
        self.router.post("/studio/pieces")(self._pieces)
        self.router.post("/studio/text")(self._text)
        self.router.post("/studio/clip")(self._clip)
        self.router.post("/studio/chosen")(self._chosen)
        self.router.post("/studio/encode")(self._encode)

    async def _state(self, request: Request) -> Response:
        """How loading is going, and then what the engine and this visitor can do."""
        owner = await self._access.admit(request) is Role.OWNER
        status = self._tts.status
        state = {
            "state": status.state,
            "message": status.message,
            "fraction": status.fraction,
            "engine": status.info and asdict(status.info),
            "can_save": owner and not self._settings.api_base,
            "limits": {"characters": self._settings.max_characters, "clip_bytes": self._settings.max_clip_bytes},
        }
        return Json(state, headers={"cache-control": "no-store"})

    async def _preview(self, request: Request, voice: str) -> Response:
        """A voice's own clip. Another server's voices have none here, so they say a sentence."""

        def make(owner: bool) -> bytes:
            if self._settings.api_base:
                options = SpeechOptions.parse({"voice": voice})
                return encode(self._tts.start(_PREVIEW_SENTENCE, options, saved_voices=owner).join().samples, "wav")
            library = self._tts.voices
            return encode(library.reference(library.find(voice, saved=owner)).samples, "wav", channels=1)

        async with self._chore(request) as owner:
            clip = await asyncio.to_thread(make, owner)
        return Response(clip, media_type=FILE_FORMATS["wav"].media_type, headers={"cache-control": "no-store"})

    async def _pieces(self, request: Request) -> Response:
        """The text as it will be spoken. The page asks as people type, so only the start of a long text is read."""
        async with self._chore(request):
            fields = await read_json(request, self._settings.max_body_bytes)
            if not isinstance(text := fields.get("input"), str):
                raise InvalidRequest("input should be the text to speak.", param="input")
            options = {name: fields[name] for name in fields.keys() & {"language", "pronunciations", "normalize_text"}}
            pieces = await asyncio.to_thread(self._tts.prepare, text[:_PREVIEW_CHARACTERS], **options)
        if len(text) > _PREVIEW_CHARACTERS:
            pieces[-1] = "…"
        return Json({"pieces": pieces})

    async def _text(self, request: Request, encoding: str = "") -> Response:
        """The text of a document in any format and encoding."""
        limit = self._settings.max_characters
        async with self._chore(request):
            try:
                data = await bounded(request, _MAX_DOCUMENT_BYTES).body()
            except TooLarge:
                raise TooLarge(
                    f"That file is over the limit of {_MAX_DOCUMENT_BYTES >> 20} MB. {_WHOLE_BOOK}"
                ) from None
            try:
                document = await self._parse(data, encoding or None)
            except InvalidRequest as error:
                if error.param != "encoding":
                    raise
                # Its cure is a flag, and the page has a menu.
                problem = f"That file is not {encoding} text." if encoding else "That file's encoding cannot be told."
                raise InvalidRequest(f"{problem} Save it as UTF-8, or choose its encoding under the text.") from None
        # There is room for a file that the user means to shorten.
        if len(text := document.text) > max(8 * limit, _MIN_OPENED_CHARACTERS):
            raise TooLarge(f"That file is far over the limit of {limit:,} characters. {_WHOLE_BOOK}")
        return Json({"text": text, "format": document.format, "notices": document.notices})

    async def _parse(self, data: bytes, encoding: str | None) -> Document:
        cancel = threading.Event()
        async with self._parsers:
            try:
                return await asyncio.to_thread(
                    parse_isolated, data, encoding, max_seconds=_MAX_PARSE_SECONDS, cancel=cancel
                )
            finally:
                cancel.set()

    async def _clip(self, request: Request) -> Response:
        """What cloning will do to a clip, or why it cannot be used, as soon as it is chosen."""
        async with self._chore(request) as owner:
            data = await bounded(request, self._settings.max_clip_bytes).body()
            reference = await asyncio.to_thread(self._tts.voices.reference, data)
        summary = {"seconds": len(reference.samples) / SAMPLE_RATE, "notices": reference.notices}
        return Json(summary, background=BackgroundTask(self._rehearse, owner, ref_audio=data))

    async def _chosen(self, request: Request, voice: str) -> Response:
        """Told when a voice is chosen in the menu."""
        owner = await self._access.admit(request) is Role.OWNER
        return Response(status_code=204, background=BackgroundTask(self._rehearse, owner, voice=voice))

    def _rehearse(self, owner: bool, **voice: str | bytes) -> None:
        """Make one frame in a voice while its user types, since on a CPU a new voice takes most of a second."""
        info = self._tts.status.info
        if info and (info.name, info.device) == ("moss", "cpu") and self._tts.load == Load():
            with suppress(NanoTTSError):  # Generate will meet the same fault, and show it.
                options = SpeechOptions.parse({**voice, "max_new_frames": 1})
                self._tts.start(_PREVIEW_SENTENCE, options, realtime=False, saved_voices=owner).join()

    async def _encode(
        self, request: Request, format: str, sample_rate: Annotated[int, Query(ge=8_000, le=192_000)] = SAMPLE_RATE
    ) -> Response:
        """A finished take, sent as s16le stereo, in a compressed format."""
        seconds = max(self._settings.max_characters // _CHARACTERS_PER_SECOND, _MIN_TAKE_SECONDS)
        folder = tempfile.TemporaryDirectory(prefix="nano-tts-")
        path = Path(folder.name, "take")
        try:
            async with self._chore(request):
                body = bounded(request, seconds * min(sample_rate, SAMPLE_RATE) * FRAME_BYTES).stream()
                await compress(body, sample_rate, path, format)
        except BaseException as error:
            folder.cleanup()
            if isinstance(error, TooLarge):
                raise TooLarge(f"A take over {seconds // 60} minutes can be downloaded only as wav or pcm.") from None
            raise

        # If the client leaves before this starts, the folder removes itself when it is collected.
        def read() -> Iterator[bytes]:
            with folder, path.open("rb") as file:
                yield from iter(lambda: file.read(2**20), b"")

        headers = {"content-length": str(path.stat().st_size)}
        return StreamingResponse(read(), media_type=FILE_FORMATS[format].media_type, headers=headers)

    @asynccontextmanager
    async def _chore(self, request: Request) -> AsyncIterator[bool]:
        """Admit a request to one of a few places for work beside speech. Gives whether it is the owner's."""
        role = await self._access.admit(request)
        if self._chores >= _MAX_CHORES:
            raise Overloaded("The server is busy. Try again in a moment.")
        self._chores += 1
        try:
            async with asyncio.timeout(self._settings.stall_timeout):
                yield role is Role.OWNER
        except TimeoutError:
            raise ClientGone("That took too long. Try again, with less.") from None
        finally:
            self._chores -= 1


def _file_endpoint(path: Path) -> Callable[[], Response]:
    """Open to all, since it takes these files to ask for a key. Never cached, so that no two versions mix."""
    return lambda: FileResponse(path, media_type=_MEDIA_TYPES[path.suffix], headers={"cache-control": "no-cache"})
