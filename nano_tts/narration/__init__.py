"""Whole works into files: books, batches and voice-overs, of which nothing is spoken twice."""

from nano_tts.narration.destination import Destination
from nano_tts.narration.narrator import Narration
from nano_tts.narration.progress import Progress
from nano_tts.narration.works import Source, Split, narrate, speak

__all__ = ["Destination", "Narration", "Progress", "Source", "Split", "narrate", "speak"]
