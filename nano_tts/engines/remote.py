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

from nano_tts.audio import FADE, FORMATS, SAMPLE_RATE, Resampler, Samples
from nano_tts.cores import GPU_STREAMS
from nano_tts.engines.base import IDLE_SEED, Engine, EngineConfig, EngineHealth, EngineInfo
from nano_tts.engines.dialects import MAX_CHARACTERS, RAW_FORMATS, RemoteVoice, remote_voice, requests_for
from nano_tts.engines.job import Encoded, Job
from nano_tts.engines.piece import Relay
from nano_tts.engines.upstream import Profile, Upstream
from nano_tts.errors import InvalidRequest
from nano_tts.options import SpeechOptions
from nano_tts.voices import Voice, VoiceLibrary
from nano_tts.voices.voice import fold

_PASSED_HEADERS = (
    "content-type",
    "x-seed",
    "x-audio-sample-rate",
    "x-audio-channels",
    "x-audio-duration-seconds",
    "x-audio-truncated",
)
_PROGRESS_SECONDS = 1.0
_PROBE_SECONDS = 3.0
_PROBE_WAIT_SECONDS = 0.5
_MAX_HEADER_BYTES = 2**16
_UNKNOWN_LAYOUT = (
    "sends bare samples, and does not say their rate and channels. Have it answer response_format wav with a WAV "
    "header, or send the headers x-audio-sample-rate and x-audio-channels."
)


class _UnknownLayout(Exception):
    """A reply has no header where one is needed. None of it has been used, so the server can be asked again."""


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

    def health(self, *, saved: bool) -> EngineHealth:
        """However many ask, one probe is under way at a time. A slow one's answer is for whoever asks next."""
        with self._probing:
            if not self._probe or (self._probe.done() and time.monotonic() > self._probed_at + _PROBE_SECONDS):
                self._probe = asyncio.run_coroutine_threadsafe(self._upstream.probe(), self._loop)
                self._probed_at = time.monotonic()
        wait([self._probe], max(self._probed_at + _PROBE_WAIT_SECONDS - time.monotonic(), 0))
        profile = self._upstream.last_profile
        voices = tuple(voice for voice in profile.voices if saved or voice.kind != "saved")
        return EngineHealth(self._upstream.problem, voices, profile.unsupported)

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
        """Ask in each of the ways that the server may know, until a reply says what its sound is."""
        voice = job.piece.voice
        failure: Exception | None = None
        assert isinstance(voice, RemoteVoice)
        try:
            for body, relay in requests_for(job.piece, voice):
                is_whole = body.get("stream") is False or (relay is not None and not relay.streamed)
                how = {"as_visitor": voice.as_visitor, "is_whole": is_whole, "relays": job.piece.relay is not None}
                try:
                    async with aclosing(await self._upstream.speak(body, **how)) as response:
                        return await self._take_reply(job, response, relay)
                except _UnknownLayout:
                    failure = self._upstream.fault(_UNKNOWN_LAYOUT)
                except InvalidRequest as error:
                    if not re.search(r"\b(wav|pcm)\b|response_format", f"{error.param} {error.message}"):
                        raise
                    failure = failure or error
            job.finish(failure)
        except Exception as error:
            job.finish(error)

    async def _take_reply(self, job: Job, response: httpx.Response, relay: Relay | None) -> None:
        following = asyncio.create_task(self._follow(job, response))
        try:
            tail = await self._receive(job, response, relay)
        finally:
            following.cancel()
        await self._catch_up(job, response)
        job.finish() if tail is None else job.deliver(tail, is_end=True)

    async def _receive(self, job: Job, response: httpx.Response, relay: Relay | None) -> Samples | None:
        """Give the job the reply's sound. If that is decoded here, its last samples are returned instead."""
        parts = self._read(job, response)
        headers = {name: response.headers[name] for name in _PASSED_HEADERS if name in response.headers}
        if relay and (relay.as_events or relay.format not in RAW_FORMATS):
            job.is_untimed = True
            async for data in parts:
                job.pass_on(Encoded(data, 0, headers))
            return None
        if re.search("mpeg|mp3|ogg|opus|flac|aac|event-stream", response.headers.get("content-type", "")):
            raise self._upstream.fault("was asked for plain samples, and sent another format.")
        if not (start := await _through_wav_header(parts)):
            return None
        header, layout = self._wav_layout(start) if start.startswith(b"RIFF") else (b"", _stated_layout(response))
        if layout is None or (relay and relay.format == "wav" and not header):
            raise _UnknownLayout
        parts = _chained(start[len(header) :], parts)
        if not relay or relay.layout not in (None, layout):
            return await _decode(job, parts, *layout)
        headers |= {"x-audio-sample-rate": str(layout[0]), "x-audio-channels": str(layout[1])}
        if relay.format == "pcm":
            header, headers["content-type"] = b"", FORMATS["pcm"].content_type(*layout)
        async for data in parts:
            job.pass_on(Encoded(header + data, len(data) / (2 * layout[0] * layout[1]), headers))
            header = b""
        return None

    async def _read(self, job: Job, response: httpx.Response) -> AsyncIterator[bytes]:
        job.silence_error = self._upstream.fault("sent no audio. Its log may say why.")
        async for data in self._upstream.read(response):
            yield data
            while job.is_full:  # While the listener rests, so does the connection, and the other server pauses.
                await asyncio.sleep(0.02)

    def _wav_layout(self, start: bytes) -> tuple[bytes, tuple[int, int]]:
        """The header that a WAV starts with, and the rate and channels that it gives."""
        described, end = re.search(rb"fmt .{4}(.{16})", start, re.DOTALL), start.find(b"data", 12) + 8
        kind, count, sample_rate, _, _, bits = struct.unpack("<HHIIHH", described[1] if described else bytes(16))
        if end < 20 or kind not in (1, 0xFFFE) or bits != 16 or count not in (1, 2) or not 0 < sample_rate < 10**6:
            raise self._upstream.fault("sent a WAV that is not 16-bit mono or stereo.")
        return start[:end], (sample_rate, count)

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
            is_drawn = job.piece.options.seed is None
            job.notices = [str(notice) for notice in notices if not (is_drawn and notice == IDLE_SEED)]
        if isinstance(characters := progress.get("characters_spoken"), int):
            job.characters_spoken = characters
        # Compressed bytes do not say how long they are.
        seconds = progress.get("audio_seconds")
        if job.is_untimed and isinstance(seconds, float) and job.made_seconds < seconds < math.inf:
            job.pass_on(Encoded(b"", seconds - job.made_seconds, {}))


async def _through_wav_header(parts: AsyncIterator[bytes]) -> bytes:
    """A reply's first bytes: all of its WAV header, or enough to show that it has none."""
    start = b""
    while start[:4] in b"RIFF" and b"data" not in start[12:-4] and (data := await anext(parts, None)):
        if len(start := start + data) > _MAX_HEADER_BYTES and b"data" not in start:
            break
    return start


def _stated_layout(response: httpx.Response) -> tuple[int, int] | None:
    """The rate and channels, if the reply gives both: in `x-audio-*` headers, or as `audio/pcm;rate=…;channels=…`."""
    in_type = dict(re.findall(r";\s*(\w+)=(\w+)", response.headers.get("content-type", "").lower()))
    rate = response.headers.get("x-audio-sample-rate") or in_type.get("rate", "")
    channels = response.headers.get("x-audio-channels") or in_type.get("channels")
    return (int(rate), int(channels)) if re.fullmatch(r"[1-9][0-9]{3,5}", rate) and channels in ("1", "2") else None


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
