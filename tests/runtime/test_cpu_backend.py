"""The tuned path against the plain modules."""

import os
import platform
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from nano_tts.bench.fidelity import compare, error_decibels, finish, run_frames
from nano_tts.model.sampling import FREE, Sampling
from nano_tts.runtime.backend import FrameBatch
from nano_tts.runtime.cpu import memory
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
    with closing(backends.backend("tuned", checkpoint, threads=2)) as tuned:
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


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_threads_and_chunk_sizes_change_no_bit(tiny, precision):
    results = []
    for threads, sizes in ((1, [1]), (2, [4]), (5, [3, 1, 2])):
        with closing(backends.backend("tuned", tiny, threads=threads, precision=precision)) as model:
            choices, logits = run_frames(model, random_rows(model.lm_config, 70), free(model, 30))
            results.append((logits.tobytes(), backends.decode(model, choices[:, 1:], sizes).tobytes()))
    assert len(set(results)) == 1


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_the_rest_of_a_batch_changes_no_bit(tiny, precision):
    def first_slot(model, size):
        config, slots, generator = model.lm_config, list(range(size)), np.random.default_rng(size)
        for slot in slots:
            model.reset(slot)
            model.prefill(slot, random_rows(config, 30 - slot, slot))
        rows = np.concatenate([random_rows(config, 1, slot) for slot in slots])
        choices, seen = (size, 1 + config.codebooks), (size, config.codebooks, config.most_options)
        greedy = np.array([[Sampling()] * 2] * size, np.float32)
        chosen = model.frame(
            FrameBatch(slots, rows, greedy, generator.random(choices), np.zeros(seen, bool), np.full(choices, FREE))
        )
        sound = model.decode({slot: chosen[[slot] * (4 - slot % 4), 1:] for slot in slots})[0]
        return model.logits()[0].tobytes(), sound.tobytes()

    with closing(backends.backend("tuned", tiny, slots=16, threads=2, precision=precision)) as model:
        assert len({first_slot(model, size) for size in range(1, 17)}) == 1


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("sizes", ["usual", "nothing a multiple of 16"])
def test_what_a_reused_page_held_changes_no_bit(sizes, precision, tmp_path, monkeypatch):
    checkpoint, results = write_checkpoint(tmp_path, **SIZES[sizes]), set()
    for byte in (0, 0xFF, 0x7E):  # As floats: zeros, NaNs, and numbers whose products overflow.
        monkeypatch.setattr(memory, "huge_zeros", lambda size, byte=byte: np.full(size, byte, np.uint8))
        with closing(backends.backend("tuned", checkpoint, precision=precision)) as model:
            choices, logits = run_frames(model, random_rows(model.lm_config, 61), free(model, 9))
            results.add((logits.tobytes(), backends.decode(model, choices[:, 1:], [1, 4, 3]).tobytes()))
    assert len(results) == 1


def test_a_block_is_reused_only_once_every_part_of_it_is_dropped():
    pool = memory.BlockPool()
    page = pool.take(8192)[4096:][:64]
    page[:] = 1
    other = pool.take(8192)
    assert not other.any()
    del page
    assert pool.take(8192).any()
    pool.clear()
    assert not pool.take(8192).any()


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


def with_outliers(weights):
    """Huge activations that later weights make up for, huge ones that nothing does, and very sharp attention."""
    for layer in {name.removesuffix(".ffn.0.weight") for name in weights if name.endswith(".ffn.0.weight")}:
        weights[f"{layer}.ffn.0.weight"][3] *= 500
        weights[f"{layer}.ffn.2.weight"][:, 3] /= 500
        weights[f"{layer}.ffn.2.weight"][5, 7] *= 100
        weights[f"{layer}.norm1.weight"][2] *= 8
        weights[f"{layer}.norm2.bias"][1] = 30
        weights[f"{layer}.self_attn.in_proj.weight"][-1] *= 20
        weights[f"{layer}.self_attn.out_proj.weight"][:, -1] /= 20


def all_of_one_sign(weights):
    """Every product adds to its sum and attention is flat, which is the worst case for overflow."""
    for name in weights:
        if "transformer" in name:
            weights[name].fill_(1.0 if "norm" in name and "bias" in name else 0.01)


@pytest.mark.parametrize("change", [with_outliers, all_of_one_sign])
@pytest.mark.parametrize("sizes", ["usual", "nothing a multiple of 16", "heads wider than a block"])
def test_int8_keeps_the_codec_45_db_above_its_error(sizes, change, tmp_path):
    checkpoint, path = write_checkpoint(tmp_path, **SIZES[sizes]), tmp_path / "codec/model.safetensors"
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    change(weights)
    path.unlink()
    save_file(weights, path)
    codes, sounds, logits = [], [], []
    for precision in ("float32", "int8"):
        with closing(backends.backend("tuned", checkpoint, precision=precision)) as model:
            codes.append(finish(model.encode(backends.noise(3.03))))
            sounds.append(backends.decode(model, codes[0], sizes=[1, 4, 3]))
            forced = np.pad(codes[0][:4, : model.lm_config.codebooks], ((0, 0), (1, 0)))
            logits.append(run_frames(model, random_rows(model.lm_config, 125), forced)[1])
    assert -140 < error_decibels(*sounds) < -45
    assert np.mean(codes[0] == codes[1]) > 0.9
    assert compare(logits[0][:, 1:], logits[1][:, 1:])[0] < 0.01


@pytest.mark.slow
def test_a_waiting_thread_pauses():
    script = """
from nano_tts.runtime.cpu.kernels.compiler import Processor, optimized_module
machine = Processor.host().target_machine()
print(*{"pause", "isb"} & set(machine.emit_assembly(optimized_module(machine)).split()))
"""
    found = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"NUMBA_OPT": "0"}, text=True)
    assert found.split() == ["pause" if platform.machine().lower() in ("x86_64", "amd64") else "isb"]


@pytest.mark.slow  # It compiles the kernels again.
def test_it_is_right_on_a_cpu_with_no_wide_vectors_or_fused_multiply_add(request):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "nothing and multiple"]
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    result = subprocess.run(command, env=environment, cwd=request.config.rootpath, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
