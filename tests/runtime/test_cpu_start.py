"""What a start on a CPU keeps on disk, and how it goes on when that is damaged, stale or out of reach."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import nano_tts
from nano_tts.bench.fidelity import run_frames
from nano_tts.disk_cache import DiskCache
from nano_tts.model.sampling import FREE
from tests import backends
from tests.checkpoints import write_checkpoint

SPEAK = """
import json, sys
from nano_tts import NanoTTS
with NanoTTS(**json.loads(sys.argv[1]), device="cpu", threads=1) as tts:
    speech = tts.synthesize("Hello.", voice="Linda", seed=1, max_new_frames=3)
print(json.dumps({"codes": speech.codes.tolist(), "heavy": sorted({"torch", "numba"} & set(sys.modules))}))
"""
DAMAGE = {
    "emptied": lambda data: b"",
    "cut off": lambda data: data[: len(data) // 2],
    "one bit": lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:],
    "blocks swapped": lambda data: data[4096:8192] + data[:4096] + data[8192:],
}


def start(checkpoint, **environment):
    """Speak in a new process."""
    command = [sys.executable, "-c", SPEAK, json.dumps(checkpoint)]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout) | {"log": result.stderr}


def logits(checkpoint, **options):
    with closing(backends.backend("tuned", checkpoint, **options)) as model:
        return run_frames(model, np.full((9, 17), 5), np.full((2, 17), FREE))[1].tobytes()


def entries(folder):
    return sorted(folder.rglob("*.cache"))


def test_a_second_start_needs_no_pytorch_or_numba(tiny, home):
    logits(tiny)
    assert start(tiny)["heavy"] == []


@pytest.mark.slow  # It compiles the kernels again.
def test_damaged_kernels_are_rebuilt(tiny, home, tmp_path):
    kernels = {"NUMBA_CACHE_DIR": str(tmp_path / "numba")}
    logits(tiny)
    first = start(tiny)

    # The kernels that it used are beside the package.
    (tmp_path / "numba/kernels").mkdir(parents=True)
    package = Path(nano_tts.__file__).parent
    for path in entries(package):
        (tmp_path / "numba/kernels" / path.name).write_bytes(DAMAGE["one bit"](path.read_bytes()))
    damaged = [path.read_bytes() for path in entries(tmp_path / "numba")]
    assert start(tiny, **kernels) == first
    assert [path.read_bytes() for path in entries(tmp_path / "numba")] != damaged


@pytest.mark.parametrize("broken", ["llvmlite", pytest.param("numba", marks=pytest.mark.slow)])
def test_without_kernels_pytorch_speaks_and_says_why(tiny, home, tmp_path, broken):
    (tmp_path / f"{broken}.py").write_text("raise ImportError('built for another NumPy')")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    result = start(tiny, PYTHONPATH=path, NUMBA_CACHE_DIR=str(tmp_path / "numba-cache"))
    assert "built for another NumPy" in result["log"]
    assert "plain PyTorch is running" in result["log"]
    with nano_tts.NanoTTS(**tiny, device="cpu") as tts:
        assert result["codes"] == tts.synthesize("Hello.", voice="Linda", seed=1, max_new_frames=3).codes.tolist()


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damaged_weights_are_packed_again(tiny, home, damage):
    expected = logits(tiny)
    [path] = entries(home / "cache/weights")
    whole = path.read_bytes()
    path.unlink()
    path.write_bytes(damage(whole))
    assert logits(tiny) == expected
    assert path.read_bytes() == whole


def test_a_checkpoint_that_is_replaced_is_packed_again_even_with_its_old_size_and_date(home, tmp_path):
    checkpoint, other = (write_checkpoint(tmp_path / str(seed), lm={"seed": seed}) for seed in (0, 1))
    before, path = logits(checkpoint), tmp_path / "0/lm/pytorch_model.bin"
    old = path.stat()
    shutil.copyfile(tmp_path / "1/lm/pytorch_model.bin", path)
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert path.stat().st_size == old.st_size
    after = logits(checkpoint)
    assert len(entries(home / "cache/weights")) == 1
    assert before != after == logits(other)


def test_each_precision_has_its_own_weights(tiny, home):
    results = [logits(tiny, precision=precision) for precision in ("float32", "int8") * 2]
    assert results[0] == results[2] != results[1] == results[3]


def test_a_home_that_cannot_be_written_to_costs_only_time(tiny, home, caplog):
    expected = logits(tiny)
    shutil.rmtree(home)
    home.write_text("a file, where the folder should be")
    assert logits(tiny) == expected
    assert "every start will convert the weights again" in caplog.text


def test_a_cache_drops_the_least_recently_used(tmp_path):
    cache = DiskCache(tmp_path, budget=3500)
    for hours, name in enumerate("abc"):
        assert cache.write(name, "stamp", name.encode() * 1000)
        os.utime(tmp_path / f"{name}.cache", (3600 * hours,) * 2)
    assert cache.read("a", "stamp").tobytes() == b"a" * 1000
    assert cache.read("b", "another stamp") is None
    cache.write("d", "stamp", b"d" * 1000)
    assert {path.name for path in tmp_path.iterdir()} == {"a.cache", "c.cache", "d.cache"}
