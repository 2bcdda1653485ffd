"""Puts together the words and sentences that a layout has cut apart: drop capitals, speakers' names and verse."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from nano_tts.documents.blocks import STANZA_END, Block, Kind, paragraph, spoken_by
from nano_tts.text.characters import is_cjk
from nano_tts.text.languages.vocabulary import COMMON_WORDS

INITIAL = re.compile(r"[\"'“‘„«»¿¡—]? ?([^\W\d_])['’]?")
ONE_LETTER_WORDS = "AIOEYÀÈÉÄUWZАВИКОСУЯΗΟ"
_WORD = re.compile(r"[^\W\d_]+")
_MAX_VERSE_CHARACTERS = 60
_ENDS_VERSE = re.compile(r"[.!?…。！？][\"'”’»)\]」』）*_]*\s*$")
_LABEL = re.compile(r"\s*\w[\w .'-]{0,30}[:：]")


def joined(blocks: list[Block]) -> list[Block]:
    @cache
    def vocabulary() -> Counter[str]:
        words = Counter(word for block in blocks for word in _WORD.findall(block.plain_text.lower()))
        return words + Counter(2 * [word for common in COMMON_WORDS.values() for word in common])

    return list(map(_as_verse, _with_whole_verse(_with_openings(blocks, vocabulary))))


def _with_openings(blocks: list[Block], vocabulary: Callable[[], Counter[str]]) -> Iterator[Block]:
    held: Block | None = None
    for block in blocks:
        if held and block.text and block.kind not in (Kind.HEADING, Kind.BREAK) and not block.text.endswith(": "):
            start = _before(held.text, block.text, vocabulary)
            block = replace(block, speaker=held.speaker or block.speaker)
            block, held = replace(block, text=start + block.text, plain_text=start + block.plain_text), None
        elif held and block.text:
            yield paragraph(held.text.strip())
            held = None
        if block.kind is Kind.OPENING:
            held = block
        else:
            yield block
    if held:
        yield paragraph(held.text.strip())


def _before(start: str, rest: str, vocabulary: Callable[[], Counter[str]]) -> str:
    """What goes before `rest`. A drop capital may be a word, as in "A man", or a part of one, as in "After"."""
    if not (initial := INITIAL.fullmatch(start.strip())) or not (first := _WORD.search(rest[:40])):
        return start
    letter, word = initial[1], first[0].lower()
    if first[0].startswith(letter):
        return ""  # The picture is only laid over the text's own letter.
    if letter not in ONE_LETTER_WORDS or first.start():
        return start.strip()
    is_word = start.endswith(" ") or (vocabulary()[word] > 1 and not vocabulary()[letter.lower() + word])
    return start.strip() + " " * is_word


def _with_whole_verse(blocks: Iterator[Block]) -> Iterator[Block]:
    lines: list[Block] = []
    for block in [*blocks, STANZA_END]:
        is_line = block.kind is Kind.VERSE and block != STANZA_END
        if lines and not (is_line and _runs_on(lines[-1].text.strip(), block.text)):
            yield from spoken_by(lines[0], [paragraph(_unbroken("\n".join(line.text.strip() for line in lines)))])
            lines = []
        if is_line:
            lines.append(block)
        elif block != STANZA_END:
            yield block


def _as_verse(block: Block) -> Block:
    """Unmarked, short lines that add up to a sentence are verse. A list, an address or a title's lines are not."""
    text = block.text.rstrip()
    if block.kind is not Kind.PARAGRAPH or text.count("\n") < 2 or not _ENDS_VERSE.search(text[-12:]):
        return block
    lines = [line.strip() for line in text.split("\n")]
    if not all(len(line) <= _MAX_VERSE_CHARACTERS and re.fullmatch(r"[\"'“‘]?[^\W\d_][^\d|]*", line) for line in lines):
        return block
    is_verse = all(re.search(r" [^\W\d_]", line) and not line.istitle() and not line.isupper() for line in lines)
    return replace(block, text=_unbroken(text) + block.text[len(text) :]) if is_verse else block


def _unbroken(text: str) -> str:
    """The planner takes a short line that has a break after it for a sentence."""
    first, *lines = text.split("\n")
    parts = [first]
    for line in lines:
        is_inside = _runs_on(parts[-1], line) and not parts[-1].endswith("-") and not is_cjk(line.lstrip()[:1])
        parts += [" ", line.lstrip()] if is_inside else ["\n", line]
    return "".join(parts)


def _runs_on(line: str, following: str) -> bool:
    return not _ENDS_VERSE.search(line[-12:]) and not (_LABEL.match(following) and _LABEL.match(line))
