"""What a format's reader hands over: a flat list of paragraphs, headings, scene breaks and entries of the contents."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

_ORNAMENT = re.compile(r"[\s*#~•·∗⁂⁎＊※§◆◇♦❖❦❧☙✦✧✱✻★☆●○■□_=—–-]+")
_ENDS_SENTENCE = re.compile(r"(?:[.!?…:。！？]|—(?=[\"'”’»]))[\"'”’»)\]」』）*_]*\s*$")
_NOTE_MARK = re.compile(r"[\[(]?(?:\d{1,4}(?:[,–-] ?\d{1,4})*|[*†‡§¶]{1,3}|[a-z]|[ivx]{1,5})[\])]?", re.IGNORECASE)
_BASE_OF_POWER = re.compile(r"(?:\d|(?<![^\W\d_])[^\W\d_]|\b(?:[ckm]m|ft|mi))$")
_SUPERSCRIPTS = str.maketrans("0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")


class Kind(Enum):
    PARAGRAPH = auto()
    HEADING = auto()
    BREAK = auto()
    ENTRY = auto()  # Where an entry of the document's own contents points. It is not spoken.


@dataclass(frozen=True)
class Block:
    """`text` and `plain_text` are its share of a `Chapter`'s, with the line breaks that follow it."""

    kind: Kind
    text: str
    plain_text: str
    title: str = ""
    level: int = 0  # From 1, for a heading or an entry.


@dataclass
class Draft:
    """A document that is not yet divided into chapters."""

    blocks: list[Block]
    title: str | None = None
    author: str | None = None
    language: str | None = None
    cover: bytes | None = None
    notices: list[str] = field(default_factory=list)


SCENE_BREAK = Block(Kind.BREAK, "* * *\n\n", "")


def paragraph(words: str) -> Block:
    """A paragraph, or a scene break if it is only an ornament."""
    text = f"{words}\n\n"
    return SCENE_BREAK if _ORNAMENT.fullmatch(words) else Block(Kind.PARAGRAPH, text, text)


def heading(words: str, level: int) -> Block:
    if _ORNAMENT.fullmatch(words):
        return SCENE_BREAK
    # A heading's own lines are commonly its number and its name.
    title = one_line(re.sub(r"(?<=\w) *\n(?=\s*[^\sa-z])", ": ", words.strip()))
    return Block(Kind.HEADING, f"{'#' * min(level, 6)} {title}\n\n", f"{title}\n\n", title, level)


def entry(title: str, level: int) -> Block:
    return Block(Kind.ENTRY, "", "", one_line(title), level)


def one_line(text: str) -> str:
    """With single spaces, and no control characters: a title ends up in terminals, tags and file names."""
    return " ".join(re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())


def ends_sentence(text: str) -> bool:
    return _ENDS_SENTENCE.search(text.rstrip()[-12:]) is not None


def is_note_mark(text: str) -> bool:
    """Whether it could be the sign that points to a note."""
    return _NOTE_MARK.fullmatch(text.strip()) is not None


def superscript(raised: str, before: str) -> str:
    """What is said of raised text: the power in "x²" and the ending of "1st", but not a note mark."""
    if re.fullmatch(r"[-−]?\d{1,3}", raised) and _BASE_OF_POWER.search(before[-4:]):
        is_year = re.search(r"\d{4}$", before[-4:])
        return "" if is_year else raised.translate(_SUPERSCRIPTS)
    is_ending = raised.isalpha() and before[-1:].isalnum()
    return "" if is_note_mark(raised) and not is_ending else raised
