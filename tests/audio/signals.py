"""Sounds and files for the tests of audio and voices."""

import io
from functools import cache

import av
import numpy as np
import soundfile
import soxr

from nano_tts import paths

RATE = 48_000
SENTENCE_WORDS = "good morning the weather is clear today so we can walk down to the river and watch the boats go by"


@cache
def speech(rate=RATE, voice="john"):
    """About seven seconds of speech, [n]."""
    samples, own_rate = soundfile.read(paths.bundled("voices") / f"{voice}.flac", dtype="float32")
    return soxr.resample(samples, own_rate, rate)


def tone(seconds, hertz=220, rate=RATE, amplitude=0.3):
    return (amplitude * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def noise(seconds, rms):
    return np.random.default_rng(0).normal(0, rms, round(seconds * RATE)).astype(np.float32)


def melody(seconds):
    """Plucked notes, whose pitch and rhythm are those of a voice."""
    time = np.arange(RATE // 3) / RATE
    pitches = 110 * 2 ** (np.random.default_rng(0).integers(0, 24, round(seconds * 3)) / 12)
    notes = [
        sum(np.sin(2 * np.pi * hertz * k * time) / k for k in range(1, 8)) * np.exp(-5 * time) for hertz in pitches
    ]
    return (0.02 * np.concatenate(notes)).astype(np.float32)


def stereo(left, right=None):
    return np.stack([left, left if right is None else right], axis=1)


def rms(samples):
    return float(np.sqrt(np.mean(np.square(samples, dtype=np.float64))))


def pitch(samples, rate=RATE):
    return np.abs(np.fft.rfft(samples * np.hanning(len(samples)))).argmax() * rate / len(samples)


def likeness(heard, original):
    """The normalised correlation of two [n] signals where they line up best: 1 for the same sound."""
    size = 1 << (len(heard) + len(original)).bit_length()
    correlation = np.fft.irfft(np.fft.rfft(heard, size) * np.fft.rfft(original, size).conj())
    return correlation.max() / (np.linalg.norm(heard) * np.linalg.norm(original))


def sound_file(samples, rate=RATE, format="WAV", subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=format, subtype=subtype)
    return file.getvalue()


def media_file(container, codec, samples=None, rate=RATE, *, video=False, options=None, metadata=None):
    """Mono `samples` as FFmpeg writes them, with a short video track before them if asked."""
    file = io.BytesIO()
    with av.open(file, "w", format=container, container_options=options) as output:
        output.metadata.update(metadata or {})
        pictures = output.add_stream("mpeg4", 10, width=64, height=64) if video else None
        sound = output.add_stream(codec, rate, layout="mono") if codec else None
        if pictures:
            for _ in range(10):
                output.mux(pictures.encode(av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8), "rgb24")))
            output.mux(pictures.encode(None))
        if sound:
            frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = rate, 0
            output.mux(sound.encode(frame))
            output.mux(sound.encode(None))
    return file.getvalue()


def decoded(content):
    """A file's samples, [n, channels], and its rate, by none of the code under test."""
    with av.open(io.BytesIO(content)) as container:
        to_float = av.AudioResampler("fltp")
        frames = [converted for frame in container.decode(audio=0) for converted in to_float.resample(frame)]
    return np.concatenate([frame.to_ndarray() for frame in frames], axis=1).T, frames[0].sample_rate
