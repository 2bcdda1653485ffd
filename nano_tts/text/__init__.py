"""From text as people bring it to the pieces that the model speaks: split, clean, normalise, pack."""

from nano_tts.text.as_typed import TypedPlanner
from nano_tts.text.decoding import decode_text
from nano_tts.text.gaps import Gaps
from nano_tts.text.languages.names import check_language
from nano_tts.text.languages.tracking import detect_language
from nano_tts.text.markup.pauses import Pause, tagged_seconds
from nano_tts.text.markup.speakers import OWN_VOICE, speakers_in
from nano_tts.text.markup.turns import Turn, turns_in
from nano_tts.text.normalizing.pronunciations import parse_pronunciations, read_pronunciations
from nano_tts.text.planner import NothingToSay, Notice, Planner, warm_up
from nano_tts.text.splitting.pieces import Piece
from nano_tts.text.splitting.sentences import Granularity, sentences
from nano_tts.text.splitting.splitter import FLUSH, Flush, Part
from nano_tts.text.splitting.tokens import estimate_tokens

__all__ = [
    "FLUSH",
    "OWN_VOICE",
    "Flush",
    "Gaps",
    "Granularity",
    "NothingToSay",
    "Notice",
    "Part",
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
    "speakers_in",
    "tagged_seconds",
    "turns_in",
    "warm_up",
]
