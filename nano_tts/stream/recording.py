"""A segment's whole sound, and the bytes as which it is kept from one run to the next."""

import io
import json
from dataclasses import astuple, dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import SAMPLE_RATE, Samples
from nano_tts.engines.job import FADE
from nano_tts.engines.segment import Segment
from nano_tts.listening import Word

_FULL_SCALE = 32768


@dataclass(frozen=True, eq=False)
class Recording:
    """`samples` is [n, 2], and `fades` says whether its start and its end are faded. `codes` are not kept.

    `words` is None unless it was listened to.
    """

    samples: Samples = field(repr=False)
    fades: tuple[bool, bool]
    notices: list[str]
    truncated: bool
    codes: list[NDArray[np.int64]] = field(default_factory=list, repr=False)
    words: tuple[Word, ...] | None = field(default=None, repr=False)
    doubt: str | None = None
    first_take_failed: bool = False

    def rounded(self) -> Self:
        """In 16 bits, as it is kept, so that the run which makes it writes what later runs will."""
        steps = np.rint(self.samples * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1)
        return replace(self, samples=steps / np.float32(_FULL_SCALE))

    def to_bytes(self, segment: Segment) -> bytes:
        """A line of JSON, and then a FLAC file."""
        import soundfile

        flac = io.BytesIO()
        soundfile.write(flac, (self.samples * _FULL_SCALE).astype(np.int16), SAMPLE_RATE, format="FLAC")
        facts: dict[str, object] = {"fades": self.fades, "notices": self.notices, "truncated": self.truncated}
        words = None if self.words is None else [astuple(word) for word in self.words]
        facts |= {
            "typed": segment.source,
            "words": words,
            "doubt": self.doubt,
            "first_take_failed": self.first_take_failed,
        }
        return json.dumps(facts).encode() + b"\n" + flac.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, segment: Segment) -> Self:
        """An edit may have given `segment` a neighbour since, and then that edge is faded now."""
        import soundfile

        line, flac = data.split(b"\n", 1)
        facts, samples = json.loads(line), soundfile.read(io.BytesIO(flac), dtype="float32")[0]
        fades_in, fades_out = facts["fades"]
        if len(samples) >= len(FADE):
            samples[: len(FADE)] *= FADE if segment.follows and not fades_in else 1
            samples[-len(FADE) :] *= FADE[::-1] if segment.is_followed and not fades_out else 1
        fades = (fades_in or segment.follows, fades_out or segment.is_followed)
        # The same sound may have been typed otherwise, as "$5" for "five dollars".
        has_words = facts["words"] is not None and facts["typed"] == segment.source
        words = tuple(Word(*word) for word in facts["words"]) if has_words else None
        heard = (words, facts["doubt"], facts["first_take_failed"])
        return cls(samples, fades, facts["notices"], facts["truncated"], [], *heard)
