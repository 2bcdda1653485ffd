"""The lines of a PDF's text layer, its bookmarks and its metadata, by PDFium. `layout` makes paragraphs of them."""

import ctypes
import math
import re
import statistics
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from nano_tts.documents import limits
from nano_tts.documents.blocks import Draft, entry, superscript
from nano_tts.documents.columns import Line
from nano_tts.documents.detection import damaged, protected
from nano_tts.documents.layout import Bookmark, page_blocks
from nano_tts.errors import InvalidRequest

# PDFium gives a hyphen at a line's end as \x02, with no line break after it.
_LINE = re.compile(r"[^\s\x02][^\r\n\x02]*\x02?")
_WORD = re.compile(r"[^\s\x02]+")
_MAYBE_RAISED = re.compile(r"\d+(?:[,–-]\d+)*|[*†‡]+")
_TWO_NUMBERS = re.compile(r"(\d+)\s+(\d+)")
_NO_LETTER = re.compile("[\x00\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_SIGN_IN_WORD = re.compile(r"[a-z][!#$%&*+<>?@^`|~)}\]][a-z]")  # Where a font's own codes are taken for ASCII.
_PLACEHOLDER = re.compile(
    r"untitled|unknown|anonymous|unspecified|Microsoft Word - .*|.*\.(?:docx?|pdf|dvi|indd)", re.I
)
_GAP_SCALE = 0.8  # Of the type's size. No space is so wide, unless its line is stretched.
_MIN_WATERMARK_POINTS = 16  # A chart's labels may be slanted too.
_MAX_STAMP_CHARACTERS = 40
_OCR = "Run it through OCR first, with a tool such as OCRmyPDF."


def read_pdf(data: bytes) -> Draft:
    try:
        with closing(pdfium.PdfDocument(data)) as pdf:
            return _read(pdf)
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise InvalidRequest("This PDF is locked with a password. Save a copy without one.") from None
        raise (protected() if error.err_code == raw.FPDF_ERR_SECURITY else damaged("PDF")) from None


def _read(pdf: Any) -> Draft:
    if len(pdf) > limits.MAX_PAGES:
        raise InvalidRequest(f"This PDF is over the limit of {limits.MAX_PAGES:,} pages. Split it.")
    pages, scanned = [], 0
    for number in range(len(pdf)):
        with closing(pdf[number]) as page, closing(page.get_textpage()) as text:
            pages.append(list(_lines(_Characters(text, 90 * raw.FPDFPage_GetRotation(page)), number)))
            scanned += _is_scan(page, sum(len(line.text) for line in pages[-1]))
    words = "".join(line.text for lines in pages for line in lines)
    if scanned == len(pages) or not words:
        what = "is a scan: its pages are pictures, with no text layer" if scanned else "has no text layer"
        raise InvalidRequest(f"This PDF {what}. {_OCR}")
    if words.count("\ufffd") > len(words) / 4 or len(_SIGN_IN_WORD.findall(words)) > 50 + len(words) / 100:
        raise InvalidRequest(f"This PDF's fonts do not say which letters they draw, so its text is garbled. {_OCR}")
    title, author = (
        None if _PLACEHOLDER.fullmatch(value := pdf.get_metadata_value(key).strip("() ")) else value
        for key in ("Title", "Author")
    )
    draft = Draft(page_blocks(pages, list(_bookmarks(pdf))), title, author)
    if scanned:
        draft.notices.append(f"{scanned} of this PDF's {len(pages)} pages are pictures with no text, and are not read.")
    return draft


def _is_scan(page: Any, characters: int) -> bool:
    """A scanner may stamp a number or its own name on a picture that fills the page."""
    if characters > _MAX_STAMP_CHARACTERS:
        return False
    boxes = (picture.get_bounds() for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    least_area = page.get_width() * page.get_height() / 2 if characters else 0
    return any((right - left) * (top - bottom) > least_area for left, bottom, right, top in boxes)


def _bookmarks(pdf: Any) -> Iterator[Bookmark]:
    for bookmark in pdf.get_toc():
        if (target := bookmark.get_dest()) and (page := target.get_index()) is not None:
            mode, position = target.get_view()
            tops = position[1:2] if mode == raw.PDFDEST_VIEW_XYZ else position[:1] * (mode == raw.PDFDEST_VIEW_FITH)
            yield Bookmark(
                page, next(filter(None, tops), float("inf")), entry(bookmark.get_title(), bookmark.level + 1)
            )


class _Characters:
    """A page's characters, and where they stand when the page is upright."""

    def __init__(self, page: Any, rotation: int) -> None:
        self._page, self._rotation = page.raw, rotation
        codes = (raw.FPDFText_GetUnicode(self._page, index) for index in range(page.count_chars()))
        self.text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
        self._matrix, self._box = raw.FS_MATRIX(), raw.FS_RECTF()
        self._drop_stamps()

    def gap(self, last: int, first: int) -> float:
        """The room between two characters, in points."""
        spans = []
        for index in (last, first):
            raw.FPDFText_GetLooseCharBox(self._page, index, box := self._box)
            spans.append((self._upright(box.left, box.bottom)[0], self._upright(box.right, box.top)[0]))
        return min(spans[1]) - max(spans[0])

    def place(self, index: int) -> tuple[float, float, float]:
        """Its left, right and baseline, in points. Height grows upwards."""
        x, y = ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetCharOrigin(self._page, index, x, y)
        left, right, _ = self._ink(index)
        return left, right, self._upright(x.value, y.value)[1]

    def is_row_below(self, first: int, second: int) -> bool:
        is_lower = self.place(first)[2] - self.place(second)[2] > 1.1 * max(self.size(first), self.size(second))
        return is_lower and self._degrees(first) % 180 == self._rotation % 180

    def is_raised(self, index: int, baseline: float, size: float) -> bool:
        """Judged by its ink, since a font may have small, high digits of its own. An asterisk is always high."""
        is_high = self._ink(index)[2] > baseline + 0.2 * size
        return self.text[index] in "†‡" or (is_high and (self.text[index] != "*" or self.size(index) < 0.9 * size))

    def size(self, index: int) -> float:
        """In points, as drawn: many files set type at size 1 and scale it."""
        raw.FPDFText_GetMatrix(self._page, index, self._matrix)
        return float(abs(raw.FPDFText_GetFontSize(self._page, index) * abs(complex(self._matrix.c, self._matrix.d))))

    def _drop_stamps(self) -> None:
        """A watermark is drawn across the page's text, and an archive's or a printer's stamp up its margin."""
        angles = {word.span(): self._degrees(word.start()) for word in _WORD.finditer(self.text)}
        usual = next((angle for angle, _ in Counter(angles.values()).most_common(1)), 0)
        turned = {
            span: angle for span, angle in angles.items() if 10 < (angle - usual) % 180 < 170 or 10 < angle % 90 < 80
        }
        edges = [self._ink(start)[0] for start, end in angles if (start, end) not in turned] if turned else []
        leftmost, rightmost, characters = min(edges, default=-math.inf), max(edges, default=math.inf), list(self.text)
        for (start, end), angle in turned.items():
            is_in_margin = not leftmost - self.size(start) < self._ink(start)[0] < rightmost + 6 * self.size(start)
            if self.size(start) > _MIN_WATERMARK_POINTS if 10 < angle % 90 < 80 else is_in_margin:
                characters[start:end] = " " * (end - start)
        self.text = "".join(characters)

    def _degrees(self, index: int) -> int:
        raw.FPDFText_GetMatrix(self._page, index, self._matrix)
        return round(math.degrees(math.atan2(self._matrix.b, self._matrix.a)))

    def _ink(self, index: int) -> tuple[float, float, float]:
        """The left, right and bottom of what is drawn."""
        left, right, bottom, top = (ctypes.c_double() for _ in range(4))
        raw.FPDFText_GetCharBox(self._page, index, left, right, bottom, top)
        xs, ys = zip(self._upright(left.value, bottom.value), self._upright(right.value, top.value), strict=True)
        return min(xs), max(xs), min(ys)

    def _upright(self, x: float, y: float) -> tuple[float, float]:
        return {90: (y, -x), 180: (-x, -y), 270: (-y, x)}.get(self._rotation, (x, y))


def _lines(characters: _Characters, page: int) -> Iterator[Line]:
    for start, end in _line_spans(characters):
        if not (line := _line(characters, page, start, end)):
            continue
        words = pairwise(_WORD.finditer(characters.text, start, end))
        cuts = [b.start() for a, b in words if characters.gap(a.end() - 1, b.start()) > _GAP_SCALE * line.size]
        cells = (_line(characters, page, *span) for span in pairwise([start, *cuts, end]))
        yield replace(line, cells=tuple(filter(None, cells))) if cuts else line


def _line(characters: _Characters, page: int, start: int, end: int) -> Line | None:
    source = characters.text[start:end]
    inked = [start + offset for offset, character in enumerate(source) if not character.isspace()]
    sample = inked[len(inked) // 10 :: max(1, len(inked) // 5)]
    size = statistics.median_high(map(characters.size, sample))
    baseline = statistics.median_low(characters.place(index)[2] for index in sample)
    text, position, is_note = "", 0, False
    for mark in _MAYBE_RAISED.finditer(source):
        # It may begin inside a number, as a power or a numerator does.
        first = mark.end()
        while first > max(mark.start(), position) and (
            source[first - 1] in ",–-" or characters.is_raised(start + first - 1, baseline, size)
        ):
            first -= 1
        if raised := source[first : mark.end()].lstrip(",–-"):
            text += source[position : mark.end() - len(raised)]
            position = mark.end()
            if fraction := _stacked(characters, start + position - len(raised), end):
                text, position = f"{text} {fraction[0]} ", fraction[1] - start
                continue
            after = source[position : position + 6].replace("\r\n", "")
            text = text if after.startswith(("/", "⁄")) else text.rstrip()
            said = superscript(raised, text, after)
            is_note |= not (text or said)
            text += said
    text = (text + source[position:]).replace("\r\n", "").replace("\x02", "-")
    # Where wide characters have two bytes, one outside the basic plane comes as two halves.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if not (text := " ".join(_NO_LETTER.sub("\ufffd", text).split())):
        return None
    left, right = characters.place(inked[0])[0], characters.place(inked[-1])[1]
    return Line(text, page, min(left, right), max(left, right), baseline, size or 1.0, is_note)


def _stacked(characters: _Characters, start: int, end: int) -> tuple[str, int] | None:
    """The fraction that begins here, if one number stands over another, and where it ends."""
    if not (numbers := _TWO_NUMBERS.match(characters.text, start, end)):
        return None
    (_, right, top), (left, _, bottom) = characters.place(numbers.end(1) - 1), characters.place(numbers.start(2))
    is_stacked = left < right and bottom < top - characters.size(start) / 2
    is_script = characters.text[start - 1 : start].isalpha()  # As in x with a power and an index.
    return (f"{numbers[1]}/{numbers[2]}", numbers.end()) if is_stacked and not is_script else None


def _rows(characters: _Characters) -> Iterator[tuple[int, int]]:
    """PDFium breaks no lines on a page that it takes for vertical writing, as it may a sparse table."""
    for line in _LINE.finditer(characters.text):
        start, end = line.start(), line.start() + len(line[0].rstrip())
        if characters.is_row_below(start, end - 1):
            for first, second in pairwise(_WORD.finditer(characters.text, start, end)):
                if characters.is_row_below(first.start(), second.start()):
                    yield start, first.end()
                    start = second.start()
        yield start, end


def _line_spans(characters: _Characters) -> list[tuple[int, int]]:
    """PDFium may break a line on either side of raised text. Such breaks are mended."""
    spans: list[tuple[int, int]] = []
    for start, end in _rows(characters):
        if spans:
            last = spans[-1][1] - 1
            (_, right, baseline), (left, _, next_baseline) = characters.place(last), characters.place(start)
            size = max(characters.size(last), characters.size(start))
            is_under = _TWO_NUMBERS.match(characters.text, last) and size < 0.85 * characters.size(spans[-1][0])
            if abs(next_baseline - baseline) < (1.3 if is_under else 0.6) * size and abs(left - right) < size:
                start = spans.pop()[0]
        spans.append((start, end))
    return spans
