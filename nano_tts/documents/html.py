"""A web page, or one file of an EPUB, as blocks."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

from nano_tts.documents.blocks import (
    SCENE_BREAK,
    STANZA_END,
    Block,
    Draft,
    Kind,
    as_code,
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
from nano_tts.documents.joining import INITIAL, ONE_LETTER_WORDS
from nano_tts.documents.notes import Notes, is_note_link
from nano_tts.documents.sites import content_of
from nano_tts.documents.styles import StyleSheets
from nano_tts.documents.trees import BLOCKS, Element, find_all, first_text, name_of, parse_html, roles_of, text_of
from nano_tts.errors import InvalidRequest
from nano_tts.text.characters import has_speech
from nano_tts.text.decoding import OnGuess, decode_text
from nano_tts.text.normalizing.spelling import ROMAN
from nano_tts.text.rules import word_set

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_CELLS = ("td", "th", "dt")
_SILENT_TAGS = word_set("""
    audio button canvas del dialog iframe nav noframes noscript object rp rt script select style
    svg template textarea title video
""")
# Of epub:type, and of ARIA's role without its "doc-".
_SILENT_ROLES = word_set("""
    backlink footnote footnotes landmarks navigation noteref page-list pagebreak pagefooter pageheader referrer search
    toc
""")
_SILENT_CLASS = re.compile(
    r"(?:^|\s)(?:page-?(?:num(?:ber)?|no)|l(?:ine)?-?num(?:ber)?|running-?head(?:er)?|toc|headerlink|mw-editsection"
    r"|fnanchor|(?:foot)?note-?(?:ref|back)|(?:sd|mso)?foot-?notes?(?:-?text)?"
    r"|sr-only|visually-?hidden|screen-reader-text)(?:\s|$)",
    re.IGNORECASE,
)
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_VERSE = re.compile(r"(?<![a-z])(?:poe(?:m|try)|stanza|strophe|verse|song|hymn|lyrics|lg|line-?group)(?![a-z])")
_NO_VERSE = re.compile(r"title|head|author|sign|attrib|source|cite")
_SPEAKER = re.compile(r"(?:^|\s)(?:speaker|character|persona)(?:-?name)?(?:\s|$)", re.IGNORECASE)
_PICTURED_LETTER = re.compile(
    rf"\[?(?i:(?:(?:drop|cap|capital|dropcap|initial|letter|decorative|decorated|ornate|illustrat\w+)[ :-]+)*)"
    rf"({INITIAL.pattern})\]?"
)
_NUMBERS = re.compile(rf"\b{ROMAN}\.")
_CHARSET = re.compile(rb"<(?:\?xml[^<>]*encoding|meta[^<>]*charset)\s*=\s*[\"']?([\w-]+)", re.IGNORECASE)
# Browsers take these names for the larger encodings that pages which use them are really in.
_SUPERSETS = {"iso-8859-1": "cp1252", "us-ascii": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}


def decode_html(data: bytes, encoding: str | None, on_guess: OnGuess) -> str:
    """A declared encoding is believed only of bytes that are not UTF-8, since converters leave stale ones."""
    if not encoding and (declared := _CHARSET.search(data[:4096])):
        name = declared[1].decode().lower()
        for candidate in ("utf-8", _SUPERSETS.get(name, name)):
            with suppress(InvalidRequest):
                return decode_text(data, candidate)
    return decode_text(data, encoding, on_guess)


def read_html(text: str) -> Draft:
    root = parse_html(text)
    authors = (meta.get("content") for meta in find_all(root, "meta") if meta.get("name", "").lower() == "author")
    title, author = first_text(root, "title"), next(authors, None)
    StyleSheets().hide_in(root)
    Notes().hide_in(root)
    return Draft(html_blocks(content_of(root), {}), title, author)


def html_blocks(root: Element, entries: Mapping[str, Sequence[Block]]) -> list[Block]:
    """The blocks of a tree, with `entries` placed where the elements with those ids are."""
    walk = _Walk(entries)
    walk.visit(root)
    walk.end_block()
    blocks = walk.blocks
    for index, (first, second) in enumerate(pairwise(blocks)):
        # A letter that floats beside a paragraph which lacks one. A glossary's letter is its entries' too.
        letter, rest = first.plain_text.strip(), second.plain_text
        is_initial = first.kind is Kind.PARAGRAPH and len(letter) == 1 and letter.isupper()
        if is_initial and rest[:1].islower() and rest[0] != letter.lower() and " " in rest:
            blocks[index] = opening(letter)
    return blocks


def drawn_blocks(root: Element) -> list[Block]:
    """The words of SVG pictures that are a book's pages. Their lines end wherever the picture needs them to."""
    lines = []
    for text in root.xpath("//svg//text[not(ancestor::defs | ancestor::foreignobject)]"):
        for line in text.xpath(".//tspan[@y or @dy]"):
            line.text = f" {line.text or ''}"
        lines.append(text_of(text))
    inset = [block for part in root.xpath("//svg//foreignobject") for block in html_blocks(part, {})]
    return inset or [*(paragraph(line, Kind.VERSE) for line in lines if line), STANZA_END]


class _Walk:
    def __init__(self, entries: Mapping[str, Sequence[Block]]) -> None:
        self.blocks: list[Block] = []
        self._entries = dict(entries)
        self._parts: list[str] = []  # Of the block being read.
        self._number = ""  # Of a list item whose first paragraph is still to come.
        self._counts: list[int] = []  # The number of the next item, for each list that is open.
        self._speech: tuple[Element, Block] | None = None  # The cell after a speaker's, and its label.
        self._level = 0
        self._in_pre = self._in_link = self._in_verse = False
        self._has_link = self._has_words = False
        self._unlinked: list[str] = []

    def visit(self, element: Element) -> None:
        tag = name_of(element)
        if _is_silent(element, tag):
            self._place_inner_entries(element)
            return
        if tag in BLOCKS and not self._level:
            self.end_block()
        self._place_entries(element)
        if tag == "br" or (tag in BLOCKS and self._level):
            self._parts.append("\n")
        elif tag == "hr":
            self.end_block()
            self.blocks.append(SCENE_BREAK)
        elif tag == "img":
            self._add_pictured_letter(element)
        elif tag in ("math", "sup"):
            self._add(f" {equation(element)}" if tag == "math" else self._raised(element))
            return
        elif "dropcap" in element.get("class", "").replace("-", "") and tag == "span" and _is_no_word(text_of(element)):
            element.tail = (element.tail or "").lstrip()  # It floats, so a space after it does not show.
        elif tag == "switch":  # EPUB's choice between one content in several forms.
            forms = sorted(element, key=lambda form: name_of(form) != "default")
            element = next(filter(text_of, forms), element)
        elif not (self._level or self._has_words) and _names_speaker(element, tag):
            self.blocks.append(speaker(text_of(element)))
            self._speech = (element.getnext(), self.blocks[-1]) if tag in _CELLS else None
            element.tail = (element.tail or "").lstrip(".:： ")
            self._place_inner_entries(element)
            return
        elif tag in ("td", "th") and self._parts and has_speech("".join(self._parts[-3:])):
            self._parts[-1] = self._parts[-1].rstrip() + ", " * bool(text_of(element))
        speech, count = self._speech, len(self.blocks)
        self._visit_inside(element, tag)
        if speech and speech[0] is element:
            self.end_block()
            self.blocks[count:] = spoken_by(speech[1], self.blocks[count:])

    def end_block(self) -> None:
        text, unlinked = "".join(self._parts), "".join(self._unlinked)
        # A line of links within the document, with at most their numbers, is its contents or a way back to them.
        is_numbers = self._has_link and not any(map(str.isalpha, _NUMBERS.sub("", unlinked)))
        if self._level or not is_numbers:
            lines = "\n".join(" ".join(line.split()) for line in text.split("\n")).strip()
            kind = Kind.VERSE if self._in_verse else Kind.PARAGRAPH
            for words in filter(None, [lines] if self._level else re.split(r"\n{2,}", lines)):
                if self._level:
                    self.blocks.append(heading(words, self._level))
                else:
                    self.blocks += [paragraph(self._number + words, kind), *[STANZA_END] * ("\n" in words)]
                self._number = ""
        self._parts, self._unlinked, self._has_link, self._has_words = [], [], False, False

    def _visit_inside(self, element: Element, tag: str) -> None:
        outer, count = (self._level, self._in_pre, self._in_link, self._in_verse), len(self.blocks)
        if tag in BLOCKS:
            marks = f"{tag} {element.get('class', '')} {element.get('epub:type', '')}".lower()
            self._in_verse = not _NO_VERSE.search(marks) and (self._in_verse or _VERSE.search(marks) is not None)
        self._level = self._level or _HEADINGS.get(tag, 0)
        self._in_pre |= tag == "pre"
        self._in_link |= tag == "a" and element.get("href", "").startswith("#")
        if tag == "ol":
            self._counts.append(whole_number(element.get("start", ""), 1))
        elif tag == "li" and self._counts and name_of(element.getparent()) == "ol":
            self._counts[-1] = whole_number(element.get("value", ""), self._counts[-1])
            self._number = f"{self._counts[-1]}. "
            self._counts[-1] += 1
        start = len(self._parts)
        self._add(element.text)
        for child in element:
            self.visit(child)
            self._add(child.tail)
        if tag in ("code", "pre", "kbd", "samp", "tt"):
            self._parts[start:] = [as_code("".join(self._parts[start:]))]
        if tag in BLOCKS and not outer[0]:
            self.end_block()
            if self._in_verse and len(self.blocks) > count + 1:
                self.blocks.append(STANZA_END)
        if tag == "ol":
            self._counts.pop()
        elif tag == "li":
            self._number = ""
        self._level, self._in_pre, self._in_link, self._in_verse = outer

    def _add(self, text: str | None) -> None:
        if text:
            self._parts.append(text if self._in_pre else text.replace("\n", " "))
            self._has_link |= self._in_link
            self._has_words = self._has_words or has_speech(text)
            self._unlinked.append(" " if self._in_link else text)

    def _add_pictured_letter(self, picture: Element) -> None:
        """A drop capital, whose picture may stand in a block of its own."""
        if not (letter := _PICTURED_LETTER.fullmatch(picture.get("alt", "").strip())):
            return
        if self._level or self._has_words or letter[2].islower():
            self._add(letter[1])
        else:
            is_apart = re.match(r" \w", picture.tail or "") is not None
            self.blocks.append(opening("".join(self._parts).strip() + letter[1] + " " * is_apart))
            self._parts = []

    def _raised(self, element: Element) -> str:
        if any("#" in link.get("href", "") for link in element.iter("a")):
            return ""
        following = element.getnext()
        after = (element.tail or "") + ("" if following is None else following.text or "")
        return superscript(text_of(element), "".join(self._parts[-2:]), after[:4])

    def _place_inner_entries(self, element: Element) -> None:
        for inner in element.iter() if self._entries else ():
            self._place_entries(inner)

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
    if tag == "table" and re.fullmatch(r"(?i)(?:table of )?contents\.?|toc", element.get("summary", "")):
        return True
    is_marked = tag not in ("html", "body") and _SILENT_CLASS.search(element.get("class", ""))
    return bool(is_marked) or (tag == "a" and is_note_link(element))


def _is_no_word(text: str) -> bool:
    return (initial := INITIAL.fullmatch(text)) is not None and initial[1] not in ONE_LETTER_WORDS


def _names_speaker(element: Element, tag: str) -> bool:
    """Elsewhere than in a cell, a `persona` is one who is only mentioned."""
    is_marked = _SPEAKER.search(element.get("class", "")) is not None
    if tag not in _CELLS:
        return is_marked and is_speech(text_of(element), ".")
    if (words := element.getnext()) is None or (tag != "dt" and len(element.getparent()) != 2):
        return False
    if is_marked or "z3998:persona" in roles_of(element):
        return has_speech(text_of(element))
    return tag != "dt" and element.find(".//a[@href]") is None and is_speech(text_of(element), text_of(words))
