"""Word's DOCX. Headers, footers, notes and comments are other parts of the archive, and are never read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nano_tts.documents.archive import Archive, resolve
from nano_tts.documents.blocks import SCENE_BREAK, Block, Draft, heading, paragraph, superscript
from nano_tts.documents.trees import Element, find_all, first_text, name_of, parse_xml

_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Tracked deletions, the second copy of a text box, and the readings above Japanese words.
_SILENT = frozenset(("del", "moveFrom", "Fallback", "rt", "pPr", "rPr", "sdtPr"))
_SILENT_STYLE = re.compile(r"toc \d|toc heading|table of figures|(?:foot|end)note reference|header|footer|page number")
_BODY_TEXT_LEVEL = 9


@dataclass(frozen=True)
class _Style:
    name: str = ""  # Word keeps the names of its own styles in English, whatever language it shows them in.
    based_on: str | None = None
    level: int | None = None


def read_docx(archive: Archive) -> Draft:
    def part(name: str) -> Element:
        return parse_xml(archive.read(name) if name in archive else b"<none/>", "DOCX")

    links = find_all(part("_rels/.rels"), "Relationship")
    targets = (link.get("Target", "") for link in links if link.get("Type", "").endswith("/officeDocument"))
    main = parse_xml(archive.read(resolve("", next(targets, "word/document.xml"))[0]), "DOCX")
    core = part("docProps/core.xml")
    body = _Body(part("word/styles.xml"))
    blocks = list(body.blocks(main))
    return Draft(
        blocks, first_text(core, "title") or body.title, first_text(core, "creator"), first_text(core, "language")
    )


class _Body:
    def __init__(self, styles: Element) -> None:
        self.title: str | None = None
        self._styles = {
            _attribute(style, "styleId"): _Style(
                (_value(style, "name") or "").lower(), _value(style, "basedOn"), _outline_level(style)
            )
            for style in find_all(styles, "style")
        }

    def blocks(self, parent: Element) -> Iterator[Block]:
        for element in parent:
            name = name_of(element)
            if name == "p":
                yield from self._paragraph(element)
            elif name == "tr":
                yield from self._row(element)
            elif name not in _SILENT and not _is_contents(element):
                yield from self.blocks(element)

    def _paragraph(self, element: Element) -> Iterator[Block]:
        key = _value(element, "pPr", "pStyle")
        style = self._style(key).name
        if _SILENT_STYLE.fullmatch(style):
            return
        parts: list[str] = []
        self._collect(element, parts)
        words = "\n".join(" ".join(line.split()) for line in "".join(parts).split("\n")).strip()
        level = _outline_level(element)
        level = self._level(key) if level is None else level
        if not words:
            if element.xpath(".//@*[local-name()='hr']"):
                yield SCENE_BREAK
        elif style == "title":
            yield (block := heading(words, 1))
            self.title = self.title or block.title
        elif level < _BODY_TEXT_LEVEL:
            yield heading(words, level + 1)
        else:
            yield from map(paragraph, re.split(r"\n{2,}", words))

    def _row(self, row: Element) -> Iterator[Block]:
        cells = [list(self.blocks(cell)) for cell in row]
        if all(len(cell) <= 1 for cell in cells) and sum(map(len, cells)) > 1:
            yield paragraph(", ".join(filter(None, (cell[0].plain_text.strip() for cell in cells if cell))))
        else:  # The table lays out the page.
            yield from (block for cell in cells for block in cell)

    def _collect(self, parent: Element, parts: list[str]) -> None:
        for element in parent:
            name = name_of(element)
            if name == "t":
                parts.append((element.text or "").replace("\n", " "))
            elif name in _CHARACTERS:
                parts.append(_CHARACTERS[name])
            elif name == "r":
                self._run(element, parts)
            elif name == "p":  # In a text box.
                parts.append("\n\n")
                self._collect(element, parts)
                parts.append("\n\n")
            elif name not in _SILENT:
                self._collect(element, parts)

    def _run(self, run: Element, parts: list[str]) -> None:
        look = {name_of(setting): _attribute(setting, "val") for setting in run.iterfind("{*}rPr/*")}
        is_hidden = look.get("vanish", "0") not in ("0", "false", "off")
        if is_hidden or _SILENT_STYLE.fullmatch(self._style(look.get("rStyle")).name):
            return
        start = len(parts)
        self._collect(run, parts)
        if look.get("vertAlign") == "superscript":
            parts[start:] = [superscript("".join(parts[start:]), "".join(parts[max(0, start - 2) : start]))]

    def _style(self, key: str | None) -> _Style:
        # A file with no styles of its own still means Word's by their keys, such as Heading1.
        return self._styles.get(key) or _Style(re.sub(r"(?=\d$)", " ", (key or "").lower()))

    def _level(self, key: str | None) -> int:
        """The outline level, from 0, of a style or of the nearest that it is based on."""
        for _ in range(20):  # Styles may be based on each other in a ring.
            style = self._style(key)
            if style.level is not None:
                return style.level
            if number := re.fullmatch(r"heading ([1-9])", style.name):
                return int(number[1]) - 1
            if not (key := style.based_on):
                break
        return _BODY_TEXT_LEVEL


def _is_contents(element: Element) -> bool:
    return _value(element, "sdtPr", "docPartObj", "docPartGallery") == "Table of Contents"


def _outline_level(element: Element) -> int | None:
    level = _value(element, "pPr", "outlineLvl")
    return int(level) if level and re.fullmatch(r"\d", level) else None


def _value(element: Element, *path: str) -> str | None:
    found = element.find("/".join(f"{{*}}{name}" for name in path))
    return None if found is None else _attribute(found, "val")


def _attribute(element: Element, name: str) -> str | None:
    """By its name alone, since the strict and the transitional format differ in namespace."""
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), None)
