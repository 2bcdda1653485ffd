"""From text as people bring it to the pieces that the model speaks: split, clean, normalise, pack."""

from nano_tts.text.as_typed import TypedPlanner
from nano_tts.text.decoding import decode_text
from nano_tts.text.language import check_language, detect_language
from nano_tts.text.pauses import Pause, tagged_seconds
from nano_tts.text.pieces import Piece
from nano_tts.text.planner import NothingToSay, Planner, warm_up
from nano_tts.text.pronunciations import parse_pronunciations, read_pronunciations
from nano_tts.text.sentences import Granularity, sentences
from nano_tts.text.tokens import estimate_tokens
from nano_tts.text.turns import Turn, turns_in

__all__ = [
    "Granularity",
    "NothingToSay",
    "Pause",
    "Piece",
    "Planner",
    "Turn",
    "TypedPlanner",
    "check_language",
    "decode_text",
    "detect_language",
    "estimate_tokens",
    "parse_pronunciations",
    "read_pronunciations",
    "sentences",
    "tagged_seconds",
    "turns_in",
    "warm_up",
]
