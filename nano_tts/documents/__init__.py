"""Books, web pages, scripts and subtitles, told apart by content and read into one `Document`."""

from nano_tts.documents.isolation import parse_isolated
from nano_tts.documents.model import Chapter, Cue, Document
from nano_tts.documents.parsing import parse_document
from nano_tts.documents.reading import read_document, read_text

__all__ = ["Chapter", "Cue", "Document", "parse_document", "parse_isolated", "read_document", "read_text"]
