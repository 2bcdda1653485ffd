"""Web addresses, e-mail addresses and file names, as a person would dictate them."""

import re

_ENDINGS = (
    "com|org|net|edu|gov|io|ai|co|dev|app|info|me|tv|uk|de|fr|cn|jp|ru|ca|au|eu"
    "|txt|md|pdf|docx?|xlsx?|csv|json|ya?ml|toml|html?|py|js|ts|zip|exe|png|jpe?g|wav|mp[34]"
)
_PATH = r"(?:[\w/?#=&%+~:@.,;!$-]|\(\w+\))*(?:[A-Za-z0-9/]|\(\w+\))"
# One group, so that `split` gives text and addresses in turn.
ADDRESS = re.compile(
    r"(?<![A-Za-z0-9.+@-])("
    rf"(?:(?i:https?|ftp)://|www\.){_PATH}"
    r"|[A-Za-z0-9][\w.+-]{0,63}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+"
    rf"|[A-Za-z0-9][\w-]{{0,62}}(?:\.[\w-]{{1,63}}){{0,4}}\.(?:{_ENDINGS})(?![A-Za-z0-9])(?:/{_PATH})?"
    r")",
    re.ASCII,
)

_MARK_NAMES = {
    "en": "dot,slash,at,underscore,dash,colon,question mark,equals,and,hash,percent,plus,tilde",
    "zh": "点,斜杠,at,下划线,横杠,冒号,问号,等于,and,井号,百分号,加,波浪号",
    "ja": "ドット,スラッシュ,アット,アンダーバー,ハイフン,コロン,はてな,"
    "イコール,アンド,シャープ,パーセント,プラス,チルダ",
}
_SPOKEN_MARKS = {
    language: {ord(mark): f" {name} " for mark, name in zip("./@_-:?=&#%+~", names.split(","), strict=True)}
    for language, names in _MARK_NAMES.items()
}


def read_addresses(text: str, language: str) -> str:
    """Names the marks in each address, in English, Chinese or Japanese. Digits are left for the number rules."""

    def read(match: re.Match[str]) -> str:
        address = re.sub(r"^\w+://", "", re.sub("[(),;!$]", " ", match[0])).rstrip("/")
        address = re.sub(r"^www\b", "w w w", address)
        address = re.sub(r"\d{3,}", lambda digits: f" {' '.join(digits[0])} ", address)
        return " ".join(address.translate(_SPOKEN_MARKS[language]).split())

    return ADDRESS.sub(read, text)
