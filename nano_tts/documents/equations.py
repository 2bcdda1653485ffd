"""Word's equations and MathML, written out on one line with the signs that their layout stands for."""

import re
from collections.abc import Callable

from nano_tts.documents.trees import Element, name_of

_SILENT = re.compile(r"\w*Pr|annotation(?:-xml)?|mphantom|del|moveFrom")
_INVISIBLE = str.maketrans("\u2061\u2062\u2063\u2064", "    ")


def equation(element: Element) -> str:
    return " ".join(_written(element).translate(_INVISIBLE).split())


def _written(element: Element) -> str:
    name = name_of(element)
    if _SILENT.fullmatch(name):
        return ""
    parts = [(name_of(child), _written(child).strip()) for child in element]
    if name in _SHAPES:
        write, places = _SHAPES[name]
        found = {key: text for index, (tag, text) in enumerate(parts) for key in (index, tag)}
        return write(*(found.get(place, "") for place in places))
    # Word may cut one number or name into several runs.
    texts = [text if tag in ("r", "t") else f" {text} " for tag, text in parts if text]
    inside = re.sub(r"[=+−±×÷<>≤≥≠≈]", r" \g<0> ", (element.text or "").strip() + "".join(texts))
    if name == "msqrt":
        return _root(inside.strip())
    if name in ("d", "mfenced"):
        return f"({', '.join(text for _, text in parts if text)})"
    if name == "nary":
        return f"{next(iter(element.xpath('./*/*[local-name()=$name]/@*', name='chr')), '∫')} {inside}"
    return inside


def _fraction(top: str, bottom: str) -> str:
    is_common = re.fullmatch(r"\d{1,3}/(?:\d|10|16|32|64|100)", f"{top}/{bottom}") and int(top) < int(bottom)
    return f"{top}/{bottom}" if is_common else f"{_grouped(top)} ÷ {_grouped(bottom)}"


def _scripts(base: str, lower: str, upper: str = "") -> str:
    base = f"{base} {lower}".strip()
    return f"{base}^{_grouped(upper)}" if any(map(str.isalnum, upper)) else base + upper


def _root(inside: str, degree: str = "") -> str:
    return f"√{_grouped(inside)}" if degree in ("", "2") else f"{_grouped(inside)}^(1 ÷ {_grouped(degree)})"


def _grouped(text: str) -> str:
    text = " ".join(text.split())
    return text if re.fullmatch(r"[\w.]*|\([^()]*\)", text) else f"({text})"


# Each part is named by its tag in Word's equations, and by its place in MathML.
_SHAPES: dict[str, tuple[Callable[..., str], list[str | int]]] = {
    "f": (_fraction, ["num", "den"]),
    "sSup": (_scripts, ["e", "", "sup"]),
    "sSub": (_scripts, ["e", "sub"]),
    "sSubSup": (_scripts, ["e", "sub", "sup"]),
    "rad": (_root, ["e", "deg"]),
    "mfrac": (_fraction, [0, 1]),
    "msup": (_scripts, [0, "", 1]),
    "msub": (_scripts, [0, 1]),
    "msubsup": (_scripts, [0, 1, 2]),
    "mroot": (_root, [0, 1]),
}
