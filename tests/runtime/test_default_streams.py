"""The default number of streams follows the machine's cores, its memory and its speed."""

import itertools
import time
from types import SimpleNamespace

import psutil
import pytest

from nano_tts import NanoTTS
from nano_tts.cores import most_streams
from tests import backends


@pytest.fixture(autouse=True)
def _plenty_of_memory(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 << 30))


@pytest.mark.parametrize(
    ("threads", "limit", "streams"),
    [(1, "max", 4), (2, "max", 8), (8, "max", 16), (8, 2 << 30, 8), (8, 512 << 20, 4)],
)
def test_cores_and_a_containers_memory_set_the_most(tmp_path, threads, limit, streams):
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    assert most_streams(threads, tmp_path) == streams


@pytest.mark.parametrize(
    ("slice_seconds", "asked", "streams"),
    [(0.001, None, 8), (0.049, None, 6), (5, None, 4), (5, 12, 12), (0.001, 1, 1)],
)
def test_a_slow_machine_gets_fewer_streams_but_never_under_four(tiny, slice_seconds, asked, streams):
    def slow_down(backend):
        def prefill(slot, rows, original=backend.prefill):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(time, "perf_counter", itertools.count(step=slice_seconds).__next__)
                original(slot, rows)

        backend.prefill = prefill

    with NanoTTS(**tiny, device="cpu", threads=2, max_streams=asked, engine=backends.engine(slow_down)) as tts:
        tts.warmup()
        assert tts.status.info.max_streams == streams
