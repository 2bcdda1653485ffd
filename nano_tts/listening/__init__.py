"""Whisper's two uses: `transcribe` finds the words of a clip, and `hear` times and checks words that are known."""

from nano_tts.listening.aligning import hear
from nano_tts.listening.hearing import Hearing, on_the_wire
from nano_tts.listening.transcribing import transcribe

__all__ = ["Hearing", "hear", "on_the_wire", "transcribe"]
