"""From what subtitles show to what is said: each word once, in whole sentences, without what is only for the eye."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

from nano_tts.documents.blocks import ends_sentence, one_line
from nano_tts.documents.model import Cue
from nano_tts.text import sentences
from nano_tts.text.characters import has_speech, is_cjk
from nano_tts.text.languages.abbreviations import LEADING
from nano_tts.text.markup.escapes import escape
from nano_tts.text.markup.speakers import may_be_name
from nano_tts.text.rules import after, before

# Cues that share a sentence are spoken from the first one's start, so these bound how far the voice can drift.
_MAX_GAP_SECONDS = 2.0
_MAX_SENTENCE_SECONDS = 20.0
_MAX_SENTENCE_CHARACTERS = 1000  # For cues whose times are all alike.

_OURS = r"(?!\s?(?i:voice[\s:=]|(?:pause|break)(?:\s?\]|[\s:=]+[\d.])))"
_NEW_SPEAKER = re.compile(r"^(?:[-–] ?(?!\d)|>{2,3} ?)", re.MULTILINE)
_LABEL = re.compile(
    rf"^(?:[-–] ?|>{{2,3}} ?)?(?:[\[(]{_OURS}(?P<sure>[^\[\]()\n]{{1,100}})[\])] ?[:：]"
    r"|\[(?P<numbered>(?i:speaker)[ _]?\w{1,3})\]"
    r"|(?P<name>[^\W\d][\w .'’#-]{0,30}?)(?: ?[\[(][^\[\]()\n]{1,40}[\])])?(?::|：(?=.)))(?:\s|(?<=：)|$)",
    re.MULTILINE,
)
_DESCRIPTION = re.compile(
    rf"(?<![\w\]])\[{_OURS}[^\[\]]{{2,120}}\](?![(\[:])|(?<![\w\]])\([^()]{{2,120}}\)|[（【][^（）【】]{{1,60}}[）】]"
    r"|^\*[^*\n]{2,60}\*$",
    re.MULTILINE,
)
_SOUND = re.compile(
    r"\b(?:musi[ckq]|música|applau|laugh|chuckl|giggl|sigh|cough|gasp|groan|grunt|sniff|sob(?:s|bing)\b|clears throat"
    r"|inaudible|indistinct|unintelligible|crosstalk|bleep|музыка|аплодисменты|смех)|音[楽乐]|拍手|笑|음악",
    re.IGNORECASE,
)


def spoken_cues(shown: list[Cue]) -> tuple[Cue, ...]:
    """`shown` is in order of time, and each has its lines."""
    cues = list(_unrolled([cue for cue in shown if cue.text]))
    names = Counter(label["name"] for cue in cues for label in _LABEL.finditer(cue.text))
    turns = [turn for cue in cues for turn in _turns(cue, names)]
    return tuple(replace(cue, text=escape(_words(cue.text))) for cue in _in_sentences(turns))


def _unrolled(cues: list[Cue]) -> Iterator[Cue]:
    """Automatic and live captions show each line again while the next is added. Elsewhere, a repeat is meant."""
    carried = [0, *(_carried(first, second) for first, second in pairwise(cues))]
    growing = [count for count, cue in zip(carried, cues, strict=False) if 0 < count < len(cue.text)]
    if sum(growing) < 8 or sum(map(bool, carried)) < len(cues) / 3:
        yield from cues
        return
    held = cues[0]
    for count, cue in zip(carried[1:], cues[1:], strict=True):
        if new := cue.text[count:].strip():
            yield held
            held = replace(cue, text=new)
        else:
            held = replace(held, end_seconds=max(held.end_seconds, cue.end_seconds))
    yield held


def _carried(first: Cue, second: Cue) -> int:
    """How many characters at the start of the second are the last lines of the first."""
    if second.start_seconds - first.end_seconds > _MAX_GAP_SECONDS:
        return 0
    lines, text = first.text.split("\n")[-4:], second.text.replace("\n", " ") + " "
    tails = (" ".join(lines[start:]) for start in range(len(lines)))
    return next((len(tail) for tail in tails if text.startswith(tail if is_cjk(tail[-1]) else f"{tail} ")), 0)


def _turns(cue: Cue, names: Counter[str]) -> Iterator[Cue]:
    """A cue, parted at each label. One that may be a sentence's first words stays in the text, for a cast to know."""
    labels = list(_LABEL.finditer(cue.text))
    ends = [label.start() for label in labels] + [len(cue.text)]
    turns: list[tuple[str | None, str]] = [(None, cue.text[: ends[0]])]
    for label, end in zip(labels, ends[1:], strict=True):
        if name := label["sure"] or label["numbered"] or _as_name(label["name"], names):
            turns.append((name.strip(), cue.text[label.end() : end]))
        elif len(turns) > 1 or not ends[0]:
            turns.append((turns[-1][0], cue.text[label.start() : end]))
        else:
            turns[-1] = (None, turns[-1][1] + cue.text[label.start() : end])
    said = [(name, _DESCRIPTION.sub(_unless_sound, text).strip()) for name, text in turns]
    said = [(name, text) for name, text in said if has_speech(text)]
    for (name, _), part in zip(said, _shared(cue, [text for _, text in said]), strict=True):
        yield replace(part, speaker=name)


def _as_name(words: str, names: Counter[str]) -> str | None:
    if re.fullmatch(r"(?i)speaker[ _]?\w{1,3}", words):
        return words
    return words if may_be_name(words) and ((words.isupper() and len(words) > 1) or names[words] > 1) else None


def _unless_sound(found: re.Match[str]) -> str:
    """Brackets inside a sentence, or around one, hold words that are said, unless they name a sound."""
    inside, is_square = found[0][1:-1].strip(), found[0][0] in "[【"
    earlier, later = before(found).rstrip(" ♪♫"), after(found).lstrip(" ♪♫")
    opens = not _NEW_SPEAKER.sub("", earlier.rpartition("\n")[2]) or earlier[-1] in ".!?…。！？])）"
    stands_apart = opens and (is_square or not (later[:1].islower() or later[:1] in (",", ".")))
    is_aside = not is_square and ends_sentence(inside) and not inside.isupper()
    is_sound = (stands_apart and not is_aside) or (len(inside.split()) <= 3 and _SOUND.search(inside))
    return "" if is_sound and not any(map(str.isdecimal, inside[:1])) else found[0]


def _shared(cue: Cue, texts: list[str]) -> Iterator[Cue]:
    """Its time, shared out by their length."""
    shares, seconds = [0, *accumulate(map(len, texts))], cue.end_seconds - cue.start_seconds
    times = [*(cue.start_seconds + seconds * share / shares[-1] for share in shares[:-1]), cue.end_seconds]
    for text, (start, end) in zip(texts, pairwise(times), strict=True):
        yield replace(cue, start_seconds=start, end_seconds=end, text=text)


def _in_sentences(cues: list[Cue]) -> list[Cue]:
    # Many subtitles have no full stops at all, and then a capital is the only sign of a new sentence.
    has_stops = sum(bool(re.search(r"[^.]\.(?!\.)\W*$|。", cue.text)) for cue in cues) >= len(cues) / 5
    joined = cues[:1]
    for previous, cue in pairwise(cues):
        if not _runs_on(previous, cue, joined[-1].speaker, has_stops=has_stops):
            joined.append(cue)
            continue
        seconds = cue.end_seconds - joined[-1].start_seconds
        if seconds > _MAX_SENTENCE_SECONDS or len(joined[-1].text) > _MAX_SENTENCE_CHARACTERS:
            *whole, last = [sentence.text for sentence in sentences([joined[-1].text]) if sentence] or [""]
            if not whole:
                joined.append(replace(cue, speaker=joined[-1].speaker))
                continue
            cut = joined[-1].text.rindex(last)
            joined[-1:] = _shared(joined[-1], [joined[-1].text[:cut], joined[-1].text[cut:]])
        start, rest = re.sub(r" ?(?:\.{3}|…)$", "", joined[-1].text), re.sub(r"^(?:\.{3}|…) ?", "", cue.text)
        text = start + " " * (not is_cjk(rest[0])) + rest
        joined[-1] = replace(joined[-1], end_seconds=max(joined[-1].end_seconds, cue.end_seconds), text=text)
    return joined


def _runs_on(first: Cue, second: Cue, speaker: str | None, *, has_stops: bool) -> bool:
    is_other = second.speaker not in (None, speaker) or _NEW_SPEAKER.match(second.text) or _LABEL.match(second.text)
    if is_other or second.start_seconds - first.end_seconds > _MAX_GAP_SECONDS:
        return False
    last, following = first.text.split()[-1], second.text.lstrip("♪♫ \"'“‘")
    if last.endswith(("...", "…")):
        return following[0].islower() or following.startswith(("...", "…"))
    if ends_sentence(last):
        return last.removesuffix(".") in LEADING or (last.endswith(":") and following[0].islower())
    if last.endswith(tuple(",;，、；")) or following[0].islower():
        return True
    return has_stops and last[-1].isalnum() and not (last.istitle() and last != "I" and following[0].isupper())


def _words(text: str) -> str:
    return one_line(_NEW_SPEAKER.sub("", text))
