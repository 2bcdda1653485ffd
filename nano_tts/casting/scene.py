"""Who is about at each place in a chapter, and so who "he" or "the girl" may be.

Odds are arrays with a place for each of the scene's people. The first two stand for any other woman and any other man.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from nano_tts.casting.characters import Person
from nano_tts.casting.conversation import STRANGERS, Odds
from nano_tts.casting.passage import Mention, Passage
from nano_tts.casting.utterances import Section
from nano_tts.casting.words import GENDERS, Gender

_MAX_PEOPLE = 40
_NEVER = 1e-4
_WORDS_BACK, _WORDS_AHEAD = 3000, 1000
# A mention counts for a quarter at this many words' distance: to show who is there, and whom a pronoun stands for.
_PRESENCE_WORDS, _RECENCY_WORDS = 150, 30
# Beside a name in the narration, which counts for 1.
_PRONOUN_WEIGHT, _ADDRESS_WEIGHT, _INTRODUCTION_WEIGHT = 0.25, 0.4, 2
_STRANGER_SHARE = 0.04
_NOUN_IS_STRANGER = 4  # "A woman" is more often someone new than "she" is.


class Scene:
    def __init__(self, section: Section, people: dict[str, Person]) -> None:
        counts = _mention_counts(section, people)
        named = [person for person, _ in counts.most_common(_MAX_PEOPLE)]
        self.people = [*(Person((), gender) for gender in GENDERS), *named, *_unnamed(section, people, counts)]
        self._indexes = {name: index for index, person in enumerate(self.people) for name in person.names}
        for person in (each for each in named if not (each.has_name or each.is_narrator)):
            # In another chapter, "the captain" may be another.
            if len(holders := [each for each in named if each.has_name and each.titles & person.titles]) == 1:
                self._indexes |= dict.fromkeys(person.names, self.people.index(holders[0]))
        self._fit_by_gender = {gender: self._gender_odds(gender) for gender in (None, *GENDERS)}
        self._referents: dict[int, int] = {}  # By each mention's identity.
        seen = sorted([*self._in_narration(section), *self._in_speech(section)])
        self._places, who, self._weights = np.array(seen).reshape(-1, 3).T
        self._who = who.astype(int)

    def index(self, mention: Mention) -> int | None:
        """Of the one whom it names."""
        return self._indexes.get(mention.text)

    def referent(self, mention: Mention) -> int | None:
        """The same, or for a pronoun in the narration, the last who fits."""
        return self._referents.get(id(mention))

    def presence(self, place: int) -> Odds:
        """Each one's share of the mentions nearby."""
        odds = self._nearness(place, _PRESENCE_WORDS, share_ahead=0.75) + 0.01
        odds[:STRANGERS] += _STRANGER_SHARE * odds.sum()
        return np.asarray(odds / odds.sum())

    def recency(self, place: int) -> Odds:
        """A pronoun stands for someone who has just been mentioned."""
        return self._nearness(place, _RECENCY_WORDS, share_ahead=0) + 0.1

    def fit(self, mention: Mention) -> Odds:
        """How well each could be meant, up to 1."""
        if (index := self.index(mention)) is not None:
            return self.favouring(index, 1 / _NEVER) * _NEVER
        odds = self._fit_by_gender[mention.gender].copy()
        odds[STRANGERS:] *= {"pronoun": 1, "noun": 1 / _NOUN_IS_STRANGER}.get(mention.kind, _NEVER)
        return odds

    def favouring(self, index: int | None, odds: float) -> Odds:
        found = np.ones(len(self.people))
        if index is not None:
            found[index] = odds
        return found

    def of_gender(self, gender: Gender) -> Odds:
        return np.array([each.gender in (gender, None) for each in self.people], float)

    def _gender_odds(self, gender: Gender | None) -> Odds:
        def odds(person: Person) -> float:
            if person.is_narrator:
                return _NEVER
            return 1 if gender in (None, person.gender) else 0.01 if person.gender else 0.2

        return np.array([*map(odds, self.people)], float)

    def _nearness(self, place: int, reach: float, share_ahead: float) -> Odds:
        near = slice(*np.searchsorted(self._places, (place - _WORDS_BACK, place + _WORDS_AHEAD)))
        distances = self._places[near] - place
        weights = self._weights[near] * np.where(distances > 0, share_ahead, 1) / (1 + np.abs(distances) / reach) ** 2
        return np.bincount(self._who[near], weights, len(self.people)).astype(float)

    def _in_narration(self, section: Section) -> Iterator[tuple[int, int, float]]:
        """The place, person and weight of each mention."""
        speakers = {id(each.tag.speaker) for each in section.utterances if each.tag}
        last: dict[Gender | None, int] = {}  # The subject that a pronoun would stand for.
        for start, passage in section.narration:
            for at, mention in passage.mentions.items():
                index, is_subject = self.index(mention), at in passage.subjects or id(mention) in speakers
                if mention.kind == "pronoun":
                    index = last.get(mention.gender)
                elif index is None and is_subject and mention.kind in ("noun", "role"):
                    index = GENDERS.index(mention.gender or _next_gender(passage, mention))
                if index is None:
                    continue
                self._referents[id(mention)] = index
                yield start + at, index, _PRONOUN_WEIGHT if mention.kind == "pronoun" else 1
                if not (person := self.people[index]).is_narrator:
                    fitting = [person.gender] if person.gender else GENDERS
                    last |= {each: index for each in fitting if is_subject or each not in last}

    def _in_speech(self, section: Section) -> Iterator[tuple[int, int, float]]:
        for utterance in section.utterances:
            said = utterance.said
            for mentions, weight in ((said.addressed, _ADDRESS_WEIGHT), (said.introduced, _INTRODUCTION_WEIGHT)):
                indexes = (index for index in map(self.index, mentions) if index is not None)
                yield from ((utterance.place + 1, index, weight) for index in indexes)


def _next_gender(passage: Passage, mention: Mention) -> Gender:
    return next((gender for each, gender in passage.genders if each is mention), "male")


def _mention_counts(section: Section, people: dict[str, Person]) -> Counter[Person]:
    """Those with a tag come first."""
    mentions = [each for _, passage in section.narration for each in passage.mentions.values()]
    for utterance in section.utterances:
        mentions += utterance.said.addressed + utterance.said.introduced
        mentions += 100 * [utterance.tag.speaker] if utterance.tag else []
    return Counter(people[each.text] for each in mentions if each.text in people)


def _unnamed(section: Section, people: dict[str, Person], counts: Counter[Person]) -> list[Person]:
    """Such as "the old man", where he cannot be any of the men who are named, since he talks with them all."""
    tags = {each.quotation.paragraph: each.tag.speaker for each in section.utterances if each.tag}
    partners: dict[Mention, set[Person | None]] = {}
    for pair in ((tags[first], tags[second]) for first, second in pairwise(tags) if second == first + 1):
        for one, other in (pair, pair[::-1]):
            partners.setdefault(one, set()).add(people.get(other.text))
    found = []
    for noun, times in Counter(tags.values()).items():
        if noun.kind == "noun" and noun.gender and times > 1 and noun.text.startswith("the "):
            rivals = {each for each, count in counts.items() if count > 2 and each.gender in (None, noun.gender)}
            if all(each.is_narrator or each in partners.get(noun, ()) for each in rivals):
                found.append(Person((noun.text,), noun.gender, has_name=False))
    return found
