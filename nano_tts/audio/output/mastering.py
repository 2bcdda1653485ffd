"""A chapter as ACX asks for it: within a range of RMS, under a peak, and with room tone in place of silence."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain
from typing import BinaryIO

import numpy as np

from nano_tts.audio.levelling import limit
from nano_tts.audio.output.files import AudioFile
from nano_tts.audio.output.pcm import to_pcm
from nano_tts.audio.samples import SAMPLE_RATE, Samples

# Speech at this loudness in one channel, with its pauses, comes to the middle of ACX's range. So most chapters need no
# gain of their own, and sound alike.
SPEECH_LUFS = -19.5
HEAD_SECONDS, _TAIL_SECONDS = 1.0, (1.1, 2.0)
# Each leaves room for what resampling and MP3 do to the level and the peaks.
_LEAST_RMS_DB, _MOST_RMS_DB, _CEILING_DB = -22.0, -18.5, -3.7
_TOLERANCE_DB = 0.3
_MAX_GAIN_DB, _MAX_ROUNDS = 30.0, 8
# Its peaks too are under the -60 dB of a noise floor, and it is well over what checkers take for a dead line.
_ROOM_TONE_DB = -75.0
_BLOCK, _CONTEXT = 10 * SAMPLE_RATE, SAMPLE_RATE // 10


@contextmanager
def mastering(file: AudioFile, channels: int) -> Iterator["Master"]:
    """Writes `file` once the block ends, since its gain depends on all of the sound. Until then that is on disk."""
    with file, ExitStack() as stack:
        with file.output.explaining_errors():
            # Beside it, since the system's folder for temporary files may be in memory.
            spool = stack.enter_context(tempfile.TemporaryFile(dir=file.output.path.parent))
        yield (master := Master(file, channels, spool))
        master.finish()


class Master:
    def __init__(self, file: AudioFile, channels: int, spool: BinaryIO) -> None:
        self._file, self._output, self._channels, self._spool = file, file.output, channels, spool
        self._length = self._sound_length = 0  # In samples. The second ends with the last that is not silence.
        self._energy = 0.0

    def write(self, samples: Samples) -> None:
        """Add [n, 2] samples."""
        samples = samples.mean(axis=1, keepdims=True) if self._channels == 1 else samples
        with self._output.explaining_errors():
            self._spool.write((pcm := to_pcm(samples)).tobytes())
        if len(sounding := np.flatnonzero(pcm.any(axis=1))):
            self._sound_length = self._length + int(sounding[-1]) + 1
        self._length += len(samples)
        self._energy += _energy(samples)

    def finish(self) -> None:
        with self._output.explaining_errors():
            # Room tone counts in the RMS, and with the longer tail a word or two could not be made loud enough.
            tail_seconds = np.clip(self._sound_length / SAMPLE_RATE, *_TAIL_SECONDS)
            head, tail = (np.zeros((round(each * SAMPLE_RATE), 1), np.float32) for each in (HEAD_SECONDS, tail_seconds))
            position = 0
            for block in chain([head], self._limited(self._gain_db(len(head) + len(tail))), [tail]):
                self._file.write(block + _room_tone()[(position + np.arange(len(block))) % _BLOCK])
                position += len(block)

    def _gain_db(self, padding: int) -> float:
        """The least change that brings the whole file's RMS into range, once its peaks are limited."""

        def rms_db(energy: float) -> float:
            return float(10 * np.log10(max(energy, 1e-12) / (self._sound_length + padding) / self._channels))

        unchanged_db = rms_db(self._energy)
        gain_db = min(max(_LEAST_RMS_DB - unchanged_db, 0), _MOST_RMS_DB - unchanged_db)
        for _ in range(_MAX_ROUNDS):
            if (shortfall_db := _LEAST_RMS_DB - rms_db(sum(map(_energy, self._limited(gain_db))))) < _TOLERANCE_DB:
                break
            gain_db += min(2 * shortfall_db, 3)  # Where peaks are limited, a decibel of gain buys less than one of RMS.
        return min(gain_db, _MAX_GAIN_DB)

    def _limited(self, gain_db: float) -> Iterator[Samples]:
        frame_bytes = 2 * self._channels
        for start in range(0, self._sound_length, _BLOCK):
            before, count = min(start, _CONTEXT), min(_BLOCK, self._sound_length - start)
            self._spool.seek((start - before) * frame_bytes)
            pcm = np.frombuffer(self._spool.read((before + count + _CONTEXT) * frame_bytes), np.int16)
            samples = np.asarray(pcm.reshape(-1, self._channels) / 32768, np.float32)
            yield limit(samples, gain_db, _CEILING_DB)[before:][:count]


def _energy(samples: Samples) -> float:
    return float(np.square(samples, dtype=np.float64).sum())


@cache
def _room_tone() -> Samples:
    """[n, 2] of pink noise with no rumble, which can be looped. It is always the same, so that a file's bytes are."""
    hertz = np.fft.rfftfreq(_BLOCK, 1 / SAMPLE_RATE)
    heights = ((hertz > 80) & (hertz < 12_000)) / np.sqrt(np.maximum(hertz, 200))
    noise = np.fft.irfft(heights * np.exp(2j * np.pi * np.random.default_rng(0).random(len(hertz))))
    return np.repeat(noise[:, None] * 10 ** (_ROOM_TONE_DB / 20) / noise.std(), 2, axis=1).astype(np.float32)
