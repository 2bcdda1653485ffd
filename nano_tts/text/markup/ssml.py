"""SSML, rewritten as plain text that every language's rules read in the way that was asked for."""

import re

from nano_tts.text.markup.tags import Tag
from nano_tts.text.rules import word_set

# An element's text, and any beginning of its closing tag.
CONTENT_EXTENT = re.compile(r"([^<]{0,500}+)(</?[\w-]{0,8}+|)")

_FOLLOWED = word_set("speak p s break voice sub")
_ONLY_IN_SSML = word_set("phoneme prosody emphasis say-as lexicon bookmark")
_VENDORS = ("amazon:", "mstts:", "google:")
_READ_BY_SHAPE = word_set("time currency unit address name net")
_ORDINAL_ENDINGS = {"1": "st", "2": "nd", "3": "rd"}


def replaces_content(tag: Tag) -> bool:
    return tag.name == "say-as" or (tag.name == "sub" and "alias" in tag.attributes)


def read_content(tag: Tag, content: str) -> tuple[str, str | None]:
    """What is said for a <sub> or a <say-as>, and a notice if that is not what it asks for."""
    if tag.name == "sub":
        return tag.attributes["alias"], None
    kind = tag.attributes.get("interpret-as", "").lower()
    if words := _said_as(kind, tag.attributes.get("format", "").lower(), content.strip()):
        return content.replace(content.strip(), words), None
    return content, f'SSML\'s <say-as interpret-as="{kind[:40]}"> could not be followed. Its text is spoken as written.'


def notice(tag: Tag, *, in_ssml: bool) -> str | None:
    """For an element that has no effect here."""
    if tag.name == "voice" and tag.attributes and "name" not in tag.attributes:
        return "SSML's <voice> has no effect without a name."
    is_ssml = in_ssml or (tag.name in _ONLY_IN_SSML and "=" in tag.typed) or tag.name.startswith(_VENDORS)
    if tag.closes or tag.is_word or tag.name in _FOLLOWED or not (is_ssml or tag.name == "emphasis"):
        return None
    cure = " To change how a word is said, use <sub> or a pronunciation list." * (tag.name == "phoneme")
    return f"SSML's <{tag.name}> has no effect. Any text in it is spoken as written.{cure}"


def for_planner(tag: Tag) -> str | None:
    """The tags that the planner reads, in the form that it knows."""
    if tag.name == "voice" and len(tag.attributes) > 1:
        return f'<voice name="{tag.attributes.get("name")}">'
    return tag.typed if tag.name == "voice" or (tag.name == "break" and not tag.closes) else None


def _said_as(kind: str, form: str, text: str) -> str | None:
    if kind == "number" and form in ("ordinal", "digits", "telephone"):
        kind = form
    match kind:
        case "characters" | "spell-out" | "verbatim" | "letters" | "digits" | "number_digit":
            return "  ".join("".join(text.upper().split()))  # Letters only one space apart may be a word.
        case "telephone":
            return "+" * text.startswith("+") + ", ".join(" ".join(group) for group in re.findall(r"\w+", text))
        case "cardinal" | "number":
            # No language has this mark for its decimals, and no year or code is grouped.
            return f"{int(text):_}".replace("_", "'") if re.fullmatch(r"\d{1,15}", text) else text
        case "ordinal" if number := re.fullmatch(r"(\d{1,9})(?:st|nd|rd|th|\.)?", text):
            return number[1] + ("th" if number[1][-2:-1] == "1" else _ORDINAL_ENDINGS.get(number[1][-1], "th"))
        case "fraction":
            return text.replace("+", " ")
        case "date":
            return _date(text, "".join(dict.fromkeys(re.findall("[dmy]", form))))
    return text if kind in _READ_BY_SHAPE else None


def _date(text: str, order: str) -> str | None:
    """As ISO 8601 writes it, where the day and the month cannot be mixed up."""
    if re.fullmatch(r"\d{8}", text) and order in ("", "ymd"):
        return f"{text[:4]}-{text[4:6]}-{text[6:]}"
    if not order or order == "y" or re.search(r"[^\W\d]", text):
        return text
    numbers = re.findall(r"\d{1,4}", text)
    fields = dict(zip(order, map(int, numbers), strict=False))
    if len(numbers) != len(order) or not (1 <= fields.get("m", 0) <= 12 and 1 <= fields.get("d", 1) <= 31):
        return None
    if "d" not in fields:
        return f"{fields['m']:02}/{fields['y']}" if fields.get("y", 0) > 999 else None
    day = f"{fields['m']:02}-{fields['d']:02}"
    if "y" not in fields:
        return f"--{day}"
    return f"{fields['y']}-{day}" if fields["y"] > 999 else f"--{day}, {fields['y']:02}"
