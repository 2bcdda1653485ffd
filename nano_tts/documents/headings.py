"""Finds the headings that have no markup."""

import re
from dataclasses import replace
from itertools import pairwise

from nano_tts.documents.blocks import Block, Kind, heading, one_line
from nano_tts.documents.labels import read_label
from nano_tts.text.normalizing.spelling import ROMAN, roman_value

NUMERAL = re.compile(rf"({ROMAN})(?=$|[.:](?: |$))")
_MAX_NAME_CHARACTERS = 80


def with_headings(blocks: list[Block]) -> list[Block]:
    """No block's plain text changes."""
    labels = {
        index: label
        for index, block in enumerate(blocks)
        if block.kind is Kind.PARAGRAPH and (label := read_label(block.text))
    }
    # Beneath a document's real headings, so that they never divide it where those do not.
    top = max((block.level for block in blocks if block.kind is Kind.HEADING), default=0) + 1
    has_parts = any(label.is_part for label in labels.values())
    levels = {index: top + (has_parts and not label.is_part) for index, label in labels.items()}
    # Numerals stand beside a preface, but inside a numbered chapter.
    has_chapters = any(labels[index].is_numbered and not labels[index].is_part for index in levels)
    lone = {index: block.text.strip(" \n.") for index, block in enumerate(blocks) if block.kind is Kind.PARAGRAPH}
    series = _series({index: text for index, text in lone.items() if re.fullmatch(ROMAN, text)}, min_gap=2)
    # A lone figure may be a page's number. A chapter's has a name under it, which is no running head.
    named = {
        index: text for index, text in lone.items() if re.fullmatch(r"\d{1,3}", text) and is_name(blocks, index + 1)
    }
    if "1" in named.values() and len({blocks[index + 1].text for index in named}) == len(named):
        series |= _series(named, min_gap=3)
    levels |= dict.fromkeys(series, top + has_parts + has_chapters)
    names = {index + 1: level for index, level in levels.items() if is_name(blocks, index + 1)}
    levels = {index: level for index, level in names.items() if _is_capitalised(blocks[index].text.strip())} | levels

    marked = [
        replace(heading(_title(block.text), levels[index]), plain_text=block.plain_text) if index in levels else block
        for index, block in enumerate(blocks)
    ]
    return _with_numerals_as_digits(marked)


def is_bare_number(title: str) -> bool:
    """Whether it is a chapter's number with no name, as "3", "IV." and "Chapter Two" are."""
    label = read_label(title)
    return bool(label.is_numbered and not label.name if label else re.fullmatch(rf"(?:\d{{1,4}}|{ROMAN})\.?", title))


def _title(text: str) -> str:
    """A line break after the number stays, and one that only wraps the name goes."""
    first, _, rest = text.strip().strip("*_").partition("\n")
    return f"{first.strip()}\n{one_line(rest)}" if is_bare_number(first) else one_line(f"{first} {rest}")


def _series(numerals: dict[int, str], min_gap: int) -> set[int]:
    """The places of those that count on from one another. A glossary's "C" and "I" are letters, and do not."""
    values = {index: int(text) if text.isdecimal() else roman_value(text) for index, text in numerals.items()}
    return {
        index
        for first, second in pairwise(numerals)
        if second - first >= min_gap and values[first] + 1 == values[second]
        for index in (first, second)
    }


def is_name(blocks: list[Block], index: int) -> bool:
    """Whether the block after a chapter's bare number is the chapter's name."""
    if index + 1 >= len(blocks) or blocks[index].kind is not Kind.PARAGRAPH or not blocks[index].text:
        return False
    number, name = blocks[index - 1].plain_text.strip(" \n#*_"), blocks[index].plain_text.strip()
    if not is_bare_number(number) or not name or len(name) > _MAX_NAME_CHARACTERS:
        return False
    return not name[0].islower() and name[0].isalpha() and name[-1].isalpha() and not re.search("[\n:]", name)


def _is_capitalised(name: str) -> bool:
    return name[0].isupper() and all(word[0].isupper() for word in name.split() if len(word) > 4)


def _with_numerals_as_digits(blocks: list[Block]) -> list[Block]:
    """A heading such as "IV" would be spelt out."""
    headings = ((index, block.title) for index, block in enumerate(blocks) if block.kind is Kind.HEADING)
    numerals = {index: match[1] for index, title in headings if (match := NUMERAL.match(title))}
    for index in _series(numerals, min_gap=1):
        text = blocks[index].text.replace(f"# {numerals[index]}", f"# {roman_value(numerals[index])}", 1)
        blocks[index] = replace(blocks[index], text=text)
    return blocks
