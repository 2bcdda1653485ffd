"""Who is about at each place in a chapter, and so who "he" or "the girl" may be.

Odds are arrays with a place for each of the scene's people, and a last one for anybody else.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from nano_tts.casting.characters import Person
from nano_tts.casting.conversation import Odds
from nano_tts.casting.mentions import Mention
from nano_tts.casting.utterances import Section
from nano_tts.casting.words import Gender
from nano_tts.text.markup.speakers import FIRST_PERSON

_MAX_PEOPLE = 40
_CERTAIN = 1e4
_WORDS_BACK, _WORDS_AHEAD = 3000, 1000
# A mention counts for a quarter at this many words' distance: to show who is there, and whom a pronoun stands for.
_PRESENCE_WORDS, _RECENCY_WORDS = 150, 30
# Beside a name in the narration, which counts for 1.
_PRONOUN_WEIGHT, _ADDRESS_WEIGHT = 0.25, 0.4
_STRANGER_SHARE = 0.08
_NOUN_IS_STRANGER = 8  # "A woman" is more often someone new than "she" is.


class Scene:
    def __init__(self, section: Section, people: dict[str, Person]) -> None:
        names = [each.text for _, passage in section.narration for each in passage.mentions.values()]
        names += [each.text for utterance in section.utterances for each in utterance.said.addressed]
        names += [each.text for utterance in section.utterances for each in utterance.said.introduced]
        names += 100 * [utterance.tag.speaker.text for utterance in section.utterances if utterance.tag]
        counts = Counter(people[name] for name in names if name in people)
        self.people = [person for person, _ in counts.most_common(_MAX_PEOPLE)]
        self._anybody = len(self.people)
        self._indexes = {name: index for index, person in enumerate(self.people) for name in person.names}
        for person in self.people:
            # In another chapter, "the captain" may be another.
            holders = [each for each in self.people if each.has_name and each.titles & person.titles]
            if not person.has_name and len(holders) == 1:
                self._indexes |= dict.fromkeys(person.names, self.people.index(holders[0]))
        self._of_gender = {gender: self._gender_odds(gender) for gender in (None, "female", "male")}
        self._referents: dict[int, int] = {}  # By each mention's identity.
        seen = list(self._appearances(section))
        seen += (
            (utterance.place + 1, index, _ADDRESS_WEIGHT)
            for utterance in section.utterances
            for mention in utterance.said.addressed + 5 * utterance.said.introduced
            if (index := self.index(mention)) is not None
        )
        self._places, who, self._weights = np.array(sorted(seen)).reshape(-1, 3).T
        self._who = who.astype(int)

    def index(self, mention: Mention) -> int | None:
        """Of the one whom it names."""
        return self._indexes.get(mention.text)

    def referent(self, mention: Mention) -> int | None:
        """The same, or for a pronoun in the narration, the last who fits."""
        return self._referents.get(id(mention))

    def presence(self, place: int) -> Odds:
        """Each one's share of the mentions nearby."""
        odds = self._nearness(place, _PRESENCE_WORDS, 0.75) + 0.01
        odds[self._anybody] += _STRANGER_SHARE * odds.sum()
        return np.asarray(odds / odds.sum())

    def recency(self, place: int) -> Odds:
        """A pronoun stands for someone who has just been mentioned."""
        return self._nearness(place, _RECENCY_WORDS, 0) + 0.1

    def fit(self, mention: Mention) -> Odds:
        """How well each could be meant, up to 1."""
        index = self.index(mention)
        if index is not None or mention.kind not in ("pronoun", "noun"):
            return self.favouring(self._anybody if index is None else index, _CERTAIN) / _CERTAIN
        odds = self._of_gender[mention.gender] * self.favouring(
            self._anybody, _NOUN_IS_STRANGER if mention.kind == "noun" else 1
        )
        return np.asarray(odds / odds.max())

    def favouring(self, index: int | None, odds: float) -> Odds:
        found = np.ones(self._anybody + 1)
        if index is not None:
            found[index] = odds
        return found

    def of_gender(self, gender: Gender) -> Odds:
        return np.array([each.gender in (gender, None) for each in self.people] + [True], float)

    def _gender_odds(self, gender: Gender | None) -> Odds:
        def odds(person: Person) -> float:
            if person.names[0] == FIRST_PERSON:
                return 1 / _CERTAIN
            return 1 if gender in (None, person.gender) else 0.01 if person.gender else 0.5

        return np.array([*map(odds, self.people), 0.5 if gender else 1])

    def _nearness(self, place: int, reach: float, share_ahead: float) -> Odds:
        near = slice(*np.searchsorted(self._places, (place - _WORDS_BACK, place + _WORDS_AHEAD)))
        distances = self._places[near] - place
        weights = self._weights[near] * np.where(distances > 0, share_ahead, 1) / (1 + np.abs(distances) / reach) ** 2
        return np.bincount(self._who[near], weights, self._anybody + 1).astype(float)

    def _appearances(self, section: Section) -> Iterator[tuple[int, int, float]]:
        """The place, person and weight of each mention in the narration."""
        speakers = {id(each.tag.speaker) for each in section.utterances if each.tag}
        last: dict[Gender | None, int] = {}  # The subject that a pronoun would stand for.
        for start, passage in section.narration:
            for at, mention in passage.mentions.items():
                index, is_subject = self.index(mention), at in passage.subjects or id(mention) in speakers
                if mention.kind == "pronoun":
                    index = last.get(mention.gender)
                elif index is None and is_subject and mention.kind in ("noun", "role"):
                    index = self._anybody
                if index is None:
                    continue
                self._referents[id(mention)] = index
                yield start + at, index, _PRONOUN_WEIGHT if mention.kind == "pronoun" else 1
                person = self.people[index] if index < self._anybody else None
                gender = person.gender if person else mention.gender
                if not (person and person.names[0] == FIRST_PERSON):
                    fitting: list[Gender] = [gender] if gender else ["female", "male"]
                    last |= {each: index for each in fitting if is_subject or each not in last}
