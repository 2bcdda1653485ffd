"""English prose, parsed just far enough to see who is mentioned, who acts, and who is said to speak.

A passage's shape has a letter for each word, mark or mention, so that its grammar can be matched as a pattern:

    M  a mention of a person       s  a verb of speech      a  an adverb          .  the end of a sentence
    O  one who owns: "Anne's"      v  another past verb     p  a preposition      ,  a comma, dash or bracket
    d  a determiner                x  an auxiliary          c  a conjunction      ;  a semicolon or colon
    r  "who" or "which"            w  any other word
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from nano_tts.casting import words
from nano_tts.casting.words import Gender

_ASIDE = r"(?:,[^.,;]{1,16},|r[^.,;]{1,12},?)"
_SUBJECT = re.compile(rf"(?<![^.;])[MO]|(?<![pvsxO])(?<!Mc)M(?={_ASIDE}?a*[vsx]|,)")
_INVERTED_TAG = re.compile(r",?a*([vs])a?(p?)(M|Ow)")
_PLAIN_TAG = re.compile(rf",?a*(M){_ASIDE}?[ax]*([vsw])")
_SET_OFF = re.compile(r"(?<![^,.;])(?<!M,)(?:d?w)?M(?![^,.;]|,c?M[,.c])")
_INTRODUCTION = re.compile(r"(?:\bmy name(?: is)?|(?:^|[.,;] )i(?: am)?|\bcall me)$")
_PRONOUN_REACH = 20


@dataclass(frozen=True)
class Mention:
    """Words that stand for a person. A role, as "the landlord", is nearly a name, and a noun, as "a man", is not."""

    kind: Literal["name", "role", "noun", "pronoun", "first person"]
    text: str
    gender: Gender | None = None


@dataclass(frozen=True)
class Tag:
    """Such as "said Anne"."""

    speaker: Mention
    verb: str  # Empty where the sentence only leads into the quotation.


@dataclass(frozen=True)
class Passage:
    """Narration or speech."""

    shape: str
    words: list[str]  # In lower case, one for each letter of the shape. A mention has its first.
    mentions: dict[int, Mention]

    @cached_property
    def subjects(self) -> list[int]:
        return [found.start() for found in _SUBJECT.finditer(self.shape)]

    def acts(self, at: int) -> bool:
        """Whether a mention is the subject of a verb other than "was", as a place seldom is."""
        pair = self.shape[at : at + 2]
        return (pair in ("Mv", "Ms") or (pair == "Mw" and self.words[at + 1].endswith("s"))) and at in self.subjects

    def last_subject(self) -> int:
        """The first of the last sentence that has any."""
        start = self.shape.rfind(".", 0, self.subjects[-1])
        return next(at for at in self.subjects if at > start)

    def opening_tag(self, *, runs_on: bool, start: int = 0) -> Tag | None:
        """With `runs_on`, the quotation's sentence goes on here, and then any verb is one of speech."""
        if found := _INVERTED_TAG.match(self.shape, start):
            verb, speaker = found.start(1), found.start(3)
            # "put in Anne" and "came Anne's voice" are tags, and "said to Anne" is not.
            if (found[2] and self.words[speaker - 1] not in ("in", "on")) or (
                found[3] == "Ow" and self.words[speaker + 1] not in ("voice", "reply", "answer")
            ):
                return None
        elif found := _PLAIN_TAG.match(self.shape, start):
            speaker, verb = found.start(1), found.start(2)
            if found[2] == "w" and not self.words[verb].endswith("s"):  # In the present tense.
                return None
        else:
            return None
        return Tag(self.mentions[speaker], self.words[verb]) if runs_on or self.shape[verb] == "s" else None

    def closing_tag(self) -> Tag | None:
        """For one whose last sentence leads into a quotation."""
        start = self.shape.rfind(".") + 1
        verb = self.shape.rfind("s", start)
        if verb >= 0 and self.shape[verb - 1 : verb] in ".,;" and (tag := self.opening_tag(runs_on=True, start=verb)):
            return tag
        end = verb if verb >= 0 else len(self.shape)
        subjects = [at for at in self.subjects if start <= at < end and self.shape[at] == "M"]
        # "When Anne had gone, Marilla said" is Marilla's, and "Anne smiled as Marilla came in, and said" is Anne's.
        main = [at for at in subjects if not self._is_subordinate(at) or re.fullmatch("M[ax]*", self.shape[at:end])]
        return Tag(self.mentions[main[-1]], self.words[verb] if verb >= 0 else "") if main else None

    @cached_property
    def addressed(self) -> list[Mention]:
        """In speech, the names that are set off by commas, and are not in a list."""
        return [
            mention
            for found in _SET_OFF.finditer(self.shape)
            if (mention := self.mentions[found.end() - 1]).kind == "name"
            and (len(found[0]) == 1 or self.words[found.end() - 2] in ("dear", "dearest", "oh", "good"))
        ]

    @cached_property
    def introduced(self) -> list[Mention]:
        """In speech, as in "My name is Anne" and "I am Anne"."""
        names = ((at, each) for at, each in self.mentions.items() if each.kind == "name" and self.shape[at] == "M")
        return [each for at, each in names if _INTRODUCTION.search(" ".join(self.words[max(0, at - 4) : at]))]

    @cached_property
    def genders(self) -> list[tuple[Mention, Gender]]:
        """Each subject, with the gender of the next pronoun that may stand for it."""
        places = [1, *self.subjects] if self.shape.startswith("sM") else self.subjects
        return [(self.mentions[place], gender) for place in places if (gender := self._gender_after(place))]

    def _is_subordinate(self, subject: int) -> bool:
        return self.shape[subject - 1 : subject] == "c" and self.words[subject - 1] not in ("and", "but")

    def _gender_after(self, place: int) -> Gender | None:
        for later, word in enumerate(self.words[place + 1 : place + _PRONOUN_REACH], place + 1):
            # In "Anne saw him", he is another.
            is_object = word == "him" or (word == "her" and self.shape[later + 1 : later + 2] != "w")
            if word in words.PRONOUNS and not is_object:
                return words.PRONOUNS[word]
            if later in self.mentions:
                break
        return None
