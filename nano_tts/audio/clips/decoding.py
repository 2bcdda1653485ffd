"""Any clip, as bytes or a path, to blocks of samples."""

import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, dropwhile, groupby
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from nano_tts.audio.clips.containers import open_container
from nano_tts.audio.samples import SAMPLE_RATE, Resampler, Samples
from nano_tts.errors import InvalidRequest

if TYPE_CHECKING:
    from av import AudioCodecContext, AudioFrame, AudioStream, Packet
    from av.container import InputContainer

ClipSource = bytes | str | os.PathLike[str]

_MAX_CHANNELS = 8
_SAMPLE_RATES = range(4_000, 384_001)
_MAX_BAD_PACKETS = 50
# Bounds on the work that one clip can cause. Five minutes of 192 kHz stereo stay within them.
_MAX_DECODED_SAMPLES = 130_000_000
_MAX_DECODED_PACKETS = 150_000
_MAX_CHANGES = 20
_MAX_READ_PACKETS = 1_000_000  # Five hours of a browser's WebM, which does not state its length.
_NEAR_SAMPLES = 10 * SAMPLE_RATE  # Up to here, decoding from the start is cheap, and trusts no time stamp.
_PREROLL_SECONDS = 0.25  # A lossy decoder needs the packets before a place to get that place right.
_CURE = "Use a WAV, FLAC, MP3, M4A, OGG, WebM or MP4 recording."


def bad_clip(message: str) -> InvalidRequest:
    """The error for a clip that cannot be used."""
    return InvalidRequest(message, param="ref_audio")


@contextmanager
def open_clip(source: ClipSource) -> Iterator[BinaryIO]:
    """The clip as a seekable file."""
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
        return
    if not isinstance(source, str | os.PathLike):
        raise bad_clip(f"A clip is a file's path or its bytes, not {type(source).__name__}.")
    path = Path(os.path.expanduser(source))
    try:
        if not path.is_file():
            raise bad_clip(f"There is no file at '{path!s:.200}'. Give the path of a recording.")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise bad_clip(f"Cannot read the clip '{path!s:.200}': {error.strerror}.") from None


@contextmanager
def open_track(source: ClipSource) -> Iterator["SoundTrack"]:
    """The clip's sound, found by the file's content."""
    import av

    with open_clip(source) as file:
        if not (magic := file.read(4)):
            raise bad_clip(f"The clip is empty: it has no bytes. {_CURE}")
        is_rifx = magic == b"RIFX"
        try:
            with open_container(file) as container:
                stream = _sound_track(container)
                yield SoundTrack(
                    container, stream, _big_endian(stream.codec_context) if is_rifx else stream.codec_context
                )
        except (av.FFmpegError, ValueError):
            raise _unreadable_rifx() if is_rifx else _unreadable() from None


class SoundTrack:
    """An open clip, which is read forwards. All that is read from it counts against one bound on the work."""

    def __init__(self, container: "InputContainer", stream: "AudioStream", decoder: "AudioCodecContext") -> None:
        decoder.thread_count = 1
        self._container = container
        self._stream = stream
        self._decoder = decoder
        self._origin: float | None = None  # The time stamp of the first sample, which is seldom 0.
        self._packet_ticks = 0  # Each packet's length, in a stream with no time stamps, as raw AAC is.
        self._read_packets = self._decoded_packets = self._bad_packets = self._decoded_samples = 0

    def blocks(self, start: int = 0) -> Iterator[Samples]:
        """Blocks of [n, channels] at 48 kHz from sample `start` on, decoded only as far as they are asked for."""
        position = 0
        if self._origin is None and start <= _NEAR_SAMPLES:
            frames = self._frames(self._packets())
        else:
            frames = self._frames(self._packets_from(start / SAMPLE_RATE - _PREROLL_SECONDS))
            if (first := next(frames, None)) is None:
                return
            position = round(((first.time or 0) - self._first_time()) * SAMPLE_RATE)
            frames = chain([first], frames)
        for block in _blocks(frames):
            if position + len(block) > start:
                yield block[max(0, start - position) :]
            position += len(block)

    def seconds(self) -> float:
        """The length, by the last packet. A header may give none, a guess, or that of the file before it was cut."""
        origin, end = self._first_time(), 0.0
        for near_end in ((self._container.duration or 0) / 1e6 - 5, 0):
            self._seek(near_end)
            with suppress(InvalidRequest):
                for packet in self._packets():
                    end = max(end, _end_time(packet) - origin)
            if end:
                break
        return end

    def _first_time(self) -> float:
        if self._origin is None:
            next(self._frames(self._packets()), None)
        return self._origin or 0.0

    def _note_first(self, frame: "AudioFrame") -> None:
        self._origin = frame.time or 0.0
        if frame.pts is None and self._stream.time_base and frame.sample_rate:
            self._packet_ticks = round(frame.samples / (frame.sample_rate * self._stream.time_base))

    def _seek(self, seconds: float) -> None:
        """Go to `seconds` or before, if the container can. Otherwise stay."""
        import av

        time = self._first_time() + max(seconds, 0)
        if self._packet_ticks:  # Counting them is the only way to know the time.
            return
        with suppress(av.FFmpegError, OverflowError):
            self._container.seek(int(time / (self._stream.time_base or 1)), stream=self._stream)

    def _packets_from(self, seconds: float) -> Iterator["Packet[AudioStream]"]:
        self._seek(seconds)
        time = self._first_time() + seconds
        return dropwhile(lambda packet: _end_time(packet) <= time, self._packets())

    def _packets(self) -> Iterator["Packet[AudioStream]"]:
        for packet in self._container.demux(self._stream):
            if self._packet_ticks and packet.size:
                packet.pts, packet.duration = self._read_packets * self._packet_ticks, self._packet_ticks
            self._read_packets += 1
            if self._read_packets > _MAX_READ_PACKETS:
                raise _too_much_work()
            yield packet

    def _frames(self, packets: Iterator["Packet[AudioStream]"]) -> Iterator["AudioFrame"]:
        """As in a player, a few bad packets are skipped, and a cut-off recording plays up to the cut."""
        import av

        for packet in packets:
            if self._decoded_packets > _MAX_DECODED_PACKETS or self._decoded_samples > _MAX_DECODED_SAMPLES:
                raise _too_much_work()
            self._decoded_packets += 1
            try:
                for frame in self._decoder.decode(packet):
                    self._decoded_samples += frame.samples * frame.layout.nb_channels
                    if self._origin is None:
                        self._note_first(frame)
                    yield frame
            except av.FFmpegError:
                self._bad_packets += 1
                if self._bad_packets > _MAX_BAD_PACKETS:
                    raise
        if self._bad_packets and not self._decoded_samples:
            raise _unreadable()


def _end_time(packet: "Packet[AudioStream]") -> float:
    if packet.pts is None or packet.time_base is None:
        return -math.inf
    return (packet.pts + (packet.duration or 0)) * float(packet.time_base)


def _too_much_work() -> InvalidRequest:
    return bad_clip("The clip takes too much decoding. Cut it to the part where someone speaks.")


def _unreadable() -> InvalidRequest:
    return bad_clip(f"The clip is not audio, or is too damaged to read. {_CURE}")


def _unreadable_rifx() -> InvalidRequest:
    return bad_clip("The clip is a kind of big-endian WAV (RIFX) that cannot be read. Save it as ordinary WAV or FLAC.")


def _sound_track(container: "InputContainer") -> "AudioStream":
    if not container.streams.audio:
        kind = "is a video with no sound" if container.streams.video else "has no sound track"
        raise bad_clip(f"The clip {kind}. Use a recording in which someone speaks.")
    # Phones add a spatial track that nothing else can decode beside the ordinary one.
    for stream in container.streams.audio:
        if stream.codec_context is not None:
            return stream
    raise bad_clip(f"The clip's sound is in a codec that cannot be read. {_CURE}")


def _big_endian(decoder: "AudioCodecContext") -> "AudioCodecContext":
    """The decoder for a RIFX file. FFmpeg reads its header as big-endian, but then takes its samples for a WAV's."""
    import av

    if not decoder.name.startswith("pcm_"):
        raise _unreadable_rifx()
    swapped = av.CodecContext.create(re.sub("le$", "be", decoder.name), "r")
    assert isinstance(swapped, av.AudioCodecContext)
    swapped.sample_rate, swapped.layout = decoder.sample_rate, decoder.layout
    return swapped


def _blocks(frames: Iterator["AudioFrame"]) -> Iterator[Samples]:
    import av

    layout = None
    # Recordings that were joined end to end can change their rate or channels on the way.
    runs = groupby(frames, lambda frame: (frame.sample_rate, frame.layout.nb_channels, frame.format.name))
    for changes, ((rate, channels, _), run) in enumerate(runs):
        if changes > _MAX_CHANGES:
            raise _unreadable()
        if rate not in _SAMPLE_RATES or channels > _MAX_CHANNELS:
            raise bad_clip(
                f"The clip has {channels} channel(s) at {rate} Hz. "
                f"Use one with at most {_MAX_CHANNELS} channels, at 4 to 384 kHz."
            )
        to_float = None
        for frame in run:
            if to_float is None:
                layout = layout or frame.layout
                to_float = av.AudioResampler("flt", layout)
                resampler = Resampler(rate, SAMPLE_RATE, layout.nb_channels)
            for converted in to_float.resample(frame):
                yield resampler.process(np.asarray(converted.to_ndarray(), np.float32).reshape(converted.samples, -1))
        yield resampler.finish()
