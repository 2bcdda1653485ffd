"""Speech to text, by Transformers' Whisper: for a clip that came with no transcript, and for `nano-tts check`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from logging import ERROR
from pathlib import Path
from typing import Any

from nano_tts.audio import Samples, energy
from nano_tts.listening import whisper

_UNSPACED_LANGUAGES = ("zh", "ja", "th", "yue")
_lock = threading.Lock()  # Transformers' verbosity is the whole process's.


def transcribe(samples: Samples, *, language: str | None = None) -> str:
    """The words in [n, 2] samples of any length. `language` is a code such as "en"; without one it is detected."""
    parts = (samples[part] for part in whisper.passages(samples))
    passages = [part for part in parts if not energy.is_silent(part, energy.levels(part))]
    if not passages:  # Given silence, Whisper makes words up.
        return ""
    code = whisper.language_code(language) if language else None
    with _lock, _quiet():
        transcriber = _load()
        texts = [transcriber.transcribe(whisper.as_input(passage), code) for passage in passages]
    return ("" if code in _UNSPACED_LANGUAGES else " ").join(filter(None, texts))


class _Transcriber:
    def __init__(self, folder: Path) -> None:
        from transformers import WhisperForConditionalGeneration, WhisperProcessor

        # Given a name in place of a folder, Transformers would go online every time.
        self._model: Any = WhisperForConditionalGeneration.from_pretrained(folder, dtype="float32")
        self._processor: Any = WhisperProcessor.from_pretrained(folder)

    def transcribe(self, sound: Samples, language: str | None) -> str:
        features = self._processor(sound, sampling_rate=whisper.RATE, return_tensors="pt").input_features
        known = getattr(self._model.generation_config, "lang_to_id", None)  # English-only models have none.
        options = {"task": "transcribe", "language": language if f"<|{language}|>" in known else None} if known else {}
        # On noise Whisper repeats itself to the end of its context. No speech needs this many tokens.
        max_tokens = min(whisper.MAX_TOKENS, 20 + 20 * len(sound) // whisper.RATE)
        tokens = self._model.generate(features, max_new_tokens=max_tokens, **options)
        return str(self._processor.batch_decode(tokens, skip_special_tokens=True)[0]).strip()


_load = whisper.loader(
    _Transcriber,
    needed="to transcribe",
    advice="A clip of up to 30 s that comes with its transcript (ref_text) needs no Whisper.",
)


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
