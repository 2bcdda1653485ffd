"""Any clip's bytes to blocks of samples. A clip is untrusted: it may name other files, or expand enormously."""

import io
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from nano_tts.audio.samples import SAMPLE_RATE, Resampler, Samples
from nano_tts.errors import InvalidRequest

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

ClipSource = bytes | str | os.PathLike[str]

_MAX_CHANNELS = 16
_SAMPLE_RATES = range(4_000, 384_001)
_MAX_BAD_PACKETS = 50
_OPEN_OPTIONS = {
    # Only containers that hold their own sound: no playlists or scripts. Should one name a file, nothing can open it.
    "format_whitelist": "wav,w64,aiff,caf,au,flac,wv,mp3,aac,ac3,eac3,amr,ogg,matroska,mov,asf,avi,flv,mpeg,mpegts",
    "protocol_whitelist": "none",
    # Probing would otherwise decode a video's pictures, of whatever size they claim.
    "codec_whitelist": "none",
}
_FORMATS_CURE = "Use a WAV, FLAC, MP3, M4A, OGG, WebM or MP4 recording."


def bad_clip(message: str) -> InvalidRequest:
    """The error for a clip that cannot be used."""
    return InvalidRequest(message, param="ref_audio")


@contextmanager
def open_clip(source: ClipSource) -> Iterator[BinaryIO]:
    """The clip as a file with no name, so that an extension cannot sway the choice of decoder."""
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
        return
    if not isinstance(source, str | os.PathLike):
        raise bad_clip(f"A clip is a file's path or its bytes, not {type(source).__name__}.")
    path = Path(os.path.expanduser(source))
    try:
        if not path.is_file():
            raise bad_clip(f"There is no file at {str(path)[:200]!r}. Give the path of a recording.")
        with io.FileIO(path) as file:
            file.name = ""
            yield file
    except OSError as error:
        raise bad_clip(f"Cannot read the clip {str(path)[:200]!r}: {error.strerror}.") from None


def decode_blocks(source: ClipSource) -> Generator[Samples, None, None]:
    """The clip as blocks of [n, channels] at 48 kHz, decoded only as far as they are asked for."""
    import av

    with open_clip(source) as file:
        if not file.read(1):
            raise bad_clip(f"The clip is empty: it has no bytes. {_FORMATS_CURE}")
        file.seek(0)
        try:
            with av.open(file, "r", container_options=dict(_OPEN_OPTIONS), metadata_errors="ignore") as container:
                yield from _blocks(_frames(container, _sound_track(container)))
        except (av.FFmpegError, OSError, ValueError):
            raise bad_clip(f"The clip is not audio, or is too damaged to read. {_FORMATS_CURE}") from None


def _sound_track(container: "InputContainer") -> "AudioStream":
    if not container.streams.audio:
        kind = "is a video with no sound" if container.streams.video else "has no sound track"
        raise bad_clip(f"The clip {kind}. Use a recording in which someone speaks.")
    # Phones add a spatial track that nothing else can decode beside the ordinary one.
    for stream in container.streams.audio:
        if stream.codec_context is not None:
            return stream
    raise bad_clip(f"The clip's sound is in a codec that cannot be read. {_FORMATS_CURE}")


def _frames(container: "InputContainer", stream: "AudioStream") -> Iterator["AudioFrame"]:
    """Decoded frames. As in a player, a few bad packets are skipped, and a cut-off recording plays up to the cut."""
    import av

    stream.codec_context.thread_count = 1
    bad_packets = 0
    for packet in container.demux(stream):
        try:
            yield from stream.decode(packet)
        except av.FFmpegError:
            bad_packets += 1
            if bad_packets > _MAX_BAD_PACKETS:
                raise


def _blocks(frames: Iterator["AudioFrame"]) -> Iterator[Samples]:
    import av

    layout = None
    # Recordings that were joined end to end can change their rate or channels on the way.
    for (rate, channels, _), run in groupby(frames, lambda f: (f.sample_rate, f.layout.nb_channels, f.format.name)):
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
                yield resampler.process(converted.to_ndarray().reshape(converted.samples, -1))  # type: ignore[arg-type]
        yield resampler.finish()
