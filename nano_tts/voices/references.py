"""Prepared clips, and the keys by which a known clip is spared from being decoded again."""

import hashlib
import os
import re
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from nano_tts.audio import Clip, Samples
from nano_tts.audio.clips.decoding import ClipSource, open_clip
from nano_tts.voices.derived import Derived, file_stamp

_MAX_HASHED_FILE_BYTES = 32_000_000


@dataclass(frozen=True, eq=False)
class Reference:
    """A clip ready for the model. `key` is a hash of `samples`, [n, 2], which callers share and must not change.

    Only a preset or a saved voice has `derived`. Nothing of a clip that came with a request is kept on disk.
    """

    key: str
    clip: Clip
    transcript: str | None = None
    derived: Derived | None = None

    @classmethod
    def of(cls, clip: Clip, transcript: str | None = None, derived: Derived | None = None) -> "Reference":
        samples = np.array(clip.samples, order="C")  # A copy, since a view would keep all that was decoded.
        return cls(hashlib.sha256(samples.data).hexdigest(), replace(clip, samples=samples), transcript, derived)

    @property
    def samples(self) -> Samples:
        return self.clip.samples

    @property
    def notices(self) -> tuple[str, ...]:
        return self.clip.notices


class ClipDigest(bytes):
    """A recording's hash, in its place. It serves while what was prepared from that recording is kept."""

    PREFIX = "sha256:"

    @classmethod
    def name_of(cls, recording: bytes) -> str:
        return cls.PREFIX + hashlib.sha256(recording).hexdigest()

    @classmethod
    def named(cls, name: str) -> "ClipDigest | None":
        is_one = re.fullmatch(cls.PREFIX + "[0-9a-f]{64}", name)
        return cls.fromhex(name.removeprefix(cls.PREFIX)) if is_one else None


def content_key(source: ClipSource) -> Hashable:
    """What identifies a clip's content: its hash, or for a file too large to read through, its stamp."""
    if isinstance(source, ClipDigest):
        return source
    with open_clip(source) as file:
        if not isinstance(source, str | os.PathLike):
            return hashlib.sha256(source).digest()
        status = os.fstat(file.fileno())
        if status.st_size > _MAX_HASHED_FILE_BYTES:
            return file_stamp(status)
        return hashlib.sha256(file.read()).digest()
