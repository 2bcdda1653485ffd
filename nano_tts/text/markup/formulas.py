"""LaTeX, rewritten in the plain signs that every language's rules read. An unknown command is said by its name."""

import re

from nano_tts.text.rules import Rules, table, word_set

# A formula goes no further than two plain words or the end of a sentence, so a price holds nothing back for long.
_STEP = (
    r"\\[A-Za-z]++(?:\{[^{}$\n]{0,200}+\}?)?+|\\(?:[^()\[\]]|\Z)|[.?](?!\s)|!(?!\s[^=+\\/-])"
    r"|(?! [^\W\d_]{2,20},? [^\W\d_]{2})[^$\\\n.?!。！？，]"
)
_INLINE = rf"(?:{_STEP}){{0,400}}+"
_DISPLAYED = rf"(?:{_STEP}|\.|\n(?![ \r]*\n)){{0,2000}}+"
_GROUPS = r"(?:\{(?:[^{}\n]|\{[^{}\n]{0,100}+\}?){0,200}+\}?){0,2}+"
# Any beginning of a formula, or of a command that stands outside one.
EXTENT = re.compile(
    rf"\$\${_DISPLAYED}\${{0,2}}|\${_INLINE}\$?|\\\({_DISPLAYED}(?:\\\))?|\\\[{_DISPLAYED}(?:\\\])?"
    rf"|\\[a-z]{{0,8}}+{_GROUPS}"
)
_FORMULA = re.compile(
    r"\$\$([^$].*)\$\$|\$(?P<inline>[^$].*)\$|\\\((.+)\\\)|\\\[(?P<bracketed>.+)\\\]"
    r"|(\\(?:boxed|[dt]?frac|sqrt|text(?:bf|it)?)\{.*\})",
    re.DOTALL,
)
_MATHEMATICAL = re.compile(r"[=^_+<>]|\\[A-Za-z]|^\s*[A-Za-z]\s*$")

_SIGNS = table(r"""
    times cdot ast = ×; div = ÷; pm = ±; le leq leqslant = ≤; ge geq geqslant = ≥; ne neq = ≠; approx sim simeq = ≈;
    lt = <; gt = >; equiv = =; infty = ∞; sqrt = √; circ degree = °; to rightarrow longrightarrow mapsto = →;
    Rightarrow Longrightarrow = implies; dots ldots cdots = ...; int = integral; prod = product; lim = limit;
    bmod pmod = mod; quad qquad mid = ,
""") | {"notin": "not in", "forall": "for all", "cup": "union", "cap": "intersection"}
_LAYOUT = word_set("""
    left right big Big bigg Bigg bigl bigr displaystyle limits boxed mathbf mathit mathbb mathcal boldsymbol
    operatorname nonumber langle rangle
""")
_MAX_DEPTH = 8
_ARGUMENT = r" *(\{[^{}]*\}|\w)"
_STRUCTURE = Rules(
    (rf"(\d?) ?\\[dtc]?frac{_ARGUMENT}{_ARGUMENT}", lambda m: _fraction(m[1], m[2], m[3])),
    (r"([_^]|\\sqrt(?:\[\w+\])?) *(\{[^{}]*\})", lambda m: f"{m[1]}{' ' * (m[1] != '^')}{_operand(m[2])} "),
    # Other braces only group. Those of a fraction stay until both its parts are plain.
    (r"(?<!frac)(?<![}^_\]])(?<!sqrt)\{([^{}]*)\}", r" \1 "),
)
_NOTATION = Rules(
    (r"\\(?:begin\{array\}\{[^{}]*\}|(?:begin|end|label|color|hspace)\{[^{}]*\})|\\(?:left|right)\.", " "),
    (r"\\(sum|prod|int)(?:\\limits)?_(\{[^{}]*\}|\w)\^(\{[^{}]*\}|\\[a-z]+|\w)", r"\\\1 from \2 to \3 of "),
    (r"\{,\}", ","),
    (r"(?<!\\)\|([^|]{1,40})\|", r" absolute value of \1 "),
    (r"(?<=\d)\\,(?=\d{3})", ""),
    (r"\^\{?\\circ\}? ?", "°"),
    (r"\\\\", ", "),
    (r"\\[,;:! {}|]|(?<!\\)[&~]", " "),
    (r"\\([%$#&_*<])", r"\1"),
    (r"(?<![A-Za-z\\])\d+(?=[a-zA-Z](?![A-Za-z]))", lambda m: m[0] + (" × " if _is_unit_letter(m) else " ")),
    (r"\\(?:text\w{0,2}|mathrm|mbox)\{([^{}]*)\}", lambda m: f" {m[1].replace('-', '‑')} "),
    (r"(?<=[\w)}\]!%°]) *- *", " − "),
)
_PLAIN = Rules(
    (r"\\sqrt\[(\w+)\] *(\([^()]*\)|\w+)", r"\2^(1 ÷ \1)"),
    (r"\\([A-Za-z]+)", lambda m: f" {_command(m[1])} "),
    (r"[_{}\\]", " "),
    (r"\[", "("),
    (r"\]", ")"),
    (r"\*", "×"),
    (r"(?<=[\w)])!(?!=)", " factorial "),
    (r"[=<>+]", r" \g<0> "),
    (r"\s+", " "),
    (r"(?<=[√(]) |(?<=°) (?=[CF]\b)| (?=[,)^%])", ""),
    (r"(?<=[=<>+×÷≤≥≈≠±,] )− ", "-"),
)


def read_formula(typed: str, before: str, following: str) -> str | None:
    """None if it is no formula: a dollar sign is more often a price's, and a backslash an escape."""
    if not (found := _FORMULA.fullmatch(typed)):
        return None
    body = "".join(found.groups(""))
    is_spaced = body != body.strip()
    if found["inline"]:
        # As in US$5, $5-$10, "$5 + 3 $" and "5 $ + 3 $".
        is_touching = re.search(r"[A-Za-z\d$]", before[-1] + following) and body[0] not in "_^\\"
        if is_touching or body[0].isspace() != body[-1].isspace() or (is_spaced and re.search(r"\d \Z", before)):
            return None
    needs_sign = found["bracketed"] or (found["inline"] and (is_spaced or re.match(r"\d.*\b[^\W\d]{2}", body)))
    if not re.search(_MATHEMATICAL if needs_sign else r"\w", body):
        return None
    body = _NOTATION.apply(body)
    for _ in range(_MAX_DEPTH):
        body = _STRUCTURE.apply(body) if "{" in body or "frac" in body else body
    return _PLAIN.apply(body).strip()


def _is_unit_letter(number: re.Match[str]) -> bool:
    """In a formula, 2m is twice m, and not two meters."""
    return number.string[number.end()] in "ghlLmstVW"


def _operand(argument: str) -> str:
    plain = argument.strip("{} ")
    return plain if re.fullmatch(r"-?[\w.\\]+", plain) else f"({plain})"


def _fraction(whole: str, top: str, bottom: str) -> str:
    """Only a small one is left to be read as "two thirds", since a slash can mean much else."""
    top, bottom = _operand(top), _operand(bottom)
    if re.fullmatch(r"[1-9]{2}", top + bottom) and top < bottom:
        return f"{whole} {top}/{bottom} "
    return f"{whole} ({top} ÷ {bottom}) " if whole else f" {top} ÷ {bottom} "


def _command(name: str) -> str:
    return "" if name in _LAYOUT else _SIGNS.get(name, name.removeprefix("var"))
