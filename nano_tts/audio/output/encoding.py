"""Samples to bytes: as a stream, whole, or into a file. All three take the same path.

With no `sample_rate`, `channels` or `bitrate`, each gives the format's own.
"""

import io
from typing import BinaryIO

import numpy as np

from nano_tts.audio.output.bitrates import checked_codec
from nano_tts.audio.output.ffmpeg import CodecWriter, Mp4Writer
from nano_tts.audio.output.formats import checked_format
from nano_tts.audio.output.pcm import RawWriter, WavWriter, to_pcm
from nano_tts.audio.output.tags import Contents
from nano_tts.audio.samples import SAMPLE_RATE, Resampler, Samples

_BLOCK_SAMPLES = 10 * SAMPLE_RATE


class FileEncoder:
    """Mixes, resamples and rounds [n, 2] samples, and writes them in a format to an open file, which stays open."""

    def __init__(
        self,
        file: BinaryIO,
        format: str,
        sample_rate: int | None,
        channels: int | None,
        bitrate: int | None = None,
        contents: Contents | None = None,
    ) -> None:
        spec = checked_format(format, sample_rate, channels, to_file=file.seekable())
        sample_rate, channels = spec.layout(sample_rate, channels)
        codec = checked_codec(format, sample_rate, channels, bitrate)
        self._mono = channels == 1
        self._resampler = Resampler(SAMPLE_RATE, sample_rate, channels)
        self._writer: RawWriter | CodecWriter
        if codec and codec.container == "mp4":
            self._writer = Mp4Writer(file, codec, sample_rate, channels, contents or Contents())
        elif codec:
            self._writer = CodecWriter(file, codec, sample_rate, channels)
        else:
            self._writer = WavWriter(file, sample_rate, channels) if format == "wav" else RawWriter(file)

    def write(self, samples: Samples) -> None:
        for start in range(0, len(samples), _BLOCK_SAMPLES):  # An hour given at once is not copied at once.
            block = samples[start : start + _BLOCK_SAMPLES]
            if self._mono:
                block = (block[:, :1] + block[:, 1:]) / np.float32(2)
            self._writer.write(to_pcm(self._resampler.process(block)))

    def close(self) -> None:
        try:
            self._writer.write(to_pcm(self._resampler.finish()))
        finally:
            self._writer.close()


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

    def __init__(
        self, format: str, *, sample_rate: int | None = None, channels: int | None = None, bitrate: int | None = None
    ) -> None:
        self._pipe = _Pipe()
        self._encoder = FileEncoder(self._pipe, format, sample_rate, channels, bitrate)

    def encode(self, samples: Samples) -> bytes:
        """The bytes that are ready after these samples, [n, 2]. There may be none yet."""
        self._encoder.write(samples)
        return self._pipe.drain()

    def finish(self) -> bytes:
        """The end of the stream: all that the resampler and the codec held back."""
        self._encoder.close()
        return self._pipe.drain()


def encode(
    samples: Samples,
    format: str,
    *,
    sample_rate: int | None = None,
    channels: int | None = None,
    bitrate: int | None = None,
) -> bytes:
    """A whole file for [n, 2] samples, with true sizes in its header."""
    file = io.BytesIO()
    encoder = FileEncoder(file, format, sample_rate, channels, bitrate)
    encoder.write(samples)
    encoder.close()
    return file.getvalue()
