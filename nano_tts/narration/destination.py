"""Where sound and captions go: files that appear only when they are whole, or a pipe."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from nano_tts.audio import SAMPLE_RATE, AudioFile, Encoder, Samples, Tags, format_for_path
from nano_tts.audio.atomic import replacing
from nano_tts.audio.formats import checked_format
from nano_tts.captions import CAPTION_FORMATS, Captions
from nano_tts.errors import InvalidRequest
from nano_tts.speech import SpokenSegment

Pipe = Callable[[bytes], None]


@dataclass(frozen=True)
class Destination:
    """The extension of `captions` names their format."""

    audio: Path | Pipe
    captions: Path | None
    format: str
    sample_rate: int
    channels: int

    @classmethod
    def checked(
        cls,
        audio: Path | Pipe,
        subtitles: str | os.PathLike[str] | None = None,
        format: str | None = None,
        sample_rate: int | None = None,
        channels: int | None = None,
    ) -> Self:
        """`subtitles` is a file, or just a format for one beside the audio."""
        format = format or (format_for_path(audio) if isinstance(audio, Path) else "wav")
        spec = checked_format(format, sample_rate, channels, to_file=isinstance(audio, Path))
        captions = None if subtitles is None else Path(subtitles)
        if subtitles in CAPTION_FORMATS and isinstance(audio, Path):
            captions = audio.with_suffix(f".{subtitles}")
        if captions and captions.suffix[1:].lower() not in CAPTION_FORMATS:
            endings = ".srt or .vtt, or in .json for the timed words"
            raise InvalidRequest(f"--subtitles should name a file that ends in {endings}, not {str(subtitles)!r}.")
        return cls(audio, captions, format, *spec.layout(sample_rate, channels))

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.audio, self.captions) if isinstance(path, Path)]

    def moved(self, audio: Path) -> Self:
        """The same under another name, with its captions beside it."""
        return replace(self, audio=audio, captions=self.captions and audio.with_suffix(self.captions.suffix))

    def protect(self, *sources: object) -> None:
        """Refuse to write over a file that is being read."""
        for source in sources:
            if isinstance(source, str | os.PathLike) and Path(source).exists():
                for path in self.files:
                    if path.exists() and path.samefile(source):
                        raise InvalidRequest(f"{path} is also an input, and would be lost. Write somewhere else.")

    @contextmanager
    def open(self, tags: Tags | None = None) -> Iterator["Track"]:
        """Files change only if the block ends without an error."""
        with ExitStack() as stack:
            captions = stack.enter_context(_caption_file(self.captions)) if self.captions else None
            rate, channels = self.sample_rate, self.channels
            if isinstance(audio := self.audio, Path):
                file = AudioFile(audio, self.format, sample_rate=rate, channels=channels, tags=tags)
                yield Track(stack.enter_context(file).write, file.mark_chapter, captions)
            else:
                encoder = Encoder(self.format, sample_rate=rate, channels=channels)
                yield Track(lambda samples: audio(encoder.encode(samples)), lambda _: None, captions)
                audio(encoder.finish())


class Track:
    """An open destination. `position` counts the samples written."""

    def __init__(
        self, write: Callable[[Samples], None], mark_chapter: Callable[[str], None], captions: Captions | None
    ) -> None:
        self.position = 0
        self.mark_chapter = mark_chapter
        self._write = write
        self._captions = captions

    @property
    def seconds(self) -> float:
        return self.position / SAMPLE_RATE

    def write(self, samples: Samples) -> None:
        self._write(samples)
        self.position += len(samples)

    def caption(self, segment: SpokenSegment, retime: Callable[[float], float] = float) -> SpokenSegment:
        """`retime` turns a time in the segment's own take into one in this track. Returns it with those times."""
        words = tuple(replace(word, start=retime(word.start), end=retime(word.end)) for word in segment.words)
        placed = replace(segment, start=retime(segment.start), end=retime(segment.end), words=words)
        if self._captions:
            self._captions.add(placed)
        return placed


@contextmanager
def _caption_file(path: Path) -> Iterator[Captions]:
    with ExitStack() as stack:
        try:
            if path.is_dir():
                raise IsADirectoryError(errno.EISDIR, "Is a directory")
            file = stack.enter_context(replacing(path.resolve()))
        except OSError as error:
            raise InvalidRequest(f"Cannot write {path}: {error.strerror}. Choose another path.") from error
        yield (captions := Captions())
        file.write(captions.render(path.suffix[1:].lower()).encode())
