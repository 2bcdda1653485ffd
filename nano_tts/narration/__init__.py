"""Whole works into files: books, batches and voice-overs, of which nothing is spoken twice."""

from nano_tts.audio.output.acx import Figures
from nano_tts.narration.destination import Destination
from nano_tts.narration.entry_points import check_document, kept_work, speak
from nano_tts.narration.folder import file_stem
from nano_tts.narration.identity import SAME_BOOK, fingerprint, likeness
from nano_tts.narration.locating import Source
from nano_tts.narration.options import NarrationOptions, Split
from nano_tts.narration.progress import Narration, PlacedPiece, Progress, SpokenChapter

__all__ = [
    "SAME_BOOK",
    "Destination",
    "Figures",
    "Narration",
    "NarrationOptions",
    "PlacedPiece",
    "Progress",
    "Source",
    "Split",
    "SpokenChapter",
    "check_document",
    "file_stem",
    "fingerprint",
    "kept_work",
    "likeness",
    "speak",
]
