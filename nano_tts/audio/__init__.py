"""Clips, encoding, resampling, time-stretch, loudness and transcription. Audio is float32 [n, 2] at 48 kHz."""

from nano_tts.audio.clips import Clip, read_clip
from nano_tts.audio.data_url import decode_data_url
from nano_tts.audio.encoding import AudioFile, Encoder, encode
from nano_tts.audio.formats import FILE_FORMATS, FORMATS, Format, format_for_path
from nano_tts.audio.levelling import integrated_loudness, level
from nano_tts.audio.parts import Part
from nano_tts.audio.samples import FRAME_SECONDS, SAMPLE_RATE, Resampler, Samples, resample
from nano_tts.audio.stretch import TimeStretcher
from nano_tts.audio.tags import Tags
from nano_tts.audio.whisper import transcribe

__all__ = [
    "FILE_FORMATS",
    "FORMATS",
    "FRAME_SECONDS",
    "SAMPLE_RATE",
    "AudioFile",
    "Clip",
    "Encoder",
    "Format",
    "Part",
    "Resampler",
    "Samples",
    "Tags",
    "TimeStretcher",
    "decode_data_url",
    "encode",
    "format_for_path",
    "integrated_loudness",
    "level",
    "read_clip",
    "resample",
    "transcribe",
]
