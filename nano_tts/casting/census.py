"""Counts how a book uses each name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise

from nano_tts.casting.passage import Passage
from nano_tts.casting.utterances import Section
from nano_tts.casting.words import Gender

_IN_TALK = 3  # Two who talk to each other are two more surely than those who share a sentence.
_OF_PLACES = ("in", "at", "into", "near", "from", "through")


class Census:
    """Each count is by a mention's text."""

    def __init__(self, sections: Iterable[Section]) -> None:
        self.narrated, self.spoken, self.addressed, self.tagged = (Counter[str]() for _ in range(4))
        self.acting, self.as_place = Counter[str](), Counter[str]()
        self.genders = defaultdict[str, Counter[Gender | None]](Counter)
        # Two names in one sentence, or of two who speak in turn, are seldom one person's.
        self.together = Counter[frozenset[str]]()
        # For the name in a tag, what that speaker is called in the turns before and after.
        self.called = Counter[tuple[str, str]]()
        for section in sections:
            for _, passage in section.narration:
                self._count_narration(passage)
            self._count_speech(section)

    def _count_narration(self, passage: Passage) -> None:
        names = {at: each.text for at, each in passage.mentions.items() if each.kind not in ("noun", "pronoun")}
        for at, name in names.items():
            self.narrated[name] += 1
            self.as_place[name] += passage.words[at - 1] in _OF_PLACES or passage.words[at] == "the"
            self.acting[name] += passage.acts(at)
            self.genders[name][passage.mentions[at].gender] += 1
        for mention, gender in passage.genders:
            self.genders[mention.text][gender] += mention.kind != "first person"
        self._count_pairs(passage, r",*[^.,][^.]*")  # After only a comma, the second says who the first is.

    def _count_pairs(self, passage: Passage, gap: str) -> None:
        names = {at: each.text for at, each in passage.mentions.items() if each.kind in ("name", "role")}
        for first, second in pairwise(names):
            if re.fullmatch(gap, passage.shape[first + 1 : second]):
                self.together[frozenset((names[first], names[second]))] += 1

    def _count_speech(self, section: Section) -> None:
        tags = [(each.quotation.paragraph, each.tag) for each in section.utterances if each.tag]
        speakers = {index: tag.speaker for index, tag in tags if tag.verb}
        speakers = {index: each for index, each in speakers.items() if each.kind not in ("noun", "pronoun")}
        for index, speaker in speakers.items():
            self.tagged[speaker.text] += 1
            if following := speakers.get(index + 1):
                self.together[frozenset((speaker.text, following.text))] += _IN_TALK
        for utterance in section.utterances:
            self.spoken.update(each.text for each in utterance.said.mentions.values() if each.kind == "name")
            self.acting.update(each.text for each in utterance.said.introduced)
            self._count_pairs(utterance.said, ",?c")
            index = utterance.quotation.paragraph
            for name in (each.text for each in utterance.said.addressed):
                self.addressed[name] += 1
                self.called.update((speakers[near].text, name) for near in (index - 1, index + 1) if near in speakers)
                if index in speakers:
                    self.together[frozenset((speakers[index].text, name))] += _IN_TALK
