"""Chooses the device and the precision. On a machine with no GPU driver, it does so without importing PyTorch."""

import ctypes
import gc
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from nano_tts.errors import InvalidRequest, ModelUnavailable, SynthesisFailed

CURE = "Install the build for this card and driver from pytorch.org."
FREE_THE_CARD = "Close other programs that use it, then restart."


@dataclass(frozen=True)
class Device:
    """The fields of a `torch.device`."""

    type: str
    index: int | None = None

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"


@dataclass(frozen=True)
class Target:
    """Where the model runs, and in what precision. `notice` says why `auto` passed a GPU over."""

    device: Device
    precision: str
    notice: str | None = None

    @classmethod
    def resolve(cls, device_name: str, precision: str) -> "Target":
        notice = None
        if device_name == "auto":
            device_name, notice = ("cpu", None) if precision == "int8" else _best_device()  # int8 is only for CPUs.
        kind, _, index = device_name.partition(":")
        if kind not in ("cpu", "cuda") or not (index or "0").isdecimal():
            raise InvalidRequest(f"device should be auto, cpu, cuda or cuda:N, not {device_name!r}.", param="device")
        if kind == "cpu":
            return cls(Device("cpu"), "float32" if precision == "auto" else precision, notice)

        import torch

        number = int(index or 0)
        if not torch.cuda.is_available() or number >= torch.cuda.device_count():
            raise ModelUnavailable(f"PyTorch finds no {device_name}. Use device cpu, or install its CUDA build.")
        if fault := _why_unusable(number):
            raise ModelUnavailable(f"{device_name} cannot be used, since {fault}. {CURE} Or use device cpu.")
        if precision == "int8":
            raise InvalidRequest("int8 is for CPUs. On a GPU, use bfloat16 or float32.", param="precision")
        if precision == "auto":
            precision = "bfloat16" if torch.cuda.get_device_capability(number) >= (8, 0) else "float32"
        return cls(Device("cuda", number), precision)


def start_or_fall_back(start: Callable[[Target], None], target: Target, device_name: str, precision: str) -> Target:
    """Call `start`, and return the target that it worked on. If a GPU that `auto` chose fails, that is the CPU."""
    try:
        start(target)
        return target
    except Exception as error:
        if target.device.type == "cpu":
            raise
        # A SynthesisFailed has its cause, and advice that does not fit here.
        fault = describe(error.__cause__ if isinstance(error, SynthesisFailed) and error.__cause__ else error)
        if device_name != "auto":
            if isinstance(error, ModelUnavailable):  # The model's files are at fault, not the card.
                raise
            message = f"The model could not start on {device_name}: {fault}. {FREE_THE_CARD} Or use device cpu."
            raise ModelUnavailable(message) from error

    import torch

    gc.collect()  # A backend and its graphs refer to each other.
    with suppress(RuntimeError):  # After some errors, every call to CUDA fails.
        torch.cuda.empty_cache()
    notice = f"The CPU is speaking, since the model could not start on the GPU: {fault}. {FREE_THE_CARD}"
    start(target := replace(Target.resolve("cpu", precision), notice=notice))
    return target


def describe(error: BaseException) -> str:
    """Its first line, since CUDA's errors go on with advice for programmers."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _best_device() -> tuple[str, str | None]:
    # PyTorch calls AMD's cards cuda too, and on ZeroGPU it is patched to show a card where there is no driver.
    if "torch" in sys.modules or os.path.exists("/dev/kfd") or _nvidia_cards():
        import torch

        if torch.cuda.is_available():
            fault = _why_unusable(0)
        elif _nvidia_cards():
            build = f"needs a driver for CUDA {torch.version.cuda}" if torch.version.cuda else "is built without CUDA"
            fault = f"PyTorch {torch.__version__} {build}"
        else:
            return "cpu", None
        return ("cpu", f"The NVIDIA card is not used, since {fault}. {CURE}") if fault else ("cuda", None)
    return "cpu", None


def _nvidia_cards() -> int:
    """How many cards the driver shows this process."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.pointer(count)) else count.value


def _why_unusable(index: int) -> str | None:
    """PyTorch calls a card available even when it holds no code for it, and fails only at the first kernel."""
    import torch

    try:
        card = torch.cuda.get_device_capability(index)
    except RuntimeError as error:
        return f"PyTorch cannot start CUDA ({describe(error)})"
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code runs on the later cards of its own generation, and PTX on every later card.
    fits = [
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in builds
    ]
    if fits and not any(fits):
        return f"PyTorch {torch.__version__} has no code for compute capability {card[0]}.{card[1]}"
    return None
