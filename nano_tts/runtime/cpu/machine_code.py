"""The compiled kernels: made once by a child process, kept on disk, and linked into this one.

Numba takes a second to start and 100 MB for good, and holds the GIL while it compiles. So only the child imports it.
"""

import ctypes
import functools
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nano_tts import paths
from nano_tts.disk_cache import DiskCache, digest, source_digest

ENTRY, ARGUMENTS = "nano_tts_work", 8
CACHE_BYTES = 4 << 20
COMPILE_SECONDS = 900

Work = Callable[[int, int, int, int, int, int, int, int], None]


class KernelsUnavailable(Exception):
    """The kernels cannot be compiled or loaded on this machine."""


@dataclass(frozen=True)
class Processor:
    """What to compile for, in LLVM's terms."""

    triple: str
    name: str
    features: str

    @classmethod
    def host(cls) -> "Processor":
        """This CPU, unless Numba's `NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` name another."""
        llvm = _llvm()
        if name := os.environ.get("NUMBA_CPU_NAME"):
            return cls(llvm.get_process_triple(), name, os.environ.get("NUMBA_CPU_FEATURES", ""))
        try:
            features = llvm.get_host_cpu_features().flatten()
        except RuntimeError:  # Not every system tells.
            features = ""
        return cls(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def lanes(self) -> int:
        """The floats in a vector register."""
        return 16 if self.has("avx512bw") else 8 if self.has("avx") else 4

    @property
    def registers(self) -> int:
        """How many vector registers it has."""
        return 16 if self.is_x86 and self.lanes < 16 else 32

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    def target_machine(self) -> Any:
        target, reloc = _llvm().Target.from_triple(self.triple), "static" if self.is_x86 else "default"
        # LLVM would split VNNI's multiply-add in two, to shorten chains that a tile runs side by side in any case.
        features = self.features + ",+fast-dpwssd" * (self.has("avx512vnni") or self.has("avxvnni"))
        return target.create_target_machine(self.name, features, opt=3, reloc=reloc, jit=True)


@functools.cache
def load_work() -> Work:
    """The function that each thread runs. It lets go of the GIL."""
    try:
        _llvm().check_jit_execution()
        here = Path(__file__).parent
        name = digest(Processor.host(), platform.system())
        stamp = source_digest(here / "layout.py", Path(__file__), *(here / "kernels").glob("*.py"))
        stamp = digest(stamp, _llvm().llvm_version_info)
        folders = (os.environ.get("NUMBA_CACHE_DIR") or here / "__pycache__", paths.home() / "cache")
        caches = [DiskCache(Path(folder) / "kernels", CACHE_BYTES) for folder in folders]
        for cache in caches:
            if (kept := cache.read(name, stamp)) is not None:
                return link(kept.tobytes())
        code = _compile()
        any(cache.write(name, stamp, code) for cache in caches)
        return link(code)
    except (ImportError, OSError, RuntimeError, subprocess.SubprocessError) as error:
        raise KernelsUnavailable(str(error).strip().partition("\n")[0]) from error


def link(code: bytes) -> Work:
    llvm = _llvm()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), Processor.host().target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    if not (address := engine.get_function_address(ENTRY)):
        raise RuntimeError("the compiled kernels have no entry point")
    # Never freed, since a thread may still be in the code while Python shuts down.
    engine.detach()
    work: Work = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * ARGUMENTS)(address)
    return work


def _compile() -> bytes:
    script = f"import sys; sys.path[:] = sys.argv[2:]; from {__package__}.kernels.compiler import main; main()"
    # Numba would otherwise optimise each kernel again for each of its callers.
    environment = os.environ | {"NUMBA_OPT": "0", "NUMBA_DISABLE_JIT": "0"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernels.o"
        child = subprocess.run(
            [sys.executable, "-c", script, path, *sys.path],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=COMPILE_SECONDS,
        )
        if child.returncode:
            complaint = child.stderr.decode(errors="replace").strip()
            raise RuntimeError(complaint.rpartition("\n")[2] or f"the compiler ended with status {child.returncode}")
        return path.read_bytes()


def _llvm() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm
