"""Where a stream's sound goes: a file that appears only when it is whole, or standard output."""

import errno
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from nano_tts.audio import AudioFile, Encoder, Samples
from nano_tts.audio.atomic import replacing
from nano_tts.captions import Captions
from nano_tts.errors import InvalidRequest
from nano_tts.speech import Chunk, SpokenSegment


@dataclass(frozen=True)
class Output:
    """`audio` is None for standard output. The extension of `subtitles` names their format."""

    audio: Path | None
    subtitles: Path | None
    format: str
    sample_rate: int
    channels: int

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.audio, self.subtitles) if path]

    def protect(self, source: bytes | str | Path | None) -> None:
        """Refuse to write over a file that is being read."""
        if isinstance(source, str | Path) and Path(source).exists():
            for path in self.files:
                if path.exists() and path.samefile(source):
                    raise InvalidRequest(f"{path} is also an input, and would be lost. Write somewhere else.")

    @contextmanager
    def open(self) -> Iterator[Callable[[Chunk | SpokenSegment], None]]:
        """Yields what to call with each part. Files change only if the block ends without an error."""
        with ExitStack() as stack:
            subtitles = stack.enter_context(_subtitle_file(self.subtitles)) if self.subtitles else None
            if self.audio:
                file = AudioFile(self.audio, self.format, sample_rate=self.sample_rate, channels=self.channels)
                write_samples: Callable[[Samples], None] = stack.enter_context(file).write
            else:
                encoder = Encoder(self.format, sample_rate=self.sample_rate, channels=self.channels)
                write_samples = stack.enter_context(_standard_output(encoder))

            def write(part: Chunk | SpokenSegment) -> None:
                if isinstance(part, Chunk):
                    write_samples(part.samples)
                elif subtitles:
                    subtitles.add(part)

            yield write


@contextmanager
def _subtitle_file(path: Path) -> Iterator[Captions]:
    with ExitStack() as stack:
        try:
            if path.is_dir():
                raise IsADirectoryError(errno.EISDIR, "Is a directory")
            file = stack.enter_context(replacing(path.resolve()))
        except OSError as error:
            raise InvalidRequest(f"Cannot write {path}: {error.strerror}. Choose another path.") from error
        yield (subtitles := Captions())
        file.write(subtitles.render(path.suffix[1:].lower()).encode())


@contextmanager
def _standard_output(encoder: Encoder) -> Iterator[Callable[[Samples], None]]:
    if sys.stdout.isatty():
        raise InvalidRequest("-o - would write audio to the terminal. Pipe it to a player, or name a file with -o.")
    yield lambda samples: _send(encoder.encode(samples))
    _send(encoder.finish())


def _send(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        if error.errno == errno.EINVAL:  # How Windows says that the reader has gone.
            raise BrokenPipeError from error
        raise
