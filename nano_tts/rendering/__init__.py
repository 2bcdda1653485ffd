"""What needs a piece's whole sound: the cache of takes, retakes, levelling and word times."""

from nano_tts.rendering.cache import TakeCache
from nano_tts.rendering.renderer import Renderer, WorkPart
from nano_tts.rendering.retakes import HOPELESS, FaultLog, why_no_retake
from nano_tts.rendering.word_times import Aligner, with_spoken_pieces
from nano_tts.rendering.workers import RenderWorkers

__all__ = [
    "HOPELESS",
    "Aligner",
    "FaultLog",
    "RenderWorkers",
    "Renderer",
    "TakeCache",
    "WorkPart",
    "why_no_retake",
    "with_spoken_pieces",
]
