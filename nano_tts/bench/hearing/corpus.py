"""Piper's speech of our own sentences, with each word's times by wav2vec2's CTC alignment."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import Wav2Vec2ForCTC

from nano_tts.audio import SAMPLE_RATE, Samples, resample
from nano_tts.hub import locate
from nano_tts.tts import NanoTTS

VOICES = ("Linda", "John", "Cori")
VOICES_PER_TEXT = 2
ALIGNER = "facebook/wav2vec2-base-960h"
ALIGNER_RATE, ALIGNER_FRAME_SECONDS = 16_000, 0.02


@dataclass(frozen=True)
class Recording:
    """`spoken` is the normalised text, and `times` is `[words, 2]` in seconds, for its words between spaces."""

    spoken: str
    voice: str
    samples: Samples
    times: NDArray[np.float64]


def recordings() -> Iterator[Recording]:
    with NanoTTS(engine="piper", threads=1) as piper:
        for index, text in enumerate(Path(__file__).with_name("texts.txt").read_text("utf-8").splitlines()):
            for turn in range(VOICES_PER_TEXT):
                spoken, voice = " ".join(piper.prepare(text)), VOICES[(index + turn) % len(VOICES)]
                samples = piper.synthesize(text, voice=voice).samples
                yield Recording(spoken, voice, samples, _align(samples[:, 0], spoken))


@cache
def _aligner() -> tuple[Any, dict[str, int]]:
    torch.set_num_threads(1)
    vocabulary, *_ = (locate(ALIGNER, [name]) for name in ("vocab.json", "config.json", "model.safetensors"))
    return Wav2Vec2ForCTC.from_pretrained(vocabulary.parent), json.loads(vocabulary.read_bytes())


def _align(mono: Samples, spoken: str) -> NDArray[np.float64]:
    """From the first frame of each word's first letter to the last frame of its last, on the best CTC path."""
    model, vocabulary = _aligner()
    sound = resample(mono, SAMPLE_RATE, ALIGNER_RATE)
    with torch.inference_mode():
        scores = model(torch.from_numpy((sound - sound.mean()) / sound.std())[None]).logits[0].log_softmax(-1).numpy()
    words = [re.sub("[^A-Z'|]", "", word.upper().replace("-", "|")) for word in spoken.split()]
    letters = "|".join(words)
    labels = np.zeros(2 * len(letters) + 1, int)  # A blank before and after each letter.
    labels[1::2] = [vocabulary[letter] for letter in letters]
    may_skip = np.r_[False, False, labels[2:] != labels[:-2]]
    best, steps = np.r_[0.0, np.full(len(labels) - 1, -np.inf)], []
    for frame in scores:
        ways = np.stack([best, np.r_[-np.inf, best[:-1]], np.where(may_skip, np.roll(best, 2), -np.inf)])
        steps.append(ways.argmax(axis=0))
        best = ways.max(axis=0) + frame[labels]
    state, path = len(labels) - 2 + int(best[-2:].argmax()), []
    for step in reversed(steps):
        path.append(state)
        state -= step[state]
    ends = np.cumsum([len(word) + 1 for word in words]) - 1
    firsts = np.searchsorted(path[::-1], 2 * (ends - [len(word) for word in words]) + 1)
    lasts = np.searchsorted(path[::-1], 2 * ends - 1, side="right")
    return np.asarray(np.stack([firsts, lasts], axis=1) * ALIGNER_FRAME_SECONDS)
