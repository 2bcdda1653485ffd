"""The tuned path against the plain modules."""

import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from nano_tts.bench.fidelity import compare, finish, run_frames
from nano_tts.model.sampling import FREE, Sampling
from tests import backends
from tests.checkpoints import VOCABULARY, write_checkpoint

SIZES = {
    "usual": {},
    "float32": {"lm": {"dtype": torch.float32}},
    "float16": {"lm": {"dtype": torch.float16}},
    "nothing a multiple of 16": {
        "lm": {"width": 42, "heads": 3, "inner": 101, "local_layers": 2, "books": 5, "entries": 37},
        "codec": {"width": 30, "heads": 3, "layers": 2, "books": 7, "entries": 37},
    },
    "heads wider than a block": {"lm": {"width": 164, "heads": 2, "layers": 1}, "codec": {"width": 130, "heads": 1}},
}


def random_rows(config, count, seed=0):
    generator = np.random.default_rng(seed)
    rows = generator.integers(0, config.codebook_sizes[0], (count, 1 + config.codebooks))
    rows[generator.random(count) < 0.5] = config.pad_code
    rows[:, 0] = generator.integers(0, VOCABULARY, count)
    return rows


def free(model, frames):
    return np.full((frames, 1 + model.lm_config.codebooks), FREE)


@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
def test_it_computes_what_the_plain_modules_do(sizes, tmp_path):
    checkpoint = write_checkpoint(tmp_path, **sizes)
    plain, results = backends.backend("plain", checkpoint), []
    with closing(backends.backend("tuned", checkpoint)) as tuned:
        for model in (plain, tuned):
            # The prompt ends just short of a page, and the clip is longer than every window.
            choices, logits = run_frames(
                model, random_rows(model.lm_config, 125), free(model, 6), Sampling(0.8, 25, 0.95, 1.2)
            )
            codes = finish(model.encode(backends.noise(3.03)))
            results.append((choices, logits, codes, backends.decode(model, codes[:, :4], sizes=[1, 4, 3])))
    for expected, found, tolerance in zip(*results, (0, 1e-4, 0, 1e-5), strict=True):
        np.testing.assert_allclose(found, expected, atol=tolerance, rtol=0)
    assert results[1][3].shape == (37 * 3840, 2)


@pytest.fixture(scope="module")
def pair(tiny):
    with closing(backends.backend("tuned", tiny)) as tuned:
        yield backends.backend("plain", tiny), tuned


@settings(max_examples=25)
@given(
    st.builds(
        Sampling,
        st.sampled_from([0, 1e-30, 0.3, 1, 5]),
        st.sampled_from([0, 1, 2, 25, 128, 5000]),
        st.sampled_from([1e-9, 0.5, 0.95, 1]),
        st.sampled_from([0.5, 1, 1.2, 10]),
    ),
    st.integers(0, 99),
)
def test_it_samples_as_the_plain_modules_do(pair, sampling, seed):
    plain, tuned = (
        run_frames(model, random_rows(model.lm_config, 4, seed), free(model, 2), sampling)[0] for model in pair
    )
    np.testing.assert_array_equal(tuned, plain)


def test_threads_and_chunk_sizes_change_no_bit(tiny):
    results = []
    for threads, sizes in ((1, [1]), (2, [4]), (5, [3, 1, 2])):
        with closing(backends.backend("tuned", tiny, threads=threads)) as model:
            choices, logits = run_frames(model, random_rows(model.lm_config, 70), free(model, 30))
            results.append((logits.tobytes(), backends.decode(model, choices[:, 1:], sizes).tobytes()))
    assert len(set(results)) == 1


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_narrow_weights_stay_close_even_with_outliers(precision, tmp_path):
    checkpoint = write_checkpoint(tmp_path, lm={"dtype": torch.float32})
    tensors = torch.load(tmp_path / "lm/pytorch_model.bin")
    for name in [name for name in tensors if name.endswith("fc_in.weight")]:
        # The model computes much the same, through one huge activation. One scale a row would round its column to 0.
        tensors[name][3] *= 500
        tensors[name.replace("fc_in", "fc_out")][:, 3] /= 500
    torch.save(tensors, tmp_path / "lm/pytorch_model.bin")
    with closing(backends.backend("tuned", checkpoint)) as model:
        rows = random_rows(model.lm_config, 40)
        choices, exact = run_frames(model, rows, free(model, 10))
    with closing(backends.backend("tuned", checkpoint, precision=precision)) as model:
        divergence, agreement = compare(exact[:, 1:], run_frames(model, rows, choices)[1][:, 1:])
    assert 0 < divergence < 0.01
    assert agreement > 0.9


def test_it_is_right_on_a_cpu_with_no_wide_vectors_or_fused_multiply_add(request):
    test = f"{__file__}::test_it_computes_what_the_plain_modules_do[nothing a multiple of 16]"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    result = subprocess.run(command, env=environment, cwd=request.config.rootpath, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
