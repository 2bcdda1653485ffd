"""Speech to text with Whisper: for a clip that came with no transcript, and for checking what was spoken."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from logging import ERROR
from pathlib import Path
from typing import Any

from nano_tts.audio import loudness
from nano_tts.audio.samples import SAMPLE_RATE, Samples, resample
from nano_tts.errors import ModelUnavailable
from nano_tts.hub import Repository, is_repository_id, locate

DEFAULT_MODEL = "openai/whisper-base"

_WHISPER_RATE = 16_000
_PASSAGE_SAMPLES = 30 * SAMPLE_RATE  # Whisper hears no more at once.
_UNSPACED_LANGUAGES = ("zh", "ja", "th", "yue")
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
_lock = threading.Lock()


def transcribe(samples: Samples, *, language: str | None = None) -> str:
    """The words in [n, 2] samples of any length. `language` is a code such as "en"; without one it is detected."""
    passages = [passage for passage in _passages(samples) if not loudness.is_silent(passage)]
    if not passages:  # Given silence, Whisper makes words up.
        return ""
    code = language.replace("_", "-").split("-")[0].lower() if language else None
    with _lock, _quiet():
        processor, model = _load(model_name())
        texts = [_hear(processor, model, passage, code) for passage in passages]
    return ("" if code in _UNSPACED_LANGUAGES else " ").join(filter(None, texts))


def model_name() -> str:
    return os.environ.get("NANO_TTS_WHISPER") or DEFAULT_MODEL


def model_folder(name: str) -> Path:
    """Where the files of the Whisper called `name` are, after any download."""
    return _fetch(Repository(name, _FILES)) if is_repository_id(name) else locate(name, ["config.json"]).parent


def _passages(samples: Samples) -> Iterator[Samples]:
    while len(samples) > _PASSAGE_SAMPLES:
        cut = loudness.last_pause(samples[:_PASSAGE_SAMPLES])
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


def _hear(processor: Any, model: Any, samples: Samples, language: str | None) -> str:
    mono = resample(samples.mean(axis=1), SAMPLE_RATE, _WHISPER_RATE)
    features = processor(mono, sampling_rate=_WHISPER_RATE, return_tensors="pt").input_features
    known = getattr(model.generation_config, "lang_to_id", None) or {}  # English-only models have none.
    options = {"task": "transcribe", "language": language if f"<|{language}|>" in known else None} if known else {}
    # On noise Whisper repeats itself to the end of its context. No speech needs this many tokens.
    max_tokens = min(440, 20 + 20 * len(samples) // SAMPLE_RATE)
    tokens = model.generate(features, max_new_tokens=max_tokens, **options)
    return str(processor.batch_decode(tokens, skip_special_tokens=True)[0]).strip()


@lru_cache(maxsize=1)
def _load(name: str) -> tuple[Any, Any]:
    """The processor and the model. Transformers is given a folder: with a name it would go online every time."""
    try:
        folder = model_folder(name)
        from transformers import WhisperForConditionalGeneration, WhisperProcessor

        model = WhisperForConditionalGeneration.from_pretrained(folder, dtype="float32")
        return WhisperProcessor.from_pretrained(folder), model
    except Exception as error:  # Each file's parser raises its own kind.
        raise ModelUnavailable(
            f"Whisper ({name}) is needed to transcribe, and could not be loaded. NANO_TTS_WHISPER can name a folder "
            f"that holds it. A clip of up to 30 s that comes with its transcript (ref_text) needs no Whisper. {error}"
        ) from error


def _fetch(repository: Repository) -> Path:
    """The folder with all that is needed, in whichever of the usual layouts the repository has."""
    for name in ("config.json", "generation_config.json", "tokenizer_config.json"):
        locate(repository, [name])
    locate(repository, ["preprocessor_config.json", "processor_config.json"])
    if locate(repository, ["tokenizer.json", "vocab.json"]).name == "vocab.json":
        for name in ("merges.txt", "added_tokens.json"):
            locate(repository, [name])
    weights = locate(repository, _WEIGHT_FILES)
    if weights.suffix == ".json":
        for shard in set(json.loads(weights.read_bytes())["weight_map"].values()):
            locate(repository, [shard])
    return weights.parent


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back transformers' advice and loading bar, and leave its settings as they were."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity(ERROR)
    hook = logging.set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **{**kwargs, "disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
