"""Counting tokens, and dividing a sentence that has too many."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import product

from nano_tts.text.characters import CJK, HAN, is_combining
from nano_tts.text.languages.vocabulary import COMMON_WORDS

CountTokens = Callable[[str], int]

MAX_TOKENS = 75  # The model is reliable up to here.

# Tokens per match, fitted to the model's vocabulary, which is mostly English and Chinese. Other characters fall back
# to one token for each of their bytes.
_COSTS = [
    (re.compile(pattern), tokens)
    for pattern, tokens in [
        ("[ -~\u0400-\u04ff]", 1.0),
        (f"[{HAN}\u00a0-\u00ff\u0370-\u03ff\u0600-\u06ff\u2010-\u2027\u3000-\u30ff\uff01-\uff5e]", 1.1),
        ("[\u0900-\u097f\uac00-\ud7af]", 1.4),
    ]
]
_SYLLABLE = re.compile(" ?(?:[A-Z][a-z]{0,2}|[a-z]{1,3})")
_ENGLISH_SYLLABLE_TOKENS = 0.9
_OTHER_SYLLABLE_TOKENS = 1.25

_MAX_CHARACTERS_PER_TOKEN = 16
_CONJUNCTIONS = "and|but|or|so|because|which|who|that|when|while|where|although|if|with"
# Places to cut, best first. Each pattern ends where the next part starts. A lone dot inside a sentence belongs to an
# abbreviation, so it is not among them.
_CUTS = [
    re.compile(r"(?:[!?;:]|\.\.)[\"')]* |[。！？；：—][」』）]*+| [-–] "),
    re.compile(r"[,،][\"')]* |[，、]"),
    re.compile(rf" (?=(?:{_CONJUNCTIONS}) |[(\"])"),
    re.compile(rf"\s+|[はがをにでとの的了](?=[{HAN}\u30a1-\u30fa])"),
    re.compile(rf"[{CJK}](?![ぁぃぅぇぉっゃゅょァィゥェォッャュョー])(?=\w)|[/_-](?=\w)"),
]


def estimate_tokens(text: str) -> int:
    """A token count for engines with no tokenizer: near the model's own, and rarely under it."""
    is_english = not COMMON_WORDS["en"].isdisjoint(text.lower().split())
    han = "".join(re.findall(f"[{HAN}]", text))
    traditional = len(han) - len(han.encode("gb2312", errors="ignore")) // 2  # Many of these have no token.
    rest, syllables = _SYLLABLE.subn("", text)
    tokens = syllables * (_ENGLISH_SYLLABLE_TOKENS if is_english else _OTHER_SYLLABLE_TOKENS) + traditional + bool(text)
    for pattern, tokens_each in _COSTS:
        rest, matches = pattern.subn("", rest)
        tokens += matches * tokens_each
    return math.ceil(tokens) + len(rest.encode(errors="replace"))


def divide(text: str, count_tokens: CountTokens, may_cut: Callable[[int], bool]) -> Iterator[tuple[int, int]]:
    """The start and end of each part of a sentence, each within `MAX_TOKENS`.

    It is cut where `may_cut` says no only if there is no other place.
    """
    start = 0
    while start < len(text):
        rest = text[start : start + MAX_TOKENS * _MAX_CHARACTERS_PER_TOKEN]
        fits = count_tokens(rest.strip()) <= MAX_TOKENS
        is_all = fits and start + len(rest) == len(text)
        length = len(rest) if is_all else _best_cut(rest, count_tokens, may_cut, start)
        yield start, start + length
        start += length


def _best_cut(text: str, count_tokens: CountTokens, may_cut: Callable[[int], bool], offset: int) -> int:
    def fits(length: int) -> bool:
        return count_tokens(text[:length].strip()) <= MAX_TOKENS

    lengths = range(len(text) - 1, 1, -1)
    longest = max(1, lengths.start - bisect_left(lengths, True, key=fits))

    # Neither side should be very short, which the model says badly.
    shortest = max(1, longest // 5)
    latest = min(longest + 1, len(text) - shortest)
    for obeys_may_cut, pattern in product((True, False), _CUTS):
        cuts = [match.end() for match in pattern.finditer(text, 0, latest + 12) if shortest <= match.end() <= latest]
        cuts = [cut for cut in cuts if not obeys_may_cut or may_cut(offset + cut)]
        # Half a word can take more tokens than all of it, so being shorter is no proof of fitting.
        if cut := next(filter(fits, reversed(cuts)), None):
            return cut
    return next((cut for cut in range(latest, 1, -1) if not is_combining(text[cut]) and fits(cut)), longest)
