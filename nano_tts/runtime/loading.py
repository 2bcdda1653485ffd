"""Loads the checkpoints into the backend that suits the target. PyTorch is imported only by those that need it."""

from typing import TYPE_CHECKING

from nano_tts.errors import ModelUnavailable
from nano_tts.model.config import read_configs
from nano_tts.model.files import ModelFiles
from nano_tts.runtime.backend import Backend
from nano_tts.runtime.target import Target

if TYPE_CHECKING:
    from nano_tts.model.codec import Codec
    from nano_tts.model.lm import LanguageModel
    from nano_tts.runtime.torch_backend import TorchBackend

__all__ = ["Target", "load_backend", "load_modules", "load_plain_backend", "plain_backend"]


def load_backend(files: ModelFiles, target: Target, *, slots: int, threads: int, cuda_graphs: bool = True) -> Backend:
    """The tuned path on a CPU, and the plain modules, captured as graphs, on a GPU."""
    import torch

    from nano_tts.runtime.graphs import CudaCapture

    torch.set_num_threads(threads)
    if target.device.type == "cpu":
        from nano_tts.runtime.cpu.backend import CpuBackend  # Numba takes a while to import.

        tuned = CpuBackend(*load_modules(files), slots=slots, precision=target.precision, threads=threads)
        tuned.notice = target.notice
        return tuned
    backend = load_plain_backend(files, target, slots=slots)
    if cuda_graphs:
        backend.capture(lambda: CudaCapture(torch.device(str(target.device))))
    return backend


def load_plain_backend(files: ModelFiles, target: Target, *, slots: int) -> "TorchBackend":
    return plain_backend(*load_modules(files), target, slots=slots)


def plain_backend(lm: "LanguageModel", codec: "Codec", target: Target, *, slots: int) -> "TorchBackend":
    import torch

    from nano_tts.runtime.torch_backend import TorchBackend

    if target.device.type == "cuda":
        # cuDNN's attention plans each new length afresh, and nearly every prefill has one.
        torch.backends.cuda.enable_cudnn_sdp(False)
    dtype = torch.bfloat16 if target.precision == "bfloat16" else torch.float32
    try:
        return TorchBackend(lm, codec, slots=slots, device=torch.device(str(target.device)), dtype=dtype)
    except torch.OutOfMemoryError as error:
        raise ModelUnavailable(f"{target.device} has too little free memory. Free some, or use device cpu.") from error


def load_modules(files: ModelFiles) -> tuple["LanguageModel", "Codec"]:
    from nano_tts.model.codec import Codec
    from nano_tts.model.lm import LanguageModel

    read_configs(files)
    return LanguageModel(files.lm), Codec(files.codec)
