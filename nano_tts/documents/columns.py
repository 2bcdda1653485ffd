"""Puts a printed page's lines in reading order, and takes the numbers off those that are numbered in the margin."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from nano_tts.documents.blocks import ends_sentence

_MIN_ROWS = 3
_MIN_COLUMN_CHARACTERS = 14
_MAX_GUTTERS = 8


@dataclass(frozen=True, eq=False)
class Line:
    """Lengths are in points, and `baseline` grows up the page."""

    text: str
    page: int
    left: float
    right: float
    baseline: float
    size: float
    starts_note: bool
    cells: tuple["Line", ...] = ()  # Its parts, if wide gaps divide it. It may be two columns' lines, or a table's row.

    @property
    def parts(self) -> tuple["Line", ...]:
        return self.cells or (self,)


def without_line_numbers(pages: list[list[Line]]) -> list[list[Line]]:
    """Where a page has shown itself to have them, a last page with one or two lines has them too."""
    found = [list(_number_columns(lines)) for lines in pages]
    margins = {x for columns in found for column in columns if _counts_lines(column, pages) for x in _across(column)}
    kept = []
    for lines, columns in zip(pages, found, strict=True):
        numbers = {number for column in columns if margins & _across(column) for number in column}
        rests = ((line, [part for part in line.parts if part not in numbers]) for line in lines)
        kept.append([line if len(rest) == len(line.parts) else _merged(rest) for line, rest in rests if rest])
    return kept


def _across(column: list[Line]) -> set[int]:
    """Each point of the page's width that it takes up."""
    left, right = round(min(number.left for number in column)), round(max(number.right for number in column))
    return set(range(left, min(right, left + 100) + 1))


def _number_columns(lines: list[Line]) -> Iterator[list[Line]]:
    """Numbers that stand under one another, with nothing else between them."""
    parts = [part for line in lines for part in line.parts]
    columns: dict[float, list[Line]] = defaultdict(list)
    for part in sorted((part for part in parts if re.fullmatch(r"\d{1,5}", part.text)), key=lambda part: part.left):
        last = next(reversed(columns), None)
        columns[last if last is not None and part.left < columns[last][-1].right else part.left].append(part)
    for left, column in list(columns.items()) if len(columns) <= _MAX_GUTTERS else ():
        column.sort(key=lambda part: -part.baseline)
        right, own = max(part.right for part in column), set(column)
        between = (part for part in parts if column[-1].baseline <= part.baseline <= column[0].baseline)
        if not any(part.left < right and left < part.right for part in between if part not in own):
            yield column


def _counts_lines(column: list[Line], pages: list[list[Line]]) -> bool:
    """A list's or a table's numbers count too, but what they count does not run on from one to the next."""
    steps = Counter(int(second.text) - int(first.text) for first, second in pairwise(column))
    if not steps or (step := steps.most_common(1)[0][0]) not in (1, 5, 10) or steps[step] < steps.total() - 1:
        return False
    beside = [
        part
        for line in pages[column[0].page]
        for part in line.parts
        if column[-1].baseline - 2 <= part.baseline <= column[0].baseline + 2 and not part.text.isdecimal()
    ]
    rows = len({round(part.baseline) for part in beside})
    if step > 1:
        return rows > step * steps[step]
    # A court's paper has its numbers beside blank lines too.
    is_pleading = len(column) >= 20 and column[0].text == "1" and rows < len(column)
    return is_pleading or (len(column) >= _MIN_ROWS and rows <= 1.3 * len(column) and _run_on(beside, 0.25))


def in_reading_order(lines: list[Line]) -> list[Line]:
    """The file's order, except where it goes back and forth between columns of prose."""
    edges = Counter(round(part.left / 4) for line in lines for part in line.parts)
    for edge in sorted(edge for edge, count in edges.most_common(_MAX_GUTTERS) if count > 1):
        lines = [line for band in _bands(lines, 4 * edge - 4) for line in _by_column(band, 4 * edge - 4)]
    return lines


def _bands(lines: list[Line], gutter: float) -> Iterator[list[Line]]:
    """Runs of lines that leave the gutter clear, and the runs between them."""
    bands = groupby(lines, lambda line: any(part.left < gutter < part.right for part in line.parts))
    return (list(band) for _, band in bands)


def _by_column(band: list[Line], gutter: float) -> list[Line]:
    sides = [part.left > gutter for line in band for part in line.parts]
    if sum(first != second for first, second in pairwise(sides)) < _MIN_ROWS:
        return band
    left, right = (
        [_merged(parts) for line in band if (parts := [part for part in line.parts if (part.left > gutter) == side])]
        for side in (False, True)
    )
    is_clear = all(line.right <= gutter for line in left)
    return left + right if is_clear and _is_prose(left) and _is_prose(right) else band


def _is_prose(lines: list[Line]) -> bool:
    """Its lines are of one width, and run on. A table's cells are short or ragged, and each begins anew."""
    firsts = [line if len(line.parts[0].text) < _MIN_COLUMN_CHARACTERS else line.parts[0] for line in lines]
    widths = sorted(line.right - line.left for line in firsts)
    is_even = widths[len(widths) // 2] > 0.7 * widths[len(widths) * 9 // 10]
    is_wide = sum(len(part.text) >= _MIN_COLUMN_CHARACTERS for line in lines for part in line.parts) >= len(lines) / 2
    return is_even and is_wide and _run_on(firsts, 0.4)


def _run_on(lines: Sequence[Line], share: float) -> bool:
    """Whether at least this share of them carry on a sentence from the one before."""
    carried = sum(
        not ends_sentence(above.text) and line.text[0].isalpha() and not line.text[0].isupper()
        for above, line in pairwise(lines)
    )
    return carried >= max(1, share * (len(lines) - 1))


def _merged(parts: list[Line]) -> Line:
    longest = max(parts, key=lambda part: len(part.text))
    text, cells = " ".join(part.text for part in parts), tuple(parts) * (len(parts) > 1)
    return replace(
        longest, text=text, left=parts[0].left, right=parts[-1].right, starts_note=parts[0].starts_note, cells=cells
    )
