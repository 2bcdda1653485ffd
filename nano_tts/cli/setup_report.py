"""The facts that a bug report needs about a machine and its weights, with no name, path or address among them."""

import hashlib
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from nano_tts.engines import EngineConfig, EngineInfo
from nano_tts.engines.moss_files import fetch_checkpoints
from nano_tts.hub import is_repository_id
from nano_tts.listening import whisper

_PACKAGES = ("nano-tts", "torch", "numpy", "numba", "onnxruntime", "transformers")


def setup_lines(config: EngineConfig, engine: EngineInfo) -> Iterator[str]:
    yield f"versions: Python {platform.python_version()}, {', '.join(map(_version, _PACKAGES))}"
    yield f"system: {platform.system()} {platform.release()}, {_processor()}, {config.threads} threads"
    yield f"engine: {engine.name}" + ("" if engine.name == "remote" else f", {engine.device}, {engine.precision}")
    if engine.name == "moss":
        files = fetch_checkpoints(config.model, config.codec)
        for part, paths in (("model", files.lm.weights), ("codec", files.codec.weights)):
            for path in paths:
                with path.open("rb") as file:
                    yield f"{part}: {path.name}, SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()}"
    name = whisper.model_name()
    yield f"whisper: {name if is_repository_id(name) else 'a folder'}"


def _version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"no {package}"


def _processor() -> str:
    with suppress(OSError):  # On Linux, `platform` has only the architecture.
        if name := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return f"{name[1]} ({platform.machine()})"
    return platform.processor() or platform.machine()
