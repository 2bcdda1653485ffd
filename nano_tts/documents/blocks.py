"""What a format's reader hands over: a flat list of paragraphs, headings, scene breaks and entries of the contents."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from nano_tts.text.characters import SUPERSCRIPTS
from nano_tts.text.markup.escapes import escape
from nano_tts.text.markup.speakers import unspoken_label

_ORNAMENT = re.compile(r"[\s*#~•·∗⁂⁎＊※§◆◇♦❖❦❧☙✦✧✱✻★☆●○■□_=—–-]+")
_ENDS_SENTENCE = re.compile(r"(?:[.!?…:。！？]|—(?=[\"'”’»]))[\"'”’»)\]」』）*_]*\s*$")
_NOTE_MARK = re.compile(r"[\[(]?(?:\d{1,4}(?:[,–-] ?\d{1,4})*|[*†‡§¶]{1,3}|[a-z]|[ivx]{1,5})[\])]?", re.IGNORECASE)
_BASE_OF_POWER = re.compile(r"(?:\d|(?<![^\W\d_])[^\W\d_]|\b(?:[ckm]m|ft|mi))$")
_NAME = re.compile(r"[^\W\d_]{1,20}(?:[.'’ -]{1,2}[^\W\d_]{1,20}){0,3}[.:]?")
_SHOWN = "\uffff"  # Unicode promises that it is no character.
_SUPERSCRIPTS = str.maketrans("0123456789-−", SUPERSCRIPTS + "⁻⁻")


class Kind(Enum):
    PARAGRAPH = auto()
    HEADING = auto()
    BREAK = auto()
    ENTRY = auto()  # Where an entry of the document's own contents points. It is not spoken.
    # These two become paragraphs, or parts of them, in `joining`.
    OPENING = auto()  # A drop capital, or a speaker's name, that was set apart from the paragraph that it begins.
    VERSE = auto()  # Its sentence may run on into the next such block.


@dataclass(frozen=True)
class Block:
    """`text` and `plain_text` are its share of a `Chapter`'s, with the line breaks that follow it."""

    kind: Kind
    text: str
    plain_text: str
    title: str = ""
    level: int = 0  # From 1, for a heading or an entry.
    speaker: str = ""  # The label of the speech that it is in, in a play.


@dataclass
class Draft:
    """A document that is not yet divided into chapters."""

    blocks: list[Block]
    title: str | None = None
    author: str | None = None
    cover: bytes | None = None
    notices: list[str] = field(default_factory=list)
    voice: str | None = None
    cast: dict[str, str] = field(default_factory=dict)
    pronunciations: dict[str, str] = field(default_factory=dict)
    cover_name: str | None = None


SCENE_BREAK = Block(Kind.BREAK, "* * *\n\n", "")
STANZA_END = Block(Kind.VERSE, "", "")


def paragraph(words: str, kind: Kind = Kind.PARAGRAPH) -> Block:
    """A paragraph, or a scene break if it is only an ornament."""
    text = f"{words}\n\n"
    return SCENE_BREAK if _ORNAMENT.fullmatch(words) else Block(kind, text, text)


def heading(words: str, level: int) -> Block:
    if _ORNAMENT.fullmatch(words):
        return SCENE_BREAK
    # A heading's own lines are commonly its number and its name.
    title = one_line(re.sub(r"(?<=\w) *\n(?=\s*[^\sa-z])", ": ", words.strip()))
    return Block(Kind.HEADING, f"{'#' * min(level, 6)} {title}\n\n", f"{title}\n\n", title, level)


def opening(words: str) -> Block:
    return Block(Kind.OPENING, words, words)


def speaker(name: str) -> Block:
    """In the form that a cast knows."""
    name = one_line(name).rstrip(".:： ")
    return replace(opening(f"{name}: "), speaker=name)


def spoken_by(label: Block, speech: list[Block]) -> list[Block]:
    return [replace(block, speaker=label.speaker) if block.text and block != SCENE_BREAK else block for block in speech]


def is_speech(name: str, words: str) -> bool:
    """Whether a table's two cells read as a line of a play. A term and its meaning do too, and come to no harm."""
    is_name = _NAME.fullmatch(name) is not None and not name[0].islower()
    return is_name and (ends_sentence(words) or words.endswith(("—", "--", ".]")))


def entry(title: str, level: int) -> Block:
    return Block(Kind.ENTRY, "", "", one_line(title), level)


def as_code(text: str) -> str:
    """Marks the voice and pause tags in it as only shown, until `escaped` writes that down."""
    return re.sub(rf"(?i)(?<!{_SHOWN})(?=[\[<]\s?/?(?:voice|pause|break)\b)", _SHOWN, text)


def escaped(block: Block, *, is_markdown: bool) -> Block:
    """With its own words made safe from being read as markup. The marks that say what kind of block it is remain."""
    text = block.text
    if block.kind is Kind.HEADING and not is_markdown:
        mark, _, words = text.partition(" ")
        text = f"{mark} {escape(words)}"
    elif block.kind is Kind.PARAGRAPH and not is_markdown:
        text = _with_speaker(escape(text), block.speaker) if block.speaker else escape(text)
    return replace(
        block, text=re.sub(rf"{_SHOWN}\\?(?=[\[<])", r"\\", text), plain_text=block.plain_text.replace(_SHOWN, "")
    )


def _with_speaker(text: str, name: str) -> str:
    """A label holds for one line, or if it stands on its own, for one paragraph."""
    label = f"{escape(name)}: "
    start, words = (label, text[len(label) :]) if text.startswith(label) else (unspoken_label(name), text)
    return f"{start.rstrip()}\n{words}" if "\n" in words.strip() else start + words


def whole_number(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"\d{1,9}", text) else default


def last_start(pattern: str, text: str) -> int:
    """Where it last matches, in any case, or -1."""
    return max((found.start() for found in re.finditer(pattern, text, re.IGNORECASE)), default=-1)


def one_line(text: str) -> str:
    """With single spaces, and no control characters: a title ends up in terminals, tags and file names."""
    return " ".join(re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\uffff]", " ", text).split())


def ends_sentence(text: str) -> bool:
    return _ENDS_SENTENCE.search(text.rstrip()[-12:]) is not None


def is_note_mark(text: str) -> bool:
    """Whether it could be the sign that points to a note."""
    return _NOTE_MARK.fullmatch(text.strip()) is not None


def superscript(raised: str, before: str, after: str) -> str:
    """What is said of raised text: a numerator, the power in "x²" and the ending of "1st", but not a note mark."""
    if raised.isdecimal() and re.match(r" ?[/⁄∕] ?[\d₀-₉]", after) and not before[-1:].isalpha():
        return f" {raised}"  # The space keeps 1½ from becoming 11/2.
    if raised in ("n", "k", "x") and before[-1:].isdecimal():
        return f"^{raised}"
    if re.fullmatch(r"[-−]?\d{1,3}", raised) and _BASE_OF_POWER.search(before[-4:]):
        is_year = re.search(r"\d{4}$", before[-4:])
        return "" if is_year else raised.translate(_SUPERSCRIPTS)
    is_ending = raised.isalpha() and before[-1:].isalnum()
    return "" if is_note_mark(raised) and not is_ending else raised
