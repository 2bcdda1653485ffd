"""Stand-ins for the servers that `--api-base` is pointed at. Each refuses what the real one does, and plays a tone.

`VllmOmni` follows the source of vLLM-Omni 0.30.0 serving MOSS-TTS-Nano. `OpenAI` follows the types in OpenAI's SDK and
the replies that its users have published.
"""

import asyncio
import base64
import io
import json
import struct
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import soundfile
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, Field, ValidationError

from tests.live import live

PITCH_HZ = 440
SECONDS = 0.8  # Of each reply, whatever its text.

_MEDIA_TYPES = {"wav": "audio/wav", "pcm": "audio/pcm", "flac": "audio/flac", "mp3": "audio/mpeg"}
_CONTAINERS = {"wav": ("WAV", "PCM_16"), "flac": ("FLAC", "PCM_16"), "mp3": ("MP3", None), "opus": ("OGG", "OPUS")}


def pitch_hz(samples, sample_rate):
    """The strongest frequency in [n] or [n, channels] samples."""
    mono = np.asarray(samples, float).reshape(len(samples), -1).mean(axis=1)
    return np.abs(np.fft.rfft(mono)).argmax() * sample_rate / len(mono)


@dataclass
class Call:
    """One request for speech."""

    body: dict
    headers: dict
    status: int = 200
    clip_seconds: float | None = None  # The length of `ref_audio`, where the server read it.


class Refused(Exception):
    def __init__(self, status, message, param=None, code=None):
        self.status, self.message, self.param, self.code = status, message, param, code


class Peer:
    """`with Peer().serving() as peer` gives it an `address`. It needs `key` as a bearer token, if one is given."""

    sample_rate: int

    def __init__(self, key=None):
        self.key = key
        self.calls = []
        self.looked_up = []  # The path of every GET.

    @contextmanager
    def serving(self):
        app = FastAPI(openapi_url=None)
        app.post("/v1/audio/speech")(self._post)
        app.get("/{path:path}")(self._get)
        with live(app) as self.address:
            yield self

    async def _post(self, request: Request):
        self.calls.append(call := Call(await request.json(), dict(request.headers)))
        try:
            response = self._check_key(request) or self._speak(call)
        except Refused as refusal:
            response = self._error(refusal)
        call.status = response.status_code
        return response

    async def _get(self, request: Request):
        self.looked_up.append(request.url.path)
        return self._check_key(request) or self._look_up(request.url.path)

    def _check_key(self, request):
        if self.key and request.headers.get("authorization") != f"Bearer {self.key}":
            return self._unauthorized()
        return None

    def _pcm(self):
        seconds = np.arange(round(SECONDS * self.sample_rate)) / self.sample_rate
        return (np.sin(2 * np.pi * PITCH_HZ * seconds) * 10_000).astype("<i2")

    def whole(self, response_format):
        if response_format == "pcm":
            return self._pcm().tobytes()
        container, subtype = _CONTAINERS[response_format]
        soundfile.write(file := io.BytesIO(), self._pcm(), self.sample_rate, subtype, format=container)
        return file.getvalue()

    async def _chunks(self, response_format):
        """A streamed WAV has 0xFFFFFFFF for both of its sizes."""
        data = self.whole("pcm" if response_format == "wav" else response_format)
        if response_format == "wav":
            layout = struct.pack("<IHHIIHH", 16, 1, 1, self.sample_rate, 2 * self.sample_rate, 2, 16)
            data = b"RIFF\xff\xff\xff\xffWAVEfmt " + layout + b"data\xff\xff\xff\xff" + data
        # A network may cut anywhere: these cuts fall inside the header, and then inside samples.
        cuts = [0, 23, *range(4001, len(data), 4000), len(data)]
        for start, end in pairwise(cuts):
            yield data[start:end]
            await asyncio.sleep(0.001)


class _VllmRequest(BaseModel):
    """Fields that it does not know are dropped."""

    input: str
    model: str | None = None
    voice: str | None = None
    response_format: Literal["wav", "pcm", "flac", "mp3", "opus"] = "wav"
    sample_rate: int | None = Field(None, gt=0)
    speed: float | None = Field(1.0, ge=0.25, le=4)
    stream: bool = False
    stream_format: Literal["sse", "audio"] | None = None
    language: str | None = None
    ref_audio: str | None = None
    ref_text: str | None = None
    max_new_tokens: int | None = Field(None, ge=1)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    word_timestamps: bool = False


class VllmOmni(Peer):
    """48 kHz mono, and only a WAV header says so. It has no voices but those that were `uploaded`."""

    MODEL = "OpenMOSS-Team/MOSS-TTS-Nano"
    sample_rate = 48_000

    def __init__(self, uploaded=(), key=None):
        super().__init__(key)
        self.uploaded = list(uploaded)

    def _look_up(self, path):
        if path == "/v1/models":
            return {"object": "list", "data": [{"id": self.MODEL, "object": "model", "owned_by": "vllm"}]}
        if path == "/v1/audio/voices":
            details = [{"name": name, "consent": "given", "embedding_source": "audio"} for name in self.uploaded]
            return {"voices": sorted({"default", *map(str.lower, self.uploaded)}), "uploaded_voices": details}
        return Response() if path == "/health" else JSONResponse({"detail": "Not Found"}, 404)

    def _speak(self, call):
        try:
            asked = _VllmRequest.model_validate(call.body)
        except ValidationError as error:
            raise Refused(400, str(error)) from None
        streamed = asked.stream or asked.stream_format is not None
        if streamed and asked.response_format not in ("pcm", "wav"):
            raise Refused(400, "Streaming requires response_format='pcm' or 'wav'.")
        if asked.sample_rate is not None:
            raise Refused(400, "sample_rate is not supported by the current TTS model")
        if asked.model and asked.model != self.MODEL:
            raise Refused(404, f"The model `{asked.model}` does not exist.", "model")
        if asked.word_timestamps:
            raise Refused(400, "word_timestamps=true needs a forced aligner, and no streaming.")
        if streamed and asked.speed not in (None, 1):
            raise Refused(400, "Streaming is not supported with speed adjustment.")
        if not asked.input.strip():
            raise Refused(400, "Input text cannot be empty")
        self._check_voice(asked, call)
        media_type = _MEDIA_TYPES.get(asked.response_format, "audio/ogg")
        if asked.stream_format == "audio":
            return StreamingResponse(self._chunks(asked.response_format), media_type=media_type)
        if streamed:
            return StreamingResponse(self._events(asked.response_format), media_type="text/event-stream")
        return Response(self.whole(asked.response_format), media_type=media_type)

    def _check_voice(self, asked, call):
        """A clip wins over `voice`, which is then not looked at."""
        if asked.ref_audio is None:
            if (name := (asked.voice or "default").lower()) in map(str.lower, self.uploaded):
                return
            if name == "default":
                raise Refused(400, "MOSS-TTS-Nano requires 'ref_audio' (reference audio for voice cloning).")
            raise Refused(400, f"Unknown voice '{asked.voice}'. MOSS-TTS-Nano has no built-in speakers.")
        kind, _, encoded = asked.ref_audio.partition(";base64,")
        if not kind.startswith("data:"):  # The real one also fetches URLs.
            raise Refused(400, "ref_audio must be a URL, a base64 data URL or a file URI")
        try:
            call.clip_seconds = soundfile.info(io.BytesIO(base64.b64decode(encoded))).duration
        except (ValueError, soundfile.SoundFileError) as error:
            raise Refused(400, str(error)) from None
        if not 1 <= call.clip_seconds <= 30:
            fault = "short" if call.clip_seconds < 1 else "long"
            raise Refused(400, f"Reference audio too {fault} ({call.clip_seconds:.1f}s).")

    async def _events(self, response_format):
        async for data in self._chunks(response_format):
            delta = {"type": "speech.audio.delta", "audio": base64.b64encode(data).decode()}
            yield f"event: speech.audio.delta\ndata: {json.dumps(delta | {'response_format': response_format})}\n\n"
        yield 'event: speech.audio.done\ndata: {"type":"speech.audio.done"}\n\n'

    def _error(self, refusal):
        kind = "NotFoundError" if refusal.status == 404 else "BadRequestError"
        error = {"message": refusal.message, "type": kind, "param": refusal.param, "code": refusal.status}
        return JSONResponse({"error": error}, refusal.status)

    def _unauthorized(self):
        return JSONResponse({"error": "Unauthorized"}, 401)


class _OpenAIRequest(BaseModel):
    input: str = Field(min_length=1, max_length=4096)
    model: str
    voice: str
    instructions: str | None = None
    response_format: Literal["wav", "pcm", "flac", "mp3", "opus"] = "mp3"  # The real one also has aac.
    speed: float = Field(1.0, ge=0.25, le=4)
    stream_format: Literal["sse", "audio"] = "audio"


class OpenAI(Peer):
    """24 kHz mono, always streamed. OpenAI does not say what it does with unknown fields: `strict` refuses them."""

    sample_rate = 24_000
    _FIRST_VOICES = ("alloy", "ash", "coral", "echo", "fable", "nova", "onyx", "sage", "shimmer")
    VOICES = {  # noqa: RUF012
        "tts-1": _FIRST_VOICES,
        "tts-1-hd": _FIRST_VOICES,
        "gpt-4o-mini-tts": (*_FIRST_VOICES, "ballad", "cedar", "marin", "verse"),
    }

    def __init__(self, key=None, strict=True):
        super().__init__(key)
        self.strict = strict

    def _look_up(self, path):
        if path != "/v1/models":
            return self._error(Refused(404, f"Invalid URL (GET {path})"))
        owners = {"gpt-4o": "system", "whisper-1": "openai-internal"} | dict.fromkeys(self.VOICES, "system")
        return {"object": "list", "data": [{"id": id, "object": "model", "owned_by": by} for id, by in owners.items()]}

    def _speak(self, call):
        try:
            asked = _OpenAIRequest.model_validate(call.body, extra="forbid" if self.strict else "ignore")
        except ValidationError as error:
            raise Refused(400, str(error.errors(include_url=False, include_input=False))) from None
        if asked.model not in self.VOICES:
            raise Refused(404, f"The model `{asked.model}` does not exist.", code="model_not_found")
        if asked.voice not in (voices := self.VOICES[asked.model]):
            raise Refused(400, f"Input should be one of {', '.join(map(repr, voices))}")
        if asked.stream_format == "sse":
            raise Refused(400, "This stand-in sends no events.", "stream_format")
        media_type = _MEDIA_TYPES.get(asked.response_format, "audio/opus")
        return StreamingResponse(self._chunks(asked.response_format), media_type=media_type)

    def _error(self, refusal):
        error = {"message": refusal.message, "type": "invalid_request_error"}
        return JSONResponse({"error": error | {"param": refusal.param, "code": refusal.code}}, refusal.status)

    def _unauthorized(self):
        return self._error(Refused(401, "Incorrect API key provided.", code="invalid_api_key"))
