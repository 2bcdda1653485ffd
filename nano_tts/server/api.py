"""What every route shares: the access rules, the limits, the one way to speak, and the means to end work."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from fastapi import Request, Response
from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send

from nano_tts.audio import SAMPLE_RATE, Samples
from nano_tts.engines.job import Encoded
from nano_tts.limits import Allowance
from nano_tts.options import SpeechOptions
from nano_tts.server.access import Access
from nano_tts.server.account import Account
from nano_tts.server.caller import caller_of, is_owner
from nano_tts.server.delivery import Delivery, encoded, whole_allowance
from nano_tts.server.errors import ClientGone, ShuttingDown
from nano_tts.server.ledger import Entry, Ledger
from nano_tts.server.routing import read_json, read_upload
from nano_tts.server.schema import checked_clip, growth_allowance, read_options
from nano_tts.server.temp_files import TempFile, TempFolder, clear_abandoned_folders
from nano_tts.serving.events import Done
from nano_tts.settings import Settings
from nano_tts.speech import Chunk, SpokenPiece
from nano_tts.streaming import AsyncSpeechStream, SpeechRequest
from nano_tts.streaming.script import Script
from nano_tts.text import NothingToSay, tagged_seconds
from nano_tts.tts import NanoTTS
from nano_tts.voices import Voice

_WAV = Delivery("wav", SAMPLE_RATE, 2, streamed=False)
_WORDLESS_SECONDS = 0.25


@dataclass(frozen=True)
class Wav:
    """A finished WAV file at 48 kHz stereo."""

    size_bytes: int
    seconds: float
    seed: int | None
    notices: list[str]


class Api:
    """One server's state. The API's routes and the page's are both written against it.

    They need a `Meter` in front of them. The caller warms up and closes `tts`.
    """

    def __init__(self, tts: NanoTTS, settings: Settings) -> None:
        self.tts, self.settings, self.access, self.ledger = tts, settings, Access(settings), Ledger()
        self.closed = False
        clear_abandoned_folders()
        self.account, self.temp_folder = Account(settings), TempFolder()
        self._stoppers: set[Callable[[], object]] = set()

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        """For a server whose event loop is its own. The routes work without it."""
        # It grows as needed. In the default pool of six, a few clips being decoded would hold up every encoder.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(64, thread_name_prefix="nano-tts-pool"))
        try:
            yield
        finally:
            self.close()
            self.temp_folder.close()

    def check_room(self, *, owner: bool) -> None:
        """Raise `Overloaded` if a request for speech would be refused now."""
        self.tts.host.admission.check_room(is_visitor=not owner)

    async def read_body(self, request: Request) -> dict[str, Any]:
        """A request's JSON, read only if the queue has room."""
        self.check_room(owner=is_owner(request))
        async with self.watch():
            return await read_json(request, self.settings.max_body_bytes)

    async def read_clip(self, request: Request, name: str) -> tuple[bytes, dict[str, str]]:
        """The clip that a multipart form has under `name`, and the form's other fields."""
        async with self.watch():
            clip, fields = await read_upload(request, name, self.settings.max_clip_bytes)
        return checked_clip(clip, self.settings, name), fields

    def temp_file(self, connection: HTTPConnection) -> TempFile:
        """For as long as this request lasts, at most."""
        return TempFile(self.temp_folder, caller_of(connection).hold("disk_bytes"))

    def read_options(self, body: Mapping[str, Any]) -> SpeechOptions:
        return read_options(body, self.settings)

    def speech_request(self, options: SpeechOptions, characters: int, *, owner: bool) -> SpeechRequest:
        """An unstreamed request for a text of this length, which is refused if that is over the limit."""
        growth = growth_allowance(characters, self.settings)
        return SpeechRequest(options, realtime=False, is_visitor=not owner, growth=growth)

    async def voices(self, *, owner: bool) -> list[Voice]:
        """Those that a caller can speak with, the default first. It does not wait for the model to download."""
        tts = self.tts
        find = tts.voices.available if tts.status.state == "loading" else tts.speakable_voices
        return await asyncio.to_thread(find, saved=owner)

    async def trial(self, request: SpeechRequest) -> Script:
        """Its script for no text. That prepares its voice now, or raises what speaking with it would."""
        async with AsyncSpeechStream(self.tts.pipeline, request, ()) as trial:
            return trial.script

    async def audio(
        self,
        text: str | AsyncIterator[str],
        request: SpeechRequest,
        delivery: Delivery,
        entry: Entry,
        file: TempFile,
        allowance: Allowance | None = None,
    ) -> AsyncGenerator[bytes, None]:
        """A text's speech in encoded blocks, none before there is sound. Closing it cancels the work.

        `entry` is kept up to date. A whole reply waits in `file`, and is spent from `allowance`, by default one
        reply's limit.
        """
        allowance = allowance or whole_allowance(self.settings.max_reply_hours)
        sounds = self._sounds(text, replace(request, channels=delivery.channels), delivery, entry)
        entry.is_visitor = request.is_visitor
        with file, self.ledger.tracking(entry):
            is_whole = not delivery.streamed
            if is_whole and request.options.normalize_text and isinstance(text, str) and re.search(r"[\[<]", text):
                seconds = await asyncio.to_thread(tagged_seconds, text)
                allowance.check(delivery.cost(seconds))
                file.reserve(delivery.size(seconds))
            async with aclosing(sounds), aclosing(encoded(sounds, delivery, entry, allowance, file)) as blocks:
                async for block in blocks:
                    yield block

    async def _sounds(
        self, text: str | AsyncIterator[str], request: SpeechRequest, delivery: Delivery, entry: Entry
    ) -> AsyncGenerator[Samples | Encoded | None, None]:
        try:
            async with AsyncSpeechStream(self.tts.pipeline, request, text) as stream:
                stream.report.notices += entry.report.notices
                entry.report, entry.seed, entry.voice = stream.report, stream.seed, stream.voice
                while not isinstance(event := await stream.next_event(), Done):
                    if isinstance(event, Chunk | Encoded):
                        yield event.samples if isinstance(event, Chunk) else event
                    elif isinstance(event, SpokenPiece) and event.words and delivery.as_events:
                        yield None
        except NothingToSay as error:
            if not (delivery.may_be_silent and text):
                raise
            yield _silence(entry, request.options, error.notices)
        if entry.report.outcome == "cancelled":
            raise ShuttingDown

    async def record(
        self, text: str, request: SpeechRequest, delivery: Delivery, entry: Entry, file: TempFile, allowance: Allowance
    ) -> None:
        """Whole `audio`, left in a file that the caller is using."""
        async with aclosing(self.audio(text, request, delivery, entry, file, allowance)) as blocks:
            await anext(blocks)

    async def speak(self, text: str, request: SpeechRequest, file: TempFile) -> Wav:
        """`record` a WAV file, for a caller that cannot stream."""
        hours, entry = self.settings.max_reply_hours, Entry(len(text))
        too_long = f"The speech would last over {hours * 60:g} minutes. Send the text in parts."
        allowance = Allowance(_WAV.cost(hours * 3600), too_long, param="text")
        await self.record(text, request, _WAV, entry, file, allowance)
        assert entry.size_bytes is not None
        return Wav(entry.size_bytes, entry.report.audio_seconds, entry.seed, entry.report.notices)

    async def event_stream(self, events: AsyncGenerator[bytes, None], headers: Mapping[str, str] = {}) -> Response:
        """A reply of server-sent events. `events` is closed when the client leaves or the server stops."""
        return LiveResponse(
            await anext(events), events, {**headers, "content-type": "text/event-stream; charset=utf-8"}, self
        )

    @asynccontextmanager
    async def watch(self, receive: Receive | None = None) -> AsyncIterator[None]:
        """Interrupt the block with `ShuttingDown` on `close()`, or with `ClientGone` when `receive` says so.

        Give `receive` only once the request's body has been read.
        """
        loop = asyncio.get_running_loop()
        # Classes, since an error kept here would tie its traceback, and so the request's audio, into a cycle.
        reasons: list[type[ClientGone | ShuttingDown]] = []

        def interrupt(reason: type[ClientGone | ShuttingDown]) -> None:
            if stop in self._stoppers and not reasons:
                reasons.append(reason)
                deadline.reschedule(loop.time())

        def stop() -> None:
            loop.call_soon_threadsafe(interrupt, ShuttingDown)

        async def listen(receive: Receive) -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            interrupt(ClientGone)

        listener = asyncio.create_task(listen(receive)) if receive else None
        try:
            async with asyncio.timeout(None) as deadline:
                self._stoppers.add(stop)
                if self.closed:
                    raise ShuttingDown
                yield
        except TimeoutError:
            if not reasons:
                raise
            raise reasons[0] from None
        finally:
            self._stoppers.discard(stop)
            if listener:
                listener.cancel()

    def close(self) -> None:
        """Interrupt all work, and refuse more. Safe from any thread, and from a signal handler."""
        self.closed = True
        for stop in list(self._stoppers):
            with suppress(RuntimeError):  # Its loop has closed already.
                stop()


class LiveResponse(Response):
    """Sends `first`, and then `rest` as it comes. However that ends, `rest` is closed.

    A failure leaves the body unfinished, so that the client sees a broken connection and not a short, clean one.
    """

    def __init__(self, first: bytes, rest: AsyncGenerator[bytes, None], headers: Mapping[str, str], api: Api) -> None:
        self.status_code = 200
        self.background = None
        # The second keeps nginx from gathering the stream into one lump.
        self.init_headers({"cache-control": "no-store, no-transform", "x-accel-buffering": "no", **headers})
        self._block: bytes | None = first
        self._rest = rest
        self._api = api

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientGone, ShuttingDown):
            async with aclosing(self._rest):
                await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
                async with self._api.watch(receive):
                    while self._block is not None:
                        await send({"type": "http.response.body", "body": self._block, "more_body": True})
                        self._block = await anext(self._rest, None)
                await send({"type": "http.response.body"})


def _silence(entry: Entry, options: SpeechOptions, notices: tuple[str, ...]) -> Samples:
    """Chat clients send each line of a reply apart, `---` included, and drop the rest of it on any error."""
    entry.seed, entry.report.words = options.seed or 0, [] if options.word_timestamps else None
    entry.report.notices += notices or ["The text has no words or numbers, so it is a moment's silence."]
    entry.report.add_sound(_WORDLESS_SECONDS)
    entry.report.end("done")
    return np.zeros((int(SAMPLE_RATE * _WORDLESS_SECONDS), 2), np.float32)
