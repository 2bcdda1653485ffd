"""What is written for the eye or for another engine, and is no word of the sentence that it stands in."""

import re

from nano_tts.text.characters import HAN
from nano_tts.text.rules import Rules, after, before

_SOUND = (
    r"(?:laugh|chuckl|giggl|snicker|sigh|gasp|groan|cough|sniff|sniffl|sneez|yawn|sob|gulp|exhal|inhal|breath|scoff"
    r"|snort|whisper|hum|wheez|shush|grunt)(?:e|e?s|[bm]?ing|ter)?|clear(?:s|ing)?[ _-]throat|applause|crying"
    r"|(?:uv_|l)break|(?:laugh|oral|break|speed)_\d|end of text"
)
_MANNER = r"(?:soft|light|deep|heavy|quick|long|nervous|small|big|gentle|quiet|starts|[a-z]{3,12}ly)"
_EXPRESSION = rf"(?:{_MANNER}[ _])?(?:{_SOUND})(?: (?:[a-z]{{3,12}}ly|harder))?"
_MOOD = (
    r"(?:excited|happy|sad|angry|curious|sarcastic|nervous|calm|cheerful|surprised|serious|thoughtful|playful|annoyed"
    r"|frustrated|mischievous|dramatic|hesitant|tired|warm|soft)(?:ly|ally)?|happily|angrily|shout(?:s|ing)|singing"
    r"|smil(?:es|ing)|hesitates|music|(?:short|long) pause"
)
ANY_EXPRESSION = f"(?i:{_EXPRESSION}|{_MOOD})"
_BETWEEN_CLAUSES = r"(?<![^\W_])(?<![^\W_] )"
_EXPRESSIONS = Rules(
    (rf"(?<!\w)(?:\[(?:{_EXPRESSION})\](?!\()|<(?:{_EXPRESSION})/?>)", " "),
    # A mood or a capital in mid-sentence is an editor's word or a name. In round brackets, so is "(cough)".
    (rf"{_BETWEEN_CLAUSES}\[(?:(?:{_MOOD})\]|{ANY_EXPRESSION}\](?! [a-z]))(?!\()", " "),
    (rf"{_BETWEEN_CLAUSES}(?<!\])\((?=[a-z ]*s\b)(?:{_EXPRESSION})\)", " "),
    only_with=r"[\[<(]",
)

_LETTER = r"[A-Za-zÀ-ÖØ-öø-žΑ-ώЁА-яё]"
_SPACED_WORD = rf"{_LETTER}(?: {_LETTER}){{0,40}}(?![\w'])"
_VOWEL = re.compile("(?i)[aeiouyà-æè-ïò-öù-üаеёиоуыэюяαεηιουω]")
_NO_READING = re.compile("を|(?:です|ます|など|のみ|あり|なし|まで|から|だけ|ほか|すべて|おすすめ|ください)$")
_AFTER_HEART = r"(?i:I|you|see|thanks?|love|miss|bye|have|hope|xo\w*|ich|bis|danke|je|merci|te|gracias|спасибо)\b"
_BEFORE_LIMIT = r"(?:\d|\b[^\WIiu]|\b(?i:is|are|was|were|be|if|in|at|of|to|for|and|or|aged?|ist|est|es)|[:=(]) ?$"


def without_expressions(text: str) -> str:
    """Without the tags that ask other engines for a laugh or a mood."""
    return _EXPRESSIONS.apply(text)


def _closed_up(match: re.Match[str]) -> str:
    """Spaced letters are words if wider gaps part the words, if they are a whole title, or if in lower case."""
    words = [word.replace(" ", "") for word in re.split(" {2,}", match[0])]
    longest = max(words, key=len)
    is_word = 0 < len(_VOWEL.findall(longest)) < len(longest) and list(longest) != sorted(longest)
    is_title = not re.search(r"[^\W\d]{2}|[.!?]", f"{before(match)} {after(match)}")
    is_shown = len(words) > 1 or (len(longest) > 3 and (is_title or longest[1:].islower()))
    is_spelled = re.search(r"(?i)spel|letters|buchstab|deletre|épel|букв|: $", before(match))
    return " ".join(words) if len(longest) > 2 and is_word and is_shown and not is_spelled else match[0]


def _without_reading(match: re.Match[str]) -> str:
    word, reading = match[1], match[2] or match[3]
    return word if len(reading) <= 4 * len(word) + 1 and not _NO_READING.search(reading) else match[0]


def _heart(match: re.Match[str]) -> str:
    if re.search(_BEFORE_LIMIT, before(match)):
        return match[0]
    return "heart" if re.search(r"\b(?i:I|we) $", before(match)) and after(match, 1) == " " else ""


_SPACED_LETTERS = Rules(
    (rf"(?<![\w'.-])(?={_LETTER} +{_LETTER} ){_SPACED_WORD}(?: {{2,8}}{_SPACED_WORD}){{0,20}}", _closed_up),
    only_with=r" \w \w\b",
)
_SIGNS = Rules(
    (r"(?<![A-Za-z\d+])\+(?=[аеёиоуыэюя])|(?<![\w+])\+(?=[АЕЁИОУЫЭЮЯ][а-яё])", ""),  # A stress, as in зам+ок.
    (rf"<(?:/3|3+)(?= *(?:[.!?)](?!\d)|\n|$|<3)|,? {_AFTER_HEART})|(?<=\bI )<3(?= \w)", _heart),
    only_with="[+<]",
)
_READINGS = Rules(
    # Aozora Bunko's notes to the typesetter, and its mark for where a reading begins.
    (rf"※?\[#(?=[^\[\]]{{0,8}}[{HAN}ぁ-ヺ])[^\[\]]{{1,200}}\]|\|(?=[^|\s《]{{1,20}}《[ぁ-ヺー])", ""),
    # A word's reading, after the word: in kana, in pinyin, or for a Korean word, in Chinese characters.
    (rf"(?<![{HAN}])([{HAN}]++)(?:[(（]([ぁ-ゖー]{{1,16}})[)）]|《([ぁ-ヺー]{{1,20}})》)", _without_reading),
    (rf"(?<=[{HAN}]) ?[(（](?=[a-z ]{{0,8}}[āēīōūǎěǐǒǔǖǘǚǜàáèéìíòóùú])[a-zà-ǜ ]{{1,40}}[)）]", ""),
    (rf"([가-힣]{{1,12}})[(（]([{HAN}]{{1,12}})[)）]", lambda m: m[1] if len(m[1]) >= len(m[2]) else m[0]),
    only_with=r"[（《]|\[#|[^ -~] ?\(",
)
ASIDES = (_SPACED_LETTERS, _SIGNS, _READINGS)  # These see folded text, with its spaces as typed.
