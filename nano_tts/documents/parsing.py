"""From bytes to a `Document`, in this process. Each format's library is imported only when that format is met."""

from dataclasses import replace

from nano_tts.documents import limits
from nano_tts.documents.aozora import is_aozora, read_aozora
from nano_tts.documents.archive import Archive
from nano_tts.documents.blocks import Draft, one_line
from nano_tts.documents.chapters import divide, sole_top_heading
from nano_tts.documents.detection import UNKNOWN_BINARY, container_format, is_binary, is_html, unreadable
from nano_tts.documents.gutenberg import strip_gutenberg
from nano_tts.documents.model import Document
from nano_tts.documents.subtitles import read_cues, subtitle_format
from nano_tts.errors import InvalidRequest
from nano_tts.text.characters import has_speech
from nano_tts.text.decoding import USE_FLAG, OnGuess, decode_text, guess_notice

_MAX_FIELD_CHARACTERS = 300


def parse_document(data: bytes, encoding: str | None = None, cure: str = USE_FLAG) -> Document:
    """Raises InvalidRequest, with what the file is, if it is no document.

    `encoding` is for all but DOCX and PDF. If it has to be guessed, a notice says so, and ends with `cure`.

    Nothing bounds the time and memory that a PDF takes here, and two threads may not read PDFs at once.
    `parse_isolated` has neither fault.
    """
    guesses: list[str] = []
    document = _parse(data, encoding, guesses.append)
    notices = (guess_notice(guess, cure) for guess in dict.fromkeys(guesses))
    return replace(document, notices=(*notices, *document.notices))


def _parse(data: bytes, encoding: str | None, on_guess: OnGuess) -> Document:
    limits.check_size(len(data), limits.MAX_FILE_BYTES, "This file")
    container = container_format(data)
    if container == "pdf":
        from nano_tts.documents.pdf import read_pdf

        return _finished("pdf", read_pdf(data))
    if container == "zip":
        from nano_tts.documents.docx import read_docx
        from nano_tts.documents.epub import read_epub

        archive = Archive(data)
        format = archive.format()
        return _finished(format, read_epub(archive, encoding, on_guess) if format == "epub" else read_docx(archive))

    limits.check_size(len(data), limits.MAX_TEXT_BYTES, "This file")
    if is_html(data):
        from nano_tts.documents.html import decode_html, read_html

        return _finished("html", read_html(decode_html(data, encoding, on_guess)))
    text = decode_plain(data, encoding, on_guess)
    if subtitles := subtitle_format(text):
        return Document(subtitles, cues=read_cues(text, subtitles))
    from nano_tts.documents.plain import read_plain

    return _finished("text", read_aozora(text) if is_aozora(text) else read_plain(text))


def decode_plain(data: bytes, encoding: str | None, on_guess: OnGuess) -> str:
    """As `decode_text`, but bytes that are plainly no text are called so."""
    try:
        return decode_text(data, encoding, on_guess)
    except InvalidRequest:
        if not encoding and is_binary(data):
            raise unreadable(UNKNOWN_BINARY, f"If it is text, {USE_FLAG}.", param="encoding") from None
        raise


def _finished(format: str, draft: Draft) -> Document:
    is_verbatim = not strip_gutenberg(draft) and format == "text"
    title, author = (
        one_line(value or "")[:_MAX_FIELD_CHARACTERS] or None
        for value in (draft.title or sole_top_heading(draft.blocks), draft.author)
    )
    chapters = divide(draft.blocks, title, verbatim=is_verbatim, is_markdown=format == "text")
    if format != "text" and not any(has_speech(chapter.text) for chapter in chapters):
        raise InvalidRequest(
            f"This {format.upper()} file has no text. If its pages are pictures, run OCR on them first."
        )
    script = draft.voice, draft.cast, draft.pronunciations, draft.cover_name
    return Document(format, chapters, (), title, author, draft.cover, tuple(draft.notices), *script)
