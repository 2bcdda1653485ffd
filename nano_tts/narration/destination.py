"""Where sound and captions go: files that appear only when they are whole, or a pipe."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from nano_tts.atomic import Output
from nano_tts.audio import FILE_FORMATS, SAMPLE_RATE, AudioFile, Encoder, Samples, Tags, format_for_path
from nano_tts.audio.output import acx
from nano_tts.audio.output.bitrates import checked_codec
from nano_tts.audio.output.formats import checked_format, length_notice
from nano_tts.audio.output.mastering import HEAD_SECONDS, mastering
from nano_tts.captions import CAPTION_FORMATS, Captions
from nano_tts.errors import InvalidRequest
from nano_tts.speech import Encoding, SpokenPiece

Pipe = Callable[[bytes], None]


@dataclass(frozen=True)
class Destination:
    """The extension of `captions` names their format. `play` is given the sound too, as it is made."""

    audio: Path | Pipe
    captions: Path | None
    format: str
    sample_rate: int
    channels: int
    bitrate: int | None = None
    master: bool = False
    play: Callable[[Samples], None] | None = None

    @classmethod
    def checked(
        cls,
        audio: Path | Pipe,
        subtitles: str | os.PathLike[str] | None = None,
        format: str | None = None,
        sample_rate: int | None = None,
        channels: int | None = None,
        bitrate: int | None = None,
        *,
        master: bool = False,
    ) -> Self:
        """`subtitles` is a file, or just a format for one beside the audio."""
        format = format or (format_for_path(audio) if isinstance(audio, Path) else "wav")
        if master:
            if not isinstance(audio, Path) or _is_device(audio):
                raise InvalidRequest("--master writes files. Name one with -o, or a folder with --output-dir.")
            sample_rate, channels, bitrate = sample_rate or acx.SAMPLE_RATE, channels or 1, bitrate or acx.BITRATE
            acx.check_encoding(format, sample_rate, bitrate)
        spec = checked_format(format, sample_rate, channels, to_file=isinstance(audio, Path))
        checked_codec(format, *(layout := spec.layout(sample_rate, channels)), bitrate)
        captions = None if subtitles is None else Path(subtitles)
        if subtitles in CAPTION_FORMATS and isinstance(audio, Path):
            captions = audio.with_suffix(f".{subtitles}")
        if captions and captions.suffix[1:].lower() not in CAPTION_FORMATS:
            endings = ".srt or .vtt, or in .json for the timed words"
            raise InvalidRequest(f"--subtitles should name a file that ends in {endings}, not {str(subtitles)!r}.")
        return cls(audio, captions, format, *layout, bitrate, master)

    @property
    def file(self) -> Path | None:
        """The audio's, unless it goes to a pipe or a device."""
        return self.audio if isinstance(self.audio, Path) and not _is_device(self.audio) else None

    @property
    def bytes_per_second(self) -> int:
        return FILE_FORMATS[self.format].usual_bytes_per_second(self.sample_rate, self.channels, self.bitrate)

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

    def length_notices(self, seconds: float) -> list[str]:
        """What to tell someone whose audio may be this long."""
        notice = length_notice(self.format, self.sample_rate, seconds)
        return [notice] if notice else []

    def keep_together(self, audio: Output, captions: Output) -> None:
        """Players find captions by the audio's name. So if that had to change, those that shared it change too."""
        if self.captions and audio.path != self.audio == self.captions.with_suffix(audio.path.suffix):
            captions.divert(audio.path.stem + self.captions.suffix)

    @contextmanager
    def open(self, tags: Tags | None = None) -> Iterator["Track"]:
        """Files change only if the block ends without an error. The track's `saved` then says where they are."""
        encoding: Encoding = {"sample_rate": self.sample_rate, "channels": self.channels, "bitrate": self.bitrate}
        outputs, captions = [], None
        with ExitStack() as stack:
            if self.captions:
                outputs.append(Output(self.captions))
                captions = stack.enter_context(_caption_file(outputs[0]))
            if isinstance(audio := self.audio, Path):
                file = AudioFile(audio, self.format, tags=tags, **encoding)
                with mastering(file, self.channels) if self.master else file as writer:
                    track = Track(writer.write, file.mark_chapter, captions, self.play)
                    track.position = round(HEAD_SECONDS * SAMPLE_RATE) * self.master
                    yield track
                outputs.insert(0, file.output)
                self.keep_together(file.output, outputs[-1])
            else:
                encoder = Encoder(self.format, **encoding)
                track = Track(lambda samples: audio(encoder.encode(samples)), lambda _: None, captions, self.play)
                yield track
                audio(encoder.finish())
        figures = acx.measure(outputs[0].path) if self.master else None
        seconds = figures.seconds if figures else track.seconds
        track.saved = Saved(outputs, self.length_notices(seconds), seconds, figures)


@dataclass(frozen=True)
class Saved:
    """A destination's finished files, the audio first, which may have had to take other names."""

    outputs: list[Output] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    seconds: float = 0.0
    figures: acx.Figures | None = None


class Track:
    """An open destination. `position` counts the samples written, and its last piece ends at `spoken_seconds`."""

    def __init__(
        self,
        write: Callable[[Samples], None],
        mark_chapter: Callable[[str], None],
        captions: Captions | None,
        play: Callable[[Samples], None] | None,
    ) -> None:
        self.position, self.spoken_seconds = 0, 0.0
        self.saved = Saved()
        self.mark_chapter = mark_chapter
        self._write, self._play = write, play
        self._captions = captions

    @property
    def seconds(self) -> float:
        return self.position / SAMPLE_RATE

    def write(self, samples: Samples) -> None:
        self._write(samples)
        if self._play:
            self._play(samples)
        self.position += len(samples)

    def pad_to(self, seconds: float) -> None:
        while (count := round(seconds * SAMPLE_RATE) - self.position) > 0:
            self.write(np.zeros((min(count, 10 * SAMPLE_RATE), 2), np.float32))

    def caption(self, piece: SpokenPiece, retime: Callable[[float], float]) -> SpokenPiece:
        """`retime` turns a time in the piece's own take into one in this track. Returns it with those times."""
        words = tuple(replace(word, start=retime(word.start), end=retime(word.end)) for word in piece.words)
        placed = replace(piece, start=retime(piece.start), end=retime(piece.end), words=words)
        self.spoken_seconds = placed.end
        if self._captions:
            self._captions.add(placed)
        return placed


def _is_device(path: Path) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def _caption_file(output: Output) -> Iterator[Captions]:
    with ExitStack() as stack:
        with output.explaining_errors():
            file = stack.enter_context(output.open())
        yield (captions := Captions())
        with output.explaining_errors():
            file.write(captions.render(output.path.suffix[1:].lower()).encode())
            stack.close()
