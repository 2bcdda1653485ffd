"""What a request gives back: chunks of sound as they are made, or all of it at once."""

import base64
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, NoReturn, Self, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import SAMPLE_RATE, AudioFile, Samples, encode, format_for_path
from nano_tts.audio.output.pcm import to_pcm
from nano_tts.audio.output.speaker import play

log = logging.getLogger(__name__)


class Encoding(TypedDict, total=False):
    """Each is the format's own by default. `channels=1` is the mean of both, and `bitrate` is in bits a second."""

    sample_rate: int | None
    channels: int | None
    bitrate: int | None


@dataclass(frozen=True, slots=True)
class Word:
    """A word as it was typed, with the punctuation that touches it, and its times in seconds."""

    text: str
    start: float
    end: float

    def shifted(self, seconds: float) -> "Word":
        return Word(self.text, self.start + seconds, self.end + seconds)


@dataclass(frozen=True, eq=False)
class Chunk:
    """A stretch of sound: `samples` is float32 `[n, 2]`.

    `text` is the words of its piece before normalising. A pause has none, and belongs to the piece before it.
    `span` is where that piece was typed.
    """

    samples: Samples = field(repr=False)
    piece_index: int
    is_pause: bool = False
    text: str = ""
    sample_rate: int = SAMPLE_RATE
    span: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class SpokenPiece:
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


class _RateAndPcm(tuple[Any, ...]):
    """`gr.Audio` takes no object but a tuple, and rescales floats. This one rounds its samples only when asked."""

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__
    samples: Samples
    sample_rate: int

    def __new__(cls, *_: object, **__: object) -> Self:
        return super().__new__(cls)

    def __len__(self) -> int:
        return 2

    def __iter__(self) -> Iterator[Any]:
        yield self.sample_rate
        yield to_pcm(self.samples)

    def __getitem__(self, index: Any) -> Any:
        return (*self,)[index]

    def __add__(self, _: object) -> NoReturn:
        raise TypeError("A Speech cannot be added or repeated. Join its samples, with numpy.concatenate.")

    __mul__ = __rmul__ = __add__  # A tuple's own would give an empty tuple.


@dataclass(frozen=True, eq=False)
class Speech(_RateAndPcm):
    """A whole take: `samples` is float32 `[n, 2]`, and `codes`, from the MOSS engine only, is `[frames, nq]`.

    It shows as a player in a notebook. It also unpacks as its rate and 16-bit samples, which `gr.Audio` takes.
    """

    samples: Samples = field(repr=False)
    seed: int
    truncated: bool
    notices: list[str]
    codes: NDArray[np.int64] | None = field(repr=False)
    sample_rate: int = SAMPLE_RATE
    segments: list[SpokenPiece] = field(default_factory=list, repr=False)

    @property
    def words(self) -> list[Word]:
        """With `word_timestamps`, each word as it was typed, with its `start` and `end` in seconds."""
        return [word for piece in self.segments for word in piece.words]

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate

    def play(self) -> None:
        """Play it on the default sound device, and wait for its end. Ctrl+C stops it."""
        play([self.samples])

    def _repr_html_(self) -> str:
        return f'<audio controls src="data:audio/mpeg;base64,{base64.b64encode(self.encode("mp3")).decode()}"></audio>'

    def encode(self, format: str = "wav", **encoding: Unpack[Encoding]) -> bytes:
        """A whole file: wav, flac, mp3, opus, aac, m4a, m4b, or bare pcm (16-bit), mulaw or alaw."""
        return encode(self.samples, format, **encoding)

    @overload
    def save(self, path: str | os.PathLike[str], format: str | None = None, **encoding: Unpack[Encoding]) -> Path: ...
    @overload
    def save(self, path: BinaryIO, format: str | None = None, **encoding: Unpack[Encoding]) -> None: ...
    def save(
        self, path: str | os.PathLike[str] | BinaryIO, format: str | None = None, **encoding: Unpack[Encoding]
    ) -> Path | None:
        """Write the take, by default in the format that the extension names. An open file with none gets WAV.

        Given a path, it returns where the take is. If that is open in a player and cannot be replaced, it is a free
        name beside it, and a warning is logged.
        """
        if not isinstance(path, str | os.PathLike):
            name = Path(str(getattr(path, "name", "")))
            path.write(self.encode(format or (format_for_path(name) if name.suffix else "wav"), **encoding))
            return None
        with AudioFile(path, format, **encoding) as file:
            file.write(self.samples)
        for notice in file.output.notices:
            log.warning(notice)
        return file.output.path
