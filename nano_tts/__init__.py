"""Nano TTS: fast, local text to speech and voice cloning with MOSS-TTS-Nano."""

from nano_tts.errors import InvalidRequest, ModelUnavailable, NanoTTSError, Overloaded, SynthesisFailed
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
