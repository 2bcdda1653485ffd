"""Sound, which is float32 [n, 2] at 48 kHz everywhere.

`clips` makes it from recordings, and `output` makes bytes of it. The modules beside them work on the samples alone.
"""

from nano_tts.audio.clips.cleaning import Clip, read_clip
from nano_tts.audio.clips.data_url import decode_data_url
from nano_tts.audio.clips.parts import Part
from nano_tts.audio.levelling import integrated_loudness, level
from nano_tts.audio.output.encoding import Encoder, encode
from nano_tts.audio.output.files import AudioFile
from nano_tts.audio.output.formats import FILE_FORMATS, FORMATS, Format, format_for_path
from nano_tts.audio.output.tags import Tags
from nano_tts.audio.samples import FADE, FRAME_SECONDS, SAMPLE_RATE, Resampler, Samples, fade, resample
from nano_tts.audio.stretch import TimeStretcher, stretched

__all__ = [
    "FADE",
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
    "fade",
    "format_for_path",
    "integrated_loudness",
    "level",
    "read_clip",
    "resample",
    "stretched",
]
