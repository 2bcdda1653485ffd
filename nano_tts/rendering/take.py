"""A take is what the model said. Speed and loudness are its delivery, and are applied each time it is used."""

import io
import json
import math
from dataclasses import astuple, dataclass, field
from typing import Any, Self

import numpy as np

from nano_tts.audio import SAMPLE_RATE, Samples, fade, level, stretched
from nano_tts.engines.job import WholeJob
from nano_tts.engines.piece import PieceSpec
from nano_tts.rendering.retakes import runaway_fault
from nano_tts.speech import Word

_FULL_SCALE = 32768
_STORED = "notices truncated fault doubt first_take_failed retakes fades scale speed levelled_to"


@dataclass(frozen=True, eq=False)
class Take:
    """`samples` is [n, 2].

    Attributes:
        job: The one that made it, unless it was stored.
        words: None unless it was listened to.
        fault: What seems wrong with it. `doubt` ranks takes of one piece, the least being the best.
        retakes: If it is the best of several, how many retakes were allowed.
        fades: Whether its start and its end are faded. An edit can give it a neighbour, and that edge is faded then.
        scale: The sample that is stored as full scale.
        speed, levelled_to: The delivery that is in it already, if it was stored by 0.1.0.
    """

    samples: Samples = field(repr=False)
    notices: list[str]
    truncated: bool
    job: WholeJob | None = field(default=None, repr=False)
    words: tuple[Word, ...] | None = field(default=None, repr=False)
    fault: str | None = None
    doubt: float = 0.0
    first_take_failed: bool = False
    retakes: int = 0
    fades: tuple[bool, bool] = (False, False)
    scale: float = 1.0
    speed: float = 1.0
    levelled_to: tuple[float, int] | None = None

    @classmethod
    def of(cls, job: WholeJob) -> Self:
        piece, samples = job.piece, job.collect()
        # One that is to be levelled is stored by its peak, so that the gain raises no noise.
        peak = 0 if piece.options.target_lufs is None else np.abs(samples).max(initial=0)
        fades, scale = (piece.follows, piece.is_followed), 2.0 ** math.frexp(peak)[1]
        return cls(samples, job.notices, job.truncated, job, fault=runaway_fault(job), fades=fades, scale=scale)

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    @property
    def error(self) -> Exception | None:
        return self.job.error if self.job else None

    @property
    def is_lost(self) -> bool:
        return self.error is not None or not len(self.samples)

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """The least is the best."""
        return self.is_lost, self.fault is not None, self.doubt

    def as_spoken(self) -> Samples:
        """In mono, at the model's own speed."""
        return np.asarray(stretched(self.samples, 1 / self.speed).mean(axis=1, keepdims=True))

    def delivered(self, piece: PieceSpec, channels: int) -> Samples:
        """Its loudness is metered in as many `channels` as it will be heard in."""
        samples, speed, lufs = self.samples.copy(), piece.options.speed, piece.options.target_lufs
        fade(samples, start=piece.follows and not self.fades[0], end=piece.is_followed and not self.fades[1])
        if speed != self.speed:
            samples = stretched(stretched(samples, 1 / self.speed), speed)
        if lufs is not None and len(samples) and (lufs, channels) != self.levelled_to:
            samples = level(samples, lufs, channels=channels)
        return samples

    def to_bytes(self, typed: str) -> bytes:
        """A line of JSON, and then a 16-bit FLAC file."""
        import soundfile

        steps, flac = (
            np.rint(self.samples * (_FULL_SCALE / self.scale)).clip(-_FULL_SCALE, _FULL_SCALE - 1),
            io.BytesIO(),
        )
        soundfile.write(flac, steps.astype(np.int16), SAMPLE_RATE, format="FLAC")
        words = None if self.words is None else [astuple(word) for word in self.words]
        facts = {name: getattr(self, name) for name in _STORED.split()} | {"typed": typed, "words": words}
        return json.dumps(facts).encode() + b"\n" + flac.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, typed: str) -> Self:
        import soundfile

        line, flac = data.split(b"\n", 1)
        facts = json.loads(line)
        samples = soundfile.read(io.BytesIO(flac), dtype="float32")[0] * np.float32(facts["scale"])
        # The same sound may have been typed otherwise, as "$5" for "five dollars".
        has_words = facts["words"] is not None and facts["typed"] == typed
        stored: dict[str, Any] = {name: facts[name] for name in _STORED.split()}
        stored |= {name: tuple(stored[name]) for name in ("fades", "levelled_to") if stored[name]}
        return cls(samples, words=tuple(Word(*word) for word in facts["words"]) if has_words else None, **stored)
