"""What the page asks for when it makes a book: a file, its chapters as they were edited, and the options."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any, Self

from pydantic import Field

from nano_tts.audio import decode_data_url
from nano_tts.documents import Chapter, Document, read_document
from nano_tts.documents.blocks import one_line
from nano_tts.errors import InvalidRequest
from nano_tts.options import Fields, SpeechOptions
from nano_tts.text.characters import has_speech
from nano_tts.text.markup.escapes import unescape
from nano_tts.text.markup.markdown import HEADING
from nano_tts.ui.documents import USE_MENU


class Order(Fields):
    """`document` is the file as a data URL, `texts` stand in for its chapters, and `options` are a speech request's."""

    document: str = Field(repr=False)
    name: str = Field("", max_length=1000)
    encoding: str | None = Field(None, max_length=100)
    texts: list[str] | None = Field(None, repr=False)
    options: dict[str, Any] = Field(repr=False)

    @classmethod
    def of(cls, body: Mapping[str, Any]) -> Self:
        """From a request, whose options stand beside the rest. A book has no captions to show word times in."""
        names = body.keys() & SpeechOptions.model_fields.keys() - {"word_timestamps"}
        return cls.parse({**body, "options": {name: body[name] for name in sorted(names)}})

    def read(self) -> Document:
        """The file's document as the page shows it. Its front matter has gone into the page's own options."""
        document = read_document(self._file(), self.encoding or None, USE_MENU)
        title = document.title or one_line(PureWindowsPath(self.name).stem) or "Book"
        chapters = document.chapters if self.texts is None else _edited(document.chapters, self.texts)
        document = replace(document, title=title, chapters=chapters, voice=None, cast={}, pronunciations={})
        if not has_speech(document.text):
            raise InvalidRequest("There is nothing to say: the text has no words or numbers.", param="document")
        return document

    def _file(self) -> bytes:
        try:
            return decode_data_url(self.document)
        except InvalidRequest:
            message = "document should be the file's content, as a base64 data URL."
            raise InvalidRequest(message, param="document") from None


def _edited(chapters: Sequence[Chapter], texts: Sequence[str]) -> tuple[Chapter, ...]:
    """One that has been emptied is left out."""
    if len(texts) != len(chapters):  # The page opened the file with another release, which divided it otherwise.
        chapters = [Chapter(0, f"Part {number}", "", "") for number in range(1, len(texts) + 1)]
    edited = (_rewritten(chapter, text) for chapter, text in zip(chapters, texts, strict=True) if has_speech(text))
    return tuple(replace(chapter, number=number) for number, chapter in enumerate(edited, start=1))


def _rewritten(chapter: Chapter, text: str) -> Chapter:
    if text == chapter.text:
        return chapter
    text = text.strip("\n") + "\n\n"
    first_line = text.partition("\n")[0]
    is_retitled = HEADING.match(first_line) and first_line != chapter.text.partition("\n")[0]
    title = one_line(unescape(first_line).strip("# ")) if is_retitled else chapter.title
    return Chapter(chapter.number, title, text, text)
