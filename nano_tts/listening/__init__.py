"""Listening to speech whose text is known: when each word is said, and whether any is missing or too many."""

from nano_tts.listening.hearing import Hearing, Word, on_the_wire
from nano_tts.listening.listener import hear

__all__ = ["Hearing", "Word", "hear", "on_the_wire"]
