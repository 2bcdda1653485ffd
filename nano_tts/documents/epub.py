"""EPUB 2 and 3: the spine gives the order, and the navigation document or the NCX gives the chapters."""

from collections import defaultdict
from collections.abc import Iterator

from nano_tts.documents import limits
from nano_tts.documents.archive import Archive, resolve
from nano_tts.documents.blocks import Block, Draft, entry
from nano_tts.documents.detection import damaged, protected
from nano_tts.documents.html import decode_html, html_blocks, roles_of
from nano_tts.documents.trees import Element, find_all, first_text, name_of, parse_html, parse_xml, text_of
from nano_tts.errors import InvalidRequest

_PICTURES = (b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n")
_Entries = dict[str, dict[str, list[Block]]]  # By part, and by the id that they point to there, or "" for its top.


def read_epub(archive: Archive) -> Draft:
    book = _Book(archive)
    spine = book.spine()
    _check_unlocked(archive, spine)
    present = [part for part in spine if part in archive]
    if not present:
        raise damaged("EPUB")
    archive.check_sizes(present)
    draft = book.metadata()
    if missing := len(spine) - len(present):
        draft.notices.append(f"{missing} of this EPUB's {len(spine)} parts are not in the file, and are left out.")
    entries = book.entries()
    for part in present:
        draft.blocks += _part_blocks(book.page(part), entries.get(part, {}))
    return draft


def _part_blocks(root: Element, entries: dict[str, list[Block]]) -> list[Block]:
    names = {element.get(key) for element in root.iter() for key in ("id", "name")}
    # A link to a place that is not there lands at the top, as it does in a reader.
    at_top = [block for name, blocks in entries.items() if not name or name not in names for block in blocks]
    for link in root.iter("a"):
        # Within a book, a link to another of its files is no less internal than one to a place in this file.
        if (target := link.get("href")) and ":" not in target:
            link.set("href", f"#{target}")
    return at_top + html_blocks(root, {name: blocks for name, blocks in entries.items() if name})


def _check_unlocked(archive: Archive, spine: list[str]) -> None:
    """Books without DRM list parts as encrypted too, but only their fonts."""
    if "META-INF/encryption.xml" in archive:
        listing = parse_xml(archive.read("META-INF/encryption.xml"), "EPUB", lenient=True)
        locked = {resolve("", part.get("URI", ""))[0] for part in find_all(listing, "CipherReference")}
        if not locked.isdisjoint(spine):
            raise protected()


class _Book:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        container = self._xml("META-INF/container.xml")
        self._path = resolve("", next((file.get("full-path", "") for file in find_all(container, "rootfile")), ""))[0]
        self._package = self._xml(self._path)
        self._items = {item.get("id"): item for item in find_all(self._package, "item")}

    def spine(self) -> list[str]:
        """The parts with text, in reading order, each once."""
        references = list(find_all(self._package, "itemref"))
        linear = [reference for reference in references if reference.get("linear") != "no"] or references
        items = [self._items[key] for reference in linear if (key := reference.get("idref")) in self._items]
        pages = [item for item in items if not item.get("media-type", "").startswith("image/")]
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
        title, language = first_text(self._package, "title"), first_text(self._package, "language")
        return Draft([], title, ", ".join(map(text_of, authors or creators)), language, self._cover())

    def entries(self) -> _Entries:
        entries: _Entries = defaultdict(lambda: defaultdict(list))
        for base, link, block in list(self._navigation()) or self._ncx():
            part, name = resolve(base, link)
            entries[part][name].append(block)
        return entries

    def page(self, part: str) -> Element:
        data = self._archive.read(part)
        try:
            return parse_html(decode_html(data))
        except InvalidRequest as error:
            if error.param != "encoding":
                raise
            has_rights = any(f"META-INF/{name}" in self._archive for name in ("rights.xml", "sinf.xml", "license.lcpl"))
            raise (protected() if has_rights else damaged("EPUB")) from None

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
                if picture.startswith(_PICTURES):
                    return picture
        return None

    def _parts_with(self, attribute: str, value: str) -> list[str]:
        parts = (self._part(item) for item in self._items.values() if value in item.get(attribute, "").split())
        return [part for part in parts if part in self._archive]

    def _part(self, item: Element) -> str:
        return resolve(self._path, item.get("href", ""))[0]

    def _xml(self, part: str) -> Element:
        return parse_xml(self._archive.read(part), "EPUB", lenient=True)
