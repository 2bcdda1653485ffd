"""Divides blocks into chapters: by the document's own contents if it has them, and else by its headings."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from nano_tts.documents.blocks import Block, Kind, escaped
from nano_tts.documents.contents import without_contents
from nano_tts.documents.headings import NUMERAL, is_bare_number, is_name, with_headings
from nano_tts.documents.joining import joined
from nano_tts.documents.labels import read_label
from nano_tts.documents.model import Chapter
from nano_tts.text.characters import has_speech
from nano_tts.text.markup.hidden import shown
from nano_tts.text.markup.markdown import strip_markup

_LONG_CHARACTERS = 100_000  # Nearly two hours of speech.
_MAX_TITLE_CHARACTERS = 200


@dataclass
class _Section:
    title: str
    level: int
    start: int
    end: int
    sections: list["_Section"] = field(default_factory=list)


def divide(blocks: list[Block], title: str | None, *, verbatim: bool, is_markdown: bool) -> tuple[Chapter, ...]:
    """With `verbatim`, the chapters' plain texts add up to the blocks'. A printed contents is then only silenced.

    Any format but Markdown has been parsed already, so what looks like markup in its blocks is their text.
    """
    blocks = with_headings(joined(without_contents(blocks, verbatim=verbatim)))
    blocks = [escaped(block, is_markdown=is_markdown) for block in blocks]
    titles = {0: title or "Opening"} | _starts(blocks)
    groups: list[tuple[str, list[Block]]] = []
    is_complete = True
    for start, end in pairwise([*titles, len(blocks)]):
        group = blocks[start:end]
        name = _with_name(titles[start], group)
        if not is_complete:
            previous_name, previous = groups.pop()
            name = _joined(previous_name, name) if previous else name
            previous += group
            group = previous
        groups.append((name, group))
        # A part's title, or a chapter's number above its name, is too little for a chapter of its own.
        is_complete = any(block.kind is Kind.PARAGRAPH and _is_heard(block) for block in blocks[start:end])
    if len(groups) > 1 and not any(map(_is_heard, groups[-1][1])):
        silent = groups.pop()[1]
        groups[-1][1].extend(silent)
    return tuple(
        _chapter(number, name, group if verbatim else _without_idle_breaks(group))
        for number, (name, group) in enumerate(groups, start=1)
    )


def sole_top_heading(blocks: list[Block]) -> str | None:
    """The title of a document that begins with its only first-level heading."""
    top = [block for block in blocks if block.kind is Kind.HEADING and block.level == 1]
    first = next((block for block in blocks if block.text.strip()), None)
    return top[0].title if top == [first] and not read_label(top[0].title) else None


def _chapter(number: int, title: str, blocks: list[Block]) -> Chapter:
    text, plain_text = "".join(block.text for block in blocks), "".join(block.plain_text for block in blocks)
    return Chapter(number, title[:_MAX_TITLE_CHARACTERS] or f"Chapter {number}", text, plain_text)


def _is_heard(block: Block) -> bool:
    return has_speech(strip_markup(shown(block.text[:1000])))


def _with_name(title: str, blocks: list[Block]) -> str:
    """A title that is only a number takes the name that stands under it, unless that is one section's of several."""
    if not is_bare_number(title) or ((label := read_label(title)) and label.is_part):
        return title
    spoken = [block for block in blocks if block.text.strip()]
    if len(spoken) < 2 or spoken[0].kind is not Kind.HEADING:
        return title
    first, *rest = spoken
    if not is_bare_number(first.title):
        return first.title if first.title.startswith(title) or read_label(first.title) else _joined(title, first.title)
    is_sole = rest[0].kind is Kind.HEADING and sum(block.level == rest[0].level for block in rest) == 1
    if (is_sole or is_name([first, *rest[:2]], 1)) and not is_bare_number(name := rest[0].plain_text.strip("# \n")):
        return _joined(title, rest[0].title or name)
    return title


def _joined(first: str, second: str) -> str:
    label = read_label(first)
    is_numbered = (
        (label and label.is_numbered and not label.is_part) or first.rstrip(".").isdecimal() or NUMERAL.match(first)
    )
    return f"{first.rstrip('.:')}: {second}" if is_numbered and not read_label(second) else second


def _starts(blocks: list[Block]) -> dict[int, str]:
    """The title of the chapter that starts at each of some blocks."""
    offsets = [0, *accumulate(len(block.text) for block in blocks)]
    by_contents, by_headings = (
        {section.start: section.title for section in _chosen(_outline(blocks, kind), offsets)}
        for kind in (Kind.ENTRY, Kind.HEADING)
    )
    # Some converters write a contents that names only the cover and the start of the text.
    longest = max(offsets[end] - offsets[start] for start, end in pairwise([0, *by_contents, len(blocks)]))
    is_useless = len(by_contents) < 2 or longest > max(_LONG_CHARACTERS, offsets[-1] / 2)
    return by_headings if is_useless and len(by_headings) > len(by_contents) else by_contents


def _outline(blocks: list[Block], kind: Kind) -> _Section:
    path = [_Section("", 0, 0, len(blocks))]
    for index, block in enumerate(blocks):
        if block.kind is kind:
            while path[-1].level >= block.level:
                path.pop().end = index
            path.append(_Section(block.title, block.level, index, len(blocks)))
            path[-2].sections.append(path[-1])
    return path[0]


def _chosen(parent: _Section, offsets: list[int]) -> Iterator[_Section]:
    """Those inside a section are chapters too if it is the whole book, a part of it, or too long for one."""
    for section in parent.sections:
        yield section
        label, characters = read_label(section.title), offsets[section.end] - offsets[section.start]
        is_whole = characters > 0.9 * offsets[-1] or (len(parent.sections) == 1 and not parent.level)
        inner_labels = filter(None, (read_label(inner.title) for inner in section.sections))
        holds_chapters = any(inner.is_numbered for inner in inner_labels)
        is_chapter = label and not label.is_part
        if characters > _LONG_CHARACTERS or (not is_chapter and (label or is_whole or holds_chapters)):
            yield from _chosen(section, offsets)


def _without_idle_breaks(blocks: list[Block]) -> list[Block]:
    """A rule counts as a scene break only between two paragraphs."""
    kept: list[Block] = []
    for block in blocks:
        if block.kind is Kind.HEADING and kept and kept[-1].kind is Kind.BREAK:
            kept.pop()
        follows_prose = bool(kept) and kept[-1].kind is Kind.PARAGRAPH
        if block.kind is not Kind.ENTRY and (block.kind is not Kind.BREAK or follows_prose):
            kept.append(block)
    return kept[:-1] if kept and kept[-1].kind is Kind.BREAK else kept
