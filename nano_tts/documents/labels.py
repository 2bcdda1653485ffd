"""Lines such as "CHAPTER IV", "Part Two: The Return" and "第三章", which begin a chapter with no markup to say so."""

import re
from dataclasses import dataclass

_MAX_CHARACTERS = 100
_CHAPTER = """
    chapter letter stave canto chapitre kapitel capítulo capitulo capitolo hoofdstuk rozdział kapitola глава κεφάλαιο
    bölüm الفصل فصل
"""
_PART = "part book volume act partie livre tome teil buch parte libro livro deel część часть книга том"
_UNNUMBERED = """
    prologue epilogue preface foreword afterword introduction prolog epilog vorwort préface épilogue prólogo epílogo
    prologo epilogo пролог эпилог предисловие 序章 序言 前言 楔子 尾声 后记 終章 プロローグ エピローグ
"""
_NUMBER_WORDS = """
    one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen
    nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred first second third fourth fifth sixth seventh
    eighth ninth tenth eleventh twelfth (?:thir|four|fif|six|seven|eigh|nine)teenth twentieth thirtieth last
    premier première primero primeiro primo первая
"""


def _any_of(words: str) -> str:
    return "|".join(words.split())


ROMAN = r"(?=[IVXLC])C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})"
_WORD = rf"(?:{_any_of(_NUMBER_WORDS)})\b"
_LABEL = re.compile(
    rf"(?i:(?P<chapter>{_any_of(_CHAPTER)})|{_any_of(_PART)})\s+"
    rf"(?P<number>\d{{1,4}}|(?i:{ROMAN}|(?:the )?{_WORD}(?:[ -]{_WORD}){{0,3}}))\b"
    r"(?:[.:]?|(?:\s*[.:—–-]+\s*|\s+)(?P<name>\S.*))"
)
_CJK_LABEL = re.compile(
    r"[第제]\s*(?P<number>[\d〇零一二三四五六七八九十百千两]{1,8})\s*(?:(?P<chapter>[章回話话장])|[卷巻部篇부])"
    r"(?:[\s:：、.]+(?P<name>[^。]*))?"
)
_UNNUMBERED_LABEL = re.compile(rf"({_any_of(_UNNUMBERED)})\.?", re.IGNORECASE)


@dataclass(frozen=True)
class Label:
    """Two are equal if they stand for the same chapter, as a line of the contents and its heading do."""

    is_part: bool  # A part, book or volume, which holds chapters.
    number: str  # Or the word itself, for a preface or the like.
    is_numbered: bool = True


def read_label(line: str) -> Label | None:
    """The label that a whole line is, if it is one."""
    line = line.strip().strip("*_")
    if len(line) > _MAX_CHARACTERS or "\n" in line or line[:1].islower():
        return None
    if word := _UNNUMBERED_LABEL.fullmatch(line):
        return Label(False, word[1].lower(), is_numbered=False)
    if not (match := _LABEL.fullmatch(line) or _CJK_LABEL.fullmatch(line)):
        return None
    name = match["name"] or ""
    # "Chapter 3 explains why", "Chapter 2.1" and "Part 2 Paragraph 5 applies," are prose.
    is_decimal = name[:1].isdigit() and not line[match.start("name") - 1].isspace()
    if name[:1].islower() or name.endswith((",", ";")) or is_decimal:
        return None
    return Label(not match["chapter"], match["number"].lower())


def roman_value(numeral: str) -> int:
    values = [{"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}[letter] for letter in numeral]
    return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True))
