"""A client for another server that speaks `/v1/audio/speech`: what kind it is, its voices, and its errors."""

import json
import os
import re
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import httpx

from nano_tts.errors import InvalidRequest, ModelUnavailable, NanoTTSError, Overloaded, SynthesisFailed
from nano_tts.voices import Voice
from nano_tts.voices.voice import DEFAULT_NAME, fold

# Asks a Nano TTS server to hide its saved voices. It can only lower a caller's rights, so it needs no proof.
VISITOR_HEADER = "x-nano-tts-visitor"
SILENCE_SECONDS = 60.0
_LOOKUP_SECONDS = 3
_PROFILE_SECONDS = 30
_MAX_ERROR_BYTES = 16_384
# Mistakes in how it is addressed, whose cure only this side knows.
_CURES = {403: "Check --api-base, and what the key in NANO_TTS_API_BASE_KEY may do.", 404: "Check --api-base."}
# What a proxy answers for a server that is down.
_DOWN = (502, 503, 504)
_CHECK_IT = "Check that it is running, and that --api-base is right."
_ERRORS = {400: InvalidRequest, 413: InvalidRequest, 422: InvalidRequest, 429: Overloaded, 500: SynthesisFailed}


class UpstreamFailed(ModelUnavailable):
    """The other server is out of reach, does not let us in, or what it sent is not speech."""

    status = 502


@dataclass(frozen=True)
class Profile:
    """What a server has told us of itself."""

    kind: Literal["nano-tts", "vllm-omni", "openai", "other"]
    voices: list[Voice]
    unsupported: dict[str, str] = field(default_factory=dict)

    @property
    def needs_clips(self) -> bool:
        """Whether it has no presets, so that ours go to it as clips."""
        if self.kind == "vllm-omni":
            return all(voice.kind == "saved" for voice in self.voices)
        return self.kind == "other" and not self.voices


class Upstream:
    """Use it from one event loop. It reads `NANO_TTS_API_BASE_KEY` and `NANO_TTS_API_BASE_TIMEOUT`.

    Attributes:
        problem: Why the last `probe` found that it would not speak, if it did.
    """

    def __init__(self, api_base: str) -> None:
        try:
            url = httpx.URL(re.sub(r"(/v1(/audio/speech)?)?/*$", "/v1/", api_base, count=1))
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InvalidRequest("api_base should be an address such as http://localhost:8091.", param="api_base")
        key, seconds = os.environ.get("NANO_TTS_API_BASE_KEY"), os.environ.get("NANO_TTS_API_BASE_TIMEOUT")
        if seconds and not (re.fullmatch(r"[0-9]*\.?[0-9]+", seconds) and float(seconds)):
            raise InvalidRequest(f"NANO_TTS_API_BASE_TIMEOUT should be a number of seconds above 0, not {seconds!r}.")
        self.address = url.netloc.decode()  # Without any password, since errors and the page show it.
        self.problem: str | None = None
        self._locked = _lockout(has_login=bool(url.userinfo), has_key=bool(key))
        self._silence_seconds = float(seconds or SILENCE_SECONDS)
        self._profile: tuple[float, Profile] | None = None
        self._has_speech_route = False
        self._client = httpx.AsyncClient(
            base_url=url,
            headers={"accept-encoding": "identity"} | ({"authorization": f"Bearer {key}"} if key else {}),
            # Servers drop idle connections after about 5 s, and a request sent just then would be lost.
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
        )

    @property
    def last_profile(self) -> Profile:
        return self._profile[1] if self._profile else Profile("other", [])

    async def profile(self, *, afresh: bool = False) -> Profile:
        if afresh or self._profile is None or time.monotonic() > self._profile[0]:
            with suppress(httpx.HTTPError):  # It is down, busy or locked, which says nothing of what it is.
                self._profile = time.monotonic() + _PROFILE_SECONDS, await self._identify()
        return self.last_profile

    async def probe(self) -> None:
        """Renew its profile, and `problem`."""
        try:
            self._profile = time.monotonic() + _PROFILE_SECONDS, await self._identify()
            if self.last_profile.kind == "nano-tts":  # Its lists are public, though speech is not.
                await self._look_up("models/nano-tts")
            # With a wrong path it seems to be a server that has no lists. A request with no text tells which it is.
            if self.last_profile == Profile("other", []) and not self._has_speech_route:
                async with self._client.stream(
                    "POST", "audio/speech", json={"input": ""}, timeout=_LOOKUP_SECONDS
                ) as reply:
                    self._has_speech_route = reply.status_code != 404
                    if not self._has_speech_route:
                        reply.raise_for_status()
        except httpx.HTTPError as error:
            status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
            down = f"answers {status}" if status else "is not answering"
            self.problem = self.fault(self._locked if status == 401 else f"{down}. {_CHECK_IT}").message
        else:
            self.problem = None

    async def speak(self, body: dict[str, Any], *, as_visitor: bool, is_whole: bool, relays: bool) -> httpx.Response:
        """Post `body`, and return the reply unread, for the caller to close. With `relays`, errors keep its status."""
        # A whole reply is silent until all of it is made, so it has that long again for every 500 characters.
        seconds = self._silence_seconds * (1 + is_whole * len(body["input"]) / 500)
        request = self._client.build_request(
            "POST",
            "audio/speech",
            content=json.dumps(body),
            headers={"content-type": "application/json"} | ({VISITOR_HEADER: "1"} if as_visitor else {}),
            timeout=httpx.Timeout(seconds, connect=10),
        )
        with self._explained("could not be reached", request):
            response = await self._client.send(request, stream=True)
        try:
            if response.is_error:
                raise await self._refusal(response, keeps_status=relays)
            if not response.is_success or re.search("json|html|xml", response.headers.get("content-type", "")):
                raise self.fault("did not answer with audio. Check --api-base.")
        except BaseException:
            await response.aclose()
            raise
        return response

    async def read(self, response: httpx.Response) -> AsyncIterator[bytes]:
        """The reply's bytes as they arrive."""
        with self._explained("broke off", response.request):
            async for data in response.aiter_bytes():
                yield data

    async def progress(self, response: httpx.Response) -> dict[str, Any]:
        """What it says of the request behind this reply. Only a Nano TTS server says anything."""
        with suppress(httpx.HTTPError):
            if re.fullmatch(r"speech_[\w-]+", request_id := response.headers.get("x-request-id", "")):
                return await self._look_up(f"audio/speech/{request_id}")
        return {}

    def fault(self, what: str) -> UpstreamFailed:
        return UpstreamFailed(f"The server at {self.address} {what}")

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _identify(self) -> Profile:
        listing = await self._look_up("audio/voices")
        voices = _parse_voices(listing)
        if "uploaded_voices" in listing:
            is_ours = any("label" in entry for _, entry in _entries(listing.get("voices")))
            unsupported = found if is_ours and isinstance(found := listing.get("unsupported"), dict) else {}
            return Profile("nano-tts" if is_ours else "vllm-omni", voices, unsupported)
        if voices:
            return Profile("other", voices)
        models = dict(_entries((await self._look_up("models")).get("data")))
        if any(model.get("owned_by") == "vllm" for model in models.values()):
            return Profile("vllm-omni", [])
        return Profile("openai" if "tts-1" in models else "other", [])

    async def _look_up(self, path: str) -> dict[str, Any]:
        """The object at a route that not every server has, or an empty one."""
        response = await self._client.get(path, timeout=min(_LOOKUP_SECONDS, self._silence_seconds))
        if response.status_code in (401, *_DOWN):
            response.raise_for_status()
        with suppress(ValueError):
            if response.is_success:
                return found if isinstance(found := response.json(), dict) else {"data": found}
        return {}

    async def _refusal(self, response: httpx.Response, *, keeps_status: bool) -> NanoTTSError:
        body, status = b"", response.status_code
        if status == 401:  # Its own words would have our client doubt its key, and may quote ours.
            locked = self.fault(self._locked)
            locked.status = status if keeps_status else locked.status
            return locked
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
        message = str(found or "")[:1000] or f"The server at {self.address} answered {status}."
        if cure := _CURES.get(status):
            message = f"The server at {self.address} answered {status}. {cure} It said: {message}"
        error = _ERRORS.get(status, ModelUnavailable)(message, param=param if isinstance(param, str) else None)
        error.retry_after = response.headers.get("retry-after")
        if keeps_status:
            error.status = status
        return error

    @contextmanager
    def _explained(self, what: str, request: httpx.Request) -> Iterator[None]:
        try:
            yield
        except (httpx.ReadTimeout, httpx.WriteTimeout) as error:
            seconds = request.extensions["timeout"]["read"]
            cure = "Check that it is working, or raise NANO_TTS_API_BASE_TIMEOUT."
            raise self.fault(f"has sent nothing for {seconds:.3g} s. {cure}") from error
        except httpx.HTTPError as error:
            raise self.fault(f"{what}. {_CHECK_IT}") from error


def _lockout(*, has_login: bool, has_key: bool) -> str:
    """What a 401 means. A login in the address is sent in place of the key."""
    if has_login:
        return "refuses the login in --api-base. Correct it, or leave it out and put a key in NANO_TTS_API_BASE_KEY."
    if has_key:
        return "refuses the key in NANO_TTS_API_BASE_KEY. Correct it, and start Nano TTS again."
    return "needs a key. Put it in NANO_TTS_API_BASE_KEY, and start Nano TTS again."


def _parse_voices(listing: dict[str, Any]) -> list[Voice]:
    """Servers list voices as names or as objects. vLLM-Omni lists uploaded ones twice, once in lower case."""
    uploaded = {fold(name) for name, _ in _entries(listing.get("uploaded_voices"))}
    voices = []
    for name, entry in _entries(listing.get("voices", listing.get("data"))):
        # Our list promises a language code, and servers also write "en_US" or "American English".
        code = re.match(r"[a-z]{2,3}(?=$|[-_])", str(entry.get("language") or "").lower())
        if name != DEFAULT_NAME:
            is_saved, language = fold(name) in uploaded, code[0] if code else None
            voices.append(Voice(name, "saved" if is_saved else "preset", language, is_remote=True))
    return voices


def _entries(listed: object) -> Iterator[tuple[str, dict[str, Any]]]:
    for entry in listed if isinstance(listed, list) else []:
        fields = entry if isinstance(entry, dict) else {"id": entry}
        if isinstance(name := fields.get("id") or fields.get("name"), str):
            yield name, fields
