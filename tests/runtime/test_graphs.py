"""Capturing, replaying and falling back. The tests that need a GPU skip without one."""

import numpy as np
import pytest
import torch

from nano_tts import InvalidRequest, ModelUnavailable, NanoTTS
from nano_tts.bench.fidelity import compare, run_frames
from nano_tts.engines.moss_files import fetch_checkpoints
from nano_tts.model.sampling import FREE
from nano_tts.model.transformer import Transformer
from nano_tts.runtime.loading import Target, load_plain_backend
from tests import backends

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
ROWS, FRAMES = np.full((9, 17), 5), np.full((3, 17), FREE)


def test_there_is_a_graph_for_each_bucket_and_chunk_length_and_serving_captures_none(tiny):
    model, captured = backends.backend("plain", tiny, slots=6), []
    model.capture(lambda: lambda step, inputs: captured.append(inputs[1].shape) or step)
    assert {shape for shape in captured if len(shape) == 2} == {(size, 17) for size in (1, 2, 4, 6)}
    assert {shape[:2] for shape in captured if len(shape) == 3} == {(b, n) for b in (1, 2, 4, 6) for n in (1, 4, 8)}
    backends.decode(model, run_frames(model, ROWS, FRAMES)[0][:, 1:], sizes=[2, 1], slot=4)
    assert len(captured) == len(model.graphs) == 16


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_captured_steps_never_read_a_tensor_on_the_host(tiny, dtype):
    """A tensor on the meta device has no values, so any sync raises, as does any tensor left on the CPU."""
    model = load_plain_backend(fetch_checkpoints(*tiny.values()), Target(torch.device("meta"), dtype), slots=1)
    model.capture(lambda: lambda step, inputs: step(*inputs) and step)
    assert len(model.graphs) == 4


@pytest.mark.parametrize("failing", ["capturing", "replaying"])
def test_a_failed_graph_means_running_eagerly_and_saying_why(tiny, failing, caplog):
    def fail(*_):
        raise torch.OutOfMemoryError("no room")

    model = backends.backend("plain", tiny)
    expected = run_frames(model, ROWS, FRAMES)[0]
    model.capture(lambda: fail if failing == "capturing" else lambda *_: fail)
    np.testing.assert_array_equal(run_frames(model, ROWS, FRAMES)[0], expected)
    assert len(model.graphs) == 0
    assert f"since {failing} one failed: OutOfMemoryError: no room" in caplog.text


def test_too_little_memory_for_the_caches_means_fewer_streams(tiny, monkeypatch, caplog):
    new_cache = Transformer.new_cache

    def limited(self, batch, size):
        if batch > 4:
            raise torch.OutOfMemoryError("no room")
        return new_cache(self, batch, size)

    monkeypatch.setattr(Transformer, "new_cache", limited)
    assert backends.backend("plain", tiny, slots=16).slots == 4
    assert "only 4 streams" in caplog.text


@pytest.mark.parametrize("kind", ["plain", pytest.param("cuda", marks=needs_gpu)])
def test_bfloat16_stays_close_to_float32_late_in_a_sequence(tiny, kind):
    rows = np.random.default_rng(0).integers(0, 128, (1200, 17))
    choices, exact = run_frames(backends.backend(kind, tiny), rows, FRAMES)
    narrow = run_frames(backends.backend(kind, tiny, precision="bfloat16"), rows, choices)[1]
    assert 0 < compare(exact[:, 1:], narrow[:, 1:])[0] < 0.01


@pytest.mark.parametrize(("device", "error"), [("cuda:99", ModelUnavailable), ("tpu", InvalidRequest)])
def test_a_device_that_is_not_there_is_named(tiny, device, error):
    with pytest.raises(error, match=device):
        NanoTTS(**tiny, device=device).warmup()


@needs_gpu
def test_a_gpu_is_taken_and_its_graphs_sound_as_it_does_eagerly(tiny, caplog):
    takes = []
    for cuda_graphs in (True, False):
        with NanoTTS(**tiny, precision="float32", cuda_graphs=cuda_graphs) as tts:
            takes.append(tts.synthesize("One sentence. And another.", voice="Linda", seed=1, max_new_frames=30))
            assert (tts.status.info.device, tts.status.info.max_streams) == ("cuda", 16)
    assert "without CUDA graphs" not in caplog.text
    np.testing.assert_array_equal(takes[0].codes, takes[1].codes)
    np.testing.assert_allclose(takes[0].samples, takes[1].samples, atol=1e-4)
