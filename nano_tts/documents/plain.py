"""Text and Markdown. The planner takes both as they are, so this finds their structure and keeps their words."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nano_tts.documents.blocks import Block, Draft, Kind, ends_sentence, one_line
from nano_tts.documents.labels import read_label
from nano_tts.text.markup import FENCE, HEADING, strip_markup

_FRONT_MATTER = re.compile(r"---[ \t]*\n(?=[\w#\"'])(.{0,20000}?\n)(?:---|\.\.\.)[ \t]*(?:\n+|\Z)", re.DOTALL)
_YAML_KEY = re.compile(r"^[\"']?([\w-]+)[\"']?:(?: |$)", re.MULTILINE)
_UNDERLINE = re.compile(r" {0,3}(?:(=)={2,}|-{3,})\s*")
_UNSPOKEN = re.compile(r" {0,3}(?:<(style|script)(?=[\s>])|<!--)", re.IGNORECASE)
_CODE_OR_TAG = re.compile(r"(`[^`]*`)|</?([a-z]\w*)(?:\s[^<>]*)?>")
_LAYOUT_TAGS = "a b center cite details div em figure i kbd p section small span strong sub summary sup u"
_MAX_UNDERLINED_CHARACTERS = 100


def read_plain(text: str) -> Draft:
    draft = Draft([])
    if (front := _FRONT_MATTER.match(text)) and _is_metadata(front[1]):
        text = text[front.end() :]
        _read_metadata(front[1], draft)
    draft.blocks = list(_blocks(re.findall(r"[^\n]*\n|[^\n]+", text)))
    # A tag that is never closed is more likely what the text is about.
    if tags := {name for name in _LAYOUT_TAGS.split() if f"</{name}>" in text}:
        draft.blocks = [_without_tags(block, tags) for block in draft.blocks]
    return draft


def _is_metadata(source: str) -> bool:
    """A scene between two rules, with lines such as "Alice: Hello", is valid YAML too."""
    keys = _YAML_KEY.findall(source)
    return any(key[0].islower() or key.lower() in ("title", "author", "date") for key in keys)


def _read_metadata(source: str, draft: Draft) -> None:
    import yaml

    try:
        # This loader makes only strings, lists and dicts, so that "lang: no" is Norwegian and not False.
        loaded = yaml.load(source, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        loaded = dict(re.findall(r"^(\w+): +(.+)", source, re.MULTILINE))  # As in "title: Dune: A Novel".
    fields = {str(key).lower(): value for key, value in loaded.items()} if isinstance(loaded, dict) else {}
    draft.title = _names(fields.get("title"))
    draft.author = _names(fields.get("author") or fields.get("authors"))
    draft.language = _names(fields.get("lang") or fields.get("language"))


def _names(value: object) -> str | None:
    listed = value if isinstance(value, list) else [value]
    items = (item.get("name") if isinstance(item, dict) else item for item in listed)
    return ", ".join(item for item in items if isinstance(item, str))


def _blocks(lines: list[str]) -> Iterator[Block]:
    """Each block keeps the blank lines that follow it."""
    held: list[str] = []
    title, level = "", 0
    is_closed = in_code = False  # Whether the next line that is not blank begins another block.
    lines = list(_without_unspoken(lines))
    for index, line in enumerate(lines):
        if not line.strip():
            held.append(line)
            is_closed = not in_code
            continue
        following = lines[index + 1] if index + 1 < len(lines) else ""
        if len(held) == 1 and not is_closed and not in_code and (underline := _underline(held[0], line)):
            title, level, is_closed = _title(held[0]), underline, True
            held.append(line)
            continue
        mark = None if in_code else HEADING.match(line)
        may_begin = is_closed or not held or ends_sentence(held[-1])
        is_label = may_begin and not in_code and read_label(line) is not None and not following[:1].islower()
        if held and (is_closed or mark or is_label):
            yield _block("".join(held), title, level)
            held = []
        title, level = (_title(line[mark.end() :]), mark[0].count("#")) if mark else ("", 0)
        is_closed = bool(mark) or (is_label and not _underline(line, following))
        in_code ^= FENCE.match(line) is not None
        held.append(line)
    if held:
        yield _block("".join(held), title, level)


def _underline(line: str, following: str) -> int:
    """The level of heading that `following` makes of `line`, or 0. After a sentence, dashes are a scene break."""
    underline = _UNDERLINE.fullmatch(following)
    if not underline or len(line) > _MAX_UNDERLINED_CHARACTERS:
        return 0
    return 1 if underline[1] else 0 if ends_sentence(line) else 2


def _title(line: str) -> str:
    return one_line(strip_markup(re.sub(r" #+$| ?\{#[\w-]+\}$", "", line[:1000].strip())))


def _block(source: str, title: str, level: int) -> Block:
    if not title:
        return Block(Kind.PARAGRAPH, source, source)
    text = source if HEADING.match(source) else f"{'#' * level} {source.strip().splitlines()[0]}\n\n"
    return Block(Kind.HEADING, text, source, title, level)


def _without_tags(block: Block, tags: set[str]) -> Block:
    """The HTML that lays out some Markdown is not spoken, unless it is shown as code."""

    def strip(text: str) -> str:
        return _CODE_OR_TAG.sub(lambda match: "" if match[2] in tags else match[0], text)

    return replace(block, text=strip(block.text), title=strip(block.title))


def _without_unspoken(lines: list[str]) -> Iterator[str]:
    """Leaves out the styles, scripts and comments that Markdown may hold, but not code that shows them."""
    held: list[str] = []
    closer, in_code = "", False
    for line in lines:
        if not closer and not in_code and (opener := _UNSPOKEN.match(line)):
            closer = f"</{opener[1]}>" if opener[1] else "-->"
        if not closer:
            in_code ^= FENCE.match(line) is not None
            yield line
        elif end := re.search(closer, line, re.IGNORECASE):
            held, closer = [], ""
            yield line[end.end() :]
        else:
            held.append(line)
    yield from held  # It was never closed, so it is text after all.
