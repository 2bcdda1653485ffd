"""Nano TTS: fast, local text to speech and voice cloning with MOSS-TTS-Nano."""

from importlib import import_module
from typing import TYPE_CHECKING

from nano_tts.errors import InvalidRequest, ModelUnavailable, NanoTTSError, Overloaded, SynthesisFailed

if TYPE_CHECKING:
    from nano_tts.speech import Chunk, Speech
    from nano_tts.streaming import AsyncSpeechStream, SpeechStream
    from nano_tts.text import FLUSH
    from nano_tts.tts import NanoTTS
    from nano_tts.voices import Voice

__version__ = "0.2.0"

__all__ = [
    "FLUSH",
    "AsyncSpeechStream",
    "Chunk",
    "InvalidRequest",
    "ModelUnavailable",
    "NanoTTS",
    "NanoTTSError",
    "Overloaded",
    "Speech",
    "SpeechStream",
    "SynthesisFailed",
    "Voice",
]
_MODULES = {
    "FLUSH": "text",
    "AsyncSpeechStream": "streaming",
    "Chunk": "speech",
    "NanoTTS": "tts",
    "Speech": "speech",
    "SpeechStream": "streaming",
    "Voice": "voices",
}


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]


if not TYPE_CHECKING:  # Or a type checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        """A process that only parses a document starts in under half the time, without NumPy and the rest."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
