"""From text as people bring it to the pieces that the model speaks: split, clean, normalise, pack."""

from nano_tts.text.as_typed import plan_as_typed
from nano_tts.text.decoding import decode_text
from nano_tts.text.language import check_language, detect_language
from nano_tts.text.pauses import Pause
from nano_tts.text.planner import Piece, plan, warm_up
from nano_tts.text.pronunciations import read_pronunciations
from nano_tts.text.splitter import SentenceSplitter
from nano_tts.text.tokens import estimate_tokens

__all__ = [
    "Pause",
    "Piece",
    "SentenceSplitter",
    "check_language",
    "decode_text",
    "detect_language",
    "estimate_tokens",
    "plan",
    "plan_as_typed",
    "read_pronunciations",
    "warm_up",
]
