"""XML and HTML as trees, by libxml2, which is never let load a DTD, expand an entity or reach the network."""

import re
from collections.abc import Iterator
from html.entities import html5
from typing import Any, TypeAlias

from lxml import etree

from nano_tts.documents import limits
from nano_tts.documents.blocks import last_start, one_line
from nano_tts.documents.detection import damaged
from nano_tts.errors import InvalidRequest
from nano_tts.text.rules import word_set

Element: TypeAlias = Any  # lxml has no annotations.

BLOCKS = word_set("""
    address article aside blockquote body caption center dd details div dl dt fieldset figcaption figure footer form
    h1 h2 h3 h4 h5 h6 header hgroup legend li main ol p pre section summary table tr ul
""")
_DOCTYPE_WITH_SUBSET = re.compile(r"<!DOCTYPE[^<>\[]*\[(.*?)\]\s*>", re.DOTALL | re.IGNORECASE)
_SELF_CLOSED = re.compile(r"<(?!(?:br|hr|img|meta|link|input|wbr)\b)([A-Za-z][\w:.-]*)((?:\s[^<>]*)?)/>")
# What the parser takes everything after, unread, until its end.
_RAW = {"<!--": "-->"} | {rf"<{name}(?:\s[^<>]*)?>": f"</{name}" for name in ("script", "style", "title", "textarea")}
_TOO_DEEP = etree.XPath(f"boolean({'/*' * (limits.MAX_DEPTH + 1)})")


def parse_xml(data: bytes, what: str, *, lenient: bool = False) -> Element:
    """`lenient` reads past faults, such as a bare "&" in a title. It may lose words, so it is not for prose."""
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, recover=lenient, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise (limits.too_deep() if "depth" in str(error) else damaged(what)) from None
    if root is None:
        raise damaged(what)
    if subset := root.getroottree().docinfo.internalDTD:
        _check_entities([entity.name for entity in subset.iterentities()])
    return _checked(root)


def parse_html(text: str) -> Element:
    """HTML or XHTML, as leniently as a browser reads it: many books' XHTML is not well-formed."""
    if (start := re.search("<!DOCTYPE", text[:4096], re.IGNORECASE)) and (
        doctype := _DOCTYPE_WITH_SUBSET.match(text, start.start())
    ):
        _check_entities(re.findall(r"<!ENTITY\s+(\S+)", doctype[1]))
        text = text[doctype.end() :]
    # To HTML, XHTML's <title/> and <script/> never end, and what follows </html> is another document.
    text = re.sub(r"(?i)</(?:body|html)\s*>", "", _SELF_CLOSED.sub(r"<\1\2></\1>", text))
    text = _without_unclosed(text.replace("<![CDATA[", "").replace("]]>", ""))
    # Without huge_tree, parsing would stop in silence at a large picture that is written into the page.
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(text.encode(errors="replace") or b"<html>", parser)
    return etree.Element("html") if root is None else _checked(root)


def name_of(element: Element) -> str:
    """Its tag without a namespace."""
    return element.tag.rpartition("}")[2].rpartition(":")[2] if isinstance(element.tag, str) else ""


def roles_of(element: Element) -> set[str]:
    return {role.removeprefix("doc-") for role in f"{element.get('epub:type', '')} {element.get('role', '')}".split()}


def find_all(root: Element, name: str) -> Iterator[Element]:
    return (element for element in root.iter() if name_of(element).lower() == name.lower())


def text_of(element: Element) -> str:
    return one_line("".join(element.itertext()))


def first_text(root: Element, name: str) -> str | None:
    return next(filter(None, map(text_of, find_all(root, name))), None)


def _without_unclosed(text: str) -> str:
    """A comment or script that is never closed would hide the rest of the page, so it is not opened."""
    for opener, closer in _RAW.items():
        end = last_start(closer, text) + 1
        text = text[:end] + re.sub(opener, "", text[end:], flags=re.IGNORECASE)
    return text


def _checked(root: Element) -> Element:
    if _TOO_DEEP(root):
        raise limits.too_deep()
    return root


def _check_entities(names: list[str]) -> None:
    if any(f"{name};" not in html5 for name in names):
        raise InvalidRequest(
            "This document declares XML entities of its own, which are never expanded or fetched. "
            "Export it again without them."
        )
