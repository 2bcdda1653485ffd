"""A client for another server that speaks `/v1/audio/speech`. The remote engine and the server's relay share it."""

import asyncio
import base64
import json
import os
import re
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx

from nano_tts.audio import SAMPLE_RATE, encode
from nano_tts.errors import InvalidRequest, ModelUnavailable, NanoTTSError, Overloaded, SynthesisFailed
from nano_tts.options import SpeechOptions
from nano_tts.voices import UnknownVoice, Voice, VoiceLibrary
from nano_tts.voices.voice import DEFAULT_NAME, fold

# Asks a Nano TTS server to hide its saved voices. It can only lower a caller's rights, so it needs no proof.
VISITOR_HEADER = "x-nano-tts-visitor"
_LOOKUP_SECONDS = 3
_VOICE_LIST_SECONDS = 30
_MAX_ERROR_BYTES = 16_384
# Mistakes in how it is addressed, whose cure only this side knows.
_CURES = {401: "Put its key in NANO_TTS_API_BASE_KEY.", 404: "Check --api-base."}


class UpstreamFailed(ModelUnavailable):
    """The other server is out of reach, or what it sent is not speech."""

    status = 502


@dataclass
class Refusal(Exception):
    """The other server's own error, which a relay passes on with the same status."""

    status: int
    message: str
    param: str | None
    retry_after: str | None

    def as_error(self) -> NanoTTSError:
        if self.status in (400, 413, 422):
            return InvalidRequest(self.message, param=self.param)
        if cure := _CURES.get(self.status):
            return ModelUnavailable(f"The other server answered {self.status}. {cure} It said: {self.message}")
        return {429: Overloaded, 500: SynthesisFailed}.get(self.status, ModelUnavailable)(self.message)


class Upstream:
    """Use it from one event loop. `NANO_TTS_API_BASE_KEY` is the key that it presents, if one is set."""

    def __init__(self, api_base: str, library: VoiceLibrary) -> None:
        try:
            url = httpx.URL(re.sub(r"(/v1(/audio/speech)?)?/*$", "/v1/", api_base, count=1))
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InvalidRequest("api_base should be an address such as http://localhost:8091.", param="api_base")
        key = os.environ.get("NANO_TTS_API_BASE_KEY")
        self.address = url.netloc.decode()  # Without any password, since errors and the page show it.
        self._library = library
        self._listed: tuple[float, list[Voice]] | None = None
        self._client = httpx.AsyncClient(
            base_url=url,
            headers={"accept-encoding": "identity"} | ({"authorization": f"Bearer {key}"} if key else {}),
            # An unstreamed reply is silent until all of it is made.
            timeout=httpx.Timeout(3600, connect=10),
            # Servers drop idle connections after about 5 s, and a request sent just then would be lost.
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
        )

    async def voices(self, *, saved: bool) -> list[Voice]:
        """Its voices, or our presets if it lists none, and then our saved voices."""
        self._listed = None
        theirs = await self._their_voices()
        ours = await asyncio.to_thread(self._library.available, saved=saved)
        ours = [voice for voice in ours if voice.kind == "saved" or not theirs]
        hidden = {fold(voice.name) for voice in ours}
        return [voice for voice in theirs if (saved or voice.kind != "saved") and fold(voice.name) not in hidden] + ours

    async def speak(self, fields: dict[str, Any], options: SpeechOptions, *, saved_voices: bool) -> httpx.Response:
        """Post `fields` and the options that were set. Returns the reply unread, for the caller to close."""
        body = options.model_dump(exclude_unset=True, exclude_none=True, exclude={"ref_audio"}) | fields
        body = await self._clip_fields(options, saved_voices) | body
        headers = {"content-type": "application/json"} | ({} if saved_voices else {VISITOR_HEADER: "1"})
        request = self._client.build_request("POST", "audio/speech", content=json.dumps(body), headers=headers)
        with self._explained("could not be reached"):
            response = await self._client.send(request, stream=True)
        try:
            if response.is_error:
                raise await self._refusal(response)
            if not response.is_success or re.search("json|html|xml", response.headers.get("content-type", "")):
                raise UpstreamFailed(f"The server at {self.address} did not answer with audio. Check --api-base.")
        except BaseException:
            await response.aclose()
            raise
        return response

    async def read(self, response: httpx.Response) -> AsyncIterator[bytes]:
        """The reply's bytes as they arrive."""
        with self._explained("broke off"):
            async for data in response.aiter_bytes():
                yield data

    async def progress(self, request_id: str | None) -> dict[str, Any]:
        """What it says of the request that it gave this id. Only a Nano TTS server says anything."""
        if not request_id or not re.fullmatch(r"speech_[\w-]+", request_id):
            return {}
        return await self._look_up(f"audio/speech/{request_id}")

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _clip_fields(self, options: SpeechOptions, saved_voices: bool) -> dict[str, str]:
        """The clip to send: the request's own, or that of a voice which we have and the other server lacks."""
        clip = options.ref_audio
        if isinstance(clip, bytes):
            return {"ref_audio": _data_url(clip)}
        source = clip or await self._our_voice(options.voice, saved_voices)
        if source is None:
            return {}
        try:
            reference = await asyncio.to_thread(self._library.reference, source, clean=options.clean_reference)
        except ModelUnavailable:  # A preset that we cannot fetch. Its name may still mean something there.
            return {}
        fields = {"ref_audio": _data_url(await asyncio.to_thread(encode, reference.samples, "wav"))}
        return fields | ({"ref_text": reference.transcript} if reference.transcript else {})

    async def _our_voice(self, name: str | None, saved_voices: bool) -> Voice | None:
        if name is None:
            return None
        ours = _named(name, await asyncio.to_thread(self._library.list, saved=saved_voices))
        if ours and (ours.kind == "saved" or not await self._their_voices()):
            return ours
        if not saved_voices and (theirs := _named(name, await self._their_voices())) and theirs.kind == "saved":
            raise UnknownVoice(f"There is no voice named {name!r}.", param="voice")
        return None

    async def _their_voices(self) -> list[Voice]:
        if self._listed is None or time.monotonic() > self._listed[0]:
            voices = _parse_voices(await self._look_up("audio/voices"))
            self._listed = time.monotonic() + _VOICE_LIST_SECONDS, voices
        return self._listed[1]

    async def _look_up(self, path: str) -> dict[str, Any]:
        """The object at a route that not every server has, or an empty one."""
        with suppress(httpx.HTTPError, ValueError):
            found = (await self._client.get(path, timeout=_LOOKUP_SECONDS)).raise_for_status().json()
            return found if isinstance(found, dict) else {"data": found}
        return {}

    async def _refusal(self, response: httpx.Response) -> Refusal:
        body = b""
        with suppress(httpx.HTTPError):
            async for data in response.aiter_bytes():
                if len(body := body + data) > _MAX_ERROR_BYTES:
                    break
        found: Any = body.decode(errors="replace").strip()
        with suppress(ValueError):
            found = json.loads(found)
        param = None
        # OpenAI's shape, FastAPI's, and their mixtures.
        while isinstance(found, dict) and (inner := found.get("message") or found.get("error") or found.get("detail")):
            found, param = inner, found.get("param")
        message = str(found or "")[:1000] or f"The server at {self.address} answered {response.status_code}."
        retry_after = response.headers.get("retry-after")
        return Refusal(response.status_code, message, param if isinstance(param, str) else None, retry_after)

    @contextmanager
    def _explained(self, what: str) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise UpstreamFailed(f"The server at {self.address} {what} ({cause}). Check that it is running.") from error


def audio_layout(response: httpx.Response) -> tuple[int, int]:
    """The sample rate and channels that a reply states, else 48 kHz stereo."""
    rate, channels = response.headers.get("x-audio-sample-rate", ""), response.headers.get("x-audio-channels", "")
    return (
        int(rate) if re.fullmatch(r"[1-9][0-9]{3,5}", rate) else SAMPLE_RATE,
        int(channels) if channels in ("1", "2") else 2,
    )


def _data_url(clip: bytes) -> str:
    media_type = "audio/wav" if clip.startswith(b"RIFF") else "application/octet-stream"
    return f"data:{media_type};base64,{base64.b64encode(clip).decode()}"


def _named(name: str, voices: list[Voice]) -> Voice | None:
    return next((voice for voice in voices if fold(name) in (fold(voice.name), fold(voice.label))), None)


def _parse_voices(listing: dict[str, Any]) -> list[Voice]:
    """Servers list voices as names or as objects, and vLLM-Omni lists the uploaded ones a second time."""
    uploaded = {name for name, _ in _entries(listing.get("uploaded_voices"))}
    voices = []
    for name, entry in _entries(listing.get("voices", listing.get("data"))):
        # Our list promises a language code, and servers also write "en_US" or "American English".
        code = re.match(r"[a-z]{2,3}(?=$|[-_])", str(entry.get("language") or "").lower())
        if name != DEFAULT_NAME:
            voices.append(Voice(name, "saved" if name in uploaded else "preset", code[0] if code else None))
    return voices


def _entries(listed: object) -> Iterator[tuple[str, dict[str, Any]]]:
    for entry in listed if isinstance(listed, list) else []:
        fields = entry if isinstance(entry, dict) else {"id": entry}
        if isinstance(name := fields.get("id") or fields.get("name"), str):
            yield name, fields
