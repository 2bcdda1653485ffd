"""Weights in the layout that the kernels read: packed once, kept on disk, and mapped at each start."""

import json
import logging
import mmap
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nano_tts import model, paths
from nano_tts.disk_cache import DiskCache, digest, source_digest
from nano_tts.model.files import ModelFiles
from nano_tts.runtime.cpu.memory import Bytes, huge_zeros

log = logging.getLogger(__name__)

CACHE_BYTES = 1 << 30
"""Room for the published weights in all three precisions."""

LINE_BYTES = 64


@dataclass(frozen=True)
class Matrix:
    """`y = (weights @ (x * input_scale)) * scale + bias`. Only a matrix of integers has an `input_scale`."""

    inputs: int
    outputs: int
    storage: int
    weights: Bytes
    scale: Bytes
    bias: Bytes
    input_scale: Bytes | None


class Weights:
    """Named arrays in one buffer. It ends in a JSON index of them, and that index's length."""

    def __init__(self, content: memoryview) -> None:
        self._buffer = buffer = np.frombuffer(content, np.uint8)
        self._file = content.obj if isinstance(content.obj, mmap.mmap) and content.readonly else None
        index_bytes = int.from_bytes(buffer[-8:].tobytes(), "little")
        self._places: dict[str, list[int]] = json.loads(buffer[-8 - index_bytes : -8].tobytes())
        self.release("")  # Checking the file touched all of it.

    def __getitem__(self, name: str) -> Bytes:
        start, end = self._places[name]
        return self._buffer[start:end]

    def release(self, prefix: str) -> None:
        """Let go of the arrays whose names start so, until they are next read. The system may still cache them."""
        if self._file and sys.platform != "win32":
            places = [place for name, place in self._places.items() if name.startswith(prefix)]
            start, end = places[0][0] - places[0][0] % mmap.PAGESIZE, places[-1][1]
            with suppress(OSError):
                self._file.madvise(mmap.MADV_DONTNEED, start, end - start)

    def matrix(self, name: str) -> Matrix:
        inputs, outputs, storage = self[f"{name}.sizes"].view(np.int64).tolist()
        input_scale = self[f"{name}.input_scale"] if f"{name}.input_scale" in self._places else None
        weights, scale, bias = (self[f"{name}.{part}"] for part in ("weights", "scale", "bias"))
        return Matrix(inputs, outputs, storage, weights, scale, bias, input_scale)


def load_weights(files: ModelFiles, precision: str, threads: int) -> Weights:
    cache = DiskCache(paths.home() / "cache" / "weights", CACHE_BYTES)
    name = digest([str(path.resolve()) for path in (*files.lm.weights, *files.codec.weights)], precision)
    here, modules = Path(__file__).parent, Path(model.__file__).parent.glob("*.py")
    packer = source_digest(here / "layout.py", here / "packing.py", Path(__file__), *modules)
    stamp = digest(files.lm.fingerprint(), files.codec.fingerprint(), packer)
    if (kept := cache.read(name, stamp)) is not None:
        return Weights(kept)

    from nano_tts.runtime.cpu.packing import pack  # It needs PyTorch.

    content = _join(pack(files, precision, threads)).data
    if not cache.write(name, stamp, content):
        log.warning("%s cannot be written to, so every start will convert the weights again.", cache.folder)
    return Weights(content)


def _join(arrays: dict[str, Bytes]) -> Bytes:
    """It empties `arrays` as it goes, so that the model is never in memory twice."""
    places, size = {}, 0
    for name, array in arrays.items():
        places[name] = (size, size + len(array))
        size += len(array) + -len(array) % LINE_BYTES
    index = json.dumps(places).encode()
    ending = np.frombuffer(index + len(index).to_bytes(8, "little"), np.uint8)
    buffer = huge_zeros(size + len(ending))
    for name, (start, end) in places.items():
        buffer[start:end] = arrays.pop(name)
    buffer[size:] = ending
    return buffer
