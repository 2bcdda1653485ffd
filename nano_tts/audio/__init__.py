"""Reading clips, encoding, resampling, time-stretch and transcription. Audio in memory is float32 [n, 2] at 48 kHz."""

from nano_tts.audio.clips import Clip, read_clip
from nano_tts.audio.data_url import decode_data_url
from nano_tts.audio.encoding import AudioFile, Encoder, encode
from nano_tts.audio.formats import FORMATS, Format, format_for_path
from nano_tts.audio.samples import SAMPLE_RATE, Resampler, Samples, resample
from nano_tts.audio.stretch import TimeStretcher
from nano_tts.audio.whisper import transcribe

__all__ = [
    "FORMATS",
    "SAMPLE_RATE",
    "AudioFile",
    "Clip",
    "Encoder",
    "Format",
    "Resampler",
    "Samples",
    "TimeStretcher",
    "decode_data_url",
    "encode",
    "format_for_path",
    "read_clip",
    "resample",
    "transcribe",
]
