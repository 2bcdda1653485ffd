"""Marks as hidden what a page's style sheets hide."""

import re
from collections.abc import Iterator
from typing import Any

import cssselect2
import tinycss2

from nano_tts.documents.archive import Archive, resolve
from nano_tts.documents.trees import Element, text_of

_HIDING = {"display": ("none",), "visibility": ("hidden", "collapse")}
_EVERYWHERE = re.compile(r"(?:^|,)\s*(?:only )?(?:all|screen)?\s*(?:,|$)", re.IGNORECASE)
_MAX_NESTING = 4
_MAX_FILES = 100  # Past that, imports are not followed.

# A selector, and of each property that may hide: its name, whether it is important, and whether it hides.
_Rule = tuple[Any, list[tuple[str, bool, bool]]]


class StyleSheets:
    """Those of a page itself, and of its book's `archive`. Nothing is fetched."""

    def __init__(self, archive: Archive | None = None) -> None:
        self._archive = archive
        self._files: dict[str, list[_Rule]] = {}

    def hide_in(self, root: Element, part: str = "") -> None:
        rules: list[_Rule] = []
        for sheet in root.iter("style", "link"):
            if not _EVERYWHERE.search(sheet.get("media", "")):
                continue
            if sheet.tag == "style":
                rules += self._rules(sheet.text or "", part)
            elif sheet.get("rel", "").lower() == "stylesheet":
                rules += self._file(part, sheet.get("href", ""))
        if not any(hides for _, settings in rules for *_, hides in settings):
            return
        matcher = cssselect2.Matcher()
        for selector, settings in rules:
            matcher.add_selector(selector, settings)
        hidden = list(_hidden(cssselect2.ElementWrapper.from_html_root(root), matcher))
        # A page that hides most of itself counts on a script to show it.
        is_scripted = self._archive is None and root.find(".//script") is not None
        limit = sum(len(text_of(each)) for each in root.iter("p")) / 2 if is_scripted else float("inf")
        for element in hidden:
            # A single letter is hidden where a picture of it is shown.
            if len(text_of(element)) > 1 and sum(len(text_of(each)) for each in element.iter("p")) <= limit:
                element.set("hidden", "")

    def _file(self, base: str, link: str) -> list[_Rule]:
        name = resolve(base, link)[0]
        if name not in self._files and self._archive and name in self._archive:
            self._files[name] = []  # It may import itself.
            self._files[name] = list(
                dict(self._rules(self._archive.read(name).decode("utf-8-sig", "replace"), name)).items()
            )
        return self._files.get(name, [])

    def _rules(self, source: Any, base: str, depth: int = 0, *, may_hide: bool = True) -> Iterator[_Rule]:
        """A rule for only some readers may show text, but not hide it."""
        for rule in tinycss2.parse_stylesheet(source, skip_comments=True, skip_whitespace=True):
            if rule.type == "qualified-rule":
                settings = [setting for setting in _settings(rule.content) if may_hide or not setting[2]]
                yield from ((selector, settings) for selector in (_selectors(rule.prelude) if settings else ()))
            elif rule.type == "at-rule" and rule.lower_at_keyword == "import" and len(self._files) < _MAX_FILES:
                if link := re.search(r"[^\s\"'()]+\.css", tinycss2.serialize(rule.prelude)):
                    yield from self._file(base, link[0])
            elif rule.type == "at-rule" and rule.lower_at_keyword == "media" and rule.content and depth < _MAX_NESTING:
                media = tinycss2.serialize(rule.prelude).strip()
                if media != "print":
                    is_sure = may_hide and _EVERYWHERE.search(media) is not None
                    yield from self._rules(rule.content, base, depth + 1, may_hide=is_sure)


def _settings(declarations: Any) -> Iterator[tuple[str, bool, bool]]:
    for each in tinycss2.parse_blocks_contents(declarations):
        if each.type == "declaration" and each.lower_name in _HIDING:
            value = tinycss2.serialize(each.value).strip().lower()
            yield each.lower_name, each.important, value in _HIDING[each.lower_name]


def _selectors(prelude: Any) -> list[Any]:
    if "~" in prelude:  # It looks at every earlier sibling, which takes quadratic time over a book.
        return []
    try:
        return [each for each in cssselect2.compile_selector_list(prelude) if not each.pseudo_element]
    except cssselect2.SelectorError:
        return []


def _hidden(parent: Any, matcher: Any) -> Iterator[Element]:
    for wrapper in parent.iter_children():
        element = wrapper.etree_element
        settings = [setting for *_, found in matcher.match(wrapper) for setting in found]
        settings += _settings(element.get("style", "")) if settings else ()
        winners = {name: hides for name, _, hides in sorted(settings, key=lambda setting: setting[1])}
        if any(winners.values()) and element.tag != "body":
            yield element
        else:
            yield from _hidden(wrapper, matcher)
