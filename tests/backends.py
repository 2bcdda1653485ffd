"""Loads a checkpoint into each of the backends, for tests below `NanoTTS`."""

import numpy as np
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from nano_tts.engines.moss_files import fetch_checkpoints
from nano_tts.model.tokenizer import Tokenizer
from nano_tts.runtime.loading import Target, load_backend, load_plain_backend


def trace(step, inputs):
    """Stands in for a CUDA graph: it fixes every shape and Python value, and refuses to read a tensor on the host.

    Tracing is slow, so it waits for the first replay. A step that runs twice only writes the same keys again.
    """
    graphs = []

    def replay(*values):
        assert [(value.shape, value.dtype) for value in values] == [(x.shape, x.dtype) for x in inputs]
        if not graphs:
            graphs.append(make_fx(lambda *values: step(*values))(*values))
        return graphs[0](*values)

    return replay


def backend(kind, checkpoint, *, slots=1, precision="float32", threads=2):
    """`kind` is tuned, plain, traced (the GPU's captured steps, on the CPU) or cuda."""
    files = fetch_checkpoints(checkpoint["model"], checkpoint["codec"])
    target = Target(torch.device("cuda" if kind == "cuda" else "cpu"), precision)
    if kind in ("tuned", "cuda"):
        return load_backend(files, target, slots=slots, threads=threads)
    plain = load_plain_backend(files, target, slots=slots)
    if kind == "traced":
        plain.capture(lambda: trace)
        assert len(plain.graphs) > 0
    return plain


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
