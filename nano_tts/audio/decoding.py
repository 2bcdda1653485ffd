"""Any clip, as bytes or a path, to blocks of samples."""

import io
import os
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from nano_tts.audio.containers import open_container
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
_MAX_PACKETS = 150_000
_MAX_CHANGES = 20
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


def decode_blocks(source: ClipSource) -> Generator[Samples, None, None]:
    """The clip as blocks of [n, channels] at 48 kHz, decoded only as far as they are asked for."""
    import av

    with open_clip(source) as file:
        if not (magic := file.read(4)):
            raise bad_clip(f"The clip is empty: it has no bytes. {_CURE}")
        is_rifx = magic == b"RIFX"
        try:
            with open_container(file) as container:
                stream = _sound_track(container)
                decoder = _big_endian(stream.codec_context) if is_rifx else stream.codec_context
                yield from _blocks(_frames(container.demux(stream), decoder))
        except (av.FFmpegError, ValueError):
            raise _unreadable_rifx() if is_rifx else _unreadable() from None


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


def _frames(packets: Iterator["Packet[AudioStream]"], decoder: "AudioCodecContext") -> Iterator["AudioFrame"]:
    """Decoded frames. As in a player, a few bad packets are skipped, and a cut-off recording plays up to the cut."""
    import av

    decoder.thread_count = 1
    bad_packets = decoded_samples = 0
    for count, packet in enumerate(packets):
        if count > _MAX_PACKETS or decoded_samples > _MAX_DECODED_SAMPLES:
            raise bad_clip("The clip takes too much decoding. Cut it to the part where someone speaks.")
        try:
            for frame in decoder.decode(packet):
                decoded_samples += frame.samples * frame.layout.nb_channels
                yield frame
        except av.FFmpegError:
            bad_packets += 1
            if bad_packets > _MAX_BAD_PACKETS:
                raise
    if bad_packets and not decoded_samples:
        raise _unreadable()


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
