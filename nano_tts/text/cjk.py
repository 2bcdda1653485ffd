"""Chinese and Japanese as they are read aloud: wetext, after rules for what it gets wrong."""

import re
from collections.abc import Callable

from nano_tts.text.characters import CJK, CJK_MARKS
from nano_tts.text.grammar import expand
from nano_tts.text.rules import Replacement, Rules

_NUMBER = r"(?<![\d.])\d+(?:\.\d+)?"
# wetext takes a clause at a time. Quotes and backslashes would break its parser.
_CLAUSE = re.compile(rf"[^{CJK_MARKS}\"\\ ](?:[^{CJK_MARKS}\"\\]*[^{CJK_MARKS}\"\\ ])?")


def read_chinese(text: str) -> str:
    return _read(text, _CHINESE, "zh")


def read_japanese(text: str) -> str:
    spoken = _read(text, _JAPANESE, "ja")
    # The model has no token for wetext's zero.
    return spoken if "〇" in text else re.sub("〇(?=[点時])", "零", spoken).replace("〇", "ゼロ")


def _read(text: str, rules: Rules, language: str) -> str:
    if not re.search(r"\d", text):
        return text
    return _CLAUSE.sub(lambda m: expand(m[0], language) if re.search(r"\d", m[0]) else m[0], rules.apply(text))


def _digit_reader(names: list[str], pause: str) -> Callable[[re.Match[str]], str]:
    def read(match: re.Match[str]) -> str:
        return pause.join("".join(names[int(digit)] for digit in group) for group in re.findall(r"\d+", match[0]))

    return read


def _shared_rules(
    *, dialled: Callable[[re.Match[str]], str], to: str, currencies: dict[str, str]
) -> list[tuple[str, Replacement]]:
    return [
        (rf"(?<=\d) (?=[{CJK}])|(?<=[年月日第]) (?=\d)", ""),
        (r"(?<=\d),(?=\d{3}(?!\d))", ""),
        (r"(?<=[A-Za-z]{2})-(?=\d)|(?<=\b[A-Z])-(?=\d)", " "),  # GPT-4 has no minus.
        (r"(?<![\d.-])(?![12]\d{3}-\d\d?-\d\d?(?!\d))\d{2,4}(?:-\d{2,4}){2,4}(?!\d)", dialled),
        (r"(?<![\d.-])(?:0\d{2,3}-\d{6,8}|\d{3}-(?!\d\d00)\d{4}|0\d{2,}|\d{16,})(?![\d.])", dialled),
        (r"(?<![\d.])(?![12]\d{3}\.)\d+(?:\.\d+){2,}", lambda m: m[0].replace(".", "点")),
        (rf"([{''.join(currencies)}]) ?({_NUMBER}[万亿億]?)[元円]?", lambda m: m[2] + currencies[m[1]]),
        (r"(?<=[%C])[-–](?=\d)|(?<=[\d%C年月日時点]) ?[~–—] ?(?=-?\d)", to),
    ]


def _in_large_units(match: re.Match[str]) -> str:
    value = int(match[0])
    counts = {"兆": value // 10**12, "億": value // 10**8 % 10**4, "": value % 10**8}
    return "".join(f"{count}{unit}" for unit, count in counts.items() if count)


_chinese_dialled = _digit_reader(list("零幺二三四五六七八九"), "，")
_chinese_digits = _digit_reader(list("零一二三四五六七八九"), "")
_CHINESE = Rules(
    (r"(?<!\d)([12]\d{3}) ?[-~–—到至] ?(?=[12]\d{3} ?年)", lambda m: _chinese_digits(m) + "到"),
    *_shared_rules(dialled=_chinese_dialled, to="到", currencies={"¥": "元", "$": "美元", "€": "欧元", "£": "英镑"}),
    (
        r"(?:验证码|密码|编号|单号|号码|电话|房间|尾号|邮编|账号|拨打)[是为：: ]{0,2}(\d{3,})(?![\d.元个次人])",
        lambda m: m[0][: -len(m[1])] + _chinese_dialled(m),
    ),
    # Two is 二 when it names a place in a series, and 两 when it counts.
    (r"(?<=第)2(?![\d.])|(?<=月)2(?=[日号])|(?<![\d.])2(?=代|班|年级)", "二"),
    (r"(?<![\d.第])2(?=[点點](?!\d+(?:点|[^\d分]|$)))(?<!点2)", "两"),
    (r"(?<![\d.第])2(?=[個隻張條輛塊週歲種臺]|小時|分鐘)", "兩"),  # wetext knows only the simplified measure words.
)

_JAPANESE_DIGITS = ["ゼロ", "一", "二", "三", "四", "五", "六", "七", "八", "九"]
_JAPANESE = Rules(
    *_shared_rules(
        dialled=_digit_reader(_JAPANESE_DIGITS, "の"),
        to="から",
        currencies={"¥": "円", "$": "ドル", "€": "ユーロ", "£": "ポンド"},
    ),
    (rf"(-?{_NUMBER}) ?°F", r"華氏\1度"),
    (r"(?<=\d) ?°C?", "度"),
    # wetext reads anything from a hundred million up digit by digit.
    (r"(?<![\d.])\d{9,15}(?!\d)", _in_large_units),
)
