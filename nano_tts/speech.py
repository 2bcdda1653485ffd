"""What a request gives back: chunks of sound as they are made, or all of it at once."""

import os
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import SAMPLE_RATE, AudioFile, Samples
from nano_tts.listening import Word


@dataclass(frozen=True, eq=False)
class Chunk:
    """A stretch of sound: `samples` is float32 `[n, 2]`.

    `text` is the words of its piece before normalising. A pause has none, and the index of the piece before it.
    """

    samples: Samples = field(repr=False)
    piece_index: int
    is_pause: bool = False
    text: str = ""
    sample_rate: int = SAMPLE_RATE


@dataclass(frozen=True)
class SpokenSegment:
    """A piece of a take: its words as typed, its voice (None for a clip), and its times in seconds.

    It has `words` if `word_timestamps` was on, and a `doubt` if it still seemed wrong after its retakes.
    """

    text: str
    voice: str | None
    start: float
    end: float
    words: tuple[Word, ...] = field(default=(), repr=False)
    doubt: str | None = None

    def shifted(self, seconds: float) -> Self:
        words = tuple(word.shifted(seconds) for word in self.words)
        return replace(self, start=self.start + seconds, end=self.end + seconds, words=words)


def describe_doubt(start_seconds: float, text: str, doubt: str) -> str:
    minutes, seconds = divmod(int(start_seconds), 60)
    return f"At {minutes // 60}:{minutes % 60:02}:{seconds:02}, {doubt}: {' '.join(text.split())[:300]}"


@dataclass(frozen=True, eq=False)
class Speech:
    """A whole take: `samples` is float32 `[n, 2]`, and `codes`, from the MOSS engine only, is `[frames, nq]`."""

    samples: Samples = field(repr=False)
    seed: int
    truncated: bool
    notices: list[str]
    codes: NDArray[np.int64] | None = field(repr=False)
    sample_rate: int = SAMPLE_RATE
    segments: list[SpokenSegment] = field(default_factory=list, repr=False)

    @property
    def words(self) -> list[Word]:
        """With `word_timestamps`, each word as it was typed, with its `start` and `end` in seconds."""
        return [word for segment in self.segments for word in segment.words]

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the take in the format that the extension names, such as wav, flac, mp3, opus or m4a."""
        with AudioFile(path) as file:
            file.write(self.samples)
