"""What transcribing and aligning share: Whisper's files, its loading, and sound in the form that it takes."""

import json
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from nano_tts.audio import SAMPLE_RATE, Samples, energy, resample
from nano_tts.errors import ModelUnavailable
from nano_tts.hub import Repository, is_repository_id, locate

DEFAULT_MODEL = "openai/whisper-base"
RATE = 16_000
MAX_SECONDS = 30
MAX_TOKENS = 440  # Its context, less the prompt.

_FILES = (
    "config.json",
    "generation_config.json",
    "preprocessor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors",
)
_WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_Model = TypeVar("_Model")

download_status: str | None = None
"""How the download of the weights is going, in words for a page to show, while there is one."""


def model_name() -> str:
    return os.environ.get("NANO_TTS_WHISPER") or DEFAULT_MODEL


def model_folder(name: str) -> Path:
    """Where the files of the Whisper called `name` are, after any download."""
    return _fetch(Repository(name, _FILES)) if is_repository_id(name) else locate(name, ["config.json"]).parent


def loader(read: Callable[[Path], _Model], *, needed: str, advice: str) -> Callable[[], _Model]:
    """A function that gives what `read` makes of Whisper's folder. It reads once, or raises `ModelUnavailable`."""
    lock = threading.Lock()

    @lru_cache(maxsize=1)
    def named(name: str) -> _Model:
        try:
            return read(model_folder(name))
        except Exception as error:  # Each file's parser raises its own kind.
            raise ModelUnavailable(
                f"Whisper ({name}) is needed {needed}, and could not be loaded. "
                f"NANO_TTS_WHISPER can name a folder that holds it. {advice} {error}"
            ) from error

    def load() -> _Model:
        with lock:
            return named(model_name())

    return load


def passages(samples: Samples, max_seconds: int = MAX_SECONDS) -> Iterator[slice]:
    """Stretches of `[n, channels]` that Whisper can hear at once, parted at pauses."""
    start, most = 0, max_seconds * SAMPLE_RATE
    while len(samples) - start > most:
        end = start + energy.last_pause(samples[start : start + most])
        yield slice(start, end)
        start = end
    yield slice(start, len(samples))


def as_input(samples: Samples) -> Samples:
    """`[n, channels]` as mono at Whisper's rate."""
    return resample(samples.mean(axis=1), SAMPLE_RATE, RATE)


def language_code(language: str) -> str:
    """Whisper knows "en", and not "en-US"."""
    return re.split("[-_]", language)[0].lower()


def _fetch(repository: Repository) -> Path:
    """The folder with all that is needed, in whichever of the usual layouts the repository has."""
    for name in ("config.json", "generation_config.json", "tokenizer_config.json"):
        locate(repository, [name])
    locate(repository, ["preprocessor_config.json", "processor_config.json"])
    if locate(repository, ["tokenizer.json", "vocab.json"]).name == "vocab.json":
        for name in ("merges.txt", "added_tokens.json"):
            locate(repository, [name])
    weights = _locate_large(repository, _WEIGHT_FILES)
    if weights.suffix == ".json":
        for shard in set(json.loads(weights.read_bytes())["weight_map"].values()):
            _locate_large(repository, [shard])
    return weights.parent


def _locate_large(repository: Repository, names: Sequence[str]) -> Path:
    def note(_: str, fraction: float | None) -> None:
        global download_status
        download_status = f"Downloading Whisper, this once: {fraction or 0:.0%}"

    global download_status
    try:
        return locate(repository, names, note)
    finally:
        download_status = None
