"""Loads the checkpoints into the backend that suits the target. PyTorch is imported only by those that need it."""

import logging
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from nano_tts.model.config import read_configs
from nano_tts.model.files import ModelFiles
from nano_tts.runtime.backend import Backend
from nano_tts.runtime.cpu.backend import CpuBackend
from nano_tts.runtime.cpu.machine_code import KernelsUnavailable
from nano_tts.runtime.target import Target

if TYPE_CHECKING:
    from nano_tts.model.codec import Codec
    from nano_tts.model.lm import LanguageModel
    from nano_tts.runtime.torch_backend import TorchBackend

__all__ = ["Target", "load_backend", "load_modules", "load_plain_backend", "plain_backend"]

log = logging.getLogger(__name__)


def load_backend(files: ModelFiles, target: Target, *, slots: int, threads: int, cuda_graphs: bool = True) -> Backend:
    """The tuned path on a CPU, and the plain modules on a GPU or where the tuned path cannot run."""
    notices = [target.notice] if target.notice else []
    backend: Backend | None = None
    if target.device.type == "cpu":
        try:
            backend = CpuBackend(files, slots=slots, precision=target.precision, threads=threads)
        except KernelsUnavailable as error:
            notices.append(
                f"The CPU kernels could not be built ({error}), so plain PyTorch is running in float32, at about a "
                "sixth of the speed. Reinstall numba and llvmlite, then restart."
            )
            target = replace(target, precision="float32")
    if backend is None:
        import torch

        torch.set_num_threads(threads)
        backend = load_plain_backend(files, target, slots=slots, cuda_graphs=cuda_graphs)
    if notices:
        backend.notice = " ".join(notices)
    if backend.notice:
        log.warning("%s", backend.notice)
    return backend


def load_plain_backend(files: ModelFiles, target: Target, *, slots: int, cuda_graphs: bool = False) -> "TorchBackend":
    return plain_backend(*load_modules(files), target, slots=slots, cuda_graphs=cuda_graphs)


def plain_backend(
    lm: "LanguageModel", codec: "Codec", target: Target, *, slots: int, cuda_graphs: bool = False
) -> "TorchBackend":
    import torch

    from nano_tts.runtime.fitting import fit
    from nano_tts.runtime.graphs import CudaCapture
    from nano_tts.runtime.torch_backend import TorchBackend

    device = torch.device(str(target.device))
    dtype = torch.bfloat16 if target.precision == "bfloat16" else torch.float32
    make = partial(TorchBackend, lm, codec, device=device, dtype=dtype)
    if device.type != "cuda":
        return make(slots=slots)
    # cuDNN's attention plans each new length afresh, and nearly every prefill has one.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return fit(make, device, slots, partial(CudaCapture, device) if cuda_graphs else None)


def load_modules(files: ModelFiles) -> tuple["LanguageModel", "Codec"]:
    from nano_tts.model.codec import Codec
    from nano_tts.model.lm import LanguageModel

    read_configs(files)
    return LanguageModel(files.lm), Codec(files.codec)
