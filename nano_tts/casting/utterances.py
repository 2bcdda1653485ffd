"""Each quotation of an English text, with the narration around it and its speech tag."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from nano_tts.casting.passage import Passage, Tag
from nano_tts.casting.quotations import Quotation
from nano_tts.casting.vocabulary import Vocabulary

_WORDS_PER_QUOTATION = 10
_MAX_SECTION_QUOTATIONS = 300


@dataclass(frozen=True)
class Utterance:
    quotation: Quotation
    place: int  # From its section's start, in words of narration, and a few for each quotation.
    said: Passage
    before: Passage  # In its paragraph, back to the last quotation,
    after: Passage  # and on to the next.
    between: Sequence[Passage]  # Whole paragraphs since the last quotation.
    opens_paragraph: bool
    tag: Tag | None = None


@dataclass
class Section:
    """A chapter, or a part of a long one."""

    utterances: list[Utterance] = field(default_factory=list)
    narration: list[tuple[int, Passage]] = field(default_factory=list)  # Each with its place.


def read_chapter(
    paragraphs: Sequence[str], quotations: Sequence[Quotation], vocabulary: Vocabulary
) -> Iterator[Section]:
    by_paragraph = {index: list(group) for index, group in groupby(quotations, lambda each: each.paragraph)}
    section, place, between = Section(), 0, list[Passage]()
    for index, text in enumerate(paragraphs):
        own = by_paragraph.get(index, [])
        if len(section.utterances) > _MAX_SECTION_QUOTATIONS * (1 if between and not own else 2):
            yield section
            section, place = Section(), 0
        cuts = [0, *(cut for each in own for cut in (each.start, each.end)), len(text)]
        passages = [vocabulary.read(text[start:end]) for start, end in pairwise(cuts)]
        for number, passage in enumerate(passages):
            if number % 2 == 0:
                section.narration.append((place, passage))
                place += len(passage.shape)
                continue
            before, after = passages[number - 1], passages[number + 1]
            utterance = Utterance(own[number // 2], place, passage, before, after, between, number == 1)
            section.utterances.append(replace(utterance, tag=_tag(utterance, text)))
            place, between = place + _WORDS_PER_QUOTATION, []
        if not own and passages[0].shape:
            between.append(passages[0])
    yield section


def _tag(utterance: Utterance, paragraph: str) -> Tag | None:
    following = paragraph[utterance.quotation.end :][:8]
    runs_on = following.lstrip(" \n—–-*_")[:1].islower() or "," in (following[:1], utterance.said.shape[-1:])
    # After a full stop, "Anne said nothing" is the next sentence. After "?" or "!" it may be a tag.
    if (runs_on or utterance.said.words[-1:] != ["."]) and (tag := utterance.after.opening_tag(runs_on=runs_on)):
        return tag
    if not utterance.before.shape:
        leads_in = utterance.between and utterance.between[-1].shape[-1] in ",;"
        return utterance.between[-1].closing_tag() if leads_in else None
    # In “No,” said Anne, as Diana sat down, “never”, the first part's tag holds for both.
    is_inside = not utterance.opens_paragraph and not any(mark in utterance.before.shape for mark in ".;")
    return (is_inside and utterance.before.opening_tag(runs_on=True)) or utterance.before.closing_tag()
