"""Tells what a web page is about from the site around it: menus, teasers, comments and the like.

In doubt, text stays. A menu that is spoken is a nuisance, but a paragraph that is not is a loss.
"""

import re
from collections import Counter

from nano_tts.documents.trees import Element, roles_of, text_of
from nano_tts.text.rules import word_set

# Words of a class or an id. These mark a site's own parts, unless the part has more prose than a teaser does,
_FURNITURE = word_set("""
    ad ads advert advertisement breadcrumb breadcrumbs cookie cookies menu nav navbar navigation newsletter pagination
    promo recommended related share sharing signup social sponsored subscribe teaser teasers toolbar trending
""")
# these do so outside its article, which may have a header or a sidebar of its own,
_SURROUNDINGS = word_set("""
    aside banner comment complementary consent contentinfo footer header masthead modal popular popup rail related
    sidebar teaser teasers topbar widget
""")
# and these may be longer than the article itself.
_COMMENTS = word_set("comments commentlist disqus")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_CONTAINERS = ("div", "section", "aside", "header", "footer", "form", "ul", "ol", "dl", "table")
_NO_TEXT = ("script", "style", "noscript", "template", "svg", "nav", "select")
_MIN_PROSE_CHARACTERS = 60
_TEASER_CHARACTERS = 300


def content_of(root: Element) -> Element:
    """The part to read, with the furniture inside it marked as hidden."""
    main = root.xpath("//main[not(@hidden)] | //*[@role='main']")
    content = main[0] if len(main) == 1 and text_of(main[0]) else root
    sizes = _Sizes(content)
    # A book that was saved as a page has no site, and its "menu" is a dinner's.
    is_site = len(root.xpath("//a[@href and not(starts-with(@href, '#'))] | //script | //nav")) > 1
    title = next(content.iter("h1"), None)
    kept = {content} | (set() if title is None else {title, *title.iterancestors()})
    articles = (each for each in content.iter("article") if sizes.prose[each] > sizes.prose[content] / 5)
    inside = {inner for outer in (*articles, *content.iter("main", "blockquote")) for inner in outer.iterdescendants()}
    for element in content.iter(*_CONTAINERS):
        words = _words(element) if is_site else set()
        if element.tag != "header" or element.find(".//h2") is None:
            words.add(element.tag)
        prose, rest = sizes.prose[element], sizes.prose[content] - sizes.prose[element]
        is_outside = element not in inside and next(element.iterancestors("section"), None) is None
        is_minor = prose <= rest and (
            (words & _FURNITURE and prose < _TEASER_CHARACTERS)
            or (words & _SURROUNDINGS and is_outside)
            or (is_site and element not in inside and sizes.is_links(element))
        )
        if element not in kept and (is_minor or (words & _COMMENTS and rest > min(prose, _TEASER_CHARACTERS))):
            element.set("hidden", "")
    return content


def _words(element: Element) -> set[str]:
    """A section's id is made of its heading's words, and says nothing of what it is."""
    classes = element.get("class", "")
    name = "" if element.tag == "section" or "section" in classes.split() else element.get("id", "")
    return {word.lower() for word in _WORD.findall(f"{classes} {name}")} | roles_of(element)


class _Sizes:
    """How many characters each element has: in all, in links to other pages, and in long runs outside links."""

    def __init__(self, root: Element) -> None:
        self.prose: Counter[Element] = Counter()
        self._all: Counter[Element] = Counter()
        self._linked: Counter[Element] = Counter()
        self._links: Counter[Element] = Counter()
        for element in reversed(list(root.iter())):
            if element.tag in _NO_TEXT or element.get("hidden") is not None:
                continue
            own = sum(len((text or "").strip()) for text in (element.text, *(child.tail for child in element)))
            self._all[element] += own
            self.prose[element] += own if own >= _MIN_PROSE_CHARACTERS else 0
            if element.tag == "a" and not element.get("href", "#").startswith("#"):
                self._linked[element], self._links[element], self.prose[element] = self._all[element], 1, 0
            for counts in (self.prose, self._all, self._linked, self._links):
                counts[element.getparent()] += counts[element]

    def is_links(self, element: Element) -> bool:
        return self._links[element] > 2 and not self.prose[element] and self._linked[element] > 0.8 * self._all[element]
