"""Finds the headings that have no markup, and tells them from the lines of a printed table of contents."""

import re
from dataclasses import replace
from itertools import pairwise

from nano_tts.documents.blocks import Block, Kind, ends_sentence, heading, one_line
from nano_tts.documents.labels import ROMAN, Label, read_label, roman_value

NUMERAL = re.compile(rf"({ROMAN})(?=$|[.:](?: |$))")
_MAX_NAME_CHARACTERS = 80
_CONTENTS = re.compile(
    r"(?:(?:table of )?contents|table des matières|sommaire|inhalt(?:sverzeichnis)?"
    r"|[íi]ndice|содержание|目录|目次)[.:]?",
    re.IGNORECASE,
)
_ENDS_WITH_PAGE = re.compile(r"(?:[\s.,]\d{1,4}|\s[ivx]{1,5}|\bpage)$", re.IGNORECASE)


def with_headings(blocks: list[Block], *, verbatim: bool) -> list[Block]:
    """With `verbatim`, no block's plain text changes. Otherwise a printed contents is left out."""
    labels = {
        index: label
        for index, block in enumerate(blocks)
        if block.kind is Kind.PARAGRAPH and (label := read_label(block.text))
    }
    listed = _listed(blocks, labels)
    # Beneath a document's real headings, so that they never divide it where those do not.
    top = max((block.level for block in blocks if block.kind is Kind.HEADING), default=0) + 1
    has_parts = any(label.is_part for label in labels.values())
    levels = {index: top + (has_parts and not label.is_part) for index, label in labels.items() if index not in listed}
    # Numerals stand beside a preface, but inside a numbered chapter.
    has_chapters = any(labels[index].is_numbered and not labels[index].is_part for index in levels)
    lone = {index: block.text.strip(" \n.") for index, block in enumerate(blocks) if block.kind is Kind.PARAGRAPH}
    series = _series({index: text for index, text in lone.items() if re.fullmatch(ROMAN, text)}, min_gap=2)
    levels |= dict.fromkeys(series, top + has_parts + has_chapters)
    levels |= {index + 1: level for index, level in levels.items() if _is_name(blocks, index + 1)} | levels

    marked = [
        replace(heading(one_line(block.text).strip("*_"), levels[index]), plain_text=block.plain_text)
        if index in levels
        else block
        for index, block in enumerate(blocks)
        if verbatim or index not in listed
    ]
    return _with_numerals_as_digits(marked if verbatim else _without_contents(marked))


def _listed(blocks: list[Block], labels: dict[int, Label]) -> set[int]:
    """The labels that are lines of a printed contents: they come again later, and have no prose between them."""
    last_seen = {label: index for index, label in labels.items()}
    for index, block in enumerate(blocks):
        if block.kind is Kind.HEADING and (label := read_label(block.title)):
            last_seen[label] = max(index, last_seen.get(label, 0))
    listed: set[int] = set()
    for first, second in pairwise(labels):
        between = "".join(block.text for block in blocks[first + 1 : second])
        is_next = len(between) <= _MAX_NAME_CHARACTERS and not ends_sentence(between)
        if is_next and last_seen[labels[first]] > first and last_seen[labels[second]] > second:
            listed |= {first, second}
    return listed


def _series(numerals: dict[int, str], min_gap: int) -> set[int]:
    """The places of those that count on from one another. A glossary's "C" and "I" are letters, and do not."""
    return {
        index
        for first, second in pairwise(numerals)
        if second - first >= min_gap and roman_value(numerals[first]) + 1 == roman_value(numerals[second])
        for index in (first, second)
    }


def _is_name(blocks: list[Block], index: int) -> bool:
    """Whether the block after a chapter's bare number is the chapter's name."""
    if index + 1 >= len(blocks) or blocks[index].kind is not Kind.PARAGRAPH:
        return False
    number, name = blocks[index - 1].text.strip(), blocks[index].text.strip()
    label = read_label(number)
    if len(number.split()) > 2 or (label and not label.is_numbered) or len(name) > _MAX_NAME_CHARACTERS:
        return False
    is_capitalised = all(word[0].isupper() for word in name.split() if len(word) > 4)
    return name[:1].isupper() and is_capitalised and name[-1].isalpha() and not re.search("[\n:]", name)


def _without_contents(blocks: list[Block]) -> list[Block]:
    """Under "Contents", lines that end in a page number or repeat a heading. The heading goes if no more is left."""
    titles = {block.title.lower() for block in blocks if block.title}
    kept: list[Block] = []
    held: Block | None = None
    for block in blocks:
        words = one_line(block.plain_text[:300])
        if _CONTENTS.fullmatch(words):
            held = block
        elif not held or block.kind is Kind.BREAK:
            kept.append(block)
        elif block.kind is not Kind.PARAGRAPH:
            kept.append(block)
            held = None
        elif len(words) > 200 or not (_ENDS_WITH_PAGE.search(words) or words.lower() in titles):
            kept += [held, block]
            held = None
    return kept


def _with_numerals_as_digits(blocks: list[Block]) -> list[Block]:
    """A heading such as "IV" would be spelt out."""
    headings = ((index, block.title) for index, block in enumerate(blocks) if block.kind is Kind.HEADING)
    numerals = {index: match[1] for index, title in headings if (match := NUMERAL.match(title))}
    for index in _series(numerals, min_gap=1):
        text = blocks[index].text.replace(f"# {numerals[index]}", f"# {roman_value(numerals[index])}", 1)
        blocks[index] = replace(blocks[index], text=text)
    return blocks
