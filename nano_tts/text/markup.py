"""Takes the words out of Markdown and hard-wrapped lines.

Text arrives a sentence at a time, so no rule may count on seeing both marks of a pair.
"""

import html
import re
import unicodedata

from nano_tts.text.addresses import ADDRESS
from nano_tts.text.characters import CJK, CJK_MARKS, CLOSERS, has_cjk
from nano_tts.text.rules import Rules

FENCE = re.compile(r" *(?:`{3,}|~{3,})[^`\n]*$", re.MULTILINE)
HEADING = re.compile(rf" *#{{1,6}}(?: |(?=[{CJK}]))")
BULLET = re.compile(r" *(?:[-*+–] |[•・·])")
NUMBERED = re.compile(rf" *\**(\d{{1,3}})(?:[.)]\** |[.)、）](?=[{CJK}]))")

_QUOTE_MARKS = re.compile(r"^ *(?:> *)+(?![ \d=])|^(?:> )+", re.MULTILINE)
_LINK_DEFINITION = re.compile(r" *\[[^\]^]+\]: +\S*[/.#]\S+(?: +\".*\")? *$")
_CHECKBOX = re.compile(r" *\[[ xX]\] ")
_LINK_TARGET = r"\((?:[^()\s]|\([^()\s]*\))*(?: +\"[^\"]*\")?\)"
# Line-end hyphens next to these are the writer's own, not the typesetter's.
_COMPOUND_STARTS = """
    well self non half high low long short full part open real world cross first second third so
    twenty thirty forty fifty sixty seventy eighty ninety
"""
_COMPOUND_ENDS = "based known made free friendly readable related specific looking term old year level scale"
_KEEP_HYPHEN_AFTER = frozenset(_COMPOUND_STARTS.split())
_KEEP_HYPHEN_BEFORE = frozenset(_COMPOUND_ENDS.split())
_WRAPPED_WORD = re.compile(r"(?<![\w-])([\w-]+)- *\n *(?=(\w+-?))")

_INLINE = Rules(
    (rf"(?<=[{CJK}{CJK_MARKS}]) *\n *|\n *(?=[{CJK}{CJK_MARKS}])", ""),
    (r"\s+", " "),
    (r"(?<![\w$\\])(\$\$?)(?=[A-Za-z\\])(?![A-Z]{2})([^$]{1,200})(?<! )\1(?!\w)", r"\2"),  # A formula, not a price.
    (r"\\([\\`*_{}\[\]()#+.!|<>~$-])", r"\1"),
    (r"<!--.{0,500}?-->|</?speak\b[^<>]*>|</break>|<br ?/?>", " "),
    (r"\[\^\w+\]:?|(?<=[.,;!?。，])(?:\[\d{1,3}\])+", ""),  # Footnote marks.
    (rf"!?\[([^\[\]]*)\]{_LINK_TARGET}", r"\1"),
    (rf"!?\[([^\[\]]*)\]{_LINK_TARGET}", r"\1"),  # Again, for an image inside a link.
    (r"(?<!\w)\[([^\[\]]+)\]\[[^\[\]]*\]", r"\1"),
    (r"<((?:https?://|[\w.+-]+@)[^<>\s]+)>", r"\1"),
    (r"(?<=\d)( ?)\*\1(?=\d)", r"\1×\1"),
    (r"\*+|`+|~~+", ""),
)
# These would damage a web address, so they go around it. Losing _ and | also disarms the tokenizer's control tokens.
_OUTSIDE_ADDRESSES = Rules(
    (r"(?<=[^\W_])_+(?=[^\W_])|={3,}|-{4,}|#{2,}", " "),
    (r"_+", ""),
    (r"(?<!\S)# (?!\d)|(?<=[,:;]) -(?= \D)", ""),  # Headings and items whose line breaks were lost.
    (r"(?<=[,.!?:;。！？]) ?[|•][ |•]*", " "),
    (r" ?[|•][ |•]*", ", "),
    (r"(?<=\w)---?(?=[^\W\d])|(?<= )---?(?= )", "—"),
)
_TIDY = Rules(
    (r"\( *\)|\[ *\]", ""),
    (r" +", " "),
    (r"\.{4,}", "..."),
    (r"([^\w\s.])\1{3,}", r"\1"),
    (rf" (?=[,.!?](?: |$)|[{CJK_MARKS}])|(?<=[{CJK_MARKS}]) ", ""),
    (r"(?<=\d)：(?=\d)", ":"),
    (r"^(?:[ ,;:!?)\]»。，、！？：；）」』》】]|\.(?!\w))+", ""),  # Left over from the sentence before.
)


def strip_markup(text: str) -> str:
    """The words of folded text, on one line. A heading, item or table row gets a full stop."""
    lines = _QUOTE_MARKS.sub("", text).split("\n")
    lines = [line for line in lines if line.strip() and not FENCE.match(line) and not _LINK_DEFINITION.match(line)]
    if not lines:
        return ""
    first = _strip_block_mark(lines[0])
    is_block = first != lines[0]
    text = _WRAPPED_WORD.sub(_rejoin, "\n".join([first, *lines[1:]]))
    text = re.sub(r"&(?:amp|lt|gt|quot|apos|nbsp|[mn]dash|hellip|#39);", lambda entity: html.unescape(entity[0]), text)
    parts = ADDRESS.split(_INLINE.apply(text))
    parts[::2] = (_OUTSIDE_ADDRESSES.apply(part) for part in parts[::2])
    text = "".join(parts)
    if not has_cjk(text):
        text = re.sub("[，！？：；（）]", lambda mark: unicodedata.normalize("NFKC", mark[0]), text)
    text = _TIDY.apply(text).strip()
    return with_full_stop(text) if is_block else text


def with_full_stop(text: str) -> str:
    """Ends a title or an item like a sentence, so that the voice does not run on into the next."""
    last = text.rstrip(CLOSERS)[-1:] or "."
    if unicodedata.category(last) == "Po" and last not in "%#/":
        return text
    return text + ("。" if has_cjk(text[-8:]) else ".")


def _strip_block_mark(line: str) -> str:
    if mark := HEADING.match(line):
        line = re.sub(r" #+ *$", "", line[mark.end() :])
    if mark := BULLET.match(line):
        line = line[mark.end() :]
    if mark := _CHECKBOX.match(line):
        line = line[mark.end() :]
    if (mark := NUMBERED.match(line)) and line[mark.end() :].strip():
        # Other sentences may refer to an item by its number, so the number is said.
        line = mark[1] + ("，" if has_cjk(line) else ", ") + line[mark.end() :]
    return line.strip(" |") if "|" in line else line


def _rejoin(wrap: re.Match[str]) -> str:
    start, rest = wrap[1], wrap[2]
    is_one_word = start.isalpha() and rest.isalpha() and (rest.islower() or (start + rest).isupper())
    is_compound = start.lower() in _KEEP_HYPHEN_AFTER or rest in _KEEP_HYPHEN_BEFORE
    return start if is_one_word and not is_compound else start + "-"
