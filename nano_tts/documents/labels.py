"""Lines such as "CHAPTER IV", "Part Two: The Return" and "第三章", which begin a chapter with no markup to say so."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, pairwise

from nano_tts.text.languages.names import LANGUAGES
from nano_tts.text.normalizing.locales import Locale
from nano_tts.text.normalizing.spelling import ROMAN, Speller
from nano_tts.text.rules import any_of

_MAX_CHARACTERS = 100
_MAX_TITLED_CHARACTERS = 400  # Old novels name a chapter with a whole sentence.
WRAPPED_CHARACTERS = 50  # A line that is longer may have been broken only because it was full.
# By language: the words for a chapter, for a part that holds chapters, and in numbers those that CLDR does not spell.
_WORDS = {
    "en": ("chapter letter stave canto", "part book volume act", "the last"),
    "fr": ("chapitre lettre chant", "partie livre tome acte", "second seconde dernier dernière"),
    "de": ("kapitel capitel gesang", "teil theil buch band akt aufzug", "letztes letzter"),
    "es": ("capítulo canto", "parte libro tomo acto", "último undécimo duodécimo"),
    "pt": ("capítulo canto", "parte livro tomo ato", "último"),
    "it": ("capitolo canto", "parte libro atto", "ultimo"),
    "nl": ("hoofdstuk", "deel boek bedrijf", "laatste"),
    "sv": ("kapitel kapitlet", "del delen bok boken", "sista"),
    "da": ("kapitel", "del bog", "sidste"),
    "pl": ("rozdział", "część księga tom akt", "ostatni"),
    "cs": ("kapitola", "část díl kniha", "poslední prvá"),
    "hu": ("fejezet", "rész könyv", "utolsó"),
    "tr": ("bölüm", "kısım kitap", "son"),
    "ru": ("глава", "часть книга том действие", "последняя"),
    "uk": ("розділ глава", "частина книга", "перший другий третій четвертий п'ятий перша друга третя четверта п'ята"),
    "el": ("κεφάλαιο", "μέρος βιβλίο", "τελευταίο"),
    "ar": ("الفصل", "الجزء الباب", "الأخير"),
    "fa": ("فصل", "بخش", "اول نخست"),
}
_FORMS = """
    numbering cardinal-feminine ordinal ordinal-masculine ordinal-feminine ordinal-neuter ordinal-r ordinal-s ordinal-a
"""
_UNNUMBERED = """
    prologue epilogue preface foreword afterword introduction prolog epilog vorwort préface épilogue prólogo epílogo
    prologo epilogo einleitung nachwort prefacio prefácio prefazione
    послесловие пролог эпилог предисловие 序章 序言 前言 楔子 尾声 后记 終章 プロローグ エピローグ
"""


def _plain(text: str) -> str:
    """Capitals often lack their accents, and Turkish has two kinds of i."""
    letters = unicodedata.normalize("NFD", text.casefold().replace("ı", "i").replace("\xad", ""))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


_CHAPTERS, _PARTS = ({_plain(word) for words in _WORDS.values() for word in words[kind].split()} for kind in (0, 1))
_NUMBER = re.compile(rf"\d{{1,4}}|(?i:{ROMAN})")
_TOKEN = re.compile(r"\w+(?:'\w+)?")
_NAME = re.compile(r"[.:]?|(?:(?P<mark>\s*[.:—–-]+)\s*|\s+)(?P<name>\S.*)")
_CJK_LABEL = re.compile(
    r"[第제]\s*(?P<number>[\d〇零一二三四五六七八九十百千两]{1,8})\s*(?:(?P<chapter>[章回話话장])|[卷巻部篇부])"
    r"(?:[\s:：、.]+(?P<name>[^。]*))?"
)
_UNNUMBERED_LABEL = re.compile(rf"({any_of(_UNNUMBERED.split())})\.?", re.IGNORECASE)


@dataclass(frozen=True)
class Label:
    """Two are equal if they stand for the same chapter, as a line of the contents and its heading do."""

    is_part: bool  # A part, book or volume, which holds chapters.
    number: str  # Or the word itself, for a preface or the like.
    is_numbered: bool = True
    name: str = field(default="", compare=False)  # What follows the number.


def read_label(text: str) -> Label | None:
    """The label that a whole line is, if it is one. It may be wrapped, or have its name on a second line."""
    if len(text) > 2 * _MAX_TITLED_CHARACTERS:
        return None
    lines = [" ".join(line.split()) for line in text.strip().strip("*_").split("\n")]
    line = " ".join(lines)
    if len(line) > _MAX_TITLED_CHARACTERS or not all(lines) or not line[0].isalnum() or line[0].islower():
        return None
    if word := _UNNUMBERED_LABEL.fullmatch(line):
        return Label(False, word[1].lower(), is_numbered=False)
    if match := _CJK_LABEL.fullmatch(line):
        is_line = len(lines) == 1 and len(line) <= _MAX_CHARACTERS
        return Label(not match["chapter"], match["number"], name=match["name"] or "") if is_line else None
    if not (found := _numbered(line)) or not (rest := _NAME.fullmatch(line, found[2])):
        return None
    is_part, number, end = found
    name = rest["name"] or ""
    # "Chapter 3 explains why", "Chapter 2.1" and "Part 2 Paragraph 5 applies," are prose.
    is_decimal = name[:1].isdigit() and not line[rest.start("name") - 1].isspace()
    if name[:1].islower() or name.endswith((",", ";")) or is_decimal:
        return None
    if len(lines[0]) <= end + 1 and len(lines) > 1:
        is_heading = len(lines) == 2 and len(name) <= _MAX_CHARACTERS and (name.isupper() or name[-1].isalpha())
    elif len(lines) > 1 or len(line) > _MAX_CHARACTERS:
        is_wrapped = all(len(above) > WRAPPED_CHARACTERS or below[0].islower() for above, below in pairwise(lines))
        is_heading = is_wrapped and not is_part and bool(rest["mark"]) and not re.search(r"\w{4}[.!?] [A-Z]", name)
    else:
        is_heading = True
    return Label(is_part, number, name=name) if is_heading else None


def _numbered(line: str) -> tuple[bool, str, int] | None:
    """Whether it begins with a part or a chapter, its number, and where those end. The number may come first."""
    tokens = list(islice(_TOKEN.finditer(line), 7))
    words = [_plain(token[0]) for token in tokens]
    place = next((index for index, word in enumerate(words[:4]) if word in _CHAPTERS or word in _PARTS), None)
    if place is None:
        return None
    is_part = words[place] in _PARTS
    if place:
        # "One part salt" and "2 books" are no labels, as "Second Part" and "2. Teil" are.
        end = tokens[place].end()
        if place + 1 < len(words) and not line[end : tokens[place + 1].start()].strip():
            return None
        is_figure = place == 1 and _NUMBER.fullmatch(words[0]) and line[tokens[0].end()] == "."
        spelt = _number_words(words[place])
        is_ordinal = all(word in spelt for word in words[:place]) and spelt[words[place - 1]]
        return (is_part, " ".join(words[:place]), end) if is_figure or is_ordinal else None
    if len(words) < 2 or line[tokens[0].end() : tokens[1].start()] != " ":
        return None
    if _NUMBER.fullmatch(words[1]):
        return is_part, words[1], tokens[1].end()
    count, spelt = 1, _number_words(words[0])
    while (
        count < len(words) and words[count] in spelt and line[tokens[count - 1].end() : tokens[count].start()] in " -"
    ):
        count += 1
    while count > 1 and words[count - 1] in ("the", "et", "y", "e", "and"):  # These begin the name.
        count -= 1
    return (is_part, " ".join(words[1:count]), tokens[count - 1].end()) if count > 1 else None


@cache
def _number_words(keyword: str) -> dict[str, bool]:
    """The words of the numbers up to 100 in each language that has this keyword, and whether each is an ordinal."""
    words: dict[str, bool] = {}
    for language, (chapters, parts, _) in _WORDS.items():
        if keyword in _plain(f"{chapters} {parts}").split():
            words = _spelt(language) | words
    return words


@cache
def _spelt(language: str) -> dict[str, bool]:
    from unicode_rbnf.engine import NoRuleForNumberError

    locale = Locale.load(language) if language in LANGUAGES and language != "en" else None
    speller = Speller(language, locale.forms, locale.rulesets) if locale else Speller(language)
    words: dict[str, bool] = {}
    for form in _FORMS.split():
        with suppress(NoRuleForNumberError):  # The language has no such form.
            for word in _TOKEN.findall(_plain(" ".join(speller.spell(value, form) for value in range(1, 101)))):
                words.setdefault(word, "ordinal" in form)
    return words | {word: word != "the" for word in _plain(_WORDS[language][2]).split()}
