"""Web addresses, e-mail addresses and file names, as a person would dictate them."""

import re
from collections.abc import Mapping

_ENDINGS = (
    "com|org|net|edu|gov|mil|int|io|ai|co|dev|app|info|biz|me|tv|uk|de|fr|cn|jp|ru|ca|au|eu|xyz|online|site|tech|store"
    "|shop|blog|cloud|club|news|wiki|top|pro|live|page|link|space|website|social|studio|design|email|example"
    "|txt|md|pdf|docx?|xlsx?|csv|json|ya?ml|toml|html?|py|js|ts|zip|exe|png|jpe?g|wav|mp[34]"
    "|pptx?|xml|css|ini|cfg|log|sql|cpp|java|gif|svg|flac|ogg|tar"
)
# Any two letters can be a country's domain, but these are more often a word after a lost space.
_COUNTRY = r"(?<=\w{4}\.)(?!a[mnst]|b[ey]|[dgnst]o|[hw]e|i[fnst]|my|o[fknr]|up)[a-z]{2}|[a-z]{2}(?=/\w)"
_PATH = r"(?:[\w/?#=&%+~:@.,;!$-]|\(\w+\))*(?:[A-Za-z0-9/]|\(\w+\))"
# One group, so that `split` gives text and addresses in turn.
ADDRESS = re.compile(
    r"(?<![A-Za-z0-9.+@-])("
    rf"(?:(?i:https?|ftp)://|www\.){_PATH}"
    r"|[A-Za-z0-9][\w.+-]{0,63}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+"
    rf"|[A-Za-z0-9][\w-]{{0,62}}(?:\.[\w-]{{1,63}}){{0,4}}\.(?:{_ENDINGS}|{_COUNTRY})(?![A-Za-z0-9])(?:/{_PATH})?"
    r")",
    re.ASCII,
)


def read_addresses(text: str, mark_names: Mapping[str, str]) -> str:
    """Names the marks in each address, and drops those that have no name. Digits are left for the number rules."""

    def read(match: re.Match[str]) -> str:
        address = re.sub(r"^\w+://", "", match[0]).rstrip("/")
        address = re.sub(
            r"^www\b|(?<=\.)[b-df-hj-np-tv-z]{2,4}(?=/|$)|\d{3,}", lambda m: f" {' '.join(m[0])} ", address
        )
        return " ".join(re.sub(r"[\W_]", lambda mark: f" {mark_names.get(mark[0], '')} ", address).split())

    return ADDRESS.sub(read, text)
