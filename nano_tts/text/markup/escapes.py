"""Marks that are only themselves, such as the brackets of a novel's `<Fireball>`.

They are written as in Markdown, after a backslash, so that a document's text can be edited and sent again as typed
text. Once read, each is one character that no rule for markup matches: its stand-in.
"""

import re
import string

from nano_tts.text.characters import CJK, STAND_INS, fold_character
from nano_tts.text.markup.asides import ANY_EXPRESSION
from nano_tts.text.rules import Rules

_STAND_IN = dict(zip(string.punctuation, STAND_INS, strict=True))
_MARKS = str.maketrans(STAND_INS, string.punctuation)
_EMPHASIS = str.maketrans({_STAND_IN[mark]: mark for mark in "*_"})
_NEVER_MARKUP = "!\"%'),./;=?@^{}"  # So sentences and numbers are read through an escaped one.
_ANY_STAND_IN = re.compile(f"[{STAND_INS}]")
# Full-width marks are read as the plain ones, except for the backslash.
_WIDE = {char: plain for char in map(chr, [0x223C, 0x301C, *range(0xFE50, 0xFF5F)]) if (plain := fold_character(char))}
_NARROWED = str.maketrans({wide: plain for wide, plain in _WIDE.items() if plain in _STAND_IN and plain != "\\"})

# A line's marks count at the start of any sentence, since that is how text reaches `strip_markup`.
_START = r"(?<![^\s。！？])(?<![\w,] )"
_MARKUP = re.compile(
    r"(?P<ours>(?i:</?voice(?:\s[^<>]{0,220})?>|<break(?:\s[^<>]{0,80}|/)?>))"
    r"|[*_`|]|~{2,}"  # Emphasis, code and tables.
    rf"|#{{2,}}|{_START}#(?= |[{CJK}])|(?<= )#(?= \D| ?$)"  # Headings.
    rf"|{_START}(?:>|\+(?= \d)|\[(?=[ xX]\] ))"  # A quotation, a sign that would be a bullet, and a checkbox.
    r"|<(?![\s\d=])|&(?=#?\w+;)"  # HTML.
    r"|\A(?:-(?=--)|\+(?=\+\+))"  # Front matter.
    rf"|[\[(](?=(?:{ANY_EXPRESSION}|/?(?:THINK|TOOL_[A-Z]+|INST|EOS))[\])])"  # Another engine's or a chat model's tag.
    r"|(?<=\])(?:\(|\[(?!\d)|:(?= +\S*[/.#]\S))|(?<=\D\])\["  # Links, but not note marks such as [1][2].
    rf"|\\(?=[{re.escape(string.punctuation)}])",
    re.MULTILINE,
)


def literal(marks: str) -> str:
    """A pattern for the stand-in of any of these."""
    return f"[{''.join(_STAND_IN[mark] for mark in marks)}]"


_LESS, _PIPE, _OPEN, _CLOSE = map(literal, "<|[]")
_INSIDE_ANGLES = rf"((?:(?!{literal('<>')})[^<>]){{1,300}}?)"
# What is left could still be taken for markup, here or by another server, but would then lose no word.
_HARMLESS = Rules(
    # Angle brackets around words have no sound. Those in "a <b and c> d" are signs.
    (rf"{_LESS}!--{_INSIDE_ANGLES}-->", r" \1 "),
    (
        rf"{_LESS}{{1,3}}(?![a-z]\w{{0,2}} (?:and|or) )(?:/|{_PIPE})?{_INSIDE_ANGLES}(?<! ){_PIPE}?"
        rf"(?:>|{literal('>')})+",
        r" \1 ",
    ),
    (rf"{_LESS}(?:!-*|[/?])", " "),
    # A space breaks up a tag, an entity, a checkbox or a link.
    (rf"{literal('<&')}|{_OPEN}(?=[ xX]\])|(?:{_OPEN}[^\[\]]{{0,300}}\]|{_CLOSE})(?=[(\[])", r"\g<0> "),
    (rf"(?<=\]){literal('([:')}", r" \g<0>"),
    # A number keeps its sign. Other marks that could begin a block are dropped.
    (rf"({literal('#+')}) (?=\d)", r"\1"),
    (rf"{literal('`')}|{literal('~')}{{2,}}|{literal('#')}{{1,6}}(?= |[{CJK}])|{literal('-+')}(?=--|\+\+)", ""),
)
_BRACKET_PAIR = re.compile(rf"(?<!\]){_OPEN}((?:(?!{literal('[]')})[^\[\]])*){_CLOSE}(?![(\[:])")


def escape(text: str) -> str:
    """Text that will be read as it stands. Our voice tags, pause tags and cast labels still count in it."""
    parts, start = [], 0
    for found in _MARKUP.finditer(text.translate(_NARROWED)):
        if not found["ours"]:
            parts += [text[start : found.start()], *(f"\\{mark}" for mark in text[found.start() : found.end()])]
            start = found.end()
    return "".join([*parts, text[start:]])


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda escaped: escaped[1] if stand_in(escaped[1]) else escaped[0], text)


def stand_in(char: str) -> str | None:
    """What `char` is read as after a backslash, if that makes an escape."""
    mark = char.translate(_NARROWED)
    return char if mark in _NEVER_MARKUP else _STAND_IN.get(mark)


def has_stand_ins(text: str) -> bool:
    return _ANY_STAND_IN.search(text) is not None


def as_written(text: str) -> str:
    """With each stand-in as its mark, for captions."""
    return text.translate(_MARKS)


def as_harmless(text: str) -> str:
    """With each stand-in as its mark where that can hide no word, and otherwise dropped or set apart by a space."""
    return as_written(_HARMLESS.apply(with_bracket_pairs(text))) if has_stand_ins(text) else text


def with_emphasis_marks(text: str) -> str:
    """With its asterisks and underscores, which can stand around a sentence or a label whether escaped or not."""
    return text.translate(_EMPHASIS)


def with_bracket_pairs(text: str) -> str:
    """With the square brackets that make no link. Converters escape those of note marks, which are still not said."""
    return _BRACKET_PAIR.sub(r"[\1]", text)
