"""Whole works into files: books, batches and voice-overs, of which nothing is spoken twice."""

from nano_tts.narration.destination import Destination
from nano_tts.narration.progress import Narration, Progress
from nano_tts.narration.works import Source, Split, check_document, narrate, speak

__all__ = ["Destination", "Narration", "Progress", "Source", "Split", "check_document", "narrate", "speak"]
