"""Takes the words out of Markdown and hard-wrapped lines.

Text arrives a sentence at a time, so no rule may count on seeing both marks of a pair.
"""

import html
import re
import unicodedata
from itertools import groupby

from nano_tts.text.addresses import ADDRESS
from nano_tts.text.characters import CJK, CJK_MARKS, CLOSERS, STAND_INS, SUPERSCRIPTS, fold, has_cjk
from nano_tts.text.languages.abbreviations import BEFORE_NUMBERS
from nano_tts.text.markup.asides import ASIDES
from nano_tts.text.markup.escapes import as_written, with_bracket_pairs
from nano_tts.text.rules import Rules, after, any_of, apply_all, before, word_set

FENCE = re.compile(r" *(?:`{3,}[^`\n]*|~{3,}[^`~\n]*)$", re.MULTILINE)
HEADING = re.compile(rf" *#{{1,6}}(?: |(?=[{CJK}]))")
BULLET = re.compile(r" *(?:[-*+–−] |[•・·])")
NUMBERED = re.compile(rf" *\**(\d{{1,3}})(?:(?:\.\)|[.)])\** |[.)、）](?=[{CJK}]))")
# As Markdown, Wikipedia and chat assistants write them. After a sentence's last mark, any number in brackets is one.
_NAMED_CITATION = (
    r"\[\^[\w-]{1,40}\]|【[^【】†]{0,20}†[^【】]{0,80}】|【\d{1,3}(?::\d+)?】|\[\d+†[^\[\]]{0,80}\]"
    r"|\[(?i:(?:citation|clarification|verification|page|better source) needed|edit|note \d+|who\?|when\?|by whom\?"
    r"|cite_start|(?:cite|source|web|doc|ref):? ?\d[\d, ]{0,20})\](?!\()"
    r"|:contentReference\[oaicite:\d+\]\{index=\d+\}|\[oaicite:\d+\]| ?(?:file)?cite(?: ?turn\d+[a-z]+\d+)+"
)
_BRACKETED = r"\[[1-9]\d{0,2}(?:(?:, ?|[-–])\d{1,3}){0,9}\]"
CITATION = rf"{_NAMED_CITATION}|{_BRACKETED}"
_LABELS = sorted(BEFORE_NUMBERS | word_set("ver Ver rev Rev min max approx str chap Chap para"), key=len)
_AFTER_NO_LABEL = "".join(rf"(?<!\b(?:{any_of(labels)})\.)" for _, labels in groupby(_LABELS, key=len))
# A footnote's number that has lost its raised type, as in "in winter.12". Not that of "Fig.12".
NOTE_NUMBER = (
    r"(?=\d)(?:(?<=[a-z]{2}[.!?])|(?<=[a-z][.!?][\"')])|(?<=\)\.))"
    rf"{_AFTER_NO_LABEL}[1-9]\d{{0,2}}(?:[,–-]\d{{1,3}}){{0,3}}|(?<=[.,;!?\"])(?:[{SUPERSCRIPTS}]+|\^\d{{1,3}})"
)

_QUOTE_MARKS = re.compile(r"^ *(?:> *)+(?![ \d=])|^(?:> )+", re.MULTILINE)
_LINK_DEFINITION = re.compile(r" *\[[^\]^]+\]: +\S*[/.#]\S+(?: +\".*\")? *$")
_CHECKBOX = re.compile(r" *\[[ xX]\] ")
_LINK_TARGET = r"\((?:[^()\s]|\([^()\s]*\))*(?: +\"[^\"]*\")?\)"
# Line-end hyphens next to these are the writer's own, not the typesetter's.
_KEEP_HYPHEN_AFTER = word_set("""
    well self non half high low long short full part open real world cross first second third so
    twenty thirty forty fifty sixty seventy eighty ninety
""")
_KEEP_HYPHEN_BEFORE = word_set("""
    based known made free friendly readable related specific looking term old year level scale
""")
_WRAPPED_WORD = re.compile(r"(?<![\w-])([\w-]+)- *\n *(?=(\w+-?))")
_ALERT = re.compile(r" *\[!([A-Za-z]{3,12})\][-+]?")
# A number in brackets after one of these is a part of the sentence.
_BEFORE_NEEDED_NUMBER = re.compile(
    r"\b(?i:is|in|of|to|as|at|by|on|or|and|are|was|see|then|with|from|list|gets|array|returns|press|type|enter|choose"
    r"|select|pick|dial|option|choice|answer|item|step|door|button|key|number|index|line|box|reference|equation)$"
)
_UNSPACED = rf"[^\W{CJK}]"
# Words in brackets, as in List<String> and <Level 3: Thief>, but not "a <b and c> d".
_IN_ANGLES = (
    r"</?(?![a-z]\w{0,2} (?:and|or) |[b-z]\b[^>])([^\W\d][^<>=&|]{0,120}?)(?<![ -])(?: ?/)?>|<\|([\w ]{1,30})\|>"
)


def _citation(match: re.Match[str]) -> str:
    """In "gate [1] or gate [2]", the first shows that the second is needed too."""
    preceding = before(match, 120)
    is_parallel = re.search(r"\b(\w+) \[\d+\],? [^\[]*\b\1$", preceding)
    return match[0] if is_parallel or _BEFORE_NEEDED_NUMBER.search(preceding[-12:]) else ""


_SPACES = Rules(
    (rf"(?<=[{CJK}{CJK_MARKS}]) *\n *|\n *(?=[{CJK}{CJK_MARKS}])", ""),
    (r"\s+", " "),
)
_MINUS_SIGNS = Rules(
    (r"(?<![\w)²³%°!] )−|−(?! [\w(√])|(?<=[^\W\d]{3} )−(?= [^\W\d]{3})", "-"),  # What is left is a subtraction.
    only_with="−",
)
_CITATIONS = Rules(
    (rf"^\[\^[\w-]+\]:|{_NAMED_CITATION}|\[{_BRACKETED}\]{_LINK_TARGET}|\[\^?\d{{1,3}}\]{_LINK_TARGET}", ""),
    # Not the index in a[1], nor the list in "it is [1, 2]".
    (
        rf"(?:^(?!\[\d+\] [a-z])|(?<=[.,;!?\"){CJK}{CJK_MARKS}%])|(?<=[^\W\d_]{{4}}))(?:\^?{_BRACKETED})+",
        "",
    ),
    (rf"(?<=[\w.]) (?:{_BRACKETED}){{1,9}}(?=[.,;]|$)", _citation),
    only_with=r"[\[【]|cite",
)
_RAISED = Rules(
    (
        rf"(?:{NOTE_NUMBER})(?= [A-Z\"]| ?$)|(?<=[a-z]{{4}}[,;])\d\d?(?= (?:and|but|or|which|the|as) )"
        r"|(?<=[a-z]{4})\^(?![23]\b)\d+|\^(?=(?:st|nd|rd|th|e|er)\b)",
        "",
    ),
    (r"(?<=\dm|[ kc]m)\^([23])\b", lambda m: "²³"[int(m[1]) - 2]),
    only_with=rf"[\d^{SUPERSCRIPTS}]",
)
_LINKS = Rules(
    (rf"!?\[([^\[\]]*)\]{_LINK_TARGET}", r"\1"),
    (rf"!?\[([^\[\]]*)\]{_LINK_TARGET}", r"\1"),  # Again, for an image inside a link.
    (r"(?<!\w)\[([^\[\]]+)\]\[[^\[\]]*\]", r"\1"),
    only_with=r"\[",
)
_ANGLE_BRACKETS = Rules(
    (r"<((?:https?://|[\w.+-]+@)[^<>\s]+)>", r"\1"),
    # Doubled, they are quotation marks, though not in x << 2.
    (r"(?<!<)<< ?([^<>]{1,300}?) ?>>(?!>)", lambda m: f'"{m[1]}"' if re.search(r"[^\W\d]{2}", m[1]) else m[0]),
    (_IN_ANGLES, lambda m: f" {m[1] or m[2]}{'' if after(m, 1) == '>' else ' '}"),
    (_IN_ANGLES, r" \1\2 "),  # Again, for List<List<String>>.
    (rf"(?<!{_UNSPACED})(?<!<)<<(?=[^\W\d])|(?<=[^\s>])>>(?!{_UNSPACED}|>)", '"'),
    only_with="[<>]",
)
_EMPHASIS = Rules(
    # Highlighted text, a wiki's heading, and Project Gutenberg's =bold=.
    (rf"(?<!{_UNSPACED})(?<!=)==(?=[^\s=>])|(?<=[^\s=<])==(?!{_UNSPACED}|=)|^ ?== (.*) == ?$", r"\1"),
    (r"(?<![^\s\"'(—])=(?=\w)([^=]{1,200})(?<! )=(?![\w=])|(?<=[a-z][.!?])=(?= |$)", r"\1"),
    (r"(?<=\d)( ?)\*\1(?=\d)", r"\1×\1"),
    (r"\*+|`+|~~+", ""),
    only_with="[=*`~]",
)
_INLINE = (_SPACES, _MINUS_SIGNS, _CITATIONS, _RAISED, _LINKS, _ANGLE_BRACKETS, _EMPHASIS)
# These would damage a web address, so they go around it. Losing _ and | also disarms the tokenizer's control tokens.
_OUTSIDE_ADDRESSES = Rules(
    (r"(?<=[^\W_])_+(?=[^\W_])|={3,}|-{4,}|#{2,}", " "),
    (r"_+", ""),
    (r"(?<!\S)# (?!\d)|(?<=[,:;]) -(?= \D)", ""),  # Headings and items whose line breaks were lost.
    (r"(?<=[,.!?:;。！？]) ?[|•][ |•]*", " "),
    (r" ?[|•][ |•]*", ", "),
    (r"(?<=\w)---?(?=[^\W\d])|(?<= )---?(?= )", "—"),
    only_with="[-_=#|•]",
)
_TIDY = Rules(
    (r"\( *\)|\[ *\]", ""),
    (r" +", " "),
    (r"\.{4,}| ?\.(?: \.){2,}", "..."),
    (rf"([^\w\s.{STAND_INS}])\1{{3,}}", r"\1"),
    (rf" (?=[,.!?](?: |$)|[{CJK_MARKS}])|(?<=[{CJK_MARKS}]) ", ""),
    (r"(?<=\d)：(?=\d)", ":"),
    (r"^(?:[ ,;:!?)\]»。，、！？：；）」』》】]|\.{2,}|\.(?!\w))+", ""),  # Left over from the sentence before.
)


def strip_markup(text: str) -> str:
    """The words of folded text, on one line. Escaped marks stay. A heading, item or table row gets a full stop."""
    lines = _QUOTE_MARKS.sub("", text).split("\n")
    lines = [line for line in lines if line.strip() and not FENCE.match(line) and not _LINK_DEFINITION.match(line)]
    if not lines:
        return ""
    first = _strip_block_mark(lines[0])
    is_block = first != lines[0] or NUMBERED.match(first) is not None
    text = _WRAPPED_WORD.sub(_rejoin, apply_all(ASIDES, "\n".join([first, *lines[1:]])))
    text = re.sub(
        r"&(?:[A-Za-z]{2,8}|#\d{2,5}|#x[\dA-Fa-f]{2,4});", lambda entity: fold(html.unescape(entity[0])), text
    )
    parts = ADDRESS.split(apply_all(_INLINE, with_bracket_pairs(text)))
    parts[::2] = (_OUTSIDE_ADDRESSES.apply(part) for part in parts[::2])
    text = "".join(parts)
    if not has_cjk(text):
        text = re.sub("[，！？：；（）]", lambda mark: unicodedata.normalize("NFKC", mark[0]), text)
    text = as_written(_TIDY.apply(text).strip())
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
    if mark := _ALERT.match(line):
        line = f"{mark[1].title()}:{line[mark.end() :]}"
    if mark := BULLET.match(line):
        line = line[mark.end() :]
    if mark := _CHECKBOX.match(line):
        line = line[mark.end() :]
    if (mark := NUMBERED.match(line)) and line[mark.end() :].strip():
        # Other sentences may refer to an item by its number, so the number is said.
        # A dot stays, for the language's reader to tell an item's from an ordinal's.
        line = mark[1] + ("，" if has_cjk(line) else ". " if "." in mark[0] else ", ") + line[mark.end() :]
    return line.strip(" |") if "|" in line else line


def _rejoin(wrap: re.Match[str]) -> str:
    start, rest = wrap[1], wrap[2]
    is_one_word = start.isalpha() and rest.isalpha() and (rest.islower() or (start + rest).isupper())
    is_compound = start.lower() in _KEEP_HYPHEN_AFTER or rest in _KEEP_HYPHEN_BEFORE
    return start if is_one_word and not is_compound else start + "-"
