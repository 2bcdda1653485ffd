"""Chooses the device and the precision, and loads the checkpoints into the backend that suits them."""

from dataclasses import dataclass

import torch

from nano_tts.errors import InvalidRequest, ModelUnavailable
from nano_tts.model.codec import Codec
from nano_tts.model.files import ModelFiles
from nano_tts.model.lm import LanguageModel
from nano_tts.runtime.backend import Backend
from nano_tts.runtime.graphs import CudaCapture
from nano_tts.runtime.torch_backend import TorchBackend


@dataclass(frozen=True)
class Target:
    """Where the model runs, and in what precision."""

    device: torch.device
    precision: str

    @classmethod
    def resolve(cls, device_name: str, precision: str) -> "Target":
        if device_name == "auto":
            device_name = "cuda" if torch.cuda.is_available() else "cpu"
        kind, _, index = device_name.partition(":")
        if kind not in ("cpu", "cuda") or not (index or "0").isdecimal():
            raise InvalidRequest(f"device should be auto, cpu, cuda or cuda:N, not {device_name!r}.", param="device")
        if kind == "cpu":
            return cls(torch.device("cpu"), "float32" if precision == "auto" else precision)
        if not torch.cuda.is_available() or int(index or 0) >= torch.cuda.device_count():
            raise ModelUnavailable(f"PyTorch finds no {device_name}. Use device cpu, or install its CUDA build.")
        if precision == "int8":
            raise InvalidRequest("int8 is for CPUs. On a GPU, use bfloat16 or float32.", param="precision")
        device = torch.device("cuda", int(index or 0))
        if precision == "auto":
            precision = "bfloat16" if torch.cuda.get_device_capability(device) >= (8, 0) else "float32"
        return cls(device, precision)


def load_backend(files: ModelFiles, target: Target, *, slots: int, threads: int, cuda_graphs: bool = True) -> Backend:
    """The tuned path on a CPU, and the plain modules, captured as graphs, on a GPU."""
    torch.set_num_threads(threads)
    if target.device.type == "cpu":
        from nano_tts.runtime.cpu.backend import CpuBackend  # Numba takes a while to import.

        return CpuBackend(*load_modules(files), slots=slots, precision=target.precision, threads=threads)
    backend = load_plain_backend(files, target, slots=slots)
    if cuda_graphs:
        backend.capture(lambda: CudaCapture(target.device))
    return backend


def load_plain_backend(files: ModelFiles, target: Target, *, slots: int) -> TorchBackend:
    return plain_backend(*load_modules(files), target, slots=slots)


def plain_backend(lm: LanguageModel, codec: Codec, target: Target, *, slots: int) -> TorchBackend:
    if target.device.type == "cuda":
        # cuDNN's attention plans each new length afresh, and nearly every prefill has one.
        torch.backends.cuda.enable_cudnn_sdp(False)
    dtype = torch.bfloat16 if target.precision == "bfloat16" else torch.float32
    try:
        return TorchBackend(lm, codec, slots=slots, device=target.device, dtype=dtype)
    except torch.OutOfMemoryError as error:
        raise ModelUnavailable(f"{target.device} has too little free memory. Free some, or use device cpu.") from error


def load_modules(files: ModelFiles) -> tuple[LanguageModel, Codec]:
    lm, codec = LanguageModel(files.lm), Codec(files.codec)
    sizes, quantizer = lm.config.codebook_sizes, codec.config.quantizer
    if len(sizes) > quantizer.codebooks or set(sizes) != {quantizer.codebook_size}:
        raise ModelUnavailable(
            f"{files.lm.config} has {len(sizes)} codebooks of {max(sizes)}, but {files.codec.config} has "
            f"{quantizer.codebooks} of {quantizer.codebook_size}. Use the codec that the model was trained with."
        )
    return lm, codec
