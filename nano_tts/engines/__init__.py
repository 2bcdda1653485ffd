"""Engines turn pieces into sound. Each is imported only once it is chosen."""

import logging
import os
from collections.abc import Callable

from nano_tts.engines.base import Engine, EngineConfig, EngineInfo
from nano_tts.errors import ModelUnavailable
from nano_tts.hub import Progress, Unreachable
from nano_tts.text import estimate_tokens
from nano_tts.voices import VoiceLibrary

__all__ = [
    "ENGINES",
    "PRECISIONS",
    "Engine",
    "EngineConfig",
    "EngineInfo",
    "EngineLoader",
    "load_engine",
    "on_zero_gpu",
    "token_counter",
]

log = logging.getLogger(__name__)

ENGINES = ("auto", "moss", "piper", "remote")
PRECISIONS = ("auto", "float32", "bfloat16", "int8")

EngineLoader = Callable[[EngineConfig, VoiceLibrary, Progress], Engine]
"""Makes an engine that is ready to speak, as `load_engine` does."""


def load_engine(config: EngineConfig, voices: VoiceLibrary, progress: Progress) -> Engine:
    """Load and warm the engine. `auto` takes MOSS, and Piper only if MOSS's default weights cannot be fetched."""
    if config.engine == "remote":
        from nano_tts.engines.remote import RemoteEngine

        return RemoteEngine(config, voices)

    notice = missing = None
    if config.engine != "piper":
        from nano_tts.engines.moss_files import fetch_checkpoints

        try:
            files = fetch_checkpoints(config.model, config.codec, progress)
        except Unreachable as error:
            if config.engine == "moss" or config.model or config.codec:
                raise
            missing = error
            notice = "MOSS-TTS-Nano could not be downloaded, so Piper is speaking: English presets only, no cloning."
            log.warning("%s %s", notice, error)
        else:
            if on_zero_gpu() and config.device != "cpu":
                from nano_tts.engines.zerogpu import ZeroGpuEngine

                return ZeroGpuEngine(config, files, voices, progress)

            from nano_tts.engines.moss import MossEngine

            return MossEngine(config, files, voices, progress)

    # Else ONNX Runtime stores a device id and starts an uploader as it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    from nano_tts.engines.piper import PiperEngine

    try:
        return PiperEngine(config, voices, progress, notice)
    except Unreachable as error:
        raise missing or error from None  # With no network at all, it is MOSS that the user should fetch.


def on_zero_gpu() -> bool:
    """Whether this is a Hugging Face Space on ZeroGPU hardware."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def token_counter(config: EngineConfig) -> Callable[[str], int] | None:
    """What `Engine.count_tokens` will be, found without loading any weights."""
    if config.engine == "remote":
        return None
    if config.engine == "piper":
        return estimate_tokens
    from nano_tts.engines.moss_files import fetch_tokenizer

    try:
        return fetch_tokenizer(config.model).count
    except ModelUnavailable:
        # MOSS cannot speak either, so it is Piper that will, if anything does.
        return estimate_tokens
