"""Loads the checkpoints into the backend that suits the target. PyTorch is imported only by those that need it."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from nano_tts import model, runtime
from nano_tts.cores import CPU_STREAMS, GPU_STREAMS, most_streams
from nano_tts.disk_cache import digest, source_digest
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

__all__ = ["Target", "encoder_stamp", "load_backend", "load_modules", "load_plain_backend", "plain_backend"]

log = logging.getLogger(__name__)


def load_backend(
    files: ModelFiles,
    target: Target,
    *,
    slots: int | None,
    threads: int,
    cuda_graphs: bool = True,
    warms_up: bool = False,
) -> Backend:
    """The compiled kernels on a CPU, and the plain modules on a GPU or where the kernels cannot run.

    With no `slots`, it has as many as are worth having on this machine.
    """
    backend: Backend
    if target.device.type != "cpu":
        backend = load_plain_backend(files, target, slots or GPU_STREAMS, threads, cuda_graphs=cuda_graphs)
        if warms_up:
            backend.capture_all()
        return backend
    try:
        backend = CpuBackend(files, slots=slots or most_streams(threads), precision=target.precision, threads=threads)
    except KernelsUnavailable as error:
        backend = load_plain_backend(files, replace(target, precision="float32"), slots or CPU_STREAMS, threads)
        _warn(
            backend,
            f"The CPU kernels could not be built ({error}), so plain PyTorch is running in float32, at about a "
            "sixth of the speed. Reinstall numba and llvmlite, then restart.",
        )
    if target.notice:
        _warn(backend, target.notice)
    return backend


def encoder_stamp(files: ModelFiles, target: Target, backend: Backend) -> str:
    """All that a clip's codes depend on besides the clip: the codec's weights, and the arithmetic."""
    sources = (path for package in (model, runtime) for path in Path(package.__path__[0]).rglob("*.py"))
    arithmetic = type(backend).__name__, target.device.type, backend.precision, source_digest(*sources)
    return digest(files.codec.fingerprint(), arithmetic)


def load_plain_backend(
    files: ModelFiles, target: Target, slots: int, threads: int, *, cuda_graphs: bool = False
) -> "TorchBackend":
    return plain_backend(*load_modules(files), target, slots, threads, cuda_graphs=cuda_graphs)


def plain_backend(
    lm: "LanguageModel", codec: "Codec", target: Target, slots: int, threads: int, *, cuda_graphs: bool = False
) -> "TorchBackend":
    import torch

    from nano_tts.runtime.fitting import fit
    from nano_tts.runtime.graphs import CudaCapture
    from nano_tts.runtime.torch_backend import TorchBackend

    torch.set_num_threads(threads)
    device = torch.device(str(target.device))
    dtype = torch.bfloat16 if target.precision == "bfloat16" else torch.float32
    make = partial(TorchBackend, lm, codec, device=device, dtype=dtype)
    if device.type != "cuda":
        return make(slots=slots)
    # cuDNN's attention plans each new length afresh, and nearly every prefill has one.
    torch.backends.cuda.enable_cudnn_sdp(False)
    new_capture = partial(CudaCapture, device) if cuda_graphs else None
    # A pass of 16 rows reads the same weights as a pass of one, and a seed's sound then does not depend on the slots.
    backend = make(slots=fit(lm, codec, device, dtype, slots), least_rows=GPU_STREAMS, new_capture=new_capture)
    if backend.slots < slots:
        _warn(backend, f"GPU memory is short. Streams served at once: {backend.slots}. Free some for more.")
    return backend


def load_modules(files: ModelFiles) -> tuple["LanguageModel", "Codec"]:
    from nano_tts.model.codec import Codec
    from nano_tts.model.lm import LanguageModel

    read_configs(files)
    return LanguageModel(files.lm), Codec(files.codec)


def _warn(backend: Backend, notice: str) -> None:
    log.warning("%s", notice)
    backend.notices.append(notice)
