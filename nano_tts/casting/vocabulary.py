"""Tells names from other words by one book's own spelling, and so reads its prose into passages."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from nano_tts.casting import words
from nano_tts.casting.passage import Mention, Passage
from nano_tts.text.markup.speakers import FIRST_PERSON

_ABBREVIATED = "Mrs?|Ms|Dr|St|Prof|Capt|Rev|Mme|Mlle|MRS?|DR"
_WORD = r"[^\W\d_]{1,20}(?:['’-][^\W\d_]{1,14}){0,2}"
_TOKEN = re.compile(rf"(?:{_ABBREVIATED})\b\.?|[A-HJ-Z]\.(?= ?[A-Z])|{_WORD}|--|[.,;:!?—–()…]")
_POSSESSIVE = ("'s", "’s")
_SPEAKING_NOUN = re.compile(
    r"[,!?]\W{1,3}(?:said|asked|cried|replied|answered) the (?:[a-z]+ )??([a-z]{3,})(?<!ly)(?: [a-z]+ly)?[,.;]"
)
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
# Before they are joined into mentions, words have these shapes too:
#     N  a name       U  a name if it acts, since it only ever begins sentences     T  a title      z  "de" or "van"
#     n  "Anne's"     C  a common word with a capital, as in "Mr. Hall"             J  an initial   P  he, she or I
#     h  a noun for a person
_MENTION = re.compile(
    r"(?:d[wh]{0,3})?(?P<name>[TJ]{0,4}(?:N(?:J{0,2}|z)){0,3}(?:[Nn]|(?<=[TJ])[UC]|U(?=a{0,3}[vsx]))|T{1,2})"
    r"|dw{0,3}h{1,2}|P"
)
_AS_WORDS = str.maketrans(dict.fromkeys("UCJzh", "w"))
_NEVER_NAMES = {*words.OTHER_WORDS, *words.DETERMINERS, *words.PRONOUNS}
_MAX_NAME_CHARACTERS = 80
_MAX_UNSEEN_INSIDE = 8  # A word that has begun more sentences than this, and is inside none, is no name.


class Vocabulary:
    def __init__(self, texts: Iterable[str]) -> None:
        self._counts = Counter[str]()
        self._inside = Counter[str]()  # How often each has a capital in mid-sentence.
        self._nouns = words.ROLES | words.COMMON_NOUNS
        for text in texts:
            self._counts.update(re.findall(r"[^\W\d_]+", text))
            self._inside.update(re.findall(r"(?<=[a-zß-ÿа-я,;] )[^\W\d_a-z][^\W\d_]+", text))
            self._nouns = dict.fromkeys(set(_SPEAKING_NOUN.findall(text)) - _SHAPES.keys()) | self._nouns
        self._shape, self._plain = cache(self._shape_of), cache(_plain)

    def unusual_names(self) -> Iterator[str]:
        """The commonest first."""
        usual = {*words.GIVEN_NAMES, *words.TITLES, *words.USUAL_NAMES, *words.PLACES, *self._nouns}
        for word, _ in self._inside.most_common():
            if word.lower() not in usual and not (self._counts[word.lower()] or word.isupper()) and self._is_name(word):
                yield word

    def read(self, text: str) -> Passage:
        tokens = _TOKEN.findall(text)
        shapes, plain = "".join(map(self._shape, tokens)), list(map(self._plain, tokens))
        shape, kept, mentions, done = [], list[str](), {}, 0
        for found in _MENTION.finditer(shapes):
            start, end = found.span()
            kept += plain[done : start + 1]
            shape += [shapes[done:start], "O" if found[0] != "P" and tokens[end - 1].endswith(_POSSESSIVE) else "M"]
            mentions[len(kept) - 1] = (
                _name(tokens[found.start("name") : end]) if found["name"] else self._described(plain[start:end])
            )
            done = end
        return Passage("".join([*shape, shapes[done:]]).translate(_AS_WORDS), kept + plain[done:], mentions)

    def _described(self, phrase: Sequence[str]) -> Mention:
        first, noun = phrase[0], phrase[-1]
        if noun == "i":
            return Mention("first person", FIRST_PERSON)
        if noun in words.PRONOUNS:
            return Mention("pronoun", noun, words.PRONOUNS[noun])
        gender = self._nouns[noun]
        if (first == "the" and noun not in words.COMMON_NOUNS) or (first == "my" and gender):
            return Mention("role", f"{first} {noun}", gender)
        return Mention("noun", " ".join(phrase), gender)

    def _shape_of(self, token: str) -> str:
        word, stem = _plain(token), re.split("['’-]", token)[0]
        if word in ("i", "he", "she"):
            return "P"
        if token[0].isupper() and (word in words.TITLES or word == "st" or token[1:] == "."):
            return "J" if token[1:] == "." else "T"
        if self._is_name(stem) or re.match(r"[OdD]['’][A-Z]", token):
            is_sure = self._inside[stem] or self._inside[stem.title()] or word in words.GIVEN_NAMES or stem != token
            return "n" if token.endswith(_POSSESSIVE) else "N" if is_sure else "U"
        if shape := _SHAPES.get(word) or ("z" if token in words.PARTICLES else "h" if word in self._nouns else ""):
            return shape
        if word.endswith(("ed", "ly")):
            return "v" if word.endswith("ed") else "a"
        return "C" if token[0].isupper() and word not in _NEVER_NAMES else "w"

    def _is_name(self, word: str) -> bool:
        lower, word = word.lower(), word.title() if word.isupper() else word
        if len(word) < 2 or not word[0].isupper() or lower in _NEVER_NAMES:
            return False
        if self._inside[word] > self._counts[lower] / 4:
            return True
        if self._counts[lower] or lower in _SHAPES or lower in self._nouns:
            return lower in words.GIVEN_NAMES and self._inside[word] > 0
        is_other_word = lower.endswith(("ing", "ly", "ed")) or self._counts[word] > _MAX_UNSEEN_INSIDE
        return lower in words.GIVEN_NAMES or not is_other_word


def _plain(token: str) -> str:
    """In lower case, and without the ending of "Anne's", "I'm" or "Mr."."""
    return re.sub(r"(?<=\w)(?:['’]s|\.)$|(?:(?<=^i)|(?<=^he)|(?<=^she))['’]\w+$", "", token.lower())


def _name(tokens: Sequence[str]) -> Mention:
    parts = [*tokens[:-1], tokens[-1][:-2] if tokens[-1].endswith(_POSSESSIVE) else tokens[-1]]
    return Mention("name", " ".join(part.title() if part.isupper() else part for part in parts)[:_MAX_NAME_CHARACTERS])
