"""Our arithmetic against what the published code computes from the same seeded weights."""

import functools
import runpy
import sys
from contextlib import closing

import numpy as np
import pytest
import soundfile

from nano_tts import NanoTTS
from nano_tts.bench.fidelity import finish, run_frames
from nano_tts.model.prompt import Prompt
from nano_tts.model.sampling import FREE, Sampling
from tests import backends
from tests.mock_gpu import MockGpu
from tests.model import goldens

TINY = [f"tiny-{name}" for name in ("clone-en", "clone-zh", "continuation", "no-reference", "eight-codebooks", "stops")]
FULL = "full-clone-en"
CASES = [*TINY, pytest.param(FULL, marks=pytest.mark.slow)]
CUDA = pytest.param("cuda", marks=backends.needs_gpu)
CHUNK_FRAMES = [1, 3, 8, 2]


def checkpoint_writer(tmp_path_factory, write):
    @functools.cache
    def cached(size, seed, stop_bias):
        write(folder := tmp_path_factory.mktemp(size), size, seed, stop_bias)
        return {"model": str(folder / "lm"), "codec": str(folder / "codec")}

    return lambda size, seed=0, stop_bias=16: cached(size, seed, stop_bias)


def check_frames(model, case, expected, keep=lambda name, array: array):
    """From the prompt's rows to logits, codes and samples. `keep` gives the part of an array that `expected` has."""
    rows, nq = expected["prompt_rows"].astype(np.int64), case["nq"]
    free = np.full((len(expected["stop_logits"]), 1 + nq), FREE)
    choices, logits = run_frames(model, rows, free, Sampling(repetition_penalty=case["audio_repetition_penalty"]))
    codes = choices[choices[:, 0] == 0, 1:]
    np.testing.assert_array_equal(codes, expected["codes"][:, :nq])
    np.testing.assert_allclose(logits[:, 0, :2], expected["stop_logits"], atol=1e-3, rtol=0)
    np.testing.assert_allclose(keep("audio_logits", logits[:3, 1:]), expected["audio_logits"], atol=1e-3, rtol=0)

    spoken = rows[rows[:, 0] == model.lm_config.assistant_slot, 1 : 1 + nq]
    samples = backends.decode(model, np.concatenate([spoken, codes]), CHUNK_FRAMES)[len(spoken) * 3840 :]
    np.testing.assert_allclose(keep("samples", samples), expected["samples"], atol=1e-4, rtol=0)


def check_decoder(model, expected):
    samples = backends.decode(model, expected["codes"].astype(np.int64), CHUNK_FRAMES)
    np.testing.assert_allclose(samples[:7680], expected["first_samples"], atol=1e-4, rtol=0)
    np.testing.assert_allclose(samples[-7680:], expected["last_samples"], atol=1e-4, rtol=0)


@pytest.fixture(scope="module")
def own_weights(tmp_path_factory):
    """The tiny cases' checkpoints, from nothing but what is in the repository."""
    return checkpoint_writer(
        tmp_path_factory, lambda folder, size, seed, bias: goldens.write_weights(folder, seed=seed, stop_bias=bias)
    )


@pytest.mark.parametrize("kind", ["tuned", "plain", CUDA])
@pytest.mark.parametrize("name", TINY)
def test_the_committed_logits_codes_and_samples(name, kind, own_weights):
    case = goldens.read_cases(goldens.EXCERPTS)[name]
    with closing(backends.backend(kind, own_weights(**case["checkpoint"]))) as model:
        check_frames(model, case, np.load(goldens.EXCERPTS / f"{name}.npz"), goldens.excerpt)


@pytest.mark.parametrize("kind", ["tuned", "plain", CUDA])
def test_the_committed_sound_that_is_longer_than_every_window(kind, own_weights):
    with closing(backends.backend(kind, own_weights("tiny"))) as model:
        check_decoder(model, np.load(goldens.EXCERPTS / "tiny-codec.npz"))


@pytest.fixture(scope="module")
def seeded(shared_model, tmp_path_factory):
    """Checkpoints with OpenMOSS's own configs and tokenizer."""

    def write(folder, size, seed, stop_bias):
        script = str(shared_model / "seeded_checkpoint.py")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                sys, "argv", [script, str(folder), f"--size={size}", f"--seed={seed}", f"--stop-bias={stop_bias}"]
            )
            runpy.run_path(script, run_name="__main__")

    return checkpoint_writer(tmp_path_factory, write)


@pytest.fixture(scope="module")
def golden(shared_model):
    cases = goldens.read_cases(shared_model / "golden")
    assert sorted(cases) == sorted([*TINY, FULL])
    return lambda name: (cases.get(name), np.load(shared_model / f"golden/{name}.npz"))


@pytest.mark.parametrize("name", CASES)
def test_the_library_matches_whole_and_streamed(name, golden, seeded, shared_model):
    case, expected = golden(name)
    options = {key: case.get(key) for key in ("mode", "ref_text", "nq", "max_new_frames", "audio_repetition_penalty")}
    options |= {"do_sample": False, "normalize_text": False, "clean_reference": False}
    options["ref_audio"] = shared_model / "golden/reference.wav" if case["reference"] else None
    with NanoTTS(**seeded(**case["checkpoint"]), precision="float32", threads=1) as tts:
        speech = tts.synthesize(case["text"], **options)
        streamed = np.concatenate([chunk.samples for chunk in tts.stream(case["text"], **options)])
    np.testing.assert_array_equal(speech.codes, expected["codes"][:, : case["nq"]])
    np.testing.assert_allclose(speech.samples, expected["samples"], atol=1e-4, rtol=0)
    np.testing.assert_allclose(streamed, expected["samples"], atol=1e-4, rtol=0)
    assert speech.truncated == (name != "tiny-stops")


def check_language_model(model, checkpoint, case, expected, reference_codes):
    tokenizer, nq = backends.tokenizer(checkpoint), case["nq"]
    prompt, reference = Prompt(model.lm_config, tokenizer), reference_codes[: 999 * case["reference"], :nq]
    clones = case["mode"] == "voice_clone"
    ids = tokenizer.encode(case.get("ref_text", "") + case["text"])
    rows = np.concatenate(
        [prompt.prefix(reference if clones else None), prompt.suffix(ids, reference[: 999 * (not clones)])]
    )
    np.testing.assert_array_equal(rows, expected["prompt_rows"])
    check_frames(model, case, expected)


@pytest.mark.parametrize("kind", ["tuned", "plain", CUDA])
@pytest.mark.parametrize("name", CASES)
def test_prompt_logits_and_codes(name, kind, golden, seeded):
    case, expected = golden(name)
    checkpoint = seeded(**case["checkpoint"])
    reference = golden(f"{case['checkpoint']['size']}-codec")[1]["reference_codes"]
    with closing(backends.backend(kind, checkpoint)) as model:
        check_language_model(model, checkpoint, case, expected, reference)


def check_codec(model, expected, shared_model):
    clip = soundfile.read(shared_model / "golden/reference.wav", dtype="float32", always_2d=True)[0]
    np.testing.assert_array_equal(
        finish(model.encode(np.ascontiguousarray(clip[:, [0, -1]]))), expected["reference_codes"]
    )
    check_decoder(model, expected)


@pytest.mark.parametrize("kind", ["tuned", "plain", CUDA])
@pytest.mark.parametrize("size", ["tiny", pytest.param("full", marks=pytest.mark.slow)])
def test_codec(size, kind, golden, seeded, shared_model):
    with closing(backends.backend(kind, seeded(size))) as model:
        check_codec(model, golden(f"{size}-codec")[1], shared_model)


def test_the_steps_that_a_gpu_captures(golden, seeded, shared_model, monkeypatch):
    MockGpu(monkeypatch)
    model, codec = backends.backend("cuda", seeded("tiny")), golden("tiny-codec")[1]
    for name in ("tiny-clone-en", "tiny-eight-codebooks"):
        check_language_model(model, seeded("tiny"), *golden(name), codec["reference_codes"])
    check_codec(model, codec, shared_model)
    assert (len(model.graphs), model.notices) == (6, [])
