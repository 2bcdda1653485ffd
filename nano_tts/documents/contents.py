"""Finds a printed table of contents: a run of lines that end in page numbers, or that come again as headings."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from nano_tts.documents.blocks import Block, Kind, ends_sentence, one_line
from nano_tts.documents.labels import Label, read_label
from nano_tts.text.normalizing.spelling import ROMAN

_TITLE = re.compile(
    r"(?:(?:table of )?contents(?: of vol\w*\.? \w+)?|(?:list of )?illustrations|table des matières|sommaire"
    r"|inhalt(?:sverzeichnis)?|[íi]ndice|sum[aá]rio|sommario|inhoud(?:sopgave)?|innehåll|indhold|spis (?:treści|rzeczy)"
    r"|obsah|tartalom|İçindekiler|содержание|оглавление|περιεχόμενα|目 ?[录錄次]|목차|차례)[.:]?",
    re.IGNORECASE,
)
_COLUMN_HEADS = re.compile(
    r"(?:(?:chap|chapter|section|page|pag|seite|bladz|facing|to face|стр)\W*){1,4}", re.IGNORECASE
)
# A higher number is a year.
_PAGE = re.compile(r"(?<=[\s.,…·])(?:(\d{1,3}|1[0-4]\d\d)|[ivx]{1,5})$")
_ITEM_NUMBER = re.compile(rf"^(?:\d[\d.]*|{ROMAN})[\s.,:)—–-]+")
_MAX_LINE_CHARACTERS = 400
_MAX_GAP_CHARACTERS = 80

_Key = Label | str


@dataclass(frozen=True)
class _Line:
    keys: frozenset[_Key]  # What a heading for it would have too: its label, and its name's letters.
    page: int | None
    label: Label | None

    @property
    def heads(self) -> frozenset[_Key]:
        """The keys that it could be the heading for. A row that ends in a number is no other row's."""
        return self.keys if self.page is None else self.keys & {self.label}


def without_contents(blocks: list[Block], *, verbatim: bool) -> list[Block]:
    """With `verbatim`, its blocks stay, with their plain text and none to speak."""
    lines = [_line(block.plain_text, is_heading=block.kind is Kind.HEADING) for block in blocks]
    later = Counter(key for line in lines for key in line.heads)
    listed: set[int] = set()
    start = 0
    while start < len(blocks):
        end, is_contents = _run(blocks, lines, start, later, verbatim=verbatim)
        listed.update(range(start, end) if is_contents else ())
        start = end
    return [
        Block(Kind.PARAGRAPH, "", block.plain_text) if index in listed and block.text else block
        for index, block in enumerate(blocks)
        if verbatim or index not in listed or block.kind is Kind.ENTRY
    ]


def _run(
    blocks: list[Block], lines: list[_Line], start: int, later: Counter[_Key], *, verbatim: bool
) -> tuple[int, bool]:
    """Where the run of likely entries from `start` ends, and whether it is a contents. `later` is kept up to date."""
    if not blocks[start].plain_text:
        return start + 1, False
    is_titled = _TITLE.fullmatch(blocks[start].plain_text.strip(" \n#*_")) is not None
    seen: Counter[_Key] = Counter()
    pages: list[int] = []
    recurring: list[_Line] = []
    end = position = start + is_titled
    later.subtract(lines[start].heads if is_titled else ())
    while position < len(blocks) and blocks[position].kind is not Kind.HEADING:
        block, whole = blocks[position], lines[position]
        later.subtract(whole.heads)
        position += 1
        if not block.plain_text.strip() or (is_titled and _COLUMN_HEADS.fullmatch(block.plain_text.strip())):
            continue
        if whole.label and seen[whole.label] and later[whole.label] <= seen[whole.label] and not (whole.page and pages):
            break  # The first chapter itself.
        rows = block.plain_text.strip().split("\n")
        may_be_list = len(rows) > 1 and (is_titled or _PAGE.search(rows[-1][-8:]))
        entries = [_line(row) for row in rows] if may_be_list else []
        # A list may also stand at the end of its book, when all its keys have been counted down.
        found = [line for line in entries if line.page is not None or any(key in later for key in line.keys)]
        is_list = len(found) >= max(2, len(rows) / 3)
        if not is_list:
            found = [whole] if whole.page is not None or _recurs(whole, later, seen) else []
        if found and (is_titled or any(_is_numbered(line) and _recurs(line, later, seen) for line in found)):
            pages += [line.page for line in found if line.page]
            recurring += [
                line for line in found if _recurs(line, later, seen) or (is_list and is_titled and line.page is None)
            ]
            seen.update(key for line in found for key in line.keys)
            end = position
            continue
        # One short line may be an entry whose heading is worded otherwise.
        has_begun = seen or (is_titled and not (whole.label and not whole.label.name))
        if not (has_begun and position == end + 1 and _is_short(block)):
            break
    later.update(key for line in lines[end:position] for key in line.heads)
    if end == start:
        later.subtract(lines[start].heads)
        return start + 1, False
    rises = len(pages) > 2 and sum(b < a for a, b in pairwise(pages)) <= len(pages) // 8
    if is_titled:
        # Its lines may be gone already, as links or by their dots.
        is_emptied = not any(block.plain_text for block in blocks[start + 1 : position]) and not verbatim
        return end, rises or bool(recurring) or is_emptied
    kinds = Counter(label.is_part for label in {line.label for line in recurring} if label)
    return end, max(kinds.values(), default=0) > 1 or (
        rises and len({line.keys for line in recurring if line.page}) > 2
    )


def _recurs(line: _Line, later: Counter[_Key], seen: Counter[_Key]) -> bool:
    """Each part of a book may have a "Chapter I", in the contents and again in the text."""
    return any(later[key] > seen[key] for key in line.keys)


def _is_numbered(line: _Line) -> bool:
    """Any short line may come again, as "Yes." does."""
    return line.label is not None or line.page is not None


def _is_short(block: Block) -> bool:
    return len(block.plain_text) <= _MAX_GAP_CHARACTERS and not ends_sentence(block.plain_text)


def _line(text: str, *, is_heading: bool = False) -> _Line:
    if len(text) > 2 * _MAX_LINE_CHARACTERS or len(words := one_line(text).strip("#*_ ")) > _MAX_LINE_CHARACTERS:
        return _Line(frozenset(), None, None)
    label, page = read_label(words), _PAGE.search(words[-8:])
    if page and not is_heading and (label is None or label.name):
        words = words[: -len(page[0])].rstrip(" .,…·")
        label, number = read_label(words), int(page[1] or 0)
    else:
        number = None
    name = "".join(filter(str.isalnum, label.name if label else _ITEM_NUMBER.sub("", words))).casefold()
    return _Line(frozenset(filter(None, (label, name))), number, label)
