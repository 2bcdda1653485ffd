"""The presets' clips, which are the recorded speech that every install can get."""

from contextlib import suppress

from nano_tts.audio import Samples
from nano_tts.errors import ModelUnavailable
from nano_tts.voices import Voice, VoiceLibrary


def preset_recordings() -> dict[Voice, Samples]:
    """Those that can be had, as published."""
    library, recordings = VoiceLibrary(), {}
    for voice in library.list(saved=False):
        with suppress(ModelUnavailable):
            recordings[voice] = library.reference(voice, clean=False).samples
    return recordings
