"""How a text names who speaks: voice tags, and the labels that begin the lines of a script."""

import re
from collections import Counter
from collections.abc import Iterable

from nano_tts.text.characters import fold
from nano_tts.text.markup.escapes import literal, with_emphasis_marks
from nano_tts.text.markup.hidden import shown
from nano_tts.text.rules import word_set

OWN_VOICE = "(narrator)"  # In a cast, the request's own voice, whatever that is.
# A tag may have these names with no cast, and then has the request's own voice.
UNKNOWN = "?"
FIRST_PERSON = "I"
TAG = re.compile(
    r"\[\s?voice(?:\s?[:=]\s*|\s+)(?P<bracketed>[^\[\]\s][^\[\]\n]{0,199})\](?!\()"
    r"|<voice\s+name\s?=\s?(?P<quote>[\"'])(?P<named>[^<>\n]{1,200}?)(?P=quote)\s?>"
    r"|(?P<closing></voice\s?>)",
    re.IGNORECASE,
)
_SPACE = r"[^\S\n]"
_TIME = r"\d{1,2}(?::\d\d){1,2}(?:[.,]\d{1,3})?"
_ANY_NAME = r"[^\W\d_][^\s:：*()\[\]<>,;!?\"“”]{0,29}?(?: [^\s:：*()\[\]<>,;!?\"“”]{1,30}?){0,2}?"
_MAX_CASELESS_CHARACTERS = 12
_QUOTE = re.compile(r"\s*[\"“«「『]")
_NO_NAMES = word_set("""
    note tip hint warning caution danger important attention remember reminder example step part chapter lesson rule
    question answer problem solution result update breaking news first second third next then finally ps
    act scene time place
    hinweis achtung tipp schritt remarque étape nota consejo paso aviso atención atenção attenzione внимание шаг 注意
""")


def label_pattern(names: str) -> re.Pattern[str]:
    """For `Alice:` at the start of a line, with any bullet, time, emphasis and direction, or WebVTT's `<v Alice>`."""
    return re.compile(
        rf"{_SPACE}*+(?:<v (?P<unspoken>[^<>\n]{{1,100}})>"
        rf"|(?:[-–—*+•>]{_SPACE}++)?(?:[\[(]?{_TIME}[\])]?{_SPACE}*+(?:- )?)?[*_]{{0,2}}(?P<name>{names})[*_]{{0,2}}"
        rf"(?:{_SPACE}*+[*_]?(?:[(\[（]|{literal('([')})[^()\[\]\n]{{1,100}}[)\]）][*_]{{0,3}})?"
        rf"{_SPACE}*+[:：](?!//|(?<=\d:)\d)(?:[*_]{{1,2}}(?=\s|$))?)",
        re.IGNORECASE,
    )


_ANY_LABEL = label_pattern(_ANY_NAME)


def may_be_name(words: str) -> bool:
    """False for what begins a sentence before a colon, as "Note" and "He said" do."""
    parts = words.split()
    return len(parts) <= 3 and not (parts[0].lower() in _NO_NAMES or parts[0][0].islower() or parts[-1][0].islower())


def label_of(line: str, *, in_any_case: bool = False) -> re.Match[str] | None:
    """The label that begins a line, as far as one can tell with no cast."""
    label = _ANY_LABEL.match(line)
    if not label or not (name := label["name"]):
        return label
    # With no capitals to go by, "he said" is known by its length or by the quotation after it.
    if name.lower() == name.upper() and (len(name) > _MAX_CASELESS_CHARACTERS or _QUOTE.match(line, label.end())):
        return None
    return label if may_be_name(name.title() if in_any_case and " " not in name else name) else None


def without_tags(text: str) -> str:
    return TAG.sub("", text)


def unspoken_label(name: str) -> str:
    return f"<v {re.sub('[<>]', '', name)}>"


def speakers_in(text: str, voices: Iterable[str] = ()) -> dict[str, int]:
    """The names that a cast could give voices to, and how many turns each has. A tag that names a voice needs none."""
    lines = [line for line in with_emphasis_marks(fold(shown(text))).split("\n") if line.strip()]
    # In wrapped prose, any word may come to stand at the start of a line.
    is_script = 2 * sum(_ANY_LABEL.match(line) is not None for line in lines) > len(lines)
    known, spellings, turns = set(map(name_key, voices)), dict[str, str](), Counter[str]()
    for line in lines:
        label = label_of(line, in_any_case=is_script)
        tagged = filter(None, (tag["named"] or tag["bracketed"] for tag in TAG.finditer(line)))
        names = [label["name"] or label["unspoken"]] if label else []
        names += (name for name in tagged if name_key(name) not in known)
        turns.update(spellings.setdefault(name_key(name), name.strip()) for name in names if name.strip())
    return dict(turns)


def name_key(name: str) -> str:
    """The form in which speakers' names are compared."""
    return " ".join(fold(with_emphasis_marks(name)).lower().split())
