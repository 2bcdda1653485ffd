"""Whether a sentence ends at a given place.

Each rule sees a little folded text `before` the place and what has arrived `ahead` of it. It answers True or False
as soon as no further text could change the answer, and None until then.
"""

import re

from nano_tts.text.characters import CJK, CLOSERS, is_cjk
from nano_tts.text.languages.abbreviations import BEFORE_NAMES, BEFORE_NUMBERS, LEADING, MONTH, is_trailing
from nano_tts.text.languages.vocabulary import COMMON_WORDS
from nano_tts.text.markup.markdown import BULLET, CITATION, FENCE, HEADING, NOTE_NUMBER, NUMBERED
from nano_tts.text.rules import word_set

STOPS = ".!?;؟۔।॥։።"
CJK_STOPS = "。！？"
CLAUSE_MARKS = ",;:،؛"
CJK_CLAUSE_MARKS = "，；："

_OPENERS = word_set("""
    A An The This That These Those There Here I It He She We You They His Her Its Our Your Their My And But So Or Yet
    Then Now If When While What Why How Who Where In On At For As After Before However Please Do Is Are Was Let
    Yes No Not Some Many Most All Each Every Everyone Nobody Next Thanks Thank See Call Don
    Der Die Das Er Sie Es Wir Ich Dann Aber Doch Und Ein Eine Dies Diese Damit Danach Davon Dazu Auch
""")
_TIME_OF_DAY = re.compile(r"[\d ][ap]\.m$", re.IGNORECASE)
_OPENING_TIME = re.compile(r"(?:At|By|Around|After|Before|Until) [\d:.]+ ?[AaPp]\.[Mm]$")
# What goes on from a time with a capital: "5 p.m. Monday", "5 p.m. EST".
_AFTER_TIME = re.compile(r"[A-Z]{2,4}|[A-Z][a-z]{2,5}day|Eastern|Central|Mountain|Pacific|New")
_LINKING_WORDS = word_set("a an the of to in on at by for from with and or")
_ANY_COMMON_WORD = _LINKING_WORDS.union(*COMMON_WORDS.values())
_WITH_ORDINAL_DOT = frozenset().union(*(COMMON_WORDS[code] for code in ("de", "da", "cs", "pl", "hu", "tr")))
_ABBREVIATIONS = LEADING | BEFORE_NAMES | BEFORE_NUMBERS
_DOMAINS = word_set("Com Net Org Edu Gov Io Js")
_COMMON_NOUNS = word_set("Seite Kapitel Zimmer Preis Termin Platz Stock Tag")

_ENDING = re.compile(rf"([{STOPS}]+)([{re.escape(CLOSERS)}]*)(?:{CITATION}|{NOTE_NUMBER})*$")
_LAST_WORD = re.compile(rf"(?:[^\W{CJK}]|['.°/@]|(?<=\.)-|-(?=\w\b))*$")
_WORD_WITH_DOT = re.compile(r"([^\s(\"*]+)\.$")
_NEXT_WORD = re.compile(r"[\s\"'(\[*_¿¡]*(\w*)(.?)", re.DOTALL)
_DOTTED = re.compile(r"(?:[^\W\d_]{1,2}\.)+[^\W\d_]")
_NAME_WITH_MARK = re.compile(r"(?:[a-z] [A-Z]\w+|\b(?:Yahoo|Jeopardy|Wham|Panic|Yum))$")
_ORDINAL = re.compile(r"(?:(?<![\w,:.])\d{1,4}|\d\.\d\d?|\b[IVX]{2,5})$")
_BEFORE_ORDINAL = re.compile(
    r"\b(?i:am|im|de[rnms]|die|das|vom|zu[mr]|beim|\w?ein(?:e[mnrs]?)?|(?:ihr|unser|jed|dies)(?:e[mnrs]?)?"
    r"|\d+\. (?:und|bis|oder)) (?:\d+|[IVX]+)$|^\W*[IVX]+$"
)
_AFTER_ORDINAL = re.compile(rf"{MONTH}|(?:Platz|Stock|Etage|Klasse|\w*[Ll]iga|Weltkrieg|Jahrhundert|FC|Auflage|Dünya)$")
_DOTTED_DATE = re.compile(r"\d{4}\. ?\d\d?\. ?\d\d?$")
# Not within an address, a path or a name in code, such as os.path.Join.
_BEFORE_LOST_SPACE = re.compile(r"(?:^|\s)[\"(*]*([\w'$€£%°,:-]*[\w%])[\")*]*([.!?])[\")*]*$")
_AFTER_LOST_SPACE = re.compile(r"([^\W\d_]*)(.?)", re.DOTALL)
_INLINE_ITEM = re.compile(r"[\s•*]*(\d{1,2}|[a-h])((?:\.\)?|\)) )(?=[A-Z])")
_BEFORE_PLAIN_NUMBER = re.compile(r"\b(?i:to|of|in|on|at|by|for|from|and|or|is|step|level|page|part|number|chapter)$")
_CJK_ENDING = re.compile(rf"(?:[{CJK_STOPS}]|[{CJK}][.!?]+)[{re.escape(CLOSERS)}]*$")
_LETTERED = re.compile(r"([A-Ha-h])([.)] )")
_RULE = re.compile(r" *[-=_*]{3}")
_MAY_BECOME_MARK = re.compile(r" *(?:[-–+=_*`~]{0,2}|#{1,6}|\**\d{1,3}[.)、）]?\**)")
_TITLE = re.compile(r"(?:[A-Z\d][\w':]* ){0,5}[A-Z\d]\w*")
_SHORT_LINE = re.compile(r"(?!.*[.!?] ).{0,23}[\w:)]")
_QUANTITY_LINE = re.compile(r"\d[\d/.-]* (?!.*[.!?] ).{0,48}[\w)]")


def ends_at_space(before: str, ahead: str, *, follows_question: bool) -> bool | None:
    """For a space that follows punctuation."""
    ending = _ENDING.search(before[-80:])
    if not ending:
        return False
    marks, closers = ending[1], ending[2]
    body = before[: -len(ending[0])]
    following = _NEXT_WORD.match(ahead)
    last = _LAST_WORD.search(body[-24:])
    assert following
    assert last
    word, next_word = last[0].lstrip("'"), following[1]
    next_char = following[1][:1] or following[2]

    def next_is_not_lower_case() -> bool | None:
        return not (next_char.islower() or next_char.isdigit() or next_char in "€$£%–") if next_char else None

    if marks == ";":
        return "\u0370" <= word[-1:] <= "\u03ff"  # The Greek question mark.
    if marks == "." and body.endswith(" "):  # A spaced ellipsis.
        return False if next_char == "." else next_is_not_lower_case()
    if marks != ".":
        # '"Stop!" she said', "Well... maybe" and "at Yahoo! in sales" go on.
        ends_name = marks in "!?" and _NAME_WITH_MARK.search(body[-32:])
        return next_is_not_lower_case() if marks.endswith("..") or closers.strip("*_") or ends_name else True
    if word in LEADING or (len(word) == 1 and body[-4:].replace(". ", ".") in LEADING):
        return False
    if _ORDINAL.search(body[-12:]) and not closers and not _is_english(body):
        return _ends_after_number(body, following)
    if word == "No" and follows_question and next_char.isdigit() and body.lstrip(" \n\"'*") == word:
        name = re.match(r"\W*[\d,.]++ ?(.)", ahead, re.DOTALL)  # As in "No. 31 Lyon Place".
        return not name[1].isupper() if name and name[1] != " " else None
    if word in BEFORE_NUMBERS:
        return not next_char.isdigit() and (word in ("No", "no") or not next_char.islower()) if next_char else None
    if word.islower() and len(word) == 1 and len(next_word) <= 1 and following[2] in ("", "."):
        return False if next_word and following[2] else None  # "z. B."
    if is_trailing(word) or ")" in closers:
        return next_is_not_lower_case()
    if _OPENING_TIME.search(body[-20:]):
        return False
    if _TIME_OF_DAY.search(body[-4:]):
        if not following[2]:
            return False if next_char.islower() else None
        is_name = next_word in _ABBREVIATIONS
        return next_char.isupper() and not is_name and not _AFTER_TIME.fullmatch(next_word)
    if word in BEFORE_NAMES or (word.isupper() and word.isalpha() and len(word) == 1) or _DOTTED.fullmatch(word):
        if not following[2]:
            return None if any(opener.startswith(next_word) for opener in _OPENERS) else False
        return next_word in _OPENERS and (len(next_word) > 1 or following[2] != ".")
    return True


def seems_complete(text: str) -> bool:
    """Whether text that has stopped here ends as a sentence does, and not with a number, an initial or a title."""
    if _CJK_ENDING.search(text[-12:]):
        return True
    last = _WORD_WITH_DOT.search(text[-24:])
    if last and (last[1][-1].isdigit() or len(last[1]) == 1 or last[1] in BEFORE_NUMBERS - {"No", "no"}):
        return False
    if re.search(r"\w No\.$", text[-5:]):  # In mid-sentence, it is "No. 5".
        return False
    return ends_at_space(text, "Smith ", follows_question=False) is True


def asks_yes_or_no(sentence: str) -> bool:
    return sentence.endswith("?") and not re.search(r"(?i)\b(?:wh(?:o|at|ich|ere|en)|how)\b", sentence)


def _is_english(text: str) -> bool:
    words = set(re.findall(r"[^\W\d_]+", text.lower()))
    return len(words & COMMON_WORDS["en"]) > len(words & _WITH_ORDINAL_DOT) and text.isascii()


def _ends_after_number(body: str, following: re.Match[str]) -> bool | None:
    """In German, Danish, Czech, Polish, Hungarian and Turkish, a number's dot may make it an ordinal."""
    word = following[1]
    if word[:1].islower() or word[:1].isdigit():
        return False
    if word and not word[0].isupper() and _DOTTED_DATE.search(body[-16:]):  # Korean has no capitals to go by.
        return False
    if not following[2]:
        return None
    if word.lower() in _ANY_COMMON_WORD and word not in _COMMON_NOUNS and not re.fullmatch(MONTH, word):
        return True
    return not (word and (_BEFORE_ORDINAL.search(body[-24:]) or _AFTER_ORDINAL.match(word)))


def starts_next_item(sentence: str, ahead: str) -> bool | None:
    """For a space in a list that is all on one line: "1. Open the lid 2. Add water"."""
    if sentence.endswith(":"):
        following = "1. "
    elif (item := _INLINE_ITEM.match(sentence)) and not _BEFORE_PLAIN_NUMBER.search(sentence[-12:]):
        following = (str(int(item[1]) + 1) if item[1].isdigit() else chr(ord(item[1]) + 1)) + item[2]
    else:
        return False
    if len(ahead) <= len(following):
        return None if following.startswith(ahead) else False
    return ahead.startswith(following) and ahead[len(following)].isupper()


def ends_without_space(before: str, ahead: str, *, is_quoted: bool) -> bool | None:
    """For Chinese and Japanese, after a mark. Only an open quote or bracket is a reason to wait."""
    if not _CJK_ENDING.search(before[-12:]):
        return False
    if before[-1] not in ".!?」』" and not is_quoted:
        return True
    if not ahead:
        return None
    if before[-1] == ".":
        return is_cjk(ahead[0]) and not before.endswith("..")
    if ahead[0] in STOPS + CJK_STOPS + CJK_CLAUSE_MARKS + "、" or (ahead[0] in CLOSERS and is_quoted):
        return False
    return not (before[-1] in "」』" and ahead[0] in "とっ")  # 「はい。」と言った goes on.


def ends_at_lost_space(before: str, ahead: str) -> bool | None:
    """After a mark, as in "the depot.It should". A chat model's messages are often joined so."""
    if ahead and not ahead[0].isupper():
        return False
    if not (ending := _BEFORE_LOST_SPACE.search(before[-40:])):
        return False
    last, mark = ending.groups()
    if mark == "." and ((len(last) == 1 and last.isalpha()) or last in _ABBREVIATIONS or last == "www"):
        return False
    following = _AFTER_LOST_SPACE.match(ahead)
    assert following
    word, after_word = following.groups()
    if not after_word:
        return None
    if after_word not in " \n,'!?." or not word.istitle() or word in _DOMAINS:
        return False
    if len(word) == 1:
        return word in _OPENERS and after_word != "."
    if mark != "." or word in _OPENERS:
        return True
    may_be_code = after_word == "." or (not last.islower() and (last + word).isascii())
    return (word.lower() in _ANY_COMMON_WORD and after_word != ".") or not (may_be_code or is_trailing(last))


def ends_clause(before: str, ahead: str) -> bool | None:
    """For a comma or the like. Between numbers, as in "May 5, 2024", it ends nothing."""
    if not before[-2:-1].isdigit():
        return True
    return not ahead.lstrip()[0].isdigit() if ahead.strip() else None


def ends_at_line_break(line: str, ahead: str, *, starts_sentence: bool, in_list: bool) -> bool | None:
    """A line break is only hard wrapping, unless Markdown or a title on either side of it says otherwise.

    Unless `line` starts a sentence, it is itself wrapped, and only looks like an item or a title by chance.
    """
    if not line.strip(" >") or "|" in line or any(mark.match(line) for mark in (HEADING, FENCE, _RULE)):
        return True
    if line.startswith(">"):
        line, ahead = line.lstrip("> "), ahead.lstrip(">")
    if ahead.lstrip(" ").startswith(("\n", "|", ">", "```", "~~~")):
        return True
    if any(mark.match(ahead) for mark in (HEADING, BULLET, _RULE)):
        return True
    if number := NUMBERED.match(ahead):
        # Wrapping can put any number at the start of a line; a list starts at 1.
        return in_list or (starts_sentence and is_item(line)) or number[1] == "1" or line.rstrip().endswith((":", "："))
    if letter := _LETTERED.match(line):
        following = chr(ord(letter[1]) + 1) + letter[2]
        if following.startswith(ahead[:3]):
            return True if len(ahead) >= len(following) else None
    if _MAY_BECOME_MARK.fullmatch(ahead):
        return None
    if not starts_sentence:
        return False
    if is_item(line):
        return not (ahead[0] == " " or ahead[0].islower())
    if line.startswith("**") and line.rstrip(" :").endswith("**"):
        return not ahead[0].islower()
    if _stands_alone(line.strip(), ahead.lstrip(" ")[:1]):
        return True
    if _TITLE.fullmatch(line.strip()):
        word = re.match(r" *(\w*)\W", ahead)
        return word[1] in _OPENERS and word[1] != "I" if word else None
    return False


def _stands_alone(line: str, next_char: str) -> bool:
    """Whether it is a line of a list, a recipe or a verse that has no marks: no page is wrapped so narrowly."""
    # A quantity's line may well end in a common noun, such as "cups".
    runs_on = line.split()[-1].lower() in (_LINKING_WORDS if line[0].isdigit() else _ANY_COMMON_WORD)
    if runs_on or not (next_char.isupper() or next_char.isdigit()):
        return False
    return bool(_SHORT_LINE.fullmatch(line) or (next_char.isdigit() and _QUANTITY_LINE.fullmatch(line)))


def is_item(line: str) -> bool:
    return bool(BULLET.match(line) or NUMBERED.match(line))
