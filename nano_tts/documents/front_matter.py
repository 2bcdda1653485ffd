"""The YAML at the top of a Markdown file. In a script, it says who speaks, and how names are said."""

import re
from itertools import pairwise
from typing import Any

from nano_tts.documents import limits
from nano_tts.documents.blocks import Draft, one_line
from nano_tts.errors import InvalidRequest
from nano_tts.text.markup.speakers import TAG

_FRONT_MATTER = re.compile(
    rf"\s{{0,100}}?(?m:^)---[ \t]*\n(.{{0,{limits.MAX_FRONT_MATTER_CHARACTERS}}}?\n)(?:---|\.\.\.)[ \t]*(?:\n+|\Z)",
    re.DOTALL,
)
_TIGHT_OPENING = re.compile(r"---[ \t]*\n[\w#\"']")
_OPENING = re.compile(r"\s*---\s*\n((?:.+\n)*)")
_KEY = re.compile(r"^[\"']?([\w-]+)[\"']?:(?: |$)", re.MULTILINE)
_SCRIPT_KEY = re.compile(r"^(?:cast|pronunciations):", re.MULTILINE)
_KEYS = ("title", "author", "authors", "date", "lang", "language", "voice", "cover", "cast", "pronunciations")
_MAX_AUTHORS = 50


def read_front_matter(text: str) -> tuple[Draft, str]:
    """What it says, and the text after it. Only a script's may have blank lines around its first rule."""
    draft, front = Draft([]), _FRONT_MATTER.match(text)
    if not front and (opening := _OPENING.match(text)) and _SCRIPT_KEY.search(opening[1]):
        raise InvalidRequest("The front matter has no end, and would be spoken. Put a line of --- under it.")
    if not (front and (_SCRIPT_KEY.search(front[1]) or (_TIGHT_OPENING.match(text) and _is_metadata(front[1])))):
        return draft, text
    fields, body = _fields(front[1], text.count("\n", 0, front.start(1)) + 1), text[front.end() :]
    draft.title = _names(fields.get("title"))
    draft.author = _names(fields.get("author") or fields.get("authors"))
    draft.voice, draft.cover_name = (_line(fields.get(key)) or None for key in ("voice", "cover"))
    following = dict(pairwise(fields))
    for key, entries, example in (
        ("cast", draft.cast, "Alice: Linda"),
        ("pronunciations", draft.pronunciations, "Siobhan: shivawn"),
    ):
        given = fields.get(key) or {}
        is_unindented = not given and following.get(key, key) not in _KEYS
        if isinstance(given, dict) and all(isinstance(value, str) for value in given.values()) and not is_unindented:
            entries |= {_line(name): _line(value) for name, value in given.items() if _line(name) and _line(value)}
            continue
        fault = f"The front matter's {key}: is not used. Indent a line such as {example!r} under it."
        if entries is draft.cast and TAG.search(body):  # Its members would be refused as unknown voices.
            raise InvalidRequest(fault)
        draft.notices.append(fault)
    # A blog's front matter has many other keys, but in a script one is a slip.
    if (draft.cast or draft.voice) and (slip := next((key for key in fields if key not in _KEYS), None)):
        known = "title, author, cover, voice, cast and pronunciations"
        draft.notices.append(f"The front matter's {_line(slip)!r} is not used. A script has {known}.")
    return draft, body


def _is_metadata(source: str) -> bool:
    """A scene between two rules, with lines such as "Alice: Hello", is valid YAML too."""
    return any(key[0].islower() or key.lower() in ("title", "author", "date") for key in _KEY.findall(source))


def _fields(source: str, first_line: int) -> dict[str, object]:
    import yaml

    class Loader(yaml.BaseLoader):  # type: ignore[misc]  # PyYAML has no types.
        """It makes only strings, lists and dicts, so that a speaker called No is not False."""

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            """A name that the user adds may be further down too, among those that a script lists with no value."""
            node.value += [(key, value) for key, value in node.value if value.value]
            return super().construct_mapping(node, deep)

    try:
        loaded = yaml.load(source, Loader)
    except (yaml.YAMLError, RecursionError) as error:
        if _SCRIPT_KEY.search(source.lower()):  # Its book would be spoken in the wrong voices.
            line = first_line + (mark.line if (mark := getattr(error, "problem_mark", None)) else 0)
            raise InvalidRequest(
                f"The front matter is not valid YAML, at line {line} of the file. Indent with "
                'spaces, and put quotes around a name or a title that holds a mark, as in "?": Linda.'
            ) from None
        loaded = dict(re.findall(r"^(\w+): +(.+)", source, re.MULTILINE))  # As in "title: Dune: A Novel".
    return {str(key).lower(): value for key, value in loaded.items()} if isinstance(loaded, dict) else {}


def _line(value: object) -> str:
    """Cut short, since YAML's aliases let a small file repeat a long value many times."""
    return one_line(value[:1000]) if isinstance(value, str) else ""


def _names(value: object) -> str:
    listed = value[:_MAX_AUTHORS] if isinstance(value, list) else [value]
    return ", ".join(filter(None, (_line(item.get("name") if isinstance(item, dict) else item) for item in listed)))
