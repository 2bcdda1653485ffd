"""What OpenMOSS's code computes from seeded weights, and a writer of those same weights.

`tests/fixtures/goldens` holds an excerpt of each tiny case. `python -m tests.model.goldens FOLDER` cuts them afresh
from the whole outputs in FOLDER.
"""

import json
import sys
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import torch

from tests import checkpoints
from tests.checkpoints import patch

EXCERPTS = Path(__file__).parents[1] / "fixtures" / "goldens"
# Both are prime, so that what is kept does not line up with a codebook, a channel, a patch or a kernel's tile.
STRIDES = {"audio_logits": 5, "samples": 17}


class NamedWeights(checkpoints.Weights):
    """Uniform values that depend only on the seed and the tensor's name, in any release of NumPy or PyTorch."""

    def __init__(self, seed):
        self.seed = seed

    def draw(self, name, *shape, std, mean=0.0):
        bits = np.random.PCG64([self.seed, zlib.crc32(name.encode())]).random_raw(shape)
        uniform = (bits >> np.uint64(40)) / 2**23 - 1
        self[name] = torch.from_numpy((mean + uniform * std * 3**0.5).astype(np.float32))


def write_weights(folder, *, seed, stop_bias):
    """The tiny cases' checkpoint. Its tokenizer is our own, so a case's prompt must be given as rows."""
    config = checkpoints.lm_config(width=128, heads=2, inner=512, layers=2, entries=1024, vocabulary=16384)
    weights = checkpoints.draw_lm(NamedWeights(seed), config)
    weights["transformer.wte.weight"][config["audio_end_token_id"], 0] = -stop_bias
    checkpoints.save_lm(folder / "lm", config, weights)

    stage = partial(checkpoints.transformer, width=128)
    encoder = [patch(240), stage(240, 384, 0.4), patch(2), stage(768, 384, 0.6), patch(2)]
    encoder += [stage(768, 384, 0.8), patch(2), stage(768, 192, 1.0), patch(4)]
    decoder = [patch(4), stage(192, 768, 1.0), patch(2), stage(384, 768, 0.8), patch(2)]
    decoder += [stage(384, 768, 0.6), patch(2), stage(384, 240, 0.4), patch(240)]
    config = checkpoints.codec_config(encoder, decoder, features=768, rvq_width=512, entries=1024)
    checkpoints.save_codec(folder / "codec", config, checkpoints.draw_codec(NamedWeights(seed), config, gain=0.8))


def read_cases(folder):
    return {case["name"]: case for case in json.loads((folder / "cases.json").read_bytes())}


def excerpt(name, array):
    return array.ravel()[:: STRIDES[name]] if name in STRIDES else array


def write_excerpts(whole):
    cases = [case for case in read_cases(whole).values() if case["checkpoint"]["size"] == "tiny"]
    (EXCERPTS / "cases.json").write_text(json.dumps(cases, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    for path in whole.glob("tiny-*.npz"):
        np.savez_compressed(EXCERPTS / path.name, **{name: excerpt(name, each) for name, each in np.load(path).items()})


if __name__ == "__main__":
    write_excerpts(Path(sys.argv[1]))
