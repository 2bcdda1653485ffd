"""The engine behind `api_base`: another server speaks, and no model is loaded here."""

import asyncio
import math
import re
import struct
import threading
import time
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future, wait
from contextlib import aclosing

import httpx
import numpy as np

from nano_tts.audio import FORMATS, SAMPLE_RATE, Resampler, Samples
from nano_tts.cores import GPU_STREAMS
from nano_tts.engines.base import IDLE_SEED, Engine, EngineConfig, EngineInfo, Outlook
from nano_tts.engines.dialects import MAX_CHARACTERS, RemoteVoice, can_relay, remote_voice, request_body
from nano_tts.engines.job import FADE, Encoded, Job
from nano_tts.engines.segment import Relay
from nano_tts.engines.upstream import Profile, Upstream
from nano_tts.errors import InvalidRequest
from nano_tts.options import SpeechOptions
from nano_tts.voices import Voice, VoiceLibrary
from nano_tts.voices.voice import fold

_PASSED_HEADERS = ("content-type", "x-seed", "x-audio-duration-seconds", "x-audio-truncated")
_PROGRESS_SECONDS = 1.0
_PROBE_SECONDS = 3.0
_PROBE_WAIT_SECONDS = 0.5
_MAX_HEADER_BYTES = 2**16


class RemoteEngine(Engine):
    """Its requests run on an event loop of its own, since a blocking read could not be cancelled."""

    def __init__(self, config: EngineConfig, library: VoiceLibrary) -> None:
        self._upstream = Upstream(config.api_base or "")
        self.info = EngineInfo("remote", self._upstream.address, "unknown", config.max_streams or GPU_STREAMS)
        self._library = library
        self._fetches: dict[Job, Future[None]] = {}
        self._probe: Future[None] | None = None
        self._probed_at = -math.inf
        self._probing = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="nano-tts-remote", daemon=True)
        self._thread.start()

    def voices(self, *, saved: bool) -> list[Voice]:
        """Its voices, our presets if it has none, and our saved voices."""
        profile = self._profile(afresh=True)
        theirs = [voice for voice in profile.voices if saved or voice.kind != "saved"]
        ours = [voice for voice in self._library.available(saved=saved) if voice.kind == "saved" or profile.needs_clips]
        if profile.kind == "openai":
            return [Voice(name, "preset") for name in self._library.openai_names]
        # Of two with one name, this keeps the one that would speak.
        ranked = [voice for voice in ours if voice.kind == "preset"] + theirs + [v for v in ours if v.kind == "saved"]
        return list({fold(voice.name): voice for voice in ranked}.values())

    def prepare_voice(self, options: SpeechOptions, *, language: str, saved: bool) -> RemoteVoice:
        return remote_voice(options, self._profile(), self._library, language=language, saved=saved)

    def takes_whole(self, text: str) -> bool:
        return len(text) <= MAX_CHARACTERS.get(self._profile().kind, len(text))

    def outlook(self, *, saved: bool) -> Outlook:
        """However many ask, one probe is under way at a time. A slow one's answer is for whoever asks next."""
        with self._probing:
            if not self._probe or (self._probe.done() and time.monotonic() > self._probed_at + _PROBE_SECONDS):
                self._probe = asyncio.run_coroutine_threadsafe(self._upstream.probe(), self._loop)
                self._probed_at = time.monotonic()
        wait([self._probe], max(self._probed_at + _PROBE_WAIT_SECONDS - time.monotonic(), 0))
        voices = self._upstream.last_profile.voices
        return Outlook(self._upstream.problem, tuple(voice for voice in voices if saved or voice.kind != "saved"))

    def step(self, jobs: Sequence[Job]) -> bool:
        for job in [job for job in self._fetches if job.is_over]:
            self._fetches.pop(job).cancel()
        for job in jobs:
            if job not in self._fetches and not job.is_over:
                self._fetches[job] = asyncio.run_coroutine_threadsafe(self._fetch(job), self._loop)
        return False

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())
            runner.run(self._upstream.aclose())

    def _profile(self, *, afresh: bool = False) -> Profile:
        return asyncio.run_coroutine_threadsafe(self._upstream.profile(afresh=afresh), self._loop).result()

    async def _fetch(self, job: Job) -> None:
        segment, voice = job.segment, job.segment.voice
        assert isinstance(voice, RemoteVoice)
        relay = segment.relay if segment.relay and can_relay(segment.relay, segment, voice.profile) else None
        try:
            async with aclosing(await self._post(job, voice, relay)) as response:
                following = asyncio.create_task(self._follow(job, response))
                try:
                    tail = await self._receive(job, response, relay)
                finally:
                    following.cancel()
            await self._catch_up(job, response)
            job.finish() if tail is None else job.deliver(tail, is_end=True)
        except Exception as error:
            job.finish(error)

    async def _post(self, job: Job, voice: RemoteVoice, relay: Relay | None) -> httpx.Response:
        body = request_body(job.segment, voice, relay)
        is_whole = relay is not None and not relay.streamed
        how = {"as_visitor": voice.as_visitor, "is_whole": is_whole, "relays": job.segment.relay is not None}
        try:
            return await self._upstream.speak(body, **how)
        except InvalidRequest as error:
            for_its_header = body["response_format"] == "wav" and (not relay or relay.format == "pcm")
            if not (for_its_header and re.search(r"\bwav\b|response_format", f"{error.param} {error.message}")):
                raise
        return await self._upstream.speak(body | {"response_format": "pcm"}, **how)

    async def _receive(self, job: Job, response: httpx.Response, relay: Relay | None) -> Samples | None:
        """Give the job the reply's sound. If that is decoded here, its last samples are returned instead."""
        parts, media_type = self._read(job, response), response.headers.get("content-type", "")
        is_raw = not relay or (relay.format in ("wav", "pcm") and not relay.as_events)
        if is_raw and re.search("mpeg|mp3|ogg|opus|flac|aac|event-stream", media_type):
            raise self._upstream.fault("was asked for plain samples, and sent another format.")
        header, layout, parts = await self._layout(response, parts, is_raw)
        if not relay or (is_raw and relay.layout not in (None, layout)):
            return await _decode(job, parts, *layout)
        headers = {name: response.headers[name] for name in _PASSED_HEADERS if name in response.headers}
        headers |= {"x-audio-sample-rate": str(layout[0]), "x-audio-channels": str(layout[1])}
        if is_raw and relay.format == "pcm":
            header, headers["content-type"] = b"", FORMATS["pcm"].content_type(*layout)
        async for data in parts:
            job.is_untimed = not is_raw
            job.pass_on(Encoded(header + data, is_raw * len(data) / (2 * layout[0] * layout[1]), headers))
            header = b""
        return None

    async def _read(self, job: Job, response: httpx.Response) -> AsyncIterator[bytes]:
        job.excuse = self._upstream.fault("sent no audio. Its log may say why.")
        async for data in self._upstream.read(response):
            yield data
            while job.is_full:  # While the listener rests, so does the connection, and the other server pauses.
                await asyncio.sleep(0.02)

    async def _layout(
        self, response: httpx.Response, parts: AsyncIterator[bytes], is_raw: bool
    ) -> tuple[bytes, tuple[int, int], AsyncIterator[bytes]]:
        """A reply's WAV header if it has one, its rate and channels, and the rest of its bytes."""
        start = b""
        while is_raw and start[:4] in b"RIFF" and b"data" not in start[12:-4] and (data := await anext(parts, None)):
            if len(start := start + data) > _MAX_HEADER_BYTES and b"data" not in start:
                break
        if not start.startswith(b"RIFF"):
            rate, channels = (response.headers.get(f"x-audio-{name}", "") for name in ("sample-rate", "channels"))
            stated_rate = int(rate) if re.fullmatch(r"[1-9][0-9]{3,5}", rate) else SAMPLE_RATE
            return b"", (stated_rate, 1 if channels == "1" else 2), _chained(start, parts)
        described, end = re.search(rb"fmt .{4}(.{16})", start, re.DOTALL), start.find(b"data", 12) + 8
        kind, count, sample_rate, _, _, bits = struct.unpack("<HHIIHH", described[1] if described else bytes(16))
        if end < 20 or kind not in (1, 0xFFFE) or bits != 16 or count not in (1, 2) or not 0 < sample_rate < 10**6:
            raise self._upstream.fault("sent a WAV that is not 16-bit mono or stereo.")
        return start[:end], (sample_rate, count), _chained(start[end:], parts)

    async def _follow(self, job: Job, response: httpx.Response) -> None:
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            await self._catch_up(job, response)

    async def _catch_up(self, job: Job, response: httpx.Response) -> None:
        """Take over the progress and notices that only the other server can know."""
        progress = await self._upstream.progress(response)
        job.truncated = progress.get("truncated") is True or response.headers.get("x-audio-truncated") == "true"
        if isinstance(notices := progress.get("notices"), list):
            # It is always sent a seed, which need not be the user's.
            is_drawn = job.segment.options.seed is None
            job.notices = [str(notice) for notice in notices if not (is_drawn and notice == IDLE_SEED)]
        if isinstance(characters := progress.get("characters_spoken"), int):
            job.characters_spoken = characters
        # Compressed bytes do not say how long they are.
        seconds = progress.get("audio_seconds")
        if job.is_untimed and isinstance(seconds, float) and job.made_seconds < seconds < math.inf:
            job.pass_on(Encoded(b"", seconds - job.made_seconds, {}))


async def _chained(first: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    if first:
        yield first
    async for data in rest:
        yield data


async def _decode(job: Job, parts: AsyncIterator[bytes], rate: int, channels: int) -> Samples:
    """Deliver s16le, cut at any byte, but for a tail: the last part is known only afterwards, and must be faded."""
    resampler = Resampler(rate, SAMPLE_RATE, 2)
    partial, held = b"", np.zeros((0, 2), np.float32)
    async for data in parts:
        count, spare = divmod(len(data := partial + data), 2 * channels)
        pcm, partial = np.frombuffer(data, "<i2", count * channels), data[len(data) - spare :]
        stereo = np.repeat(pcm.reshape(-1, channels), 2 // channels, axis=1) / np.float32(32768)
        held = np.concatenate([held, resampler.process(stereo)])
        if len(held) >= 2 * len(FADE):
            job.deliver(held[: -len(FADE)])
            held = held[-len(FADE) :]
    return np.concatenate([held, resampler.finish()])
