"""Takes Project Gutenberg's header, licence and transcribers' marks off a book, in whichever format it came."""

import re
from dataclasses import replace

from nano_tts.documents.blocks import Block, Draft, Kind, one_line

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
_FIELD = re.compile(r"\b(Title|Author|Language)\s?:\s(.{1,300}(?:\n {4,20}\S.{0,200})?)")
_CREDIT = re.compile(r"\s*(?:Produced|Transcribed|(?:This\s)?E-?(?:text|book)\s(?:was\s)?p\w+ed)\s(?:by|from)\b", re.I)
_MARKS = re.compile(r"\[(?:Illustration\b[^\[\]]{0,1000}|Pg [\divxlc]{1,8})\]|(?<=\S)\[(?:\d{1,3}|[A-Z])\]")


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
        draft.language = draft.language or fields.get("Language")
        blocks = [*_remainder(match.string[match.end() :].lstrip()), *blocks[index + 1 :]]
        blocks = [block for block in blocks[:3] if not _CREDIT.match(block.text)] + blocks[3:]
    end = _find(_END, blocks)
    if end:
        index, match = end
        blocks = [*blocks[:index], *_remainder(match.string[: match.start()])]
    if start or end:
        draft.blocks = [kept for kept in map(_without_marks, blocks) if kept.kind is Kind.ENTRY or kept.text.strip()]
    return bool(start or end)


def _find(marker: re.Pattern[str], blocks: list[Block]) -> tuple[int, re.Match[str]] | None:
    return next(((index, match) for index, block in enumerate(blocks) if (match := marker.search(block.text))), None)


def _remainder(text: str) -> list[Block]:
    return [Block(Kind.PARAGRAPH, text, text)] if text.strip("# \n") else []


def _without_marks(block: Block) -> Block:
    text, plain_text, title = (_MARKS.sub("", part) for part in (block.text, block.plain_text, block.title))
    return replace(block, text=text, plain_text=plain_text, title=title)
