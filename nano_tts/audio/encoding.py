"""Samples to bytes: as a stream, whole, or into a file. All three take the same path.

With no `sample_rate` or `channels`, each gives the format's own.
"""

import errno
import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

import numpy as np

from nano_tts.audio.atomic import replacing
from nano_tts.audio.formats import checked_format, format_for_path
from nano_tts.audio.mp4 import Mp4Writer
from nano_tts.audio.samples import SAMPLE_RATE, Resampler, Samples
from nano_tts.audio.tagging import TAGGED_AFTERWARDS, add_tags
from nano_tts.audio.tags import Contents, Tags
from nano_tts.audio.writers import CodecWriter, Pcm, RawWriter, WavWriter, Writer
from nano_tts.errors import InvalidRequest, NanoTTSError

_BLOCK_SAMPLES = 10 * SAMPLE_RATE


class _Converter:
    """Mixes, resamples and rounds [n, 2] samples for a format's writer."""

    def __init__(
        self,
        file: BinaryIO,
        format: str,
        sample_rate: int | None,
        channels: int | None,
        contents: Contents | None = None,
    ) -> None:
        spec = checked_format(format, sample_rate, channels, to_file=file.seekable())
        sample_rate, channels = spec.layout(sample_rate, channels)
        self._mono = channels == 1
        self._resampler = Resampler(SAMPLE_RATE, sample_rate, channels)
        self._writer: Writer
        if spec.codec and spec.codec.container == "mp4":
            contents = contents or Contents()
            self._writer = Mp4Writer(file, spec.codec, sample_rate, channels, contents, is_book=format == "m4b")
        elif spec.codec:
            self._writer = CodecWriter(file, spec.codec, sample_rate, channels)
        else:
            self._writer = WavWriter(file, sample_rate, channels) if format == "wav" else RawWriter(file)

    def write(self, samples: Samples) -> None:
        for start in range(0, len(samples), _BLOCK_SAMPLES):  # An hour given at once is not copied at once.
            block = samples[start : start + _BLOCK_SAMPLES]
            if self._mono:
                block = (block[:, :1] + block[:, 1:]) / np.float32(2)
            self._writer.write(_to_pcm(self._resampler.process(block)))

    def close(self) -> None:
        try:
            self._writer.write(_to_pcm(self._resampler.finish()))
        finally:
            self._writer.close()


def _to_pcm(samples: Samples) -> Pcm:
    return np.asarray(np.rint(np.nan_to_num(samples.clip(-1, 32767 / 32768)) * 32768), np.int16)


class _Pipe(io.BytesIO):
    """A file that is emptied as it fills, so that writers cannot go back in it."""

    def seekable(self) -> bool:
        return False

    def drain(self) -> bytes:
        content = self.getvalue()
        self.seek(0)
        self.truncate()
        return content


class Encoder:
    """Encodes a stream, handing out bytes as soon as the format allows. Its header leaves the length open."""

    def __init__(self, format: str, *, sample_rate: int | None = None, channels: int | None = None) -> None:
        self._pipe = _Pipe()
        self._converter = _Converter(self._pipe, format, sample_rate, channels)

    def encode(self, samples: Samples) -> bytes:
        """The bytes that are ready after these samples, [n, 2]. There may be none yet."""
        self._converter.write(samples)
        return self._pipe.drain()

    def finish(self) -> bytes:
        """The end of the stream: all that the resampler and the codec held back."""
        self._converter.close()
        return self._pipe.drain()


def encode(samples: Samples, format: str, *, sample_rate: int | None = None, channels: int | None = None) -> bytes:
    """A whole file for [n, 2] samples, with true sizes in its header."""
    file = io.BytesIO()
    converter = _Converter(file, format, sample_rate, channels)
    converter.write(samples)
    converter.close()
    return file.getvalue()


class AudioFile:
    """Streams samples to disk inside a `with` block. `path` changes only if the block ends without an error.

    Tags and chapter marks are kept by m4a, m4b, mp3 and opus, and not by the other formats, a device or a pipe.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        *,
        sample_rate: int | None = None,
        channels: int | None = None,
        tags: Tags | None = None,
    ) -> None:
        self._path = Path(path)
        self._settings = (format or format_for_path(path), sample_rate, channels)
        checked_format(*self._settings, to_file=True)
        self._contents = Contents(tags or Tags())
        self._position = 0  # In samples.

    def __enter__(self) -> Self:
        with self._explained(), ExitStack() as stack:
            # A device or a pipe is written to, never replaced, and a link keeps pointing at its file.
            special = self._path.exists() and not self._path.is_file()
            file = stack.enter_context(self._path.open("wb") if special else replacing(self._path.resolve()))
            if not special and self._settings[0] in TAGGED_AFTERWARDS:
                stack.push(partial(self._tag, file))
            self._converter = _Converter(file, *self._settings, self._contents)
            stack.push(self._close_converter)
            self._stack = stack.pop_all()
        return self

    def write(self, samples: Samples) -> None:
        """Add [n, 2] samples."""
        with self._explained():
            self._converter.write(samples)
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
        with self._explained():
            self._stack.__exit__(kind, error, traceback)

    def _close_converter(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self._converter.close()
        except Exception:
            if kind is None:  # After another failure, that one is the one to report.
                raise

    def _tag(self, file: BinaryIO, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self._position and self._contents != Contents():
            add_tags(file, self._settings[0], self._contents.tags, self._contents.marks(self._position_ms))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, NotADirectoryError):
            raise InvalidRequest(f"The folder {self._path.parent} does not exist. Create it first.") from None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise NanoTTSError(f"Cannot write {self._path}: the disk is full. Free some space.") from error
            raise InvalidRequest(f"Cannot write {self._path}: {error.strerror}. Choose another path.") from error
