"""Anyone's chunks of sound, checked, as 16-bit stereo at their own level."""

from typing import Any

import numpy as np

from nano_tts.audio.output.pcm import to_pcm
from nano_tts.errors import InvalidRequest

_SAMPLE_RATES = range(4_000, 192_001)
_MAX_PEAK = 4  # A model may overshoot 1 a little, and is clipped. This is another scale.


def read_chunk(chunk: Any, number: int, expected_rate: int | None) -> tuple[int, bytes]:
    """Its sample rate and its PCM. `number` counts from 1, and is for the error."""
    try:
        rate, samples = _unpack(chunk)
        if expected_rate not in (None, rate):
            raise ValueError(f"its sample rate is {rate}, and the first chunk's was {expected_rate}. Resample it")
        return rate, _to_stereo_pcm(np.asarray(samples))
    except (TypeError, ValueError, RuntimeError) as error:  # The last is PyTorch's, for a tensor with a gradient.
        raise InvalidRequest(f"Chunk {number} cannot be played: {str(error).rstrip('.')}.") from None


def _unpack(chunk: Any) -> tuple[int, Any]:
    if hasattr(chunk, "sample_rate") and hasattr(chunk, "samples"):
        chunk = chunk.sample_rate, chunk.samples
    if not (isinstance(chunk, tuple | list) and len(chunk) == 2):
        raise TypeError(f"it should be a pair, (sample_rate, samples), not {type(chunk).__name__}")
    rate, samples = chunk
    if not isinstance(rate, int | float | np.number):
        raise TypeError(f"it should begin with its sample rate, not {type(rate).__name__}")
    if rate not in _SAMPLE_RATES:
        raise ValueError(f"its sample rate should be from {_SAMPLE_RATES[0]} to {_SAMPLE_RATES[-1]}, not {rate}")
    return int(rate), samples


def _to_stereo_pcm(samples: np.ndarray[Any, Any]) -> bytes:
    if not samples.ndim or samples.shape[1:] not in ((), (1,), (2,)):
        raise ValueError(f"its shape should be [n], [n, 1] or [n, 2], not {list(samples.shape)}")
    if samples.dtype in (np.int16, np.int32):
        samples = samples / -np.iinfo(samples.dtype).min
    elif samples.dtype.kind != "f":
        raise TypeError(f"its samples should be floats, int16 or int32, not {samples.dtype}")
    if not (peak := np.abs(samples).max(initial=0)) <= _MAX_PEAK:
        raise ValueError(f"its floats should be from -1 to 1, and one is {peak:g}")
    pcm = to_pcm(samples.astype(np.float32)).astype("<i2")
    return np.broadcast_to(pcm if pcm.ndim == 2 else pcm[:, None], (len(pcm), 2)).tobytes()
