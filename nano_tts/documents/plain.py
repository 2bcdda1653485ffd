"""Text and Markdown. The planner takes both as they are, so this finds their structure and keeps their words."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from nano_tts.documents.blocks import Block, Draft, Kind, as_code, ends_sentence, entry, last_start, one_line
from nano_tts.documents.front_matter import read_front_matter
from nano_tts.documents.labels import WRAPPED_CHARACTERS, read_label
from nano_tts.text.characters import CJK
from nano_tts.text.markup.escapes import escape
from nano_tts.text.markup.hidden import shown
from nano_tts.text.markup.markdown import FENCE, HEADING, strip_markup
from nano_tts.text.rules import LINE

_CHAPTER_MARK = re.compile(r"<!-- chapter: (.*) -->\s*")
_UNSPOKEN = re.compile(r"\s*(?:<!--.*?-->|<(style|script)\b.*?</\1>)", re.IGNORECASE | re.DOTALL)
_CLOSERS = {"<!--": "-->", "<style": "</style>", "<script": "</script>"}
_MAX_UNDERLINED_CHARACTERS = 100


def read_plain(text: str) -> Draft:
    draft, body = read_front_matter(text)
    draft.blocks = list(_blocks(body))
    return draft


def chapter_mark(title: str) -> str:
    """A line that begins a chapter, whatever its headings are, and is not spoken."""
    return f"<!-- chapter: {re.sub('--+>', '—', title)} -->\n\n"


def _blocks(text: str) -> Iterator[Block]:
    """Headings and fenced code, and the paragraphs between them. Each block keeps the blank lines that follow it."""
    lines, done = LINE.findall(text), 0
    # A plain text may indent anything, so only beside Markdown's other marks does that make code.
    has_marks = re.search(r"(?m)^(?:#{1,6} |```)", text) is not None
    for token in _parsed(text):
        start, end = token.map or (0, 0)
        if token.type == "html_block" and (mark := _CHAPTER_MARK.fullmatch(lines[start])):
            yield from [*_paragraphs(lines[done:start]), entry(mark[1], 1)]
            done = _next_with_text(lines, end)
        elif token.type == "html_block" and (hidden := _UNSPOKEN.match(source := "".join(lines[start:end]))):
            lines[start:end] = [source[hidden.end() :], *[""] * (end - start - 1)]
        elif token.type == "code_block" and has_marks:
            lines[start:end] = map(as_code, lines[start:end])
        elif token.type == "fence" or (token.type == "heading_open" and _is_heading(token, lines[start:end])):
            yield from _paragraphs(lines[done:start])
            done = _next_with_text(lines, end)
            own, blank = lines[start:end], "".join(lines[end:done])
            yield _code(own, blank) if token.type == "fence" else _heading(own, blank, int(token.tag[1]))
    yield from _paragraphs(lines[done:])


def _next_with_text(lines: list[str], start: int) -> int:
    return next((index for index in range(start, len(lines)) if lines[index].strip()), len(lines))


def _parsed(text: str) -> list[Token]:
    """Only the blocks' line numbers are used, so the parser gets a copy, changed where we part from CommonMark."""
    last = {opener: last_start(closer, text) for opener, closer in _CLOSERS.items()}

    def html(found: re.Match[str]) -> str:
        """Other HTML, and what is never closed, would take in the headings after it."""
        return found[0] if found.start() < last.get(found[0].lower(), -1) else "x"

    copy = re.sub(r"(?i)<(?!/style|/script)(?:!--|\w*)", html, text)
    copy = re.sub(rf"(?m)^ *#{{1,6}}(?=[{CJK}])", r"\g<0> ", copy)
    copy = re.sub(r"(?m)^ *~~~.*", lambda line: line[0] if FENCE.match(line[0]) else "x", copy)
    # The rule for quotations takes quadratic time over some texts, and a quoted heading begins no chapter.
    return MarkdownIt("js-default", {"html": True}).disable(["inline", "reference", "table", "blockquote"]).parse(copy)


def _is_heading(token: Token, lines: list[str]) -> bool:
    """Dashes after a sentence, or after more than a short line, are a scene break."""
    if token.markup.startswith("#"):
        return bool(HEADING.match(lines[0]) and _title(lines[0]))
    if token.level or len(lines) > 2 or len(lines[0]) > _MAX_UNDERLINED_CHARACTERS or len(lines[1].strip()) < 3:
        return False
    return bool(_title(lines[0])) and (token.markup == "=" or not ends_sentence(lines[0]))


def _heading(lines: list[str], blank: str, level: int) -> Block:
    source = "".join(lines) + blank
    text = source if len(lines) == 1 else f"{'#' * level} {lines[0].strip()}\n\n"
    return Block(Kind.HEADING, text, source, _title(lines[0]), level)


def _title(line: str) -> str:
    words = line[mark.end() :] if (mark := HEADING.match(line)) else line
    words = re.sub(r" #+$| ?\{#[\w-]+\}$", "", words[:1000].strip())
    # After the mark, an unknown tag is a word, as it is for the planner.
    return one_line(strip_markup(shown(f"# {words}").removeprefix("# ")))


def _code(lines: list[str], blank: str) -> Block:
    """What it shows, such as a tag, is its text."""
    end = len(lines) - (len(lines) > 1 and FENCE.match(lines[-1]) is not None)
    text = "".join([lines[0], escape("".join(lines[1:end])), *lines[end:], blank])
    return Block(Kind.PARAGRAPH, text, "".join(lines) + blank)


def _is_wrapped(label: str, following: str) -> bool:
    is_full = len(label.strip()) > WRAPPED_CHARACTERS and not ends_sentence(label) and bool(following.strip())
    return following.lstrip()[:1].islower() or (is_full and (following.isupper() or not ends_sentence(following)))


def _paragraphs(lines: list[str]) -> Iterator[Block]:
    """Markdown does not know a line such as "CHAPTER IV", which stands alone even with no blank lines around it."""
    held: list[str] = []
    is_closed = False  # The next line that is not blank begins another paragraph.
    for line, following in pairwise([*lines, ""]):
        may_begin = is_closed or not held or ends_sentence(held[-1])
        is_label = may_begin and read_label(line) is not None and not _is_wrapped(line, following)
        if held and line.strip() and (is_closed or is_label):
            yield Block(Kind.PARAGRAPH, source := "".join(held), source)
            held = []
        is_closed = not line.strip() or is_label
        held.append(line)
    if source := "".join(held):
        yield Block(Kind.PARAGRAPH, source, source)
