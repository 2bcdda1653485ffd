"""Capturing, replaying and falling back. The tests that need a GPU skip without one."""

import weakref
from functools import partial

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from nano_tts import InvalidRequest, ModelUnavailable, NanoTTS
from nano_tts.bench.fidelity import compare, finish, run_frames
from nano_tts.engines.moss_files import fetch_checkpoints
from nano_tts.model.sampling import FREE
from nano_tts.runtime.backend import SNAPSHOT_BYTES
from nano_tts.runtime.fitting import fit
from nano_tts.runtime.loading import Target, load_modules, load_plain_backend
from nano_tts.runtime.torch_backend import TorchBackend
from tests import backends

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
ROWS, FRAMES = np.full((9, 17), 5), np.full((3, 17), FREE)


def test_there_is_a_graph_for_each_bucket_and_serving_captures_none(tiny):
    model, captured = backends.backend("plain", tiny, slots=6), []
    model.capture(lambda: lambda step, inputs: captured.append(inputs[1].shape) or step)
    assert {shape[0] for shape in captured} == {1, 2, 4, 6}
    assert {shape[1] for shape in captured if len(shape) == 3 and shape[2] == 16} == {1, 4, 8}
    backends.decode(model, run_frames(model, ROWS, FRAMES)[0][:, 1:], sizes=[2, 1], slot=4)
    assert len(captured) == len(model.graphs) == 4 * (4 + 4 + 3)


@pytest.mark.parametrize(
    ("length", "nq", "spans", "choices"),
    [(9, 16, {256}, 17), (255, 8, {256, 512}, 9), (1023, 5, {1024, 2560}, 9), (600, 1, {1024}, 5)],
)
def test_a_graph_covers_little_more_than_the_positions_and_codebooks_in_use(tiny, length, nq, spans, choices):
    attended = []

    class Attention(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is torch.nn.functional.scaled_dot_product_attention:
                attended.append(args[1].shape[-2])
            return function(*args, **kwargs or {})

    def watched(step, inputs):
        def replay(*values):
            with Attention():
                return step(*values)

        return replay

    model, rows = backends.backend("plain", tiny), np.random.default_rng(0).integers(0, 128, (length, 17))
    expected = run_frames(model, rows, FRAMES[:, : 1 + nq])
    model.capture(lambda: watched)
    found = run_frames(model, rows, FRAMES[:, : 1 + nq])
    assert set(attended) == {*spans, choices}
    np.testing.assert_array_equal(found[0], expected[0])
    np.testing.assert_allclose(found[1], expected[1], atol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_captured_steps_never_read_a_tensor_on_the_host(tiny, dtype):
    """A tensor on the meta device has no values, so any sync raises, as does any tensor left on the CPU."""
    model = load_plain_backend(fetch_checkpoints(*tiny.values()), Target(torch.device("meta"), dtype), slots=1)
    model.capture(lambda: lambda step, inputs: step(*inputs) and step)
    assert len(model.graphs) == 11


@pytest.mark.parametrize("failing", ["capturing", "replaying"])
def test_a_failed_graph_means_running_eagerly_and_saying_why(tiny, failing, caplog):
    def fail(*_):
        raise RuntimeError("not permitted")

    model = backends.backend("plain", tiny)
    expected = run_frames(model, ROWS, FRAMES)[0]
    model.capture(lambda: fail if failing == "capturing" else lambda *_: fail)
    np.testing.assert_array_equal(run_frames(model, ROWS, FRAMES)[0], expected)
    assert len(model.graphs) == 0
    assert f"since {failing} one failed: RuntimeError: not permitted" in caplog.text


class LimitedMemory(TorchDispatchMode):
    """Stands in for a GPU's allocator: it counts the tensors that are alive, and fails past `limit` bytes."""

    def __init__(self, limit):
        super().__init__()
        self.limit, self.sizes = limit, weakref.WeakKeyDictionary()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and not function.is_view and result.nbytes > 10_000:
            self.sizes[result.untyped_storage()] = result.untyped_storage().nbytes()
            if sum(self.sizes.values()) > self.limit:
                raise torch.OutOfMemoryError("no room")
        return result


def fitted(checkpoint):
    """Graphs whose pool takes 20 MB, beside caches of 2.7 MB a slot."""

    def capture():
        pool = torch.empty(20_000_000, dtype=torch.uint8)
        return lambda step, inputs: lambda *values: (pool, step(*values))[1]

    device = torch.device("cpu")
    make = partial(TorchBackend, *load_modules(fetch_checkpoints(*checkpoint.values())), device=device)
    return fit(partial(make, dtype=torch.float32), device, 4, capture)


@pytest.mark.parametrize(
    ("megabytes", "slots", "has_graphs", "notice"),
    [(50, 4, True, None), (35, 2, True, "at once: 2"), (20, 1, False, "without CUDA graphs")],
)
def test_short_memory_means_fewer_streams_with_room_left_to_work(tiny, megabytes, slots, has_graphs, notice):
    with LimitedMemory(SNAPSHOT_BYTES + megabytes * 1e6):
        model = fitted(tiny)
        voices = torch.empty(SNAPSHOT_BYTES, dtype=torch.uint8)
        codes = finish(model.encode(backends.noise(4)))
        choices = run_frames(model, np.full((300, 17), 5), FRAMES[:1])[0]
        model.decode(dict.fromkeys(range(model.slots), codes[:8]))
        del voices
    assert (model.slots, bool(model.graphs)) == (slots, has_graphs)
    assert notice in model.notice if notice else model.notice is None
    np.testing.assert_array_equal(
        choices, run_frames(backends.backend("plain", tiny), np.full((300, 17), 5), FRAMES[:1])[0]
    )


def test_too_little_memory_for_one_stream_is_an_error(tiny):
    with LimitedMemory(SNAPSHOT_BYTES), pytest.raises(ModelUnavailable, match="too little free memory"):
        fitted(tiny)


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
