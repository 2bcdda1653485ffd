"""The GPU's path, on a mock of a card. Some tests also run on a real one, and those skip where there is none."""

import threading
from functools import partial

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import nano_tts
from nano_tts.bench.fidelity import compare, run_frames
from nano_tts.engines.moss_files import fetch_checkpoints
from nano_tts.model.prompt import Prompt
from nano_tts.model.sampling import FREE, Sampling
from nano_tts.runtime.backend import FrameBatch
from nano_tts.runtime.loading import load_modules
from nano_tts.runtime.row import Row, RowSpec
from nano_tts.runtime.scheduler import Scheduler
from nano_tts.runtime.torch_backend import TorchBackend
from tests import backends
from tests.checkpoints import write_checkpoint
from tests.mock_gpu import Graph, MockGpu

ROWS, FRAMES = np.full((9, 17), 5), np.full((3, 17), FREE)
SHORT = {"voice": "Linda", "seed": 1, "max_new_frames": 3}
NanoTTS = partial(nano_tts.NanoTTS, threads=1)


@pytest.fixture
def gpu(monkeypatch):
    return MockGpu(monkeypatch)


@pytest.fixture(params=["mock", pytest.param("real", marks=backends.needs_gpu)])
def any_gpu(request, monkeypatch):
    if request.param == "mock":
        MockGpu(monkeypatch)


@pytest.fixture(scope="module")
def few_codebooks(tmp_path_factory):
    """Five, which take a third of the time, and still make two graphs."""
    return write_checkpoint(tmp_path_factory.mktemp("few"), lm={"books": 5})


def attention_shapes(graphs):
    """The slots and the positions of the keys that each graph attends to."""
    return {
        (args[1].shape[0], args[1].shape[2])
        for graph in graphs
        for function, args, *_ in graph.operations
        if "attention" in str(function)
    }


def test_a_warm_up_captures_every_shape_on_the_thread_that_replays_them(few_codebooks, gpu):
    with NanoTTS(**few_codebooks, max_streams=3) as tts:
        tts.warmup()
        assert len(gpu.graphs) == 3 * (4 + 3) + 2
        assert attention_shapes(gpu.graphs) >= {(size, span) for size in (1, 2, 3) for span in (256, 512, 1024, 2560)}
        tts.synthesize("One. [pause 1s] Two. [pause 1s] Three.", nq=2, **SHORT)
        assert (len(gpu.graphs), tts.status.info.notice) == (23, None)
    [thread] = set().union(*(graph.threads for graph in gpu.graphs))
    assert thread is not threading.current_thread()


def test_one_sentence_with_no_warm_up_pays_for_one_slot_and_its_own_shapes(tiny, gpu):
    with NanoTTS(**tiny) as tts:
        tts.synthesize("Hello.", **SHORT)
        assert (tts.status.info.device, tts.status.info.max_streams) == ("cuda", 16)
    assert 3 <= len(gpu.graphs) <= 5
    stores = [args[0] for graph in gpu.graphs for function, args, *_ in graph.operations if "scatter" in str(function)]
    one_slot_bytes = 2 * 2 * 2560 * 64 * 2  # Layers, keys and values, positions, width, bfloat16.
    assert max(store.untyped_storage().nbytes() for store in stores) == one_slot_bytes


@pytest.mark.parametrize(
    ("length", "nq", "spans", "choices"),
    [(9, 16, {256}, 17), (255, 8, {256, 512}, 9), (1023, 5, {1024, 2560}, 9), (600, 1, {1024}, 5)],
)
def test_a_graph_covers_little_more_than_the_positions_and_codebooks_in_use(tiny, gpu, length, nq, spans, choices):
    rows = np.random.default_rng(0).integers(0, 128, (length, 17))
    expected = run_frames(backends.backend("plain", tiny), rows, FRAMES[:, : 1 + nq])
    found = run_frames(backends.backend("cuda", tiny), rows, FRAMES[:, : 1 + nq])
    assert attention_shapes(gpu.graphs) == {(16, 17), *((1, span) for span in spans)}
    assert sum("sort" in str(each[0]) for graph in gpu.graphs for each in graph.operations) == choices
    np.testing.assert_array_equal(found[0], expected[0])
    np.testing.assert_allclose(found[1], expected[1], atol=1e-4)


def test_the_captured_steps_touch_no_tensor_on_the_host(few_codebooks):
    """A tensor on the meta device has no values, so any sync raises, as does any tensor left on the CPU."""

    class CopiesZeros(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is torch.Tensor.cpu:
                return torch.zeros_like(args[0], device="cpu")
            return function(*args, **kwargs or {})

    def capture(step, inputs):
        with Graph():
            outputs = step(*inputs)
        return lambda *_: outputs

    place = {"device": torch.device("meta"), "dtype": torch.bfloat16, "least_rows": 16}
    modules = load_modules(fetch_checkpoints(*few_codebooks.values()))
    model = TorchBackend(*modules, slots=1, **place, new_capture=lambda: capture)
    with CopiesZeros():
        model.capture_all()
    assert (len(model.graphs), model.notices) == (4 + 3 + 2, [])


@pytest.mark.parametrize("cuda_graphs", [True, False])
def test_in_bfloat16_the_rest_of_a_batch_changes_no_bit_of_the_logits(few_codebooks, any_gpu, cuda_graphs):
    model = backends.backend("cuda", few_codebooks, slots=16, precision="bfloat16", cuda_graphs=cuda_graphs)

    def logits(slots, own, others_length, choices):
        for slot in slots:
            model.reset(slot)
            length, seed = (30, 0) if slot == own else (others_length, 1 + slot)
            model.prefill(slot, np.random.default_rng(seed).integers(0, 128, (length, 6)))
        rows = np.array([[9, *[7 if slot == own else slot] * 5] for slot in slots])
        greedy, seen = np.array([[Sampling()] * 2] * len(slots), np.float32), np.zeros((len(slots), 5, 128), bool)
        shape = (len(slots), choices)
        for _ in range(2):
            model.frame(FrameBatch(slots, rows, greedy, np.zeros(shape, np.float32), seen, np.full(shape, FREE)))
        return model.logits()[slots.index(own), :3].tobytes()

    batches = [([0], 0, 0, 3), ([0], 0, 0, 6), ([0, 1], 1, 300, 6), ([1, 4], 4, 45, 3), ([*range(16)], 13, 5, 6)]
    assert len({logits(*batch) for batch in batches}) == 1


def test_the_language_models_products_have_the_same_shapes_in_any_batch(few_codebooks, gpu):
    """That is what keeps the bits on a GPU. A CPU's bfloat16 products often keep them in any shape."""
    for slots, live in ((1, [0]), (16, [0]), (16, [2, 4])):
        model, count = backends.backend("cuda", few_codebooks, slots=slots), len(live)
        sampling, seen = np.zeros((count, 2, 4), np.float32), np.zeros((count, 5, 128), bool)
        rows = np.zeros((count, 6), np.int64)
        model.frame(FrameBatch(live, rows, sampling, rows.astype(np.float32), seen, rows))
    operations = [operation for graph in gpu.graphs for operation in graph.operations]
    assert {len(outputs[0]) for function, *_, outputs in operations if "mm." in str(function)} == {16}


def test_a_row_has_the_same_codes_though_the_caches_grow_and_it_has_to_rebuild_its_own(few_codebooks, any_gpu):
    def speak(slots, interruption):
        model = backends.backend("cuda", few_codebooks, slots=slots)
        scheduler = Scheduler(model, Prompt(model.lm_config, backends.tokenizer(few_codebooks)))
        row, *others = (
            Row(RowSpec([20, 21, 22 + seed], None, seed, 5, 30, code_sampling=Sampling(1.0)), model.lm_config)
            for seed in range(9)
        )
        while row.made < 10:
            scheduler.step([row])
        for running in interruption(row, others):
            for _ in range(3):
                scheduler.step(running)
        return np.concatenate([chunk.samples for chunk in scheduler.run(row)]), row.codes, model.logits()

    alone = speak(1, lambda row, others: [])
    grown = speak(4, lambda row, others: [[row, *others[:2]]])
    rebuilt = speak(1, lambda row, others: [[other] for other in others])
    for samples, codes, logits in (grown, rebuilt):
        np.testing.assert_array_equal(codes, alone[1])
        np.testing.assert_array_equal(logits, alone[2])
        np.testing.assert_allclose(samples, alone[0], atol=1e-5)


@pytest.mark.parametrize("failing", ["torch.cuda.graph", "tests.mock_gpu.Graph.replay"])
def test_a_failed_graph_means_running_eagerly_with_a_notice(few_codebooks, gpu, monkeypatch, failing):
    def fail(*_, **__):
        raise RuntimeError("not permitted")

    notice = "A CUDA graph failed (not permitted), so the GPU is running without them, which is slower."
    text, options = "One. [pause 1s] Two.", SHORT | {"nq": 1}
    with NanoTTS(**few_codebooks, cuda_graphs=False) as tts:
        expected = tts.synthesize(text, **options).codes
    with NanoTTS(**few_codebooks) as tts:
        assert notice not in tts.synthesize("Hello.", **SHORT).notices
        monkeypatch.setattr(failing, fail)
        speech = tts.synthesize(text, **options)
        assert notice in speech.notices
        np.testing.assert_array_equal(speech.codes, expected)
        assert tts.status.info.notice == notice
    with NanoTTS(**few_codebooks, max_streams=1) as tts:
        tts.warmup()
        assert (tts.status.info.device, tts.status.info.notice) == ("cuda", notice)


@pytest.mark.parametrize(("megabytes", "slots"), [(8000, 16), (780, 5), (768, 1)])
def test_the_streams_are_sized_by_free_memory_with_no_error_to_go_by(tiny, gpu, megabytes, slots):
    """The weights take 1 MB, work and voices 763 MB, and each slot twice 1.4 MB."""
    gpu.free_bytes = megabytes * 10**6
    model = backends.backend("cuda", tiny, slots=16, precision="bfloat16")
    assert model.slots == slots
    notice = f"GPU memory is short. Streams served at once: {slots}. Free some for more."
    assert model.notices == [notice] * (slots < 16)


def test_bfloat16_stays_close_to_float32_late_in_a_sequence(tiny, any_gpu):
    rows = np.random.default_rng(0).integers(0, 128, (1200, 17))
    choices, exact = run_frames(backends.backend("cuda", tiny, cuda_graphs=False), rows, FRAMES)
    narrow = run_frames(backends.backend("cuda", tiny, precision="bfloat16", cuda_graphs=False), rows, choices)[1]
    assert 0 < compare(exact[:, 1:], narrow[:, 1:])[0] < 0.01


@backends.needs_gpu
def test_a_gpu_is_taken_and_its_graphs_sound_as_it_does_eagerly(tiny):
    takes = []
    for cuda_graphs in (True, False):
        with NanoTTS(**tiny, precision="float32", cuda_graphs=cuda_graphs) as tts:
            takes.append(tts.synthesize("One sentence. And another.", voice="Linda", seed=1, max_new_frames=30))
            assert (tts.status.info.device, tts.status.info.max_streams, tts.status.info.notice) == ("cuda", 16, None)
    np.testing.assert_array_equal(takes[0].codes, takes[1].codes)
    np.testing.assert_allclose(takes[0].samples, takes[1].samples, atol=1e-4)
