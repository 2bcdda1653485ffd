"""Reads English prose just far enough to see who is mentioned, who acts, and who is said to speak."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

from nano_tts.casting import words
from nano_tts.casting.words import Gender

_ABBREVIATED = "Mrs?|Ms|Dr|St|Prof|Capt|Rev|Mme|Mlle|MRS?|DR"
_TOKEN = re.compile(rf"(?:{_ABBREVIATED})\b\.?|[A-HJ-Z]\.(?= ?[A-Z])|[^\W\d_]+(?:['’-][^\W\d_]+)*|--|[.,;:!?—–(…]|\)")
_POSSESSIVE = re.compile(r"['’]s$")
_AFTER_TAG_VERB = re.compile(
    r"[,!?]\W{1,3}(?:said|asked|cried|replied|answered) the (?:[a-z]+ )??([a-z]{3,})(?<!ly)(?: [a-z]+ly)?[,.;]"
)
_PRONOUNS: dict[str, Gender] = {"he": "male", "she": "female"}
_OTHER_PRONOUNS: dict[str, Gender] = {
    **dict.fromkeys(("his", "him", "himself"), "male"),
    **dict.fromkeys(("her", "herself"), "female"),
}
_MAX_NOUN_PHRASE = 4
# A passage's shape has a letter for each word, or for each mention of several words.
_SHAPES = {
    **dict.fromkeys(words.ADVERBS, "a"),
    **dict.fromkeys(words.PREPOSITIONS, "p"),
    **dict.fromkeys(words.CONJUNCTIONS, "c"),
    **dict.fromkeys(words.DETERMINERS, "d"),
    **dict.fromkeys(words.PAST_VERBS, "v"),
    **dict.fromkeys(words.SPEECH_VERBS, "s"),
    **dict.fromkeys(words.AUXILIARIES, "x"),
    **dict.fromkeys(("who", "which", "whom", "whose"), "r"),
    **dict.fromkeys(".!?…", "."),
    **dict.fromkeys((",", "—", "–", "--", "(", ")"), ","),
    **dict.fromkeys(";:", ";"),
}
# M is a mention, and O one that owns something: "Anne's". Any other word is w.
_SUBJECT = re.compile(r"(?<![pvsxO])(?<!Mc)(?:M(?=(?:,[^.,;]{1,16},|r[^.,;]{1,12},?)?a*[vsx]|,)|^O|(?<=[.;])O)")
_SET_OFF = re.compile(r"(?<![^,.;])(?<!M,)(?:d?w)?M(?![^,.;]|,c?M[,.c])")
_INTRODUCTION = re.compile(r"(?:\bmy name(?: is)?|(?:^|[.,;] )i(?: am)?|\bcall me)$")
_TAG_AFTER = re.compile(r",?a*(?:[vs][ap]??(?P<inverted>M)|(?P<plain>M)(?:,[^.,;]{1,12},)?[ax]*(?P<verb>[vs]))")


@dataclass(frozen=True)
class Mention:
    """Words that stand for a person."""

    kind: Literal["name", "role", "noun", "pronoun", "first person"]
    text: str
    gender: Gender | None = None


@dataclass(frozen=True)
class Tag:
    """Such as "said Anne"."""

    speaker: Mention
    verb: str


@dataclass(frozen=True)
class Passage:
    """Narration or speech, with an item in each of these for each of its words, marks and mentions."""

    shape: str
    words: list[str]
    mentions: dict[int, Mention]

    @cached_property
    def subjects(self) -> list[int]:
        return [found.start() for found in _SUBJECT.finditer(self.shape)]

    def last_subject(self) -> int:
        """The first of the last sentence that has any."""
        start = self.shape.rfind(".", 0, self.subjects[-1])
        return next(at for at in self.subjects if at > start)

    def opening_tag(self, *, runs_on: bool) -> Tag | None:
        """With `runs_on`, it goes on with a quotation's sentence, and then any verb is one of speech."""
        if not (found := _TAG_AFTER.match(self.shape)):
            return None
        place = found.start("plain" if found["plain"] else "inverted")
        verb = found.start("verb") if found["plain"] else len(self.shape) - len(self.shape.lstrip(",a"))
        if found["inverted"] and self.shape[place - 1] == "p" and self.words[place - 1] not in ("in", "on"):
            return None  # As in "said to Anne", and unlike "put in Anne".
        return Tag(self.mentions[place], self.words[verb]) if runs_on or self.shape[verb] == "s" else None

    def closing_tag(self) -> Tag | None:
        """For one whose last sentence leads into a quotation."""
        if not self.shape or self.shape.endswith("."):
            return None
        start, verb = self.shape.rfind(".") + 1, self.shape.rfind("s")
        if (
            verb >= start
            and (found := _TAG_AFTER.match(self.shape, verb))
            and re.search(r"(?:^|[.,;a])$", self.shape[:verb][-1:])
            and found["inverted"]
        ):
            return Tag(self.mentions[found.start("inverted")], self.words[verb])
        end = verb if verb >= start else len(self.shape)
        subjects = [place for place in self.subjects if start <= place < end and self.shape[place] == "M"]
        # "When Anne had gone, Marilla said" is the later one's, but "Anne smiled as Marilla came in, and said" is not.
        main = [
            place
            for place in subjects
            if self.words[place - 1 : place] in ([], ["and"], ["but"]) or self.shape[place - 1] != "c"
        ]
        if subjects and re.fullmatch("M[ax]*", self.shape[subjects[-1] : end]):
            main = subjects
        return Tag(self.mentions[main[-1]], self.words[verb] if verb >= start else "") if main else None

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
        return [
            mention
            for at, mention in self.mentions.items()
            if mention.kind == "name"
            and self.shape[at] == "M"
            and _INTRODUCTION.search(" ".join(self.words[max(0, at - 4) : at]))
        ]

    def genders(self) -> Iterator[tuple[Mention, Gender]]:
        """Each subject, with the gender of the next pronoun that may stand for it."""
        for place in [1, *self.subjects] if self.shape.startswith("sM") else self.subjects:
            for later in range(place + 1, min(place + 20, len(self.shape))):
                word = self.words[later]
                # In "Anne saw him", he is another.
                is_own = word != "him" and (word != "her" or self.shape[later + 1 : later + 2] == "w")
                if is_own and (gender := _PRONOUNS.get(word) or _OTHER_PRONOUNS.get(word)):
                    yield self.mentions[place], gender
                    break
                if later in self.mentions:
                    break


class Vocabulary:
    """What one book's own spelling tells of its words."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._counts: Counter[str] = Counter()
        self.inside: Counter[str] = Counter()  # How often each has a capital in mid-sentence.
        self._nouns = words.ROLES | words.COMMON_NOUNS
        for text in texts:
            self._counts.update(re.findall(r"[^\W\d_]+", text))
            self.inside.update(re.findall(r"(?<=[a-zß-ÿа-я,;] )[^\W\d_a-z][^\W\d_]+", text))
            self._nouns = dict.fromkeys(set(_AFTER_TAG_VERB.findall(text)) - _SHAPES.keys()) | self._nouns
        self._read = cache(self._word)

    def is_proper(self, word: str) -> bool:
        lower, word = word.lower(), word.title() if word.isupper() else word
        if len(word) < 2 or not word[0].isupper() or lower in words.OTHER_WORDS:
            return False
        if self.inside[word] > self._counts[lower] / 4 and lower not in words.DETERMINERS:
            return lower not in _PRONOUNS and lower not in _OTHER_PRONOUNS
        if self._counts[lower] or lower in _SHAPES or lower in _PRONOUNS or lower in self._nouns:
            return lower in words.GIVEN_NAMES and self.inside[word] > 0
        return lower in words.GIVEN_NAMES or not (lower.endswith(("ing", "ly", "ed")) or self._counts[word] > 8)

    def is_only_a_name(self, word: str) -> bool:
        return self.is_proper(word) and not self._counts[word.lower()] and word.lower() not in self._nouns

    def read(self, text: str) -> Passage:
        tokens = [self._read(token) for token in _TOKEN.findall(text)]
        # A word that only ever begins sentences is a name if it acts.
        shapes = re.sub("U(?=a*[vsx])", "N", "".join(shape for shape, _, _ in tokens)).replace("U", "w")
        shape, found, mentions, at = [], [], {}, 0
        while at < len(tokens):
            end, mention = self._mention(tokens, shapes, at) if shapes[at] in "NTdPI" else (at + 1, None)
            if mention:
                mentions[len(found)] = mention
            shape.append("MO"[tokens[end - 1][2].endswith(("'s", "’s"))] if mention else shapes[at].replace("N", "w"))
            found.append(tokens[at][1])
            at = end
        return Passage("".join(shape), found, mentions)

    def _word(self, token: str) -> tuple[str, str, str]:
        """Its shape, where N is a name, U may be one, T a title and P a pronoun; its plain form; and itself."""
        stem = _POSSESSIVE.sub("", token)
        lower, first = stem.lower().rstrip(".") or token, re.split("['’-]", stem)[0]
        if first == "I":
            return "I", "i", token
        if first.lower() in _PRONOUNS:
            return "P", first.lower(), first
        if token[0].isupper() and (lower in words.TITLES or lower == "st" or token[1:] == "."):
            return "T", lower, token
        if self.is_proper(first) or re.match(r"(?:O|[dD])['’][A-Z]", stem):
            is_sure = self.inside[first] or self.inside[first.title()] or lower in words.GIVEN_NAMES or stem != first
            return "N" if is_sure else "U", lower, token
        is_adverb = lower.endswith("ly") and lower not in self._nouns
        return _SHAPES.get(lower) or ("v" if lower.endswith("ed") else "a" if is_adverb else "w"), lower, token

    def _mention(self, tokens: list[tuple[str, str, str]], shapes: str, at: int) -> tuple[int, Mention | None]:
        """The one that begins here, if any, and its end."""
        shape, word, _ = tokens[at]
        if shape in "PI":
            return at + 1, Mention("pronoun", word, _PRONOUNS[word]) if shape == "P" else Mention("first person", "I")
        if shape != "d":
            end = at + 1
            while end < len(tokens) and not _POSSESSIVE.search(tokens[end - 1][2]):
                if shapes[end] == "N" or (shapes[end] == "T" and (shapes[end - 1] == "T" or len(tokens[end][1]) == 1)):
                    end += 1
                elif tokens[end][2] in words.PARTICLES and shapes[end + 1 : end + 2] == "N":
                    end += 2
                elif (
                    shapes[end - 1] == "T"
                    and tokens[end][2][0].isupper()
                    and tokens[end - 1][1] in ("mr", "mrs", "miss", "dr")
                ):
                    end += 1
                else:
                    break
            parts = [_POSSESSIVE.sub("", token) for _, _, token in tokens[at:end]]
            return end, Mention("name", " ".join(part.title() if part.isupper() else part for part in parts))
        for end in range(at + 1, min(at + _MAX_NOUN_PHRASE + 1, len(tokens))):
            if shapes[end] in "NT":
                return self._mention(tokens, shapes, end)
            noun = tokens[end][1]
            if (
                noun in self._nouns
                and (end + 1 == len(tokens) or tokens[end + 1][1] not in self._nouns)
                and shapes[end + 1 : end + 2] not in ("N", "T")
            ):
                is_role = (word == "the" and noun not in words.COMMON_NOUNS) or (word == "my" and self._nouns[noun])
                phrase = f"{word} {noun}" if is_role else " ".join(each for _, each, _ in tokens[at : end + 1])
                return end + 1, Mention("role" if is_role else "noun", phrase, self._nouns[noun])
            if shapes[end] != "w" or (word in ("her", "one") and end > at + 1):
                break
        return at + 1, None
