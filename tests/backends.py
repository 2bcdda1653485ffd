"""Loads a checkpoint into each of the backends, for tests below `NanoTTS`."""

import numpy as np
import pytest
import torch

from nano_tts.engines.moss import MossEngine
from nano_tts.engines.moss_files import fetch_checkpoints
from nano_tts.model.tokenizer import Tokenizer
from nano_tts.runtime.loading import Target, load_backend, load_modules, load_plain_backend
from nano_tts.runtime.torch_backend import TorchBackend
from tests.mock_gpu import Graph

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def backend(kind, checkpoint, *, slots=1, precision="float32", threads=1, **options):
    """`kind` is tuned, plain, traced (plain, with its steps captured) or cuda, which needs a GPU or a `MockGpu`."""
    files = fetch_checkpoints(checkpoint["model"], checkpoint["codec"])
    target = Target(torch.device("cuda" if kind == "cuda" else "cpu"), precision)
    if kind == "plain":
        return load_plain_backend(files, target, slots, threads)
    if kind == "traced":
        place = {"device": target.device, "dtype": getattr(torch, precision)}
        return TorchBackend(*load_modules(files), slots=slots, **place, new_capture=lambda: trace)
    return load_backend(files, target, slots=slots, threads=threads, **options)


def engine(change):
    """A loader of the MOSS engine, for `NanoTTS(engine=...)`, whose backend is first given to `change`."""

    def load(*arguments, **options):
        change(loaded := load_backend(*arguments, **options))
        return loaded

    return lambda config, *rest: MossEngine(config, fetch_checkpoints(config.model, config.codec), *rest, load)


def trace(step, inputs):
    with Graph() as graph:
        outputs = step(*inputs)

    def replay(*values):
        for static, value in zip(inputs, values, strict=True):
            static.copy_(value)
        graph.replay()
        return outputs

    return replay


def tokenizer(checkpoint):
    return Tokenizer(fetch_checkpoints(checkpoint["model"], checkpoint["codec"]).tokenizer)


def noise(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, (int(48_000 * seconds), 2)).astype(np.float32)


def decode(model, codes, sizes, slot=0):
    """The sound of `codes`, decoded in chunks whose sizes cycle through `sizes`."""
    model.reset(slot)
    parts, start = [], 0
    while start < len(codes):
        size = min(sizes[len(parts) % len(sizes)], model.decode_frames)
        parts.append(model.decode({slot: codes[start : start + size]})[slot])
        start += size
    return np.concatenate(parts)
