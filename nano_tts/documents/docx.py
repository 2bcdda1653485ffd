"""Word's DOCX. Headers, footers, notes and comments are other parts of the archive, and are never read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from nano_tts.documents.archive import Archive, resolve
from nano_tts.documents.blocks import (
    SCENE_BREAK,
    STANZA_END,
    Block,
    Draft,
    Kind,
    heading,
    is_speech,
    opening,
    paragraph,
    speaker,
    spoken_by,
    superscript,
    whole_number,
)
from nano_tts.documents.equations import equation
from nano_tts.documents.trees import Element, find_all, first_text, name_of, parse_xml
from nano_tts.text.rules import after, before

_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Tracked deletions, the second copy of a text box, and the readings above Japanese words.
_SILENT = frozenset(("del", "moveFrom", "Fallback", "rt", "pPr", "rPr", "sdtPr"))
_SILENT_STYLE = re.compile(r"toc \d|toc heading|table of figures|(?:foot|end)note reference|header|footer|page number")
_VERSE_STYLE = re.compile(r"verse|poe(?:m|try)|stanza")
_RAISED = re.compile("\x01([^\x02]*)\x02")  # XML cannot hold these two, so they are free to mark raised runs.
_BODY_TEXT_LEVEL = 9
_MAX_STYLE_DEPTH = 20  # Styles may be based on each other in a ring.


@dataclass(frozen=True)
class _Style:
    name: str = ""  # Word keeps the names of its own styles in English, whatever language it shows them in.
    based_on: str | None = None
    level: int | None = None
    element: Element = None


def read_docx(archive: Archive) -> Draft:
    def part(name: str) -> Element:
        return parse_xml(archive.read(name) if name in archive else b"<none/>", "DOCX")

    links = find_all(part("_rels/.rels"), "Relationship")
    targets = (link.get("Target", "") for link in links if link.get("Type", "").endswith("/officeDocument"))
    main = parse_xml(archive.read(resolve("", next(targets, "word/document.xml"))[0]), "DOCX")
    core = part("docProps/core.xml")
    body = _Body(part("word/styles.xml"), _Numbering(part("word/numbering.xml")))
    blocks = list(body.blocks(main))
    return Draft(blocks, first_text(core, "title") or body.title, first_text(core, "creator"))


class _Body:
    def __init__(self, styles: Element, numbering: "_Numbering") -> None:
        self._numbering = numbering
        self.title: str | None = None
        self._styles = {
            _attribute(style, "styleId"): _Style(
                (_value(style, "name") or "").lower(), _value(style, "basedOn"), _outline_level(style), style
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
        text = _RAISED.sub(
            lambda run: superscript(run[1], before(run, 4), after(run, 4)), "".join(parts).replace("\x02\x01", "")
        )
        words = "\n".join(" ".join(line.split()) for line in text.split("\n")).strip()
        frame = element.find("{*}pPr/{*}framePr")
        if words and frame is not None and _attribute(frame, "dropCap") in ("drop", "margin"):
            following = element.xpath("string((following-sibling::*[1]//*[local-name()='t'])[1])")
            yield opening(text + " " * following.startswith(" "))
            return
        if number := self._number(element, key):
            words = words and f"{number} {words}"
        level = _outline_level(element)
        level = self._level(key) if level is None else level
        if not words:
            yield SCENE_BREAK if element.xpath(".//@*[local-name()='hr']") else STANZA_END
        elif style == "title":
            yield (block := heading(words, 1))
            self.title = self.title or block.title
        elif level < _BODY_TEXT_LEVEL:
            yield heading(words, level + 1)
        else:
            kind = Kind.VERSE if _VERSE_STYLE.search(style) else Kind.PARAGRAPH
            yield from (paragraph(part, kind) for part in re.split(r"\n{2,}", words))

    def _number(self, element: Element, key: str | None) -> str:
        """The paragraph's own settings come before those of its style."""
        holders = [element, *(style.element for style in self._lineage(key) if style.element is not None)]
        list_key, level = (
            next(filter(None, (_value(holder, "pPr", "numPr", name) for holder in holders)), "0")
            for name in ("numId", "ilvl")
        )
        return self._numbering.next(list_key, whole_number(level, 0))

    def _row(self, row: Element) -> Iterator[Block]:
        cells = [[block for block in self.blocks(cell) if block.text] for cell in row]
        cells = [cell for cell in cells if cell]
        texts = ["".join(block.plain_text for block in cell).strip() for cell in cells]
        if len(cells) == 2 and cells[0][0].kind is Kind.PARAGRAPH and is_speech(*texts):
            yield from [label := speaker(texts[0]), *spoken_by(label, cells[1])]
        elif len(cells) > 1 and all(len(cell) == 1 for cell in cells):
            yield paragraph(", ".join(texts))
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
            elif name == "oMath":
                parts.append(" " * "".join(parts[-1:])[-1:].isalnum() + equation(element))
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
            parts[start:] = ["\x01", *parts[start:], "\x02"]

    def _style(self, key: str | None) -> _Style:
        # A file with no styles of its own still means Word's by their keys, such as Heading1.
        return self._styles.get(key) or _Style(re.sub(r"(?=\d$)", " ", (key or "").lower()))

    def _lineage(self, key: str | None) -> Iterator[_Style]:
        """A style, and those that it is based on."""
        for _ in range(_MAX_STYLE_DEPTH):
            yield (style := self._style(key))
            if not (key := style.based_on):
                break

    def _level(self, key: str | None) -> int:
        """The outline level, from 0."""
        for style in self._lineage(key):
            if style.level is not None:
                return style.level
            if number := re.fullmatch(r"heading ([1-9])", style.name):
                return int(number[1]) - 1
        return _BODY_TEXT_LEVEL


class _Numbering:
    """Counts as Word does. Its automatic numbers are not in the text, which may well refer to them."""

    def __init__(self, root: Element) -> None:
        self._lists = {_attribute(each, "numId"): each for each in root.iterfind("{*}num")}
        self._schemes = {_attribute(each, "abstractNumId"): each for each in root.iterfind("{*}abstractNum")}
        self._linked = {_value(scheme, "styleLink") or "": scheme for scheme in self._schemes.values()}
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)  # Lists of one scheme count on together.
        self._begun: set[tuple[str, int]] = set()

    def next(self, key: str, level: int) -> str:
        """What stands before the next paragraph of a list. A bullet gives nothing."""
        if (own := self._lists.get(key)) is None or (scheme := self._schemes.get(_value(own, "abstractNumId"))) is None:
            return ""
        if link := _value(scheme, "numStyleLink"):
            scheme = self._linked.get(link, scheme)
        overrides = _by_level(own.iterfind("{*}lvlOverride"))
        levels = _by_level([*scheme.iterfind("{*}lvl"), *own.iterfind("{*}lvlOverride/{*}lvl")])
        if level not in levels:
            return ""
        starts = {depth: whole_number(_value(each, "start"), 1) for depth, each in levels.items()}
        counts = {depth: count for depth, count in self._counts[scheme].items() if depth <= level}
        counts = {depth: start for depth, start in starts.items() if depth < level} | counts
        counts[level] = counts[level] + 1 if level in counts else starts[level]
        if level in overrides and (key, level) not in self._begun:
            counts[level] = whole_number(_value(overrides[level], "startOverride"), counts[level])
        self._begun.add((key, level))
        self._counts[scheme] = counts

        def written(place: re.Match[str]) -> str:
            """A Roman numeral would be spelt out, so all but letters are written in digits."""
            depth = int(place[1]) - 1
            format = _value(levels[depth], "numFmt") if depth in counts and depth in levels else "none"
            if format in ("lowerLetter", "upperLetter"):
                return chr(ord("a" if format == "lowerLetter" else "A") + (counts[depth] - 1) % 26)
            return "" if format == "none" else str(counts[depth])

        is_bullet = _value(levels[level], "numFmt") == "bullet"
        return "" if is_bullet else re.sub(r"%([1-9])", written, _value(levels[level], "lvlText") or "").strip()


def _by_level(elements: Iterable[Element]) -> dict[int, Element]:
    return {whole_number(_attribute(element, "ilvl"), 0): element for element in elements}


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
