"""EPUB 2 and 3: the spine gives the order, and the navigation document or the NCX gives the chapters."""

import re
from collections import defaultdict
from collections.abc import Iterator

from nano_tts.documents import limits
from nano_tts.documents.archive import Archive, resolve
from nano_tts.documents.blocks import Block, Draft, entry
from nano_tts.documents.detection import damaged, picture_extension, protected
from nano_tts.documents.html import decode_html, drawn_blocks, html_blocks
from nano_tts.documents.notes import Notes
from nano_tts.documents.styles import StyleSheets
from nano_tts.documents.trees import Element, find_all, first_text, name_of, parse_html, parse_xml, roles_of, text_of
from nano_tts.errors import InvalidRequest
from nano_tts.text.decoding import OnGuess

_MAX_FALLBACKS = 10  # They may form a ring.
_SVG = "image/svg+xml"
_Entries = dict[str, dict[str, list[Block]]]  # By part, and by the id that they point to there, or "" for its top.


def read_epub(archive: Archive, encoding: str | None, on_guess: OnGuess) -> Draft:
    book = _Book(archive, encoding, on_guess)
    spine = book.spine()
    _check_unlocked(archive, spine)
    present = [part for part in spine if part in archive]
    if not present:
        raise damaged("EPUB")
    archive.check_sizes(present)
    draft = book.metadata()
    if missing := len(spine) - len(present):
        draft.notices.append(f"{missing} of this EPUB's {len(spine)} parts are not in the file, and are left out.")
    entries, styles, notes = book.entries(), StyleSheets(archive), Notes()
    for part in present:
        styles.hide_in(root := book.page(part), part)
        notes.hide_in(root, part)
        draft.blocks += _part_blocks(root, entries.get(part, {}))
    return draft


def _part_blocks(root: Element, entries: dict[str, list[Block]]) -> list[Block]:
    names = {element.get(key) for element in root.iter() for key in ("id", "name")}
    # A link to a place that is not there lands at the top, as it does in a reader.
    at_top = [block for name, blocks in entries.items() if not name or name not in names for block in blocks]
    for link in root.iter("a"):
        # Within a book, a link to another of its files is no less internal than one to a place in this file.
        if (target := link.get("href")) and ":" not in target:
            link.set("href", f"#{target}")
    blocks = at_top + html_blocks(root, {name: blocks for name, blocks in entries.items() if name})
    return blocks if any(block.plain_text for block in blocks) else blocks + drawn_blocks(root)


def _check_unlocked(archive: Archive, spine: list[str]) -> None:
    """Books without DRM list parts as encrypted too, but only their fonts."""
    if "META-INF/encryption.xml" in archive:
        listing = parse_xml(archive.read("META-INF/encryption.xml"), "EPUB", lenient=True)
        locked = {resolve("", part.get("URI", ""))[0] for part in find_all(listing, "CipherReference")}
        if not locked.isdisjoint(spine):
            raise protected()


class _Book:
    def __init__(self, archive: Archive, encoding: str | None, on_guess: OnGuess) -> None:
        self._archive, self._encoding, self._on_guess = archive, encoding, on_guess
        container = self._xml("META-INF/container.xml")
        self._path = resolve("", next((file.get("full-path", "") for file in find_all(container, "rootfile")), ""))[0]
        self._package = self._xml(self._path)
        self._items = {item.get("id"): item for item in find_all(self._package, "item")}

    def spine(self) -> list[str]:
        """The parts with text, in reading order, each once."""
        references = list(find_all(self._package, "itemref"))
        linear = [reference for reference in references if reference.get("linear") != "no"] or references
        items = [self._items[key] for reference in linear if (key := reference.get("idref")) in self._items]
        pages = [page for page in map(self._readable, items) if page is not None]
        if items and not pages:
            raise InvalidRequest("This EPUB holds only pictures. If they show text, run them through OCR first.")
        return list(dict.fromkeys(map(self._part, pages)))

    def metadata(self) -> Draft:
        roles = {
            meta.get("refines", "").removeprefix("#"): text_of(meta)
            for meta in find_all(self._package, "meta")
            if meta.get("property") == "role"
        }
        creators = list(find_all(self._package, "creator"))
        authors = [
            creator
            for creator in creators
            if (creator.get("{http://www.idpf.org/2007/opf}role") or roles.get(creator.get("id"), "aut")) == "aut"
        ]
        author = ", ".join(map(text_of, authors or creators))
        return Draft([], first_text(self._package, "title"), author, self._cover())

    def entries(self) -> _Entries:
        entries: _Entries = defaultdict(lambda: defaultdict(list))
        pages = {self._part(item): self._readable(item) for item in self._items.values() if item.get("fallback")}
        for base, link, block in list(self._navigation()) or self._ncx():
            part, name = resolve(base, link)
            entries[part if (page := pages.get(part)) is None else self._part(page)][name].append(block)
        return entries

    def page(self, part: str) -> Element:
        data = self._archive.read(part)
        # Drawing programs declare entities for their namespaces, and no word is in one.
        data = re.sub(rb"(?s)<!DOCTYPE svg[^<>\[]*\[.*?\]\s*>", b"", data[:8192], count=1) + data[8192:]
        try:
            return parse_html(decode_html(data, self._encoding, self._on_guess))
        except InvalidRequest as error:
            if error.param != "encoding" or self._encoding:
                raise
            has_rights = any(f"META-INF/{name}" in self._archive for name in ("rights.xml", "sinf.xml", "license.lcpl"))
            raise (protected() if has_rights else damaged("EPUB")) from None

    def _readable(self, item: Element) -> Element | None:
        """Of an item and its fallbacks, the one that is likeliest to give its text."""
        chain = [item]
        while (fallback := self._items.get(chain[-1].get("fallback", ""))) is not None and len(chain) < _MAX_FALLBACKS:
            chain.append(fallback)
        kinds = {each: each.get("media-type", "") for each in chain}
        pages = [
            each for each, kind in kinds.items() if kind == _SVG or not kind.startswith(("image", "audio", "video"))
        ]
        return min(
            pages, key=lambda page: (self._part(page) not in self._archive, "html" not in kinds[page]), default=None
        )

    def _navigation(self) -> Iterator[tuple[str, str, Block]]:
        for part in self._parts_with("properties", "nav")[:1]:
            lists = list(find_all(self.page(part), "nav"))
            for contents in ([nav for nav in lists if "toc" in roles_of(nav)] or lists)[:1]:
                for link in contents.iter("a"):
                    if link.get("href"):
                        level = max(1, len(list(link.iterancestors("li"))))
                        yield part, link.get("href"), entry(text_of(link), level)

    def _ncx(self) -> Iterator[tuple[str, str, Block]]:
        for part in self._parts_with("media-type", "application/x-dtbncx+xml")[:1]:
            for point in find_all(self._xml(part), "navPoint"):
                inner = {name_of(child): child for child in reversed(point)}
                if "content" in inner:
                    level = 1 + sum(name_of(outer) == "navPoint" for outer in point.iterancestors())
                    title = text_of(inner["navLabel"]) if "navLabel" in inner else ""
                    yield part, inner["content"].get("src", ""), entry(title, level)

    def _cover(self) -> bytes | None:
        keys = (meta.get("content") for meta in find_all(self._package, "meta") if meta.get("name") == "cover")
        named = [self._part(self._items[key]) for key in keys if key in self._items]
        for part in (self._parts_with("properties", "cover-image") + named)[:2]:
            if part in self._archive and self._archive.size_bytes(part) <= limits.MAX_COVER_BYTES:
                picture = self._archive.read(part)
                if picture_extension(picture):
                    return picture
        return None

    def _parts_with(self, attribute: str, value: str) -> list[str]:
        parts = (self._part(item) for item in self._items.values() if value in item.get(attribute, "").split())
        return [part for part in parts if part in self._archive]

    def _part(self, item: Element) -> str:
        return resolve(self._path, item.get("href", ""))[0]

    def _xml(self, part: str) -> Element:
        return parse_xml(self._archive.read(part), "EPUB", lenient=True)
