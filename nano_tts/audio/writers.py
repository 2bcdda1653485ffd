"""Writers put 16-bit samples into a file in one format. Where the file can seek, its header ends with true sizes."""

import struct
import weakref
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, BinaryIO, Protocol

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio.formats import FFmpegCodec

if TYPE_CHECKING:
    import av

Pcm = NDArray[np.int16]
_UNKNOWN_SIZE = 0xFFFFFFFF


class Writer(Protocol):
    def write(self, pcm: Pcm) -> None:
        """Add samples, [n, channels]."""

    def close(self) -> None:
        """Write what is held back and complete the header. The file stays open."""


class RawWriter:
    """Bare little-endian samples."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, pcm: Pcm) -> None:
        self._file.write(pcm.astype("<i2", copy=False).tobytes())

    def close(self) -> None:
        pass


class WavWriter(RawWriter):
    """The same after the plain 44-byte header, which some clients skip by its length."""

    def __init__(self, file: BinaryIO, sample_rate: int, channels: int) -> None:
        super().__init__(file)
        self._layout = struct.pack(
            "<IHHIIHH", 16, 1, channels, sample_rate, sample_rate * channels * 2, channels * 2, 16
        )
        self._write_header(_UNKNOWN_SIZE)

    def close(self) -> None:
        if self._file.seekable():
            data_bytes = self._file.tell() - 44
            self._file.seek(0)
            self._write_header(data_bytes)

    def _write_header(self, data_bytes: int) -> None:
        # Past 4 GiB the size stays unknown, and players read to the end of the file.
        riff, data = (min(size, _UNKNOWN_SIZE).to_bytes(4, "little") for size in (data_bytes + 36, data_bytes))
        self._file.write(b"RIFF" + riff + b"WAVEfmt " + self._layout + b"data" + data)


class CodecWriter:
    """A compressed format, through the FFmpeg libraries inside PyAV."""

    def __init__(self, file: BinaryIO, codec: FFmpegCodec, sample_rate: int, channels: int) -> None:
        import av

        self._file = DeferredErrors(file)
        # bitexact leaves out version tags and random stream serials, so that the same sound gives the same bytes.
        options = {"flush_packets": "1", "fflags": "+bitexact", **codec.container_options}
        self._container = av.open(self._file, "w", format=codec.container, container_options=options)
        # An open container is a reference cycle that holds megabytes, and a cancelled stream never closes its writer.
        # Not at exit, when another thread may still be encoding.
        weakref.finalize(self, self._container.close).atexit = False
        layout = "mono" if channels == 1 else "stereo"
        stream = self._container.add_stream(codec.encoder, sample_rate, dict(codec.encoder_options), layout=layout)
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = codec.bit_rate(sample_rate, channels)
        self._stream = stream
        self._container.start_encoding()
        self._sample_rate = sample_rate
        self._position = 0

    def write(self, pcm: Pcm) -> None:
        if len(pcm):
            self._container.mux(self._stream.encode(audio_frame(pcm, self._sample_rate, self._position)))
            self._position += len(pcm)
            self._file.check()

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))
        self._file.check()


def audio_frame(pcm: Pcm, sample_rate: int, position: int) -> "av.AudioFrame":
    """[n, channels] for an encoder. `position` counts the samples before them."""
    import av

    frame = av.AudioFrame.from_ndarray(
        pcm.reshape(1, -1), format="s16", layout="mono" if pcm.shape[1] == 1 else "stereo"
    )
    frame.sample_rate, frame.time_base, frame.pts = sample_rate, Fraction(1, sample_rate), position
    return frame


class DeferredErrors:
    """A file for FFmpeg's callbacks, which cannot raise: PyAV would print a traceback for a full disk."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._error: BaseException | None = None
        self.seekable, self.tell = file.seekable, file.tell

    def write(self, data: bytes) -> int:
        self._attempt(self._file.write, data)
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._attempt(self._file.seek, offset, whence)
        return self.tell()

    def check(self) -> None:
        """Raise the first error, if there was one."""
        if self._error:
            raise self._error

    def _attempt(self, action: Callable[..., object], *arguments: object) -> None:
        try:
            action(*arguments)
        except (OSError, KeyboardInterrupt) as error:
            self._error = self._error or error
