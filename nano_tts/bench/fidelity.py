"""How far each precision is from float32, on the weights that are loaded."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from nano_tts.audio import Samples
from nano_tts.bench.figure import Figure
from nano_tts.bench.subject import LONG_SENTENCE, Subject
from nano_tts.engines.moss import samplings
from nano_tts.model.prompt import Codes, Prompt, PromptRows
from nano_tts.model.sampling import FREE, Sampling
from nano_tts.model.tokenizer import Tokenizer
from nano_tts.options import SpeechOptions
from nano_tts.runtime.backend import Backend, FrameBatch
from nano_tts.runtime.loading import load_backend

FRAMES = 50
_T = TypeVar("_T")


def distances(subject: Subject) -> list[Figure]:
    """Float32 speaks a sentence. Each other precision is fed the same codes, and its logits are compared."""

    def load(precision: str) -> closing[Backend]:
        target = replace(subject.target, precision=precision)
        return closing(load_backend(subject.files, target, slots=1, threads=subject.threads, cuda_graphs=False))

    tokenizer = Tokenizer(subject.files.tokenizer)
    with load("float32") as backend:
        prompt, codes = Prompt(backend.lm_config, tokenizer), finish(backend.encode(subject.reference().samples))
        codes = codes[:, : backend.lm_config.codebooks]
        rows = np.concatenate([prompt.prefix(codes), prompt.suffix(tokenizer.encode(LONG_SENTENCE), codes[:0])])
        free = np.full((FRAMES, 1 + codes.shape[1]), FREE)
        choices, exact = run_frames(backend, rows, free, samplings(SpeechOptions.parse({}))[1])
        sound = _decode(backend, codes)

    figures = []
    for precision in ("bfloat16", "int8") if subject.on_cpu else ("bfloat16",):
        with load(precision) as backend:
            logits = run_frames(backend, rows, choices)[1]
            error = error_decibels(sound, _decode(backend, codes))
        divergence, agreement = compare(exact[:, 1:], logits[:, 1:])
        figures.append(Figure(f"mean KL from float32, {precision}", divergence, "nats"))
        figures.append(Figure(f"top-1 agreement with float32, {precision}", 100 * agreement, "%"))
        if precision == "int8":
            figures.append(Figure("the codec's error against its sound, int8", error, "dB"))
    return figures


def _decode(backend: Backend, codes: Codes) -> Samples:
    backend.reset(0)
    starts = range(0, len(codes), backend.decode_frames)
    return np.concatenate([backend.decode({0: codes[start : start + backend.decode_frames]})[0] for start in starts])


def run_frames(
    backend: Backend, prompt: PromptRows, forced: NDArray[np.int64], sampling: Sampling | None = None
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """The choices and the logits of a frame for each row of `forced` `[frames, choices]`. It goes on past a stop."""
    config, generator = backend.lm_config, np.random.default_rng(0)
    backend.reset(0)
    for start in range(0, len(prompt) - 1, backend.prefill_rows):
        backend.prefill(0, prompt[:-1][start : start + backend.prefill_rows])
    row, chosen, logits = prompt[-1:], [], []
    settings = np.array([[Sampling(), sampling or Sampling()]], np.float32)
    seen = np.zeros((1, config.codebooks, config.most_options), np.bool_)
    for frame in forced[:, None]:
        uniforms = generator.random(frame.shape, np.float32)
        chosen.append(backend.frame(FrameBatch([0], row, settings, uniforms, seen, frame))[0])
        logits.append(backend.logits()[0])
        codes = chosen[-1][1:]
        seen[0, np.arange(len(codes)), codes] = True
        row = np.array([[config.assistant_slot, *codes, *[config.pad_code] * (config.codebooks - len(codes))]])
    return np.array(chosen), np.array(logits)


def compare(exact: NDArray[np.float32], other: NDArray[np.float32]) -> tuple[float, float]:
    """The mean KL divergence of `other` from `exact` in nats, and the share of their best codes that agree."""
    p, q = (torch.from_numpy(logits).double().log_softmax(-1) for logits in (exact, other))
    return float((p.exp() * (p - q)).sum(-1).mean()), float((p.argmax(-1) == q.argmax(-1)).double().mean())


def error_decibels(exact: Samples, other: Samples) -> float:
    """The power of the difference between two sounds, against that of `exact`."""
    return float(10 * np.log10(np.mean(np.square(other - exact)) / np.mean(np.square(exact)) + 1e-30))


def finish(work: Generator[None, None, _T]) -> _T:
    """Run sliced work to its end."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            result: _T = end.value
            return result
