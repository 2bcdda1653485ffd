"""Short ways to look at a plan."""

from hypothesis import settings

from nano_tts.text import Piece, Planner

quick = settings(max_examples=150)


def plan(text, **options):
    return Planner(**options).plan(text)


def pieces(text, **options):
    return [item for item in plan(text, **options) if isinstance(item, Piece)]


def texts(text, **options):
    return [piece.text for piece in pieces(text, **options)]


def sentences(text, **options):
    """One string for each sentence, however long: every word is counted as cheap. No final mark is added."""
    return [piece.words for piece in pieces(text, pack=False, count_tokens=count_words, **options)]


def said(text, **options):
    return " ".join(sentences(text, **options))


def count_words(text):
    return len(text.split())


def cut(text, positions):
    ends = [0, *sorted(position % (len(text) + 1) for position in positions), len(text)]
    return [text[ends[index] : ends[index + 1]] for index in range(len(ends) - 1)]
