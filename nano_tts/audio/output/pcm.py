"""16-bit samples as they are: bare, or in a WAV file."""

import struct
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

Pcm = NDArray[np.int16]

_UNKNOWN_SIZE = 0xFFFFFFFF
_RIFF_HEADER_BYTES, _RF64_HEADER_BYTES = 44, 80
_BLOCK_BYTES = 2**20


def to_pcm(samples: NDArray[np.float32]) -> Pcm:
    return np.asarray(np.rint(np.nan_to_num(samples.clip(-1, 32767 / 32768)) * 32768), np.int16)


class RawWriter:
    """Bare little-endian samples."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, pcm: Pcm) -> None:
        self._file.write(pcm.astype("<i2", copy=False).tobytes())

    def close(self) -> None:
        pass


class WavWriter(RawWriter):
    """The same after a header. A stream's leaves the length open.

    A file past `max_riff_bytes`, the most that a plain header can count, becomes RF64 (EBU Tech 3306). Other writers
    keep room for that in every file, but some clients skip a header by its usual 44 bytes. So here the samples are
    moved along, once. A file that is not open for reading too counts as a stream.
    """

    def __init__(
        self, file: BinaryIO, sample_rate: int, channels: int, max_riff_bytes: int = 8 + _UNKNOWN_SIZE
    ) -> None:
        super().__init__(file)
        self._frame_bytes, self._max_riff_bytes, self._is_rf64 = 2 * channels, max_riff_bytes, False
        self._is_file = file.seekable() and file.readable()
        layout = (channels, sample_rate, sample_rate * self._frame_bytes, self._frame_bytes, 16)
        self._format_chunk = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, *layout)
        self._write_header(b"RIFF", _UNKNOWN_SIZE, _UNKNOWN_SIZE)

    def write(self, pcm: Pcm) -> None:
        if self._is_file and not self._is_rf64 and self._file.tell() + pcm.nbytes > self._max_riff_bytes:
            self._make_room_for_rf64()
        super().write(pcm)

    def close(self) -> None:
        if not self._is_file:
            return
        size = self._file.tell()
        self._file.seek(0)
        if self._is_rf64:
            data_bytes = size - _RF64_HEADER_BYTES
            sizes = struct.pack("<4sIQQQI", b"ds64", 28, size - 8, data_bytes, data_bytes // self._frame_bytes, 0)
            self._write_header(b"RF64", _UNKNOWN_SIZE, _UNKNOWN_SIZE, sizes)
        else:
            self._write_header(b"RIFF", size - 8, size - _RIFF_HEADER_BYTES)

    def _write_header(self, kind: bytes, riff_bytes: int, data_bytes: int, sizes_chunk: bytes = b"") -> None:
        self._file.write(struct.pack("<4sI4s", kind, riff_bytes, b"WAVE") + sizes_chunk + self._format_chunk)
        self._file.write(struct.pack("<4sI", b"data", data_bytes))

    def _make_room_for_rf64(self) -> None:
        size, room = self._file.tell(), _RF64_HEADER_BYTES - _RIFF_HEADER_BYTES
        for end in range(size, 0, -_BLOCK_BYTES):
            start = self._file.seek(max(0, end - _BLOCK_BYTES))
            block = self._file.read(end - start)
            self._file.seek(start + room)
            self._file.write(block)
        self._file.seek(size + room)
        self._is_rf64 = True
