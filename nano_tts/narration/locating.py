"""An error that gives a line of the text as it was read, made to give the user's own line, chapter or cue."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from nano_tts.documents import Document, read_text
from nano_tts.errors import InvalidRequest

Source = str | os.PathLike[str] | bytes
_MAX_QUOTED_CHARACTERS = 60


@contextmanager
def locating(document: Document, source: Source | None = None, encoding: str | None = None) -> Iterator[None]:
    """For a block that plans the document's text, or its cues as a line each. `source` is its file, if it has one."""
    try:
        yield
    except InvalidRequest as error:
        if not (match := re.match(r"Line (\d+)(?=: )", error.message)):
            raise
        place = _place(document, int(match[1]), source, encoding)
        raise type(error)(place + error.message[match.end() :], param=error.param) from None


def _place(document: Document, number: int, source: Source | None, encoding: str | None) -> str:
    if document.cues:
        return f"Cue {document.cues[min(number, len(document.cues)) - 1].number}"
    lines = [(chapter, line) for chapter in document.chapters for line in chapter.text.removesuffix("\n").split("\n")]
    chapter, line = lines[min(number, len(lines)) - 1]
    if document.format == "text" and source and (isinstance(source, bytes) or os.path.isfile(source)):
        typed = enumerate(read_text(source, encoding, lambda _: None).split("\n"), start=1)
        if holders := [(each.strip() != line.strip(), at) for at, each in typed if line.strip() in each]:
            return f"Line {min(holders)[1]}"
    return f"Chapter {chapter.number}, at {line.strip()[:_MAX_QUOTED_CHARACTERS]!r}"
