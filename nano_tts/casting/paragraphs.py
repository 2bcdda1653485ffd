"""A chapter's text as paragraphs, and the labels of a play among them."""

import re
from collections import Counter
from collections.abc import Sequence

from nano_tts.documents.blocks import ends_sentence
from nano_tts.text.markup.markdown import FENCE
from nano_tts.text.markup.speakers import label_of, may_be_name
from nano_tts.text.rules import LINE

_WORD = r"[A-ZÀ-ÞА-Я][^\W\d_]+(?:['’-][^\W\d_]+)?"
# As printed plays have it: "NORA. Hide the tree", "_Mrs. Linde_ (aside). No".
_PRINTED_LABEL = re.compile(
    rf"[ \t]*[_*]*(?P<name>(?:(?i:mrs?|dr|st)\. )?{_WORD}(?: {_WORD}){{0,2}})[_*]*"
    r"(?P<direction> ?[_*]?[(\[][^()\[\]\n]{1,100}[)\]][_*]?)?(?:\.[_*]*[ \t]*\n?|[ \t]*\n)(?=[ \t]*\S)"
)


def paragraphs_of(text: str) -> list[str]:
    """Joined, they are the text. A fenced block of code is one."""
    lines, found, in_code = LINE.findall(text), [""], False
    has_gaps = 20 * sum(not line.strip() for line in lines[:-1]) > len(lines)
    for above, line in zip(["", *lines], lines, strict=False):
        # Some texts have no blank lines, and some have none between the lines of a talk.
        is_reply = bool(re.match(r"\s*[“\"‘«„「—–]", line) and re.search(r"[.!?…。—][”\"’»“」]?\s*$", above))
        begins = not above.strip() or is_reply or (ends_sentence(above) and (not has_gaps or label_of(line)))
        is_fence = FENCE.match(line) is not None
        if found[-1] and line.strip() and not in_code and (begins or is_fence):
            found.append("")
        found[-1] += line
        in_code ^= is_fence
    return found


def with_labels(chapters: Sequence[Sequence[str]]) -> list[list[str]]:
    """If it is a play whose speakers have a full stop, or a line to themselves, with the colon that a cast knows."""
    labels = [[_PRINTED_LABEL.match(text) for text in paragraphs] for paragraphs in chapters]
    counts = Counter(label["name"] for found in labels for label in found if label and may_be_name(label["name"]))
    # "Yes. That is so" begins as "Nora. That is so" does, but not as often.
    names = {name for name, count in counts.items() if count > 2 or name.isupper()}
    if len(names) < 2 or 3 * sum(counts[name] for name in names) < sum(map(len, chapters)):
        names = set()
    return [
        [_relabelled(label) if label and label["name"] in names else text for text, label in zip(*each, strict=True)]
        for each in zip(chapters, labels, strict=True)
    ]


def _relabelled(label: re.Match[str]) -> str:
    """A label on a line of its own holds for all of a paragraph."""
    speech = label.string[label.end() :].lstrip()
    gap = "\n" if "\n" in speech.strip() else " "
    return f"{label['name']}{label['direction'] or ''}:{gap}{speech}"
