"""A web page, or one file of an EPUB, as blocks."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from nano_tts.documents.blocks import SCENE_BREAK, Block, Draft, heading, is_note_mark, paragraph, superscript
from nano_tts.documents.trees import Element, find_all, first_text, name_of, parse_html, text_of
from nano_tts.errors import InvalidRequest
from nano_tts.text import decode_text
from nano_tts.text.characters import has_speech


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = _words("""
    address article aside blockquote body caption center dd details div dl dt fieldset figcaption figure footer form
    h1 h2 h3 h4 h5 h6 header hgroup legend li main ol p pre section summary table tr ul
""")
_SILENT_TAGS = _words("""
    annotation annotation-xml audio button canvas dialog iframe nav noframes noscript object rp rt script select style
    svg template textarea title video
""")
# Of epub:type, and of ARIA's role without its "doc-".
_SILENT_ROLES = _words("""
    backlink footnote landmarks navigation noteref page-list pagebreak pagefooter pageheader referrer search toc
""")
_SILENT_CLASS = re.compile(
    r"(?:^|\s)(?:page-?(?:num(?:ber)?|no)|l(?:ine)?-?num(?:ber)?|running-?head(?:er)?|fnanchor|(?:foot)?note-?(?:ref|back)"
    r"|headerlink|mw-editsection|sr-only|visually-?hidden|toc)(?:\s|$)",
    re.IGNORECASE,
)
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_NOTE_HINT = re.compile(r"fn|ftn|note|cite", re.IGNORECASE)
_CHARSET = re.compile(rb"<(?:\?xml[^<>]*encoding|meta[^<>]*charset)\s*=\s*[\"']?([\w-]+)", re.IGNORECASE)
# Browsers take these names for the larger encodings that pages which use them are really in.
_SUPERSETS = {"iso-8859-1": "cp1252", "us-ascii": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}


def decode_html(data: bytes, encoding: str | None = None) -> str:
    """A declared encoding is believed only of bytes that are not UTF-8, since converters leave stale ones."""
    if not encoding and (declared := _CHARSET.search(data[:4096])):
        name = declared[1].decode().lower()
        for candidate in ("utf-8", _SUPERSETS.get(name, name)):
            with suppress(InvalidRequest):
                return decode_text(data, candidate)
    return decode_text(data, encoding)


def read_html(text: str) -> Draft:
    root = parse_html(text)
    authors = (meta.get("content") for meta in find_all(root, "meta") if meta.get("name", "").lower() == "author")
    draft = Draft([], first_text(root, "title"), next(authors, None), root.get("lang") or root.get("xml:lang"))
    # A site's own furniture stands outside what the page is about.
    for element in root.xpath(
        "(//aside | //footer | //header[not(.//h1 | .//h2)])"
        "[not(ancestor::article | ancestor::section | ancestor::main | ancestor::blockquote)]"
    ):
        element.set("hidden", "")
    main = root.xpath("//main[not(@hidden)] | //*[@role='main']")
    draft.blocks = html_blocks(main[0] if len(main) == 1 and text_of(main[0]) else root, {})
    return draft


def html_blocks(root: Element, entries: Mapping[str, Sequence[Block]]) -> list[Block]:
    """The blocks of a tree, with `entries` placed where the elements with those ids are."""
    walk = _Walk(entries)
    walk.visit(root)
    walk.end_block()
    return walk.blocks


def roles_of(element: Element) -> set[str]:
    return {role.removeprefix("doc-") for role in f"{element.get('epub:type', '')} {element.get('role', '')}".split()}


class _Walk:
    def __init__(self, entries: Mapping[str, Sequence[Block]]) -> None:
        self.blocks: list[Block] = []
        self._entries = dict(entries)
        self._parts: list[str] = []  # Of the block being read.
        self._number = ""  # Of a list item whose first paragraph is still to come.
        self._counts: list[int] = []  # The number of the next item, for each list that is open.
        self._level = 0
        self._in_pre = self._in_link = False
        self._has_link = self._has_unlinked_words = False

    def visit(self, element: Element) -> None:
        tag = name_of(element)
        if _is_silent(element, tag):
            for inner in element.iter() if self._entries else ():
                self._place_entries(inner)
            return
        if tag in _BLOCKS and not self._level:
            self.end_block()
        self._place_entries(element)
        if tag == "br" or (tag in _BLOCKS and self._level):
            self._parts.append("\n")
        elif tag == "hr":
            self.end_block()
            self.blocks.append(SCENE_BREAK)
        elif tag == "img" and len(letter := element.get("alt", "").strip()) == 1:
            self._add(letter)  # A drop capital.
        elif tag == "sup":
            self._add(superscript(text_of(element), "".join(self._parts[-2:])) if not _has_note_link(element) else "")
            return
        elif tag in ("td", "th") and self._parts and has_speech("".join(self._parts[-3:])):
            self._parts[-1] = self._parts[-1].rstrip() + ", " * bool(text_of(element))
        self._visit_inside(element, tag)

    def end_block(self) -> None:
        text = "".join(self._parts)
        # A line of nothing but links within the document is its contents, or a way back to them.
        if self._level or self._has_unlinked_words or not self._has_link:
            lines = "\n".join(" ".join(line.split()) for line in text.split("\n")).strip()
            for words in filter(None, [lines] if self._level else re.split(r"\n{2,}", lines)):
                self.blocks.append(heading(words, self._level) if self._level else paragraph(self._number + words))
                self._number = ""
        self._parts, self._has_link, self._has_unlinked_words = [], False, False

    def _visit_inside(self, element: Element, tag: str) -> None:
        outer = self._level, self._in_pre, self._in_link
        self._level = self._level or _HEADINGS.get(tag, 0)
        self._in_pre |= tag == "pre"
        self._in_link |= tag == "a" and element.get("href", "").startswith("#")
        if tag == "ol":
            start = element.get("start", "")
            self._counts.append(int(start) if start.isdecimal() and len(start) < 10 else 1)
        elif tag == "li" and self._counts and name_of(element.getparent()) == "ol":
            self._number = f"{self._counts[-1]}. "
            self._counts[-1] += 1
        self._add(element.text)
        for child in element:
            self.visit(child)
            self._add(child.tail)
        if tag in _BLOCKS and not outer[0]:
            self.end_block()
        if tag == "ol":
            self._counts.pop()
        elif tag == "li":
            self._number = ""
        self._level, self._in_pre, self._in_link = outer

    def _add(self, text: str | None) -> None:
        if text:
            self._parts.append(text if self._in_pre else text.replace("\n", " "))
            self._has_link |= self._in_link
            self._has_unlinked_words |= not self._in_link and any(map(str.isalpha, text))

    def _place_entries(self, element: Element) -> None:
        for name in (element.get("id"), element.get("name")):
            self.blocks += self._entries.pop(name, ())


def _is_silent(element: Element, tag: str) -> bool:
    if tag in _SILENT_TAGS:
        return True
    if not element.attrib:
        return False
    if element.get("hidden") is not None or _HIDDEN_STYLE.search(element.get("style", "")):
        return True
    if roles := roles_of(element) & _SILENT_ROLES:
        # Some books wrap a page's first words in its marker.
        return roles != {"pagebreak"} or len(text_of(element)) < 12
    is_marked = tag not in ("html", "body") and _SILENT_CLASS.search(element.get("class", ""))
    return bool(is_marked) or (tag == "a" and _is_note_link(element))


def _is_note_link(link: Element) -> bool:
    target, text = link.get("href", ""), text_of(link)
    if "#" not in target or not (is_note_mark(text) or text.startswith("↩")):
        return False
    return not text.isalnum() or link.find("sup") is not None or bool(_NOTE_HINT.search(target + link.get("class", "")))


def _has_note_link(element: Element) -> bool:
    return any("#" in link.get("href", "") for link in element.iter("a"))
