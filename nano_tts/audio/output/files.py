"""An audio file that is written as its sound comes, and appears only once it is whole."""

import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

from nano_tts.atomic import Output
from nano_tts.audio.output.bitrates import checked_codec
from nano_tts.audio.output.encoding import FileEncoder
from nano_tts.audio.output.formats import checked_format, format_for_path
from nano_tts.audio.output.tagging import TAGGED_AFTERWARDS, add_tags
from nano_tts.audio.output.tags import Contents, Tags
from nano_tts.audio.samples import SAMPLE_RATE, Samples


class AudioFile:
    """Streams samples to disk inside a `with` block. Afterwards `output` says where they were saved.

    Tags and chapter marks are kept by m4a, m4b, mp3 and opus, and not by the other formats, a device or a pipe.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        *,
        sample_rate: int | None = None,
        channels: int | None = None,
        bitrate: int | None = None,
        tags: Tags | None = None,
    ) -> None:
        self.output = Output(Path(path))
        format = format or format_for_path(path)
        layout = checked_format(format, sample_rate, channels, to_file=True).layout(sample_rate, channels)
        self._settings = (format, *layout, bitrate)
        checked_codec(*self._settings)
        self._contents = Contents(tags or Tags())
        self._position = 0  # In samples.

    def __enter__(self) -> Self:
        with self.output.explaining_errors(), ExitStack() as stack:
            file = stack.enter_context(self.output.open())
            if file.readable() and self._settings[0] in TAGGED_AFTERWARDS:
                stack.push(partial(self._tag, file))
            self._encoder = FileEncoder(file, *self._settings, self._contents)
            stack.push(self._close_encoder)
            self._stack = stack.pop_all()
        return self

    def write(self, samples: Samples) -> None:
        """Add [n, 2] samples."""
        with self.output.explaining_errors():
            self._encoder.write(samples)
        self._position += len(samples)

    def mark_chapter(self, title: str) -> None:
        """Begin a chapter with the next sample. The first also takes what came before, and an empty one is dropped."""
        self._contents.starts[self._position_ms] = title

    @property
    def _position_ms(self) -> int:
        return self._position * 1000 // SAMPLE_RATE

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self.output.explaining_errors():
            self._stack.__exit__(kind, error, traceback)

    def _close_encoder(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self._encoder.close()
        except Exception:
            if kind is None:  # After another failure, that one is the one to report.
                raise

    def _tag(self, file: BinaryIO, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self._position and self._contents != Contents():
            add_tags(file, self._settings[0], self._contents.tags, self._contents.marks(self._position_ms))
