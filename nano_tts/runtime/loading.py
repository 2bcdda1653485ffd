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
    files: ModelFiles, target: Target, *, slots: int | None, threads: int, cuda_graphs: bool = True
) -> Backend:
    """The tuned path on a CPU, and the plain modules on a GPU or where the tuned path cannot run.

    With no `slots`, it has as many as are worth having on this machine.
    """
    notices = [target.notice] if target.notice else []
    backend: Backend | None = None
    if target.device.type == "cpu":
        try:
            backend = CpuBackend(
                files, slots=slots or most_streams(threads), precision=target.precision, threads=threads
            )
        except KernelsUnavailable as error:
            notices.append(
                f"The CPU kernels could not be built ({error}), so plain PyTorch is running in float32, at about a "
                "sixth of the speed. Reinstall numba and llvmlite, then restart."
            )
            target, slots = replace(target, precision="float32"), slots or CPU_STREAMS
    if backend is None:
        import torch

        torch.set_num_threads(threads)
        backend = load_plain_backend(files, target, slots=slots or GPU_STREAMS, cuda_graphs=cuda_graphs)
    if notices:
        backend.notice = " ".join(notices)
    if backend.notice:
        log.warning("%s", backend.notice)
    return backend


def encoder_stamp(files: ModelFiles, target: Target, backend: Backend) -> str:
    """All that a clip's codes depend on besides the clip: the codec's weights, and the arithmetic."""
    sources = (path for package in (model, runtime) for path in Path(package.__path__[0]).rglob("*.py"))
    arithmetic = type(backend).__name__, target.device.type, backend.precision, source_digest(*sources)
    return digest(files.codec.fingerprint(), arithmetic)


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
