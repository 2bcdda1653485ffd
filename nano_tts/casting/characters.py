"""Which names are people's, which of them are one person's, and each person's gender."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

from nano_tts.casting import words
from nano_tts.casting.census import Census
from nano_tts.casting.utterances import Section
from nano_tts.casting.words import Gender
from nano_tts.text.markup.speakers import FIRST_PERSON

_MAX_NAMESAKES = 50
_MENTIONS_PER_MEETING = 20  # One person's two names do meet, but this seldom.


@dataclass(frozen=True)
class Person:
    names: tuple[str, ...]  # The one that the narrator uses most comes first.
    gender: Gender | None = None
    titles: frozenset[str] = frozenset()
    has_name: bool = True  # And not only a description, such as "the captain".

    @property
    def is_narrator(self) -> bool:
        return FIRST_PERSON in self.names


@dataclass(frozen=True)
class _Name:
    text: str
    title: str
    parts: tuple[str, ...]  # Without titles and initials.

    @classmethod
    def parse(cls, text: str) -> "_Name":
        parts = [part.rstrip(".") for part in text.lower().removeprefix("the ").split()]
        titles = [words.SAME_TITLES.get(part, part) for part in parts if part in words.TITLES]
        rest = tuple(part for part in parts if part not in words.TITLES and len(part) > 1)
        return cls(text, titles[0] if titles and not text.startswith("my ") else "", rest)

    @property
    def is_description(self) -> bool:
        return self.text[0].islower() or not self.parts


_Group = list[_Name]


def find_people(sections: Sequence[Section]) -> dict[str, Person]:
    """By each of their names."""
    return _Joiner(Census(sections)).people()


def gender_of(name: str) -> Gender | None:
    """As far as the name alone tells."""
    first = next(iter(name.lower().removeprefix("the ").split()), "").rstrip(".")
    lists = words.TITLES, words.GIVEN_NAMES, words.ROLES, words.COMMON_NOUNS
    return next(filter(None, (each.get(first) for each in lists)), None)


class _Joiner:
    def __init__(self, census: Census) -> None:
        self._census = census
        self._counts = census.narrated + census.spoken
        self._groups = {text: [_Name.parse(text)] for text, _ in self._counts.most_common()}
        self._groups = {text: own for text, own in self._groups.items() if not _is_place(own[0])}
        self._given = {name.parts[:1] for [name] in self._groups.values() if len(name.parts) > 1}
        # An author's "I" may have a tag or two, and is still nobody in the story.
        if 50 * census.tagged[FIRST_PERSON] <= census.tagged.total():
            self._groups.pop(FIRST_PERSON, None)

    def people(self) -> dict[str, Person]:
        self._join_by_spelling()
        self._join_by_address()
        census, people = self._census, dict[str, Person]()
        for text, group in self._groups.items():
            if text not in people and self._is_person(group):
                ranked = sorted(group, key=lambda name: (-census.tagged[name.text], -census.narrated[name.text]))
                ranked.sort(key=lambda name: (name.text != FIRST_PERSON, name.is_description))
                titles, has_name = frozenset(name.title for name in group) - {""}, not ranked[0].is_description
                person = Person(tuple(name.text for name in ranked), self._gender(group), titles, has_name)
                people |= dict.fromkeys(person.names, person)
        return people

    def _join_by_spelling(self) -> None:
        """Each name joins the one that it is short for, if one person is far likelier than the rest."""
        names, namesakes = [group[0] for group in self._groups.values()], defaultdict[str, list[_Name]](list)
        for name in names:
            for part in {*name.parts[:1], *name.parts[-1:], name.title} - {""}:
                namesakes[part].append(name)
        for name in sorted(names, key=self._vagueness):
            others = namesakes[name.parts[-1] if name.parts else name.title][:_MAX_NAMESAKES]
            fuller = [self._groups[other.text] for other in others if self._is_short_for(name, other)]
            if not name.title and not self._is_given(name) and self._gender([name]) != "female":
                fuller = [group for group in fuller if self._gender(group) != "female"] or fuller  # A surname alone.
            self._join(name.text, {group[0].text: _total(self._counts, group) for group in fuller}, least=1)

    def _join_by_address(self) -> None:
        """The narration may have "I" or "the painter" for one whom others call Watson or Basil, and Henry for Harry."""
        census = self._census
        names, speakers = (defaultdict[str, Counter[str]](Counter) for _ in range(2))
        for pair, count in census.called.items():
            speaker, name = (self._groups[text][0].text if text in self._groups else "" for text in pair)
            if speaker and name:
                names[speaker][name] += count
                speakers[name][speaker] += count
        for name, votes in sorted(speakers.items(), key=lambda each: -each[1].total()):
            group = self._groups[name]
            times = _total(census.addressed, group)
            if group[0].parts and times > max(3 * _total(census.narrated, group), _total(census.spoken, group) / 3):
                if votes[FIRST_PERSON] == max(votes.values()) and len(self._groups[FIRST_PERSON]) == 1:
                    self._join(name, {FIRST_PERSON: 1}, least=1)
                else:
                    self._join(name, votes, least=max(3, times // 10))
        for speaker, votes in names.items():
            if speaker != FIRST_PERSON and all(name.is_description for name in self._groups[speaker]):
                votes = Counter({name: votes[name] for name in votes if _total(census.narrated, self._groups[name])})
                self._join(speaker, votes, least=max(3, _total(census.tagged, self._groups[speaker]) // 10))

    def _join(self, text: str, candidates: Mapping[str, int], least: int) -> None:
        own = self._groups[text]
        fitting = Counter(
            {other: count for other, count in candidates.items() if self._agree(own, self._groups[other])}
        )
        (best, most), (_, next_most), *_ = [*fitting.most_common(2), ("", 0), ("", 0)]
        if most >= least and most > 2 * next_most and not self._have_met(own, self._groups[best]):
            joined = self._groups[best] + own
            self._groups |= {name.text: joined for name in joined}

    def _vagueness(self, name: _Name) -> tuple[int, bool, bool]:
        """Jane Hay takes "Jane" first, then "Miss Hay", and "Hay" last, once it is known who else has that name."""
        return -len(name.parts), not self._is_given(name), not name.title

    def _is_given(self, name: _Name) -> bool:
        return not name.title and name.parts[:1] in self._given

    def _is_short_for(self, name: _Name, other: _Name) -> bool:
        if not name.parts:  # "the doctor" may be Dr. Lee, unless he is only one of many.
            is_rank = name.title in words.ROLES or self._census.tagged[name.text] > 1
            is_known = 3 * _total(self._counts, self._groups[other.text]) > self._counts[name.text]
            return name.title == other.title and (not other.parts or (is_rank and is_known))
        if name.is_description or other.is_description:
            return name.parts == other.parts
        if len(name.parts) > 1:
            return (name.parts[0], name.parts[-1]) == (other.parts[0], other.parts[-1])
        if name.title and other.title:
            return name.title == other.title or {name.title, other.title} in ({"mr", "doctor"}, {"mr", "professor"})
        if name.title == "mrs" and name.parts[0] == other.parts[-1]:  # She may be Jane Hay, or Jane Hay's mother.
            return sum(self._census.called[each.text, name.text] for each in self._groups[other.text]) > 1
        return len(other.parts) > 1 or not (name.title or self._is_given(name))  # "Hay" is short for "Mr. Hay" too.

    def _agree(self, one: _Group, other: _Group) -> bool:
        is_mother = {"mrs", "miss"} <= {name.title for name in one + other}
        return one is not other and not is_mother and {self._gender(one), self._gender(other)} != {"female", "male"}

    def _have_met(self, one: _Group, other: _Group) -> bool:
        times = sum(self._census.together[frozenset((first.text, second.text))] for first in one for second in other)
        # A narrator mostly keeps to one name for each speaker.
        both_speak = min(_total(self._census.tagged, one), _total(self._census.tagged, other)) >= 5
        mentions = sqrt(_total(self._counts, one) * _total(self._counts, other))
        return times * _MENTIONS_PER_MEETING * (1 + 3 * both_speak) > mentions

    def _gender(self, group: _Group) -> Gender | None:
        votes = Counter[Gender | None]()
        for name in group:
            votes.update(self._census.genders.get(name.text, ()))
            votes[words.TITLES.get(name.title)] += 3 if name.title in words.RANKS else 1000
            votes[words.GIVEN_NAMES.get(name.parts[0]) if name.parts else None] += 3
        female, male = votes["female"], votes["male"]
        return "female" if female > 2 * male else "male" if male > 2 * female else None

    def _is_person(self, group: _Group) -> bool:
        census = self._census
        is_sure = any(name.title or name.parts[0] in words.GIVEN_NAMES for name in group if name.parts)
        if is_sure or _total(census.tagged, group):
            return True
        as_person = _total(census.acting, group) + _total(census.addressed, group)
        return as_person > _total(census.as_place, group) and not all(name.is_description for name in group)


def _is_place(name: _Name) -> bool:
    """As Baker Street is, and Mr. Street is not."""
    return len(name.parts) > 1 and name.parts[-1] in words.PLACES


def _total(counts: Counter[str], group: _Group) -> int:
    return sum(counts[name.text] for name in group)
