"""Reads tensors from the published checkpoints and their re-exports, and runs no code from them."""

import mmap
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor

from nano_tts.errors import ModelUnavailable
from nano_tts.model.files import damaged

OLD_SPELLINGS = {
    ".in_projs.0.": ".in_proj.",
    ".out_projs.0.": ".out_proj.",
    ".linear1.": ".ffn.0.",
    ".linear2.": ".ffn.2.",
    ".parametrizations.weight.weight_": ".weight_",
    ".weight_g": ".parametrizations.weight.original0",
    ".weight_v": ".parametrizations.weight.original1",
}
# What has been read of a mapped file stays in memory until it is unmapped, which would double the peak.
REMAP_BYTES = 32 << 20


class Checkpoint:
    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = tuple(paths)
        self._places = {_respell(name): (path, name) for path in self._paths for name in _open(path)[0]}
        self._unread = set(self._places)
        self._readers: dict[Path, Callable[[str], Tensor]] = {}
        self._mapped_bytes = 0

    def read(self, name: str, *shape: int) -> Tensor:
        """A copy of the tensor: bfloat16 if that loses nothing, else float32."""
        if name not in self._places:
            raise self._mismatch(f"has no tensor {name}")
        path, stored_name = self._places[name]
        if self._mapped_bytes > REMAP_BYTES:
            self._readers, self._mapped_bytes = {}, 0
        if path not in self._readers:
            self._readers[path] = _open(path)[1]
        tensor = self._readers[path](stored_name)
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            raise self._mismatch(f"does not hold floating-point numbers in {stored_name}")
        if tensor.shape != shape:
            raise self._mismatch(f"has {stored_name} as {list(tensor.shape)}, where config.json gives {list(shape)}")
        self._unread.discard(name)
        self._mapped_bytes += tensor.nbytes
        narrow = _copy(tensor, torch.bfloat16)
        is_lossless = tensor.dtype == torch.bfloat16 or torch.equal(_copy(narrow, tensor.dtype), tensor)
        return narrow if is_lossless else _copy(tensor, torch.float32)

    def require_all_read(self, prefix: str) -> None:
        """A layer that the config does not count would be skipped, and the model would run and be wrong."""
        for name in sorted(self._unread):
            if name.startswith(prefix) and name.endswith(".weight"):
                raise self._mismatch(f"has a tensor {name} that config.json leaves no place for")

    def _mismatch(self, fault: str) -> ModelUnavailable:
        where = self._paths[0] if len(self._paths) == 1 else self._paths[0].parent
        return ModelUnavailable(f"{where} {fault}. Check that the weights and config.json are of the same model.")


def _copy(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """A copy in pages of its own. They go back to the system once it is repacked or moved, as the heap's would not."""
    pages = mmap.mmap(-1, tensor.numel() * dtype.itemsize, access=mmap.ACCESS_COPY)
    return torch.frombuffer(pages, dtype=dtype).view(tensor.shape).copy_(tensor.detach())


def _respell(name: str) -> str:
    for old, new in OLD_SPELLINGS.items():
        name = name.replace(old, new)
    return name


def _open(path: Path) -> tuple[list[str], Callable[[str], Tensor]]:
    """A file's tensor names, and a function that reads one."""
    try:
        if path.suffix == ".safetensors":
            file = safe_open(path, framework="pt")
            return list(file.keys()), file.get_tensor
        with path.open("rb") as start:
            is_zip = start.read(2) == b"PK"
        tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=is_zip)
        return list(tensors.keys()), tensors.__getitem__
    except Exception as error:  # A damaged file fails in zip, pickle or Rust code, each with its own errors.
        raise damaged(path, error) from error
