"""Finds direct speech, between quotation marks or after a dash, in the styles of our languages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from nano_tts.casting.words import SPEECH_VERBS
from nano_tts.text.characters import CJK, has_cjk, has_speech
from nano_tts.text.rules import any_of, word_set

_DOUBLE = {"“": '”"“', '"': '"”', "„": '“”"', "«": "»", "»": "«»", "”": "”", "「": "」", "『": "』", "＂": "＂"}
_SINGLE = {"‘": "’'", "'": "'’", "‚": "‘’", "‹": "›", "›": "‹›"}
_CLOSERS = _DOUBLE | _SINGLE
_BEFORE_OPENER = r"(?<![^\s(\[*_>—–:：-])"
_ELISION = r"(?i:t(?:is|was|were|will|would|other)|em|im|cause|bout|n|\d\d)\b"
# Marks that can also close, or be an apostrophe or an inch, open only before a word.
_OPENS_DOUBLE = rf"[“„«「『＂]|{_BEFORE_OPENER}[»”](?=\S)|(?:{_BEFORE_OPENER}|(?<=[{CJK}。，！？]))\""
_OPENS_SINGLE = rf"{_BEFORE_OPENER}(?:[‘‚‹]|['›](?!{_ELISION}|s\b)(?=\S))"
_DOUBLE_OPENER, _ANY_OPENER = re.compile(_OPENS_DOUBLE), re.compile(f"{_OPENS_DOUBLE}|{_OPENS_SINGLE}")
_STOPS = ".,!?;:…—–-。，！？、；：؟،"
_DASH = re.compile(r"\s*(?:[—―–]|--?(?= )|--(?=[^\W\d]))\s*(?=[^\W\d]|[¿¡….*_])")
_INNER_DASH = re.compile(r"\s+(?:[—―–]|--?(?= ))\s*|(?<=\S)[—―](?=[\s.,;:])[.,;:]?\s*")
# With dashes, these languages put no mark before "he said".
_VERBS = any_of(
    SPEECH_VERBS
    | word_set("dit dis fit répondit demanda reprit ajouta murmura cria continua s'écria s’écria répliqua")
    | word_set("sa sade frågade svarade ropade sagde spurgte svarede råbte")
)
_UNMARKED_TAG = re.compile(
    rf"(?<=[,?!…])\s+(?:(?:s?he|I|(?:Mrs?\.? |the )?[^\W\d]+(?: [A-Z]\w+)?) (?=\w+(?:ed|id)\b))?"
    rf"(?:(?:{_VERBS})\b(?!-(?:moi|nous|lui|leur|le|donc)\b)|\w+-t?-?(?:il|elle)\b(?![^.,]*\?))[^.,;:]*[.,;:]?"
)
_RUNS_ON = re.compile(rf"\s*(?!(?:s?he|{_VERBS})\b)[^\W\dA-Z]")
_SAID_AFTER = ("と言", "と答", "と聞", "と尋", "と叫", "라고", "하고")
_MAX_UNMARKED_PARAGRAPHS = 12


@dataclass(frozen=True)
class Quotation:
    """A part of a paragraph, with its marks."""

    paragraph: int
    start: int
    end: int
    continues: bool = False  # The same speech began in an earlier paragraph.


def find_quotations(paragraphs: Sequence[str], language: str) -> list[Quotation]:
    """Those of one chapter, in order. A quotation inside another is a part of it."""
    double = list(_marked(paragraphs, _DOUBLE_OPENER))
    either = list(_marked(paragraphs, _ANY_OPENER))
    # In a book with double marks, single ones are mostly apostrophes.
    singles = sum(paragraphs[each.paragraph][each.start] in _SINGLE and not each.continues for each in either)
    marked = either if singles > len(either) - singles else double
    dashed = {index for index, text in enumerate(paragraphs) if _DASH.match(text) and _ends_in_stop(text)}
    if language == "en":  # Where a dash more often begins an item, or an epigraph's source.
        dashed = {index for index in dashed if not paragraphs[index].lstrip().startswith("- ")}
        dashed = dashed if len(dashed) > max(1, len(marked)) else set()
    found = [each for each in marked if each.paragraph not in dashed]
    if language == "fr":  # Its "dit-il" stands inside the marks.
        found = [part for each in found for part in _around_tag(paragraphs[each.paragraph], each)]
    found += (each for index in dashed for each in _dashed(paragraphs[index], index))
    found = [each for each in found if has_speech(paragraphs[each.paragraph][each.start : each.end])]
    return sorted(found, key=lambda each: (each.paragraph, each.start))


def _marked(paragraphs: Sequence[str], opener: re.Pattern[str]) -> Iterator[Quotation]:
    unclosed, closed_in = "", -1
    for index, text in enumerate(paragraphs):
        at, first = 0, len(text) - len(text.lstrip(" \t\n>*_"))
        # A long speech has its mark again before each paragraph, or in Spanish and French, its closing mark.
        is_marked = bool(unclosed) and text.startswith(("«", "»") if unclosed == "«" else unclosed, first)
        if unclosed and not is_marked and closed_in < index:
            closed_in = _closing_paragraph(paragraphs, index, unclosed)
        if unclosed and (is_marked or closed_in >= index):
            end = _close(text, first + is_marked, unclosed)
            yield Quotation(index, first, at := end or len(text.rstrip()), continues=True)
            if not end:
                continue
        unclosed = ""
        while found := opener.search(text, at):
            end = _close(text, found.end(), found[0])
            at = end or len(text.rstrip())
            if _is_speech(text, found.start(), at):
                yield Quotation(index, found.start(), at)
                unclosed = "" if end else found[0]


def _close(text: str, start: int, opener: str) -> int | None:
    """Where the quotation that is open at `start` ends, if it does in this paragraph."""
    closers, doubtful, depth = _CLOSERS[opener], None, 0
    for mark in re.compile(f"[{opener}{closers}]").finditer(text, start):
        before, after = text[mark.start() - 1 : mark.start()], text[mark.end() : mark.end() + 1]
        is_before_word = after.isalnum() and not has_cjk(after)
        opens = (is_before_word and not before.strip(" \n(—–-")) if mark[0] in closers else True
        if opener in _SINGLE and (opens or is_before_word):
            if doubtful and opens and mark[0] == opener:
                return doubtful
        elif opener in _SINGLE and before.isalnum():  # As in "the boys’ room" and "goin’ home".
            doubtful = mark.end() if not doubtful or after in _STOPS else doubtful
        elif opens:
            depth += mark[0] == opener
        elif depth:
            depth, doubtful = depth - 1, mark.end()
        else:
            return mark.end()
    return doubtful if doubtful and (opener in _DOUBLE or not _is_elided(text, start, doubtful)) else None


def _is_elided(text: str, start: int, end: int) -> bool:
    """Whether the mark that ends here is more likely an apostrophe, in a speech that goes on to the next paragraph."""
    return text[end - 3 : end - 1].endswith(("s", "in", "an", "o")) and text[end : end + 1] == " " and end - start > 30


def _closing_paragraph(paragraphs: Sequence[str], start: int, opener: str) -> int:
    """For verse, and for styles that do not repeat the mark: where it is closed before another opens, or -1."""
    for index, text in enumerate(paragraphs[start : start + _MAX_UNMARKED_PARAGRAPHS], start):
        end, another = _close(text, 0, opener), _ANY_OPENER.search(text)
        # A heading or a scene break ends it too.
        if not has_speech(text) or (another and another[0] == opener and (not end or another.end() < end)):
            break
        if end and (opener in _DOUBLE or _ends_in_stop(text[: end - 1])):
            return index
    return -1


def _is_speech(text: str, start: int, end: int) -> bool:
    """False for a title, a nickname or a borrowed phrase, which the narrator's sentence runs through."""
    before, inside, after = text[max(0, start - 40) : start].rstrip(" \n*_"), text[start + 1 : end], text[end : end + 4]
    words = inside.rstrip("".join(_CLOSERS.values()) + " \n\xa0\u202f*_").lstrip()
    has_stop = words.endswith(tuple(_STOPS))
    if after.startswith("]("):  # A tag would cut the link in two.
        return False
    if not before[-1:].isalnum():
        is_sentence = not before.endswith(",") and len(words.split()) > 5
        return has_stop or is_sentence or has_cjk(words) or not _RUNS_ON.match(text, end)
    if before[-1].lower() == before[-1].upper() and not before[-1].isdigit():  # There are no capitals to go by.
        return has_stop or after.startswith(_SAID_AFTER)
    is_sentence = has_stop and (len(words.split()) > 4 or words[-1] in "!?")
    return words[:1].isupper() and (is_sentence or before.split()[-1].lower() in SPEECH_VERBS)


def _dashed(text: str, paragraph: int) -> Iterator[Quotation]:
    """Speech and narration take turns at each dash."""
    opening, last = _DASH.match(text), len(text.rstrip())
    assert opening
    start, is_speech = len(text) - len(text.lstrip()), True
    for dash in _INNER_DASH.finditer(text, opening.end()):
        before, after = text[dash.start() - 1], text[dash.end() : dash.end() + 1]
        # Russian has a dash for "is", and a mark before each tag.
        if is_speech and (before in _STOPS or (after.islower() and not "а" <= before.lower() <= "я")):
            yield Quotation(paragraph, start, dash.start())
            is_speech = False
        elif not is_speech:
            start, is_speech = dash.end(), True
    if is_speech:
        rest = Quotation(paragraph, start, last)
        yield from _around_tag(text, rest) if start < opening.end() else [rest]


def _around_tag(text: str, speech: Quotation) -> list[Quotation]:
    """Its parts before and after a tag that no mark sets apart, if it has one."""
    if not (tag := _UNMARKED_TAG.search(text, speech.start, speech.end)):
        return [speech]
    resumed = speech.end - len(text[tag.end() : speech.end].lstrip())
    return [replace(speech, end=tag.start()), Quotation(speech.paragraph, resumed, speech.end)]


def _ends_in_stop(text: str) -> bool:
    return text.rstrip(' \n*_)»”"').endswith(tuple(_STOPS))
