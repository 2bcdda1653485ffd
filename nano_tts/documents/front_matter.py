"""The YAML at the top of a Markdown file. In a script, it says who speaks, and how names are said."""

import re

from nano_tts.documents import limits
from nano_tts.documents.blocks import Draft, one_line
from nano_tts.errors import InvalidRequest

_FRONT_MATTER = re.compile(
    rf"---[ \t]*\n(?=[\w#\"'])(.{{0,{limits.MAX_FRONT_MATTER_CHARACTERS}}}?\n)(?:---|\.\.\.)[ \t]*(?:\n+|\Z)", re.DOTALL
)
_KEY = re.compile(r"^[\"']?([\w-]+)[\"']?:(?: |$)", re.MULTILINE)
_SCRIPT_KEY = re.compile(r"^(?:cast|pronunciations):", re.MULTILINE | re.IGNORECASE)
_MAX_AUTHORS = 50


def read_front_matter(text: str) -> tuple[Draft, str]:
    """What it says, and the text after it."""
    draft = Draft([])
    if not ((front := _FRONT_MATTER.match(text)) and _is_metadata(front[1])):
        return draft, text
    fields = _fields(front[1])
    draft.title = _names(fields.get("title"))
    draft.author = _names(fields.get("author") or fields.get("authors"))
    draft.language = _names(fields.get("lang") or fields.get("language"))
    draft.voice, draft.cover_name = (_line(fields.get(key)) or None for key in ("voice", "cover"))
    for key, entries, example in (
        ("cast", draft.cast, "Alice: Linda"),
        ("pronunciations", draft.pronunciations, "Siobhan: shivawn"),
    ):
        given = fields.get(key) or {}
        if isinstance(given, dict) and all(isinstance(value, str) for value in given.values()):
            entries |= {_line(name): _line(value) for name, value in given.items() if _line(name) and _line(value)}
        else:
            draft.notices.append(f"The front matter's {key}: is not used. Indent a line such as {example!r} under it.")
    return draft, text[front.end() :]


def _is_metadata(source: str) -> bool:
    """A scene between two rules, with lines such as "Alice: Hello", is valid YAML too."""
    return any(key[0].islower() or key.lower() in ("title", "author", "date") for key in _KEY.findall(source))


def _fields(source: str) -> dict[str, object]:
    import yaml

    try:
        # This loader makes only strings, lists and dicts, so that "lang: no" is Norwegian and not False.
        loaded = yaml.load(source, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        if _SCRIPT_KEY.search(source):  # Its book would be spoken in the wrong voices.
            mark = getattr(error, "problem_mark", None)
            raise InvalidRequest(
                f"The front matter is not valid YAML, at line {mark.line + 2 if mark else 2} of the file. Indent with "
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
