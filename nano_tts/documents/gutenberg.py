"""Takes Project Gutenberg's header, licence and transcribers' marks off a book, in whichever format it came."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nano_tts.documents.blocks import Block, Draft, Kind, one_line
from nano_tts.text.rules import Rules, before

# Any space may be a line break or a no-break space, by the format that the book came through.
_START = re.compile(
    r"\*{3}\s?START\sOF\sTH(?:E|IS)\s(?:COPYRIGHTED\s)?PROJECT\s+GUTENBERG[^*]{0,400}\*{3}"
    r"|\*END\*?\s?THE\sSMALL\sPRINT!.{0,80}\*(?:END\*)?"
)
_END = re.compile(
    r"(?:\*{3}\s?END\sOF\sTH(?:E|IS)\s(?:COPYRIGHTED\s)?|^ {0,8}End\sof\s(?:[Tt]he\s|this\s)?)"
    r"(?i:Project\s+Gutenberg(?:['’]s|\s+E-?(?:book|text)))",
    re.MULTILINE,
)
_FIELD = re.compile(r"\b(Title|Author)\s?:\s(.{1,300}(?:\n {4,20}\S.{0,200})?)")
_CREDIT = re.compile(r"\s*(?:Produced|Transcribed|(?:This\s)?E-?(?:text|book)\s(?:was\s)?p\w+ed)\s(?:by|from)\b", re.I)
_MARKS = Rules(
    (r"\[(?:(?:Pg|Page|p\.) ?[\divxlc]{1,8}|Blank Page)\]|(?<=\S)\[(?:\d{1,3}|[A-Z])\]|\{\d{1,4}\}", ""),
    # Bold, spaced and other type. Italics have Markdown's marks.
    (r"(?<![\w=+~])([=+~])(?=[\w\"'“‘])([^=+~]{1,400}?)(?<=\S)\1(?![\w=+~])", r"\2"),
    # What the file's characters could not write: letters with accents, ligatures, other scripts and raised letters.
    (r"\[(?:[=)'`^:~]([A-Za-z])|(oe|OE|ae|AE))\]|\[Greek: ([^\[\]]{1,400})\]|(?<=\w)\^\{([a-z]{1,6})\}", r"\1\2\3\4"),
)
_ASIDE = re.compile(r"\[(?:Illustration|Footnote|Sidenote|Decoration|Music|Transcriber['’]?s? [Nn]otes?)\b")
_NOTE = re.compile(r"\[(?:\d{1,3}|[A-Z])\]")
_MAX_ASIDE_BLOCKS = 30


def strip_gutenberg(draft: Draft) -> bool:
    """Changes `draft` in place, and says whether it was one of theirs."""
    blocks = draft.blocks
    start = _find(_START, blocks)
    if start:
        index, match = start
        header = "".join(block.text for block in blocks[:index]) + match.string[: match.start()]
        fields = {name: one_line(value) for name, value in _FIELD.findall(header)}
        # A file's own title is often "The Project Gutenberg eBook of …", and its author whoever converted it.
        draft.title, draft.author = fields.get("Title", draft.title), fields.get("Author", draft.author)
        blocks = [*_remainder(match.string[match.end() :].lstrip()), *blocks[index + 1 :]]
        blocks = [block for block in blocks[:3] if not _CREDIT.match(block.text)] + blocks[3:]
    end = _find(_END, blocks)
    if end:
        index, match = end
        blocks = [*blocks[:index], *_remainder(match.string[: match.start()])]
    if start or end:
        draft.blocks = [
            kept
            for kept in map(_without_marks, _without_asides(blocks))
            if kept.kind in (Kind.ENTRY, Kind.VERSE) or kept.text.strip()
        ]
    return bool(start or end)


def _find(marker: re.Pattern[str], blocks: list[Block]) -> tuple[int, re.Match[str]] | None:
    return next(((index, match) for index, block in enumerate(blocks) if (match := marker.search(block.text))), None)


def _remainder(text: str) -> list[Block]:
    return [Block(Kind.PARAGRAPH, text, text)] if text.strip("# \n") else []


def _without_asides(blocks: list[Block]) -> Iterator[Block]:
    """Pictures and notes stand in brackets, which may hold several paragraphs. One that is never closed stays."""
    index = 0
    marks: set[str] = set()  # Whose notes are still to come, as paragraphs that begin with them.
    while index < len(blocks):
        block, index = blocks[index], index + 1
        while block.kind is Kind.PARAGRAPH and (aside := _ASIDE.search(block.text)):
            ahead = [block.text[aside.start() :], *(each.text for each in blocks[index : index + _MAX_ASIDE_BLOCKS])]
            if not (closed := _closing(ahead)):
                break
            count, end = closed
            yield from (each for each in blocks[index : index + count] if each.kind is Kind.ENTRY)
            text = block.text[: aside.start()] + ahead[count][end:]
            block, index = Block(Kind.PARAGRAPH, text, text), index + count
        if (note := _NOTE.match(block.text.lstrip())) and note[0] in marks:
            marks.remove(note[0])
        else:
            marks.update(mark[0] for mark in _NOTE.finditer(block.text) if before(mark, 1).strip())
            yield block


def _closing(texts: list[str]) -> tuple[int, int] | None:
    """In which of them, and where, the bracket that opens the first is closed."""
    depth = 0
    for count, text in enumerate(texts):
        for bracket in re.finditer(r"[\[\]]", text):
            depth += 1 if bracket[0] == "[" else -1
            if not depth:
                return count, bracket.end()
    return None


def _without_marks(block: Block) -> Block:
    text, plain_text, title = (_MARKS.apply(part) for part in (block.text, block.plain_text, block.title))
    return replace(block, text=text, plain_text=plain_text, title=title)
