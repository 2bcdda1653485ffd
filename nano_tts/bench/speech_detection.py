"""How well speech is told from other sound in a clip, and what that costs.

The speech is the presets'. The other sounds are synthetic.
"""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import SAMPLE_RATE, Samples, encode, read_clip
from nano_tts.bench.figure import Figure
from nano_tts.bench.recordings import preset_recordings

Wave = NDArray[np.float64]
NOISE_SECONDS = 4
TIME = np.arange(NOISE_SECONDS * SAMPLE_RATE) / SAMPLE_RATE


def coloured(random: np.random.Generator, slope: float) -> Wave:
    hertz = np.fft.rfftfreq(len(TIME), 1 / SAMPLE_RATE).clip(20)
    return np.fft.irfft(np.fft.rfft(random.normal(size=len(TIME))) / hertz**slope)


def note(hertz: float, partials: int) -> Wave:
    return np.asarray(sum(np.sin(2 * np.pi * hertz * k * TIME) / k for k in range(1, partials + 1)))


def music(random: np.random.Generator, voices: int) -> Wave:
    wave = np.zeros_like(TIME)
    for start in np.arange(0, len(TIME), int(SAMPLE_RATE * random.uniform(0.2, 0.5))):
        for semitones in random.integers(0, 30, voices):
            wave[start:] += (note(110 * 2 ** (semitones / 12), 7) * np.exp(-5 * TIME))[: len(TIME) - start]
    return wave


def typing(random: np.random.Generator) -> Wave:
    keys = np.convolve(random.random(len(TIME)) < 6 / SAMPLE_RATE, np.exp(-np.arange(2000) / 300), "same")
    return np.asarray(coloured(random, 0) * (keys + 1e-3))


NOISES: dict[str, Callable[[np.random.Generator], Wave]] = {
    "hiss": lambda random: coloured(random, 0),
    "rumble": lambda random: coloured(random, 1),
    "gusts": lambda random: coloured(random, 0.5) * (1 + note(random.uniform(1, 5), 1)) ** 2,
    "hum": lambda random: note(random.choice([50, 60]), 20),
    "tone": lambda random: note(random.uniform(100, 1000), 1),
    "typing": typing,
    "melody": lambda random: music(random, 1),
    "chords": lambda random: music(random, 3),
}


def wav(*waves: Wave | Samples) -> bytes:
    return encode(np.concatenate(waves).astype(np.float32)[:, None].repeat(2, axis=1), "wav")


def accuracy() -> list[Figure]:
    files = [encode(samples, "wav") for samples in preset_recordings().values()]
    voices = [read_clip(file, listen=False).samples for file in files]
    changed = sum(not np.array_equal(read_clip(file).samples, each) for file, each in zip(files, voices, strict=True))

    mistaken, hidden, errors = 0, 0, []
    for make in NOISES.values():
        for seed, voice in enumerate(voices):
            speech, noise = voice[: 6 * SAMPLE_RATE, 0] / 2, make(np.random.default_rng(seed))
            noise *= speech.std() / noise.std()
            mistaken += read_clip(wav(noise)).has_speech
            hidden += not read_clip(wav(speech + np.resize(noise, len(speech)))).has_speech
            first_sound = NOISE_SECONDS + (np.abs(speech) > speech.std() / 10).argmax() / SAMPLE_RATE
            errors.append((read_clip(wav(noise, speech)).place.start or 0) - first_sound)

    clip = wav(np.resize(voices[0][:, 0], 10 * SAMPLE_RATE))
    seconds = np.zeros((30, 2))
    for repeat, listen in np.ndindex(seconds.shape):
        began = time.thread_time()
        read_clip(clip, listen=bool(listen))
        seconds[repeat, listen] = time.thread_time() - began
    without, listening = np.median(seconds, axis=0) * 1000
    return [
        Figure("clips of speech alone that are changed", changed, "clips", f"of {len(files)}"),
        Figure("other sounds taken for speech", mistaken, "clips", f"of {len(errors)}"),
        Figure("speech missed under an equally loud sound", hidden, "clips", f"of {len(errors)}"),
        Figure(
            "a clip's start after the speaker's, at most", max(errors), "s", f"at the earliest {min(errors):+.2f} s"
        ),
        Figure("CPU time added to a clip of 10 s", listening - without, "ms", f"{without:.1f} ms without"),
    ]
