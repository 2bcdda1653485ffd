"""The words of a text as a reader sees them, and which of the spoken words each one became."""

import re
import unicodedata
from difflib import SequenceMatcher

from nano_tts.text.characters import CJK, has_speech
from nano_tts.text.normalizing.normalizer import normalize_sentence

Span = tuple[int, int]

# Chinese and Japanese go by characters, but small kana and the long-vowel mark are no syllables of their own.
_UNIT = re.compile(
    rf"[{CJK}][ぁぃぅぇぉゃゅょっァィゥェォャュョッー]*|[，。、！？：；]|[^\s{CJK}，。、！？：；—]+—*|—+"
)
_ATOM = re.compile(rf"[{CJK}]|(?:[^\W_{CJK}]|[\u0300-\u036f\u064b-\u065f])+")
_SPOKEN_MARKS = "&%#@§"
_PLAIN = re.compile(r"\W*[^\W\d]+(?:['-][^\W\d]+)*[^\w.]*")


def word_spans(text: str) -> list[Span]:
    """Where each word is. Punctuation belongs to the word that it touches or follows, so only spaces are left out."""
    spans: list[Span] = []
    opening: int | None = None
    for unit in _UNIT.finditer(text):
        start, end = unit.span()
        if has_speech(unit[0]) or any(_is_spoken_sign(mark) for mark in unit[0]):
            spans.append((start if opening is None else opening, end))
            opening = None
        elif opening is None and spans and not _opens(text, start, end):
            spans[-1] = spans[-1][0], end
        elif opening is None:
            opening = start
    if spans and opening is not None:
        spans[-1] = spans[-1][0], len(text.rstrip())
    return spans


def spoken_spans(typed: str, spoken: str, language: str) -> list[tuple[str, Span]]:
    """Each word of `typed`, and what it became in `spoken`. They are in order, and one that is not said is empty."""
    words = [typed[start:end] for start, end in word_spans(typed)]
    # Read alone, a word is mostly read as it is in its sentence. That parts neighbours which were both rewritten.
    guesses = [
        (index, atom.casefold())
        for index, word in enumerate(words)
        for atom in _ATOM.findall(word if _PLAIN.fullmatch(word) else normalize_sentence(word, language)) or [word]
    ]
    atoms = list(_ATOM.finditer(spoken))
    matcher = SequenceMatcher(None, [atom for _, atom in guesses], [atom[0].casefold() for atom in atoms], False)
    found: dict[int, Span] = {}
    for _, low, high, first, last in matcher.get_opcodes() if guesses else ():
        if low == high:  # Words were added: by the neighbour that needed reading out, if one did.
            is_next = low == 0 or (low < len(guesses) and _PLAIN.fullmatch(words[guesses[low - 1][0]]))
            is_next = is_next and (low == 0 or not _PLAIN.fullmatch(words[guesses[low][0]]))
            low, high = (low, low + 1) if is_next else (low - 1, low)
        for at in range(first, last):
            index = guesses[low + (high - low) * (at - first) // (last - first)][0]
            found[index] = found.get(index, atoms[at].span())[0], atoms[at].end()
    for index in range(1, len(words)):  # "$5 million" is "five million dollars", whose end is the second word's.
        start, end = found.get(index - 1, (0, 0))
        if index not in found and words[index][:1].isalpha() and (space := spoken.rfind(" ", start, end)) > 0:
            found[index - 1], found[index] = (start, space), (space + 1, end)
    spans, position = [], 0
    for index, word in enumerate(words):
        spans.append((word, span := found.get(index, (position, position))))
        position = span[1]
    return spans


def _is_spoken_sign(mark: str) -> bool:
    return mark in _SPOKEN_MARKS or unicodedata.category(mark) in ("Sm", "Sc")


def _opens(text: str, start: int, end: int) -> bool:
    stands_before = text[start - 1].isspace() and bool(text[end : end + 1].strip())
    return stands_before or unicodedata.category(text[start]) in ("Ps", "Pi")
