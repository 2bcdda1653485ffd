"""Sound into the machine's default output device, through PortAudio."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any, Self

import numpy as np

from nano_tts.audio.output.encoding import Encoder
from nano_tts.audio.samples import SAMPLE_RATE, Samples
from nano_tts.errors import NanoTTSError

_LATENCY_SECONDS = 0.1
_BLOCK_SAMPLES = SAMPLE_RATE // 50  # A write cannot be interrupted, so each is short.
_FIRST_REST_SECONDS, _LONGEST_REST_SECONDS = 0.25, 8.0


class Speaker:
    """Plays inside a `with` block, which ends when the sound has. An error, or `should_stop`, silences it at once.

    If speech runs dry in mid-sentence, it rests, for twice as long each time, so that the engine gets ahead.
    """

    def __init__(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        self._should_stop = should_stop
        self._written_seconds = self._buffered_seconds = self._wrote_at = 0.0
        self._rest_seconds = _FIRST_REST_SECONDS
        self._was_speaking = False

    def __enter__(self) -> Self:
        sounddevice = _sounddevice()
        with _explaining_errors():
            device = sounddevice.query_devices(kind="output")
            rate, channels = SAMPLE_RATE, min(device["max_output_channels"], 2)
            try:
                sounddevice.check_output_settings(channels=channels, dtype="int16", samplerate=rate)
            except sounddevice.PortAudioError:
                rate = round(device["default_samplerate"])
            self._encoder = Encoder("pcm", sample_rate=rate, channels=channels)
            self._stream = sounddevice.RawOutputStream(rate, channels=channels, dtype="int16", latency=_LATENCY_SECONDS)
        return self

    @property
    def played_seconds(self) -> float:
        return self._written_seconds - self._buffered_seconds

    def write(self, samples: Samples) -> None:
        """It returns when the last of these [n, 2] samples are in the device's buffer."""
        self._count_wait()
        was_speaking, self._was_speaking = self._was_speaking, bool(samples.any())
        if was_speaking and self._was_speaking and not self._buffered_seconds:
            self._rest()
        if time.monotonic() > self._wrote_at + 2 * self._stream.latency:
            self._stream.abort()  # It has run dry. Unless it starts afresh, ALSA complains on standard error.
        for start in range(0, len(samples), _BLOCK_SAMPLES):
            if self._should_stop():
                break
            self._send(self._encoder.encode(block := samples[start : start + _BLOCK_SAMPLES]))
            self._written_seconds += len(block) / SAMPLE_RATE
            self._buffered_seconds = min(self._buffered_seconds + len(block) / SAMPLE_RATE, self._stream.latency)
        self._wrote_at = time.monotonic()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._count_wait()
        try:
            if kind is None and not self._should_stop():
                # PulseAudio drops what is buffered when the stream stops, so let that be silence.
                silence = np.zeros((round(2 * self._stream.latency * SAMPLE_RATE), 2), np.float32)
                self._send(self._encoder.encode(silence))
                self._stream.stop()
                self._buffered_seconds = 0
        finally:
            self._stream.close()  # It drops what is buffered.

    def _send(self, pcm: bytes) -> None:
        with _explaining_errors():
            if self._stream.stopped:
                self._stream.start()
            self._stream.write(pcm)

    def _count_wait(self) -> None:
        self._buffered_seconds = max(self._buffered_seconds - (time.monotonic() - self._wrote_at), 0)

    def _rest(self) -> None:
        until = time.monotonic() + self._rest_seconds
        self._rest_seconds = min(2 * self._rest_seconds, _LONGEST_REST_SECONDS)
        while time.monotonic() < until and not self._should_stop():
            time.sleep(_BLOCK_SAMPLES / SAMPLE_RATE)


def play(sound: Iterable[Samples], should_stop: Callable[[], bool] = lambda: False) -> float:
    """Returns the seconds that were played."""
    with Speaker(should_stop) as speaker:
        for samples in sound:
            speaker.write(samples)
    return speaker.played_seconds


def _sounddevice() -> Any:
    try:
        import sounddevice
    except Exception as error:  # Importing it loads PortAudio and starts it, and its own error cannot be named yet.
        cure = (
            "On Debian or Ubuntu, run: sudo apt install libportaudio2"
            if sys.platform == "linux"
            else "Save it instead."
        )
        raise NanoTTSError(f"Sound cannot be played, since PortAudio did not load ({error}). {cure}") from error
    return sounddevice


@contextmanager
def _explaining_errors() -> Iterator[None]:
    try:
        yield
    except _sounddevice().PortAudioError as error:
        message = f"There is no sound device to play on ({error}). Connect one, or save the speech to a file."
        raise NanoTTSError(message) from error
