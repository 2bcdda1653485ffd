"""English abbreviations and Roman numerals."""

import re

from nano_tts.text.characters import has_speech
from nano_tts.text.normalizing.cues import DIVISION, FIGURE, STEP, follows
from nano_tts.text.normalizing.english.numbers import cardinal, ordinal, spaced
from nano_tts.text.normalizing.english.tables import ABBREVIATIONS, BEFORE_NUMBER, ROADS, RULERS
from nano_tts.text.normalizing.spelling import ROMAN, roman_value
from nano_tts.text.rules import Rules, after, any_of, before, full_stop

_LABELS = (
    "war|chapter|part|act|scene|book|volume|canto|phase|section|stage|type|class|grade|level|title|article|episode"
    "|appendix|table|figure|plate|schedule|tier|mark|bowl|wrestlemania|olympiad|psalm"
)
_TITLES = (
    r"\b(?:King|Queen|Pope|Emperor|Empress|Pharaoh|Tsar|Czar|Kaiser|Sultan|Shah|Prince|Duke|Count) (?:[A-Z]\w+ )?$"
)
_BEFORE_NAME = r"(?:^|\b(?:of|under|by|and|after|when) )$"


def _abbreviation(words: str, match: re.Match[str]) -> str:
    return spaced(words, match) + full_stop(match)


def _before_number(match: re.Match[str]) -> str:
    """In "No. 4 boxes are left" and "I said no. 4 is enough", the word is an answer."""
    is_counted = re.match(r"[\d,.]+(?:%| (?:people|of|more|(?!was|has|does)[a-z]{2,}[^\Wsui]s)\b)", after(match))
    is_answer = (is_counted and not has_speech(before(match))) or follows(r"\b(?:sa(?:id|ys?)|yes or|answer is)", match)
    return match[0] if match[1] in ("No.", "no.") and is_answer else BEFORE_NUMBER[match[1]] + " "


def _figure(match: re.Match[str]) -> str:
    """But "for example 4-6 eggs" is a range."""
    is_label = re.search(r"(?:\b[A-Z]\w+|figure) $", before(match, 20)) and follows(FIGURE, match)
    return f"{match[1]} " if is_label else match[0]


def _step(match: re.Match[str]) -> str:
    """After a word such as "test" in lower case, it may as well be a date."""
    is_label = re.search(r"(?:\b[A-Z]\w+:?|page|step|slide|question|part|attempt|epoch) $", before(match, 20))
    is_step = is_label and follows(STEP, match) and int(match[1]) <= int(match[2])
    return f"{int(match[1])} of {int(match[2])}" if is_step else match[0]


def _title_or_road(match: re.Match[str]) -> str:
    title, road = {"Dr": ("Doctor", "Drive"), "St": ("Saint", "Street")}[match[1]]
    address = r"\b\d+(?:st|nd|rd|th) $" if match[1] == "Dr" else r"\b\d+\w{0,2} (?:[A-Z]\w*\.? ){0,3}$"
    if re.search(address, before(match)):
        is_title = bool(re.search(r"\b\d+ $", before(match)) and re.match(" [A-Z]", after(match)))
    elif re.match(r" ?(?![NS][EW]\b)[A-Z]", after(match)):
        is_title = True
    elif re.search(r"\S [A-Z]\w+ $|^[A-Z]\w+ $", before(match)):
        is_title = False
    elif match[0].endswith("."):
        is_title = match[1] == "Dr"
    else:
        return match[0]
    return _abbreviation(title if is_title else road, match)


def _numeral(match: re.Match[str]) -> str:
    """A Roman numeral after a word. Most such letters can also be something else: XL, IV, Malcolm X."""
    word, numeral = match.groups()
    value, following = roman_value(numeral), after(match)
    is_name = word[0].isupper()
    if re.fullmatch(_LABELS, word.lower().removesuffix("s")):
        is_letter = numeral in ("C", "L") or (numeral == "XL" and word.lower() in ("type", "class", "grade", "tier"))
        is_pronoun = numeral == "I" and (not is_name or re.match("'[mdlv]| (?:think|am|have|would)", following))
        if word != "Mark" or len(numeral) > 1:
            return match[0] if is_letter or is_pronoun else f"{word} {cardinal(value)}"
    if not is_name or value >= 40:
        return match[0]
    is_titled = re.search(_TITLES, before(match))
    if word.title() in RULERS or is_titled:
        is_initial = len(numeral) == 1 and re.match(r"\. \w", following)
        is_subject = is_titled or re.search(_BEFORE_NAME, before(match)) or re.match(r"[.,)]|'s|$", following)
        is_pronoun = numeral == "I" and (not is_subject or re.match("'[^s]", following))
        return match[0] if is_initial or is_pronoun else f"{word} the {ordinal(value)}"
    is_drip = numeral == "IV" and re.match(" (?:fluid|drip|line|bag|therap|infus|antibiot|access|drug)", following)
    if len(numeral) == 1 or numeral in ("XX", "XXX") or is_drip or word in ("An", "The"):
        is_heading = match.start() == 0 and word.isupper() and following in ("", ".") and numeral in ("I", "V", "X")
        return f"{word} {cardinal(value)}" if is_heading and len(word) > 4 and word != "MALCOLM" else match[0]
    is_person = word.endswith(("us", "ses", "hotep", "mose")) or (value < 5 and _follows_given_name(match))
    return f"{word} the {ordinal(value)}" if is_person else f"{word} {cardinal(value)}"


def _follows_given_name(match: re.Match[str]) -> bool:
    name = re.search(r"([A-Z]\w+) (?:[A-Z]\. )?$", before(match))
    return name is not None and name[1] in RULERS


WORDS = Rules(
    (r"^0?(\d{1,3})\. ", r"\1, "),  # An item's number.
    (r"\b(Dr|St)\b(?!['-])\.?", _title_or_road),
    (rf"(?<=[a-z] )({any_of(ROADS)})\b(?!\.)(?=,|$| [a-z]| [NS][EW]\b)", lambda m: ROADS[m[1]]),
    (rf"(?<![\w./])({any_of(BEFORE_NUMBER)})(?:(?<=\.) ?)?(?=\d)", _before_number),
    (r"(?<=[a-zA-Z.]) #?0{1,2}(?=[1-9]\d?\b(?![:./-]\d))", lambda m: " " if follows(DIVISION, m) else m[0]),
    (r"(?<= )(\d{1,3}[A-Z]?)[-–](?=\d{1,3}[a-z]?\b(?![-–.]\d))", _figure),
    (r"(?<= )(\d{1,4}) ?/ ?(\d{1,4})\b(?![/.,]\d| of\b| cup| inch| teaspoon)", _step),
    (
        rf"(?<![\w./])(?:{any_of(ABBREVIATIONS)})(?:(?<=\.)(?=[A-Z][a-z])|(?!\w))",
        lambda m: _abbreviation(ABBREVIATIONS[m[0]], m),
    ),
    (rf"\b(?![IVX]+ )([^\W\d_]{{2,}}) ({ROMAN})\b(?<=[IVXLC])(?![-&+#]\w)", _numeral),
    (
        rf"([a-z] (?:and|or|to|through)|^) ?\b((?=[IVX]{{2}})(?!XX+\b|IV [a-z]){ROMAN})(?=[.:,)]|$)",
        lambda m: f"{m[1]} {cardinal(roman_value(m[2]))}".lstrip(),
    ),
    (r"\b([CF])#", r"\1 sharp"),
)
