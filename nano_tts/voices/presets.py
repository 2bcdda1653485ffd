"""The preset voices: a few clips come with the package, and the rest are fetched on first use."""

import hashlib
import json
import logging
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from nano_tts import paths
from nano_tts.atomic import replacing
from nano_tts.errors import ModelUnavailable
from nano_tts.voices.voice import Voice, fold

logger = logging.getLogger(__name__)

RETRY_SECONDS = 180
_CONNECT_SECONDS = 3
_STALL_SECONDS = 5
_DOWNLOAD_SECONDS = 60
_MAX_CLIP_BYTES = 16_000_000


@dataclass(frozen=True)
class Preset:
    """A manifest entry. Its clip is a bundled `file`, or is published at `url`."""

    voice: Voice
    sha256: str
    file: str | None = None
    url: str = ""


class Presets:
    """The manifest in `folder`, with fetched clips kept in `cache`, where people may also put them by hand."""

    def __init__(self, cache: Path, folder: Path | None = None) -> None:
        self._cache = cache
        self._folder = folder
        self._fetching = threading.Lock()
        # When and why a fetch last failed: for one clip under its hash, or under None for the network as a whole.
        self._failures: dict[str | None, tuple[float, str]] = {}

    @cached_property
    def by_name(self) -> dict[str, Preset]:
        """Every preset by its folded name, in the manifest's order."""
        presets = {}
        for entry in json.loads(self._bundled("presets.json").read_bytes()):
            voice = Voice(entry["name"], "preset", entry["language"], entry["gender"], entry.get("transcript"))
            presets[fold(voice.name)] = Preset(voice, entry["sha256"], entry.get("file"), entry.get("url", ""))
        return presets

    def on_disk(self, preset: Preset) -> bool:
        return any(map(os.path.isfile, self._paths(preset)))

    def within_reach(self, preset: Preset) -> bool:
        """False only when the clip is known to be out of reach. Makes no network call."""
        return self.on_disk(preset) or self._obstacle(preset) is None

    def clip(self, preset: Preset) -> bytes:
        """The preset's verified clip, fetched if it is missing or damaged."""
        if content := self._verified(preset):
            return content
        with self._fetching:  # Those who queue behind a fetch share its outcome, and do not wait out their own.
            if content := self._verified(preset):
                return content
            if self._obstacle(preset) is None and (content := self._download(preset)):
                self._keep(preset, content)
                return content
        bundled = ", ".join(other.voice.name for other in self.by_name.values() if other.file and other != preset)
        by_hand = f"You can also put {preset.url}, unchanged, in cache/presets under NANO_TTS_HOME (~/.nano-tts). "
        raise ModelUnavailable(
            f"The voice {preset.voice.name} is not available: {self._obstacle(preset)}. {preset.url and by_hand}"
            f"These need no download: {bundled}.",
            param="voice",
        )

    def _bundled(self, name: str) -> Path:
        return (self._folder or paths.bundled("voices")) / name

    def _paths(self, preset: Preset) -> list[Path]:
        """Where its clip may be: under its SHA-256 if we fetched it, or else under its file's name or the voice's."""
        if preset.file:
            return [self._bundled(preset.file)]
        published = PurePosixPath(preset.url)
        return [self._cache / name for name in (preset.sha256, published.name, preset.voice.name + published.suffix)]

    def _verified(self, preset: Preset) -> bytes | None:
        for path in self._paths(preset):
            with suppress(OSError):
                if hashlib.sha256(content := path.read_bytes()).hexdigest() == preset.sha256:
                    return content
        return None

    def _obstacle(self, preset: Preset) -> str | None:
        """Why the clip cannot be fetched now, if a reason is known."""
        if preset.file:
            return "its bundled clip is missing or damaged, so install Nano TTS again"
        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
            return "its clip is not downloaded yet, and HF_HUB_OFFLINE is set"
        for scope in (None, preset.sha256):
            if (failure := self._failures.get(scope)) and time.monotonic() - failure[0] < RETRY_SECONDS:
                return f"its clip could not be downloaded ({failure[1]}). Check the network and retry in a few minutes"
        return None

    def _download(self, preset: Preset) -> bytes | None:
        """The clip from its URL, or None with the failure noted."""
        import httpx

        content, deadline = bytearray(), time.monotonic() + _DOWNLOAD_SECONDS
        timeout = httpx.Timeout(_STALL_SECONDS, connect=_CONNECT_SECONDS)
        scope: str | None = None
        try:
            with httpx.stream("GET", preset.url, timeout=timeout, follow_redirects=True) as response:
                for chunk in response.raise_for_status().iter_bytes():
                    content += chunk
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("too slow")
                    if len(content) > _MAX_CLIP_BYTES:
                        break
            if hashlib.sha256(content).hexdigest() == preset.sha256:
                return bytes(content)
            scope, cause = preset.sha256, "what arrived does not match its SHA-256"
        except httpx.HTTPStatusError as error:
            # Only "not found" is about this clip. Other refusals come from a firewall or an outage.
            status = error.response.status_code
            scope, cause = preset.sha256 if status in (404, 410) else None, f"HTTP {status}"
        except (httpx.HTTPError, httpx.InvalidURL, ImportError, OSError, ValueError) as error:
            # The last four come from proxy and certificate variables that httpx cannot use.
            cause = f"no connection: {type(error).__name__}"
        logger.info("Could not download the voice %s (%s).", preset.voice.name, cause)
        self._failures[scope] = time.monotonic(), cause
        return None

    def _keep(self, preset: Preset, content: bytes) -> None:
        try:
            self._cache.mkdir(parents=True, exist_ok=True)
            with replacing(self._cache / preset.sha256) as file:
                file.write(content)
        except OSError as error:  # The voice still works; it is only fetched again next time.
            logger.warning("Could not keep the voice %s in %s: %s.", preset.voice.name, self._cache, error.strerror)
