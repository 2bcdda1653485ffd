"""Tells a page's footnotes, and the marks that point to them, by their links."""

import re

from nano_tts.documents.archive import resolve
from nano_tts.documents.blocks import is_note_mark
from nano_tts.documents.trees import BLOCKS, Element, roles_of, text_of

_HINT = re.compile(r"fn|ftn|note|cite", re.IGNORECASE)
_ARROW = re.compile(r"[↩↑^⤴↵←]|\[?(?:back|return)\b", re.IGNORECASE)
_ENDNOTES = frozenset(("endnote", "endnotes", "rearnote", "rearnotes"))


class Notes:
    """Takes a document's parts in order. A note is a block that links back to a mark which links to it."""

    def __init__(self) -> None:
        self._notes: dict[tuple[str, str], str] = {}  # For each place that a mark stands at, the name of its note.

    def hide_in(self, root: Element, part: str = "") -> None:
        marks: dict[tuple[str, str], Element] = {}
        for link in root.iter("a"):
            if "#" not in link.get("href", ""):
                continue
            text = text_of(link)
            is_arrow = _ARROW.match(text) is not None
            block = next((outer for outer in link.iterancestors() if outer.tag in BLOCKS), None)
            if block is None or not (is_arrow or is_note_mark(text.rstrip("."))):
                continue
            opens = text.strip("[]()").startswith(_first_words(block))
            if not (opens or is_arrow):
                for name in _names_around(link, block):
                    marks[part, name], self._notes[part, name] = link, link.get("href").rpartition("#")[2]
                continue
            place = resolve(part, link.get("href"))
            if place in self._notes and (note := _note(block, self._notes[place])) is not None:
                note.set("hidden", "")
                if place in marks:
                    marks[place].set("hidden", "")


def _note(block: Element, name: str) -> Element | None:
    """All of the note that `block` is in. Endnotes that say what they are interrupt nothing, and are a chapter."""
    lineage = [block, *block.iterancestors()]
    if re.fullmatch(r"h\d|body", block.tag) or any(roles_of(outer) & _ENDNOTES for outer in lineage):
        return None
    return next(
        (outer for outer in lineage[:3] if outer.get("id") == name and outer.tag in ("li", "div", "aside")), block
    )


def is_note_link(link: Element) -> bool:
    target, text = link.get("href", ""), text_of(link)
    if "#" not in target or not (is_note_mark(text) or text.startswith("↩")):
        return False
    return not text.isalnum() or link.find("sup") is not None or bool(_HINT.search(target + link.get("class", "")))


def _first_words(block: Element) -> str:
    return next(filter(None, (text.strip().strip("[]()") for text in block.itertext())), "")


def _names_around(link: Element, block: Element) -> list[str]:
    near = [*link.iter(), link.getprevious(), link.getparent()]
    return [
        name
        for each in near
        if each is not None and each is not block
        for name in (each.get("id"), each.get("name"))
        if name
    ]
