"""The output formats, and what each can carry."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import SupportsIndex

from nano_tts.audio.samples import SAMPLE_RATE
from nano_tts.errors import InvalidRequest

_ANY_RATE = range(8_000, 192_001)
_OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)
_MP3_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_AAC_RATES = (*_MP3_RATES, 64_000, 88_200, 96_000)
_APPLE_MAX_SAMPLES = 2**32


@dataclass(frozen=True)
class FFmpegCodec:
    """How FFmpeg writes a compressed format."""

    container: str
    encoder: str
    bit_rate_per_channel: int = 0
    container_options: Mapping[str, str] = field(default_factory=dict)
    encoder_options: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)  # Tags that every such file has.

    def bit_rate(self, sample_rate: int, channels: int) -> int:
        return min(self.bit_rate_per_channel, 3 * sample_rate) * channels


@dataclass(frozen=True)
class Format:
    """An output format. `extension` has its dot. Those with no `codec` hold plain 16-bit samples."""

    media_type: str
    extension: str
    sample_rates: Sequence[int] = _ANY_RATE
    codec: FFmpegCodec | None = None
    default_sample_rate: int = SAMPLE_RATE
    default_channels: int = 2

    def content_type(self, sample_rate: int, channels: int) -> str:
        """Bare samples have no header, so their type says what they are."""
        is_bare = self.media_type == "audio/pcm"
        return f"{self.media_type};rate={sample_rate};channels={channels}" if is_bare else self.media_type

    def usual_bytes_per_second(self, sample_rate: int, channels: int, bitrate: int | None = None) -> int:
        """G.711 has a byte for each sample, and so, for speech, has FLAC."""
        if not self.codec:
            return 2 * sample_rate * channels
        return (bitrate or self.codec.bit_rate(sample_rate, channels)) // 8 or sample_rate * channels

    def bytes_per_second(self, sample_rate: int, channels: int) -> int:
        """About the most that it takes. An encoder may pass its bit rate, and its container adds a little."""
        bit_rate = self.codec.bit_rate(sample_rate, channels) if self.codec else 0
        return bit_rate * 3 // 16 or sample_rate * channels * 2

    def layout(self, sample_rate: int | None = None, channels: int | None = None) -> tuple[int, int]:
        """The rate and channels that were asked for, with the format's own for any that was not."""
        return (
            self.default_sample_rate if sample_rate is None else sample_rate,
            self.default_channels if channels is None else channels,
        )


MP3_DELAY_SAMPLES = 1105  # LAME's 576, and a decoder's 529.

# Each is set to let go of its bytes early. By default, MP3 holds frames back for later ones to borrow bits from,
# an Ogg page waits for a whole second of sound, and FLAC starts with 8 kB of padding.
_MP3 = FFmpegCodec("mp3", "libmp3lame", 64_000, {"id3v2_version": "0"}, {"reservoir": "0"})
_OPUS = FFmpegCodec("ogg", "libopus", 48_000, {"page_duration": "20000"})
_AAC = FFmpegCodec("adts", "aac", 64_000, encoder_options={"aac_coder": "fast"})
_FLAC = FFmpegCodec("flac", "flac", 0, {"metadata_header_padding": "0"}, {"frame_size": "1152"})

FORMATS: Mapping[str, Format] = {
    "wav": Format("audio/wav", ".wav"),
    "pcm": Format("audio/pcm", ".pcm"),
    "mp3": Format("audio/mpeg", ".mp3", _MP3_RATES, _MP3),
    "opus": Format("audio/ogg", ".opus", _OPUS_RATES, _OPUS),
    "aac": Format("audio/aac", ".aac", _AAC_RATES, _AAC),
    "flac": Format("audio/flac", ".flac", _ANY_RATE, _FLAC),
    # G.711 has no header, and a telephone line takes it to be 8 kHz mono.
    "mulaw": Format("audio/pcmu", ".ulaw", _ANY_RATE, FFmpegCodec("mulaw", "pcm_mulaw"), 8_000, 1),
    "alaw": Format("audio/pcma", ".alaw", _ANY_RATE, FFmpegCodec("alaw", "pcm_alaw"), 8_000, 1),
}
# Left to itself, FFmpeg 9 times chapters so finely that a long one's length overflows its 32 bits.
_M4A = replace(_AAC, container="mp4", container_options={"brand": "M4A ", "movie_timescale": "1000"})
_M4B = replace(_M4A, container_options={**_M4A.container_options, "brand": "M4B "}, labels={"media_type": "2"})
# An MP4's index is written last, so it cannot be streamed.
FILE_FORMATS: Mapping[str, Format] = {
    **FORMATS,
    "m4a": Format("audio/mp4", ".m4a", _AAC_RATES, _M4A),
    "m4b": Format("audio/mp4", ".m4b", _AAC_RATES, _M4B),
}
_OTHER_EXTENSIONS = {".ogg": "opus", ".raw": "pcm", ".mulaw": "mulaw"}
_BY_EXTENSION = {spec.extension: name for name, spec in FILE_FORMATS.items()} | _OTHER_EXTENSIONS


def format_for_path(path: str | os.PathLike[str]) -> str:
    """The name of the format that a file's extension asks for."""
    if name := _BY_EXTENSION.get(Path(path).suffix.lower()):
        return name
    raise InvalidRequest(
        f"Cannot tell the audio format from the name {Path(path).name!r}. "
        f"End it with one of the extensions {', '.join(_BY_EXTENSION)}."
    )


def checked_format(name: str, sample_rate: int | None, channels: int | None, *, to_file: bool = False) -> Format:
    """The named format, if it can carry this rate and these channels. None stands for its own."""
    formats = FILE_FORMATS if to_file else FORMATS
    if name not in formats:
        problem = f"{name} can be written only to a file" if name in FILE_FORMATS else f"Unknown audio format {name!r}"
        raise InvalidRequest(f"{problem}. Use {', '.join(formats)}.", param="response_format")
    for param, value in (("sample_rate", sample_rate), ("channels", channels)):
        if isinstance(value, bool) or not isinstance(value, SupportsIndex | None):
            raise InvalidRequest(f"{param} should be a whole number, not {value!r}.", param=param)
    sample_rate, channels = formats[name].layout(sample_rate, channels)
    if channels not in (1, 2):
        raise InvalidRequest(f"channels must be 1 or 2, not {channels}.", param="channels")
    rates = formats[name].sample_rates
    if sample_rate not in rates:
        allowed = f"{rates[0]} to {rates[-1]}" if isinstance(rates, range) else ", ".join(map(str, rates))
        raise InvalidRequest(f"{name} cannot carry a sample_rate of {sample_rate}. Use {allowed}.", param="sample_rate")
    return formats[name]


def length_notice(name: str, sample_rate: int, seconds: float) -> str | None:
    """What to tell someone whose file in the named format may be this long, if some players could not play it all."""
    spec = FILE_FORMATS[name]
    if spec.media_type != "audio/mp4" or seconds * sample_rate < _APPLE_MAX_SAMPLES:
        return None
    rates = [rate for rate in spec.sample_rates if seconds * rate < _APPLE_MAX_SAMPLES]
    lower = f"Use --sample-rate {rates[-1]}, or make" if rates else "Make"
    hours = _APPLE_MAX_SAMPLES * 10 // sample_rate // 3600 / 10
    return (
        f"Some Apple players go silent in an {name.upper()} of over {hours} hours at {sample_rate} Hz, and this one "
        f"may be longer. {lower} it in parts, with --chapters or --output-dir."
    )
