"""Speech to text with Whisper: for a clip that came with no transcript, and for checking what was spoken."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from logging import ERROR
from typing import Any

from nano_tts.audio import loudness
from nano_tts.audio.samples import SAMPLE_RATE, Samples, resample
from nano_tts.errors import ModelUnavailable

DEFAULT_MODEL = "openai/whisper-base"

_WHISPER_RATE = 16_000
_PASSAGE_SAMPLES = 30 * SAMPLE_RATE  # Whisper hears no more at once.
_UNSPACED_LANGUAGES = ("zh", "ja", "th", "yue")
_PROBE_SECONDS = 5
_lock = threading.Lock()


def transcribe(samples: Samples, *, language: str | None = None) -> str:
    """The words in [n, 2] samples of any length. `language` is a code such as "en"; without one it is detected."""
    passages = [passage for passage in _passages(samples) if not loudness.is_silent(passage)]
    if not passages:  # Given silence, Whisper makes words up.
        return ""
    code = language.replace("_", "-").split("-")[0].lower() if language else None
    with _lock, _quiet():
        processor, model = _load(os.environ.get("NANO_TTS_WHISPER") or DEFAULT_MODEL)
        texts = [_hear(processor, model, passage, code) for passage in passages]
    return ("" if code in _UNSPACED_LANGUAGES else " ").join(filter(None, texts))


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
    """The processor and the model, from a folder, else from the Hub's cache, else from the Hub."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    try:
        if os.path.isdir(folder := os.path.expanduser(name)):
            return _from_pretrained(folder)
        # By its folder: given a name, the Hub's client goes online even with local_files_only.
        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            with suppress(Exception):  # A download was interrupted. It resumes below.
                return _from_pretrained(os.path.dirname(config))
        # One short try first, since a download would spend half a minute on retries when there is no network.
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=_PROBE_SECONDS)
        return _from_pretrained(name)
    except Exception as error:  # The Hub, its HTTP client and each file's parser raise their own kinds.
        raise ModelUnavailable(
            f"Whisper ({name}) is needed to transcribe, and could not be loaded. Connect to the network once, or set "
            "NANO_TTS_WHISPER to a folder that holds it. A clip given with its transcript (ref_text) needs no Whisper."
        ) from error


def _from_pretrained(source: str) -> tuple[Any, Any]:
    from transformers import GenerationConfig, WhisperForConditionalGeneration, WhisperProcessor

    # The weights come last, so a cache that has them has everything.
    processor = WhisperProcessor.from_pretrained(source)
    GenerationConfig.from_pretrained(source)
    return processor, WhisperForConditionalGeneration.from_pretrained(source, dtype="float32")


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
