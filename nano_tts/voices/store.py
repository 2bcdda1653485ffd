"""Saved voices on disk: one ZIP file each, holding a manifest and the clip.

One rename puts a whole voice in place, so readers need no lock and a kill leaves the old voice or the new one.
There is no shared index whose damage could hide the others.
"""

import hashlib
import io
import json
import logging
import zipfile
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from nano_tts.atomic import clear_abandoned_drafts, replacing, sync_folder
from nano_tts.audio import SAMPLE_RATE, Clip, Samples
from nano_tts.errors import ModelUnavailable, NanoTTSError
from nano_tts.voices.derived import file_stamp
from nano_tts.voices.voice import Voice, VoiceExists, fold

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_MANIFEST = "voice.json"
_CLIP = "clip.wav"
_LOCK_SECONDS = 30


class _NewerFormat(ModelUnavailable):
    """A later release wrote this voice, so this one neither reads nor changes it."""


class Store:
    """The saved voices in one folder, which any number of threads and processes may share."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._reported: set[str] = set()

    def voices(self) -> list[Voice]:
        """Every voice that can be read, by name. The others are logged, once."""
        return self._read_all()[0]

    def damaged(self) -> list[str]:
        """The files whose voices cannot be read, and so have no other name. `remove` takes one."""
        return self._read_all()[1]

    def _read_all(self) -> tuple[list[Voice], list[str]]:
        voices, damaged = [], []
        for path in self._folder.glob("[!.]*.zip"):
            try:
                with suppress(FileNotFoundError), _opened(path, path.name) as (voice, _):
                    if path == self.path(voice.name):  # A sync tool's "conflicted copy" is no second voice.
                        voices.append(voice)
            except ModelUnavailable as error:
                if not isinstance(error, _NewerFormat):
                    damaged.append(path.name)
                if error.message not in self._reported:
                    self._reported.add(error.message)
                    logger.warning("%s", error.message)
        return sorted(voices, key=lambda voice: fold(voice.name)), sorted(damaged)

    def find(self, name: str) -> Voice | None:
        with suppress(FileNotFoundError), _opened(self.path(name), name) as (voice, _):
            return voice
        return None

    def stamp(self, name: str) -> Hashable | None:
        """A value that changes whenever the voice does, or None if there is no such voice."""
        with suppress(OSError):
            return file_stamp(self.path(name).stat())
        return None

    def stamps(self) -> list[tuple[str, Hashable]]:
        """A value that changes whenever any voice does. It opens no file."""
        stamps = []
        for path in sorted(self._folder.glob("[!.]*.zip")):
            with suppress(OSError):
                stamps.append((path.name, file_stamp(path.stat())))
        return stamps

    def load(self, name: str) -> tuple[Voice, Clip] | None:
        """The voice with its excerpt."""
        import soundfile

        with suppress(FileNotFoundError), _opened(self.path(name), name) as (voice, archive):
            samples, _ = soundfile.read(io.BytesIO(archive.read(_CLIP)), dtype="float32", always_2d=True)
            has_speech = _manifest(archive).get("has_speech") is not False
            return voice, Clip(samples.repeat(2 // samples.shape[1], axis=1), has_speech=has_speech)
        return None

    def save(self, voice: Voice, excerpt: Clip, *, consent: str | None, replace: bool) -> None:
        content = _pack(_new_manifest(voice, excerpt, consent), _wav(excerpt.samples))
        with self._changing(voice.name) as path:
            if path.exists() and not replace:
                raise name_in_use(voice.name)
            with replacing(path) as file:
                file.write(content)

    def edit(self, name: str, changes: Mapping[str, str | None], *, replace: bool) -> Voice | None:
        """Change fields of a voice's manifest, and keep the rest and the clip's bytes. None if there is no such voice.

        The file of a new name is on disk before the old one goes, so a kill between the two leaves both.
        """
        with self._changing(name) as path:
            try:
                with _opened(path, name) as (old, archive):
                    manifest, wav = {**_manifest(archive), "uid": old.uid, **changes}, archive.read(_CLIP)
            except FileNotFoundError:
                return None
            voice = Voice(manifest["name"], "saved", transcript=manifest["transcript"], _uid=old.uid)
            # A name that only changes its case has the same file.
            is_moved = (new_path := self.path(voice.name)) != path
            if is_moved:
                self._refuse_if_newer(voice.name)
                if new_path.exists() and not replace:
                    raise name_in_use(voice.name)
            with replacing(new_path, like=path) as file:
                file.write(_pack(manifest, wav))
            if is_moved:
                sync_folder(self._folder)
                path.unlink()
        return voice

    def remove(self, name: str) -> bool:
        """Delete a voice, or one of the `damaged` files. False if there is none."""
        if (is_voice := self.stamp(name) is not None) or name in self.damaged():
            with self._changing(name) as path, suppress(FileNotFoundError):
                (path if is_voice else self._folder / name).unlink()
                return True
        return False

    def path(self, name: str) -> Path:
        return self._folder / f"{hashlib.sha256(fold(name).encode(errors='surrogatepass')).hexdigest()[:32]}.zip"

    @contextmanager
    def _changing(self, name: str) -> Iterator[Path]:
        """The voice's path, while no one else changes the store. The system frees the lock if its holder dies."""
        from filelock import FileLock, Timeout

        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder / ".lock", timeout=_LOCK_SECONDS):
                clear_abandoned_drafts(self._folder)  # One may hold the clip of a voice that is being removed.
                self._refuse_if_newer(name)
                yield self.path(name)
        except Timeout:
            raise NanoTTSError(f"Another process is holding the voices in {self._folder}. Try again.") from None
        except OSError as error:
            raise NanoTTSError(
                f"Cannot change the voices in {self._folder}: {error.strerror}. No voice was lost. "
                "Free some space, or set NANO_TTS_HOME to a folder that can be written."
            ) from error

    def _refuse_if_newer(self, name: str) -> None:
        try:
            self.find(name)
        except _NewerFormat:
            raise
        except ModelUnavailable:
            pass  # Replacing or removing is the cure for a damaged voice.


def name_in_use(name: str) -> VoiceExists:
    return VoiceExists(
        f"A voice named {name!r} already exists. Choose another name, or ask to replace it.", param="name"
    )


@contextmanager
def _opened(path: Path, called: str) -> Iterator[tuple[Voice, zipfile.ZipFile]]:
    """A voice and its open archive. Whatever goes wrong while reading it is damage, unless the file is absent."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _manifest(archive)
            if manifest["format_version"] > FORMAT_VERSION:
                raise _NewerFormat(
                    f"The saved voice {called!r} in {path.parent} has format version {manifest['format_version']}, "
                    f"from a newer Nano TTS; this one reads up to {FORMAT_VERSION}. Upgrade to use or change it.",
                    param="voice",
                )
            name, transcript, uid = manifest["name"], manifest["transcript"], manifest.get("uid")
            if not (isinstance(name, str) and isinstance(transcript, str | None) and isinstance(uid, str | None)):
                raise ValueError("the name, the transcript and the uid must be text")
            yield Voice(name, "saved", transcript=transcript, _uid=uid), archive
    except (FileNotFoundError, NotADirectoryError) as error:
        raise FileNotFoundError(path) from error
    except _NewerFormat:
        raise
    except Exception as error:  # zipfile, zlib, json and libsndfile have a dozen kinds between them.
        raise ModelUnavailable(
            f"The saved voice {called!r} in {path.parent} is damaged or unreadable. Remove it, or replace it.",
            param="voice",
        ) from error


def _manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    return dict(json.loads(archive.read(_MANIFEST)))


def _new_manifest(voice: Voice, excerpt: Clip, consent: str | None) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "uid": voice.uid,
        "name": voice.name,
        "transcript": voice.transcript,
        "consent": consent,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        **({} if excerpt.has_speech else {"has_speech": False}),
    }


def _wav(samples: Samples) -> bytes:
    import soundfile

    # Floats, since FLAC's integers would round a resampled or very quiet clip.
    wav, mono = io.BytesIO(), np.array_equal(samples[:, 0], samples[:, 1])
    soundfile.write(wav, samples[:, 0] if mono else samples, SAMPLE_RATE, format="WAV", subtype="FLOAT")
    return wav.getvalue()


def _pack(manifest: Mapping[str, Any], wav: bytes) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=2))
        archive.writestr(_CLIP, wav)
    return content.getvalue()
