"""From the lines on printed pages to paragraphs and headings. A PDF says only where each letter is drawn."""

import re
import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import pairwise

from nano_tts.documents.blocks import Block, ends_sentence, heading, paragraph
from nano_tts.documents.columns import Line, in_reading_order, without_line_numbers
from nano_tts.documents.labels import read_label
from nano_tts.text.characters import has_speech, is_cjk
from nano_tts.text.markup.speakers import label_of
from nano_tts.text.normalizing.spelling import ROMAN

_HEADING_SCALE = 1.15  # Type this much larger than the body's is a heading's.
_MAX_HEADING_CHARACTERS = 200
_NEIGHBOURS = 6
_PAGE_NUMBER = re.compile(
    rf"[-–—\[( ]*(?:(?:page|p\.|seite|página|第) ?)?(?:\d{{1,5}}|{ROMAN})"
    r"(?: ?(?:of|/|von|de) ?\d{1,5})? ?页?[-–—\]) ]*",
    re.IGNORECASE,
)
_CONTENTS_LINE = re.compile(r"(?:[.·…] ?){5} ?(?:\d{1,4}|[ivxl]{1,6})$")
_ITEM = re.compile(r"[•◦▪‣\ufffd] ")
_CAPTION = re.compile(
    r"(?:fig(?:ure|ura)?|table|tabelle|tabla|abb(?:ildung)?|рис(?:унок)?|таблица)\.? ?\d[\d.-]*[.:]", re.I
)
_WORD = re.compile(r"\w+(?:-\w+)*")


@dataclass(frozen=True)
class Bookmark:
    page: int
    top: float
    entry: Block


def page_blocks(pages: list[list[Line]], bookmarks: list[Bookmark]) -> list[Block]:
    """The blocks of these pages, without their running heads, numbers and footnotes."""
    pages = without_line_numbers(pages)
    style = _Style([line for lines in pages for line in lines])
    furniture = _furniture(pages, style) | _watermarks(pages, style)
    pages = [in_reading_order([line for line in lines if line not in furniture]) for lines in pages]
    lines = [line for lines in pages for line in _without_footnotes(lines, style)]
    lines = [line for line in lines if not _CONTENTS_LINE.search(line.text[-30:])]
    entries = _placed(bookmarks, lines)
    groups: list[list[Line]] = []
    for index, line in enumerate(lines):
        if not groups or line in entries or _starts_paragraph(lines, index, style):
            groups.append([])
        groups[-1].append(line)
    groups = _uninterrupted(groups, style, entries)

    sizes = sorted({round(group[0].size) for group in groups if style.is_large(group[0])}, reverse=True)
    words = Counter(word.lower() for line in lines for word in _WORD.findall(line.text))
    blocks: list[Block] = []
    for group in groups:
        text = _joined(group, words)
        blocks += entries.get(group[0], [])
        if style.is_large(group[0]) and len(text) <= _MAX_HEADING_CHARACTERS:
            blocks.append(heading(text, sizes.index(round(group[0].size)) + 1))
        elif text:
            blocks.append(paragraph(text))
    return blocks


class _Style:
    """The size of the body's type, and the distance between its lines."""

    def __init__(self, lines: list[Line]) -> None:
        characters: Counter[float] = Counter()
        for line in lines:
            characters[round(line.size, 1)] += len(line.text)
        self.size = characters.most_common(1)[0][0]
        steps = [
            (above.baseline - below.baseline, ends_sentence(above.text))
            for above, below in pairwise(lines)
            if above.page == below.page
            and 0.8 * self.size < above.baseline - below.baseline < 3 * self.size
            and abs(above.size - self.size) + abs(below.size - self.size) < 0.5
        ]
        # Where paragraphs are short, the commonest step is the one between them.
        within = [step for step, is_after_stop in steps if not is_after_stop]
        self.leading = statistics.median_low(within) if within else 1.2 * self.size

    def is_body(self, line: Line) -> bool:
        return abs(line.size - self.size) < 0.08 * self.size

    def is_large(self, line: Line) -> bool:
        return line.size >= _HEADING_SCALE * self.size and len(line.text) > 1  # Or it may be a drop capital.


def _furniture(pages: list[list[Line]], style: _Style) -> set[Line]:
    """Running heads and page numbers: lines in the margins, at a height where most lines are numbers or recur."""
    heights: dict[int, list[Line]] = defaultdict(list)
    for lines in pages:
        for line in dict.fromkeys(_outermost(lines, style)):
            near = round(line.baseline)
            heights[next((height for height in range(near - 2, near + 3) if height in heights), near)].append(line)
    furniture: set[Line] = set()
    for lines in heights.values():
        counts = Counter(form for line in lines for form in _forms(line))
        needed = 2 if len(pages) < 6 else 3
        recurring = {line for line in lines if any(counts[form] >= needed for form in _forms(line))}
        numbers = {line for line in lines if _PAGE_NUMBER.fullmatch(line.text)}
        if len(recurring | numbers) > len(lines) / 2:
            # A short chapter's running head may appear only once.
            furniture |= recurring | numbers | {line for line in lines if not ends_sentence(line.text)}
    # Pages of a few lines each may be all alike.
    return furniture if len(furniture) < sum(map(len, pages)) else set()


def _watermarks(pages: list[list[Line]], style: _Style) -> set[Line]:
    """Large words that most pages have at the same place, in among their lines. Slanted ones never get this far."""
    places: dict[tuple[str, int], list[Line]] = defaultdict(list)
    for lines in pages:
        for line in lines:
            if line.size > 2 * style.size and len(line.text) > 2:
                places[line.text, round(line.baseline)].append(line)
    return {
        line
        for same in places.values()
        if len(same) > max(1, len(pages) / 2)
        and any(other.baseline > same[0].baseline + same[0].size for other in pages[same[0].page])
        for line in same
    }


def _outermost(lines: list[Line], style: _Style) -> Iterator[Line]:
    """Up to two rows at the top and two at the bottom, if space sets them apart from the rest."""
    margin = min(1.4 * style.leading, 1.8 * style.size)
    for direction in (1, -1):
        ordered = sorted(lines, key=lambda line: direction * line.baseline)
        steps = [abs(second.baseline - first.baseline) for first, second in pairwise(ordered)] + [float("inf")]
        row_ends = [index for index, step in enumerate(steps) if step > 2][:2]
        count = max((index + 1 for index in row_ends if steps[index] > margin), default=0)
        yield from (line for line in ordered[:count] if line.size < _HEADING_SCALE * style.size)


def _forms(line: Line) -> set[str]:
    """What stays the same from page to page: the whole line, or all but a number that counts the pages."""
    text = line.text
    is_body = ends_sentence(text) or (read_label(text) and len(text.split()) == 2)
    numbers = [] if is_body else re.finditer(r"\d{1,5}", text)
    return {text} | {f"{text[: n.start()]}<{int(n[0]) - line.page}>{text[n.end() :]}" for n in numbers}


def _without_footnotes(lines: list[Line], style: _Style) -> Iterator[Line]:
    """They would be spoken in the middle of whichever sentence runs on to the next page or column."""
    has_body = in_note = False
    for line in lines:
        is_small = line.size < 0.95 * style.size
        has_body |= not is_small
        in_note = is_small and (in_note or (has_body and line.starts_note))
        if not in_note:
            yield line


def _placed(bookmarks: list[Bookmark], lines: list[Line]) -> dict[Line, list[Block]]:
    """The entries that point to each line."""
    waiting = deque(sorted(bookmarks, key=lambda bookmark: (bookmark.page, -bookmark.top)))
    entries: dict[Line, list[Block]] = defaultdict(list)
    for line in lines:
        while waiting and (waiting[0].page, -waiting[0].top - line.size / 4) <= (line.page, -line.baseline):
            entries[line].append(waiting.popleft().entry)
    return entries


def _starts_paragraph(lines: list[Line], index: int, style: _Style) -> bool:
    above, line = lines[index - 1], lines[index]
    step = above.baseline - line.baseline
    is_below = above.page == line.page and step > -line.size  # Otherwise a new page or column begins.
    if len(above.text) == 1 and above.size > 2 * line.size and above.text.isalpha():
        return False
    if max(above.size, line.size) > 1.1 * min(above.size, line.size) or _ITEM.match(line.text):
        return True
    if is_below and step > 1.25 * style.leading * max(1, line.size / style.size):
        return True
    if style.is_large(line):
        return not is_below
    is_short = _has_room(lines, index - 1, line)
    if not has_speech(above.text) or not has_speech(line.text) or (read_label(above.text) and not _runs_on(line)):
        return True
    if label_of(line.text) and (is_short or ends_sentence(above.text) or label_of(above.text)):
        return True
    if not ends_sentence(above.text):
        return is_short and (read_label(line.text) is not None or (not is_below and not _runs_on(line)))
    margin = min(other.left for other in _column(lines, index))
    return is_short or line.left > margin + 0.6 * line.size or read_label(line.text) is not None


def _uninterrupted(groups: list[list[Line]], style: _Style, entries: Container[Line]) -> list[list[Line]]:
    """Small print, captions and the words in figures wait until the paragraph that runs on past them has ended."""
    done: list[list[Line]] = []
    asides: list[list[Line]] = []
    for group in groups:
        first = group[0]
        is_open = bool(done) and not ends_sentence(done[-1][-1].text) and style.is_body(done[-1][-1])
        if is_open and first not in entries and (first.size < 0.92 * style.size or _CAPTION.match(first.text)):
            asides.append(group)
            continue
        if asides and first not in entries and style.is_body(first) and _goes_around(done[-1], asides, first, style):
            done[-1] += group
            continue
        done += [*asides, group]
        asides = []
    return done + asides


def _goes_around(paragraph: list[Line], asides: list[list[Line]], line: Line, style: _Style) -> bool:
    """A quotation in small type is a part of its sentence, and stands close to it on both sides."""
    last = paragraph[-1]
    if ends_sentence(last.text):
        return False
    is_full = len(paragraph) > 1 and last.right > paragraph[-2].right - 2 * last.size
    is_apart = _CAPTION.match(asides[-1][0].text) or any(
        above.page != below.page or not 0 < above.baseline - below.baseline < 3 * style.leading
        for above, below in ((last, asides[0][0]), (asides[-1][-1], line))
    )
    return bool(is_apart) and (_runs_on(line) or is_full)


def _runs_on(line: Line) -> bool:
    return line.text[0].islower()


def _column(lines: list[Line], index: int) -> list[Line]:
    """A line, and those near it on its page that stand above or below it."""
    line = lines[index]
    near = lines[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 1]
    return [
        other for other in near if other.page == line.page and other.left <= line.right and line.left <= other.right
    ]


def _has_room(lines: list[Line], index: int, following: Line) -> bool:
    """Whether the next line's first word would have fitted on this one, which was then ended on purpose."""
    letters = 1 if is_cjk(following.text[0]) else len(following.text.split()[0])
    word_width = (following.right - following.left) * (letters + 1) / len(following.text)
    return max(other.right for other in _column(lines, index)) - lines[index].right > 1.2 * word_width + following.size


def _joined(lines: list[Line], words: Counter[str]) -> str:
    """`words` is the document's vocabulary, which tells the typesetter's hyphens from the writer's."""
    parts = [lines[0].text]
    for above, line in pairwise(lines):
        end, start = parts[-1], line.text
        if (stem := re.search(r"(\w+)[-\xad]$", end[-50:])) and (rest := re.match(r"\w+", start)):
            solid, hyphenated = words[(stem[1] + rest[0]).lower()], words[f"{stem[1]}-{rest[0]}".lower()]
            # With no evidence, the line break stays, and the planner's own rule decides.
            parts[-1] = end[:-1] if solid > hyphenated else end if hyphenated else end + "\n"
        elif not (is_cjk(end[-1]) or is_cjk(start[0]) or end[-1] == "—" or above.size > 2 * line.size):
            parts.append(" ")
        parts.append(start)
    return "".join(parts).replace("\ufffd", "").strip()
