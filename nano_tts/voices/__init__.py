"""Preset and saved voices, and the prepared clips that stand for them."""

from nano_tts.voices.library import VoiceLibrary
from nano_tts.voices.references import ClipDigest, Reference
from nano_tts.voices.voice import UnknownVoice, Voice, VoiceExists

__all__ = ["ClipDigest", "Reference", "UnknownVoice", "Voice", "VoiceExists", "VoiceLibrary"]
