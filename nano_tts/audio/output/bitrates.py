"""The bitrates that each lossy codec can keep to. FFmpeg would take any other, and silently use a different one."""

from collections.abc import Sequence
from dataclasses import replace

from nano_tts.audio.output.formats import FILE_FORMATS, FFmpegCodec
from nano_tts.errors import InvalidRequest

_MPEG_1_KILOBITS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG_2_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)


def checked_codec(format: str, sample_rate: int, channels: int, bitrate: int | None) -> FFmpegCodec | None:
    """The format's codec at `bitrate` bits a second, or with None, at its own. MP3's rate is constant."""
    codec = FILE_FORMATS[format].codec
    if bitrate is None:
        return codec
    if not codec or not (allowed := _bitrates(codec.encoder, sample_rate, channels)):
        raise InvalidRequest(f"{format} has no bitrate to choose. Leave it out, or use mp3 or opus.", param="bitrate")
    if not isinstance(bitrate, int) or bitrate not in allowed:
        listed = f"{allowed[0]} to {allowed[-1]}" if isinstance(allowed, range) else ", ".join(map(str, allowed))
        message = f"{format} at {sample_rate} Hz cannot have a bitrate of {bitrate!r}. Use {listed} bits a second."
        raise InvalidRequest(message, param="bitrate")
    return replace(codec, encoder_options={**codec.encoder_options, "b": str(bitrate)})


def _bitrates(encoder: str, sample_rate: int, channels: int) -> Sequence[int]:
    match encoder:
        case "libmp3lame":
            kilobits = _MPEG_1_KILOBITS if sample_rate >= 32_000 else _MPEG_2_KILOBITS
            return [1000 * each for each in kilobits if sample_rate >= 16_000 or each <= 64]
        case "libopus":
            return range(6_000, 256_000 * channels + 1)
        case "aac":
            return range(8_000 * channels, 6 * sample_rate * channels + 1)  # A channel's frame holds 6,144 bits.
    return ()
