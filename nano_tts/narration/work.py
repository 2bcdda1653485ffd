"""A text and where it goes, checked and with its defaults, and the kind of narration that they call for."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from nano_tts.audio.output.mastering import SPEECH_LUFS
from nano_tts.documents import Document
from nano_tts.errors import InvalidRequest
from nano_tts.narration.batch import narrate_lines
from nano_tts.narration.book import narrate_book, narrate_chapters, narrate_text, packed_request, picked, text_of
from nano_tts.narration.destination import Destination
from nano_tts.narration.folder import Folder, template_of
from nano_tts.narration.locating import Source, locating
from nano_tts.narration.narrator import Narrator
from nano_tts.narration.options import NarrationOptions
from nano_tts.narration.parts import PartGuard
from nano_tts.narration.progress import Narration
from nano_tts.narration.proofing import report_doubts
from nano_tts.narration.size import check_size
from nano_tts.narration.voice_over import cue_texts, narrate_cues
from nano_tts.options import USUAL_LUFS, SpeechOptions
from nano_tts.streaming import SpeechRequest
from nano_tts.text.languages.tracking import main_language

BOOK_RETAKES = 2
Content = Document | dict[int, str] | Iterable[str]
"""A document, a batch's lines by their numbers, or a text, which may be still arriving."""


class Work:
    """Making one refuses what can be refused without an engine, and writes nothing. `source` is the document's file.

    Attributes:
        content: What is to be spoken. Of a document, it has only the chapters that were picked.
        locating: Opens a block whose errors give the user's own line, chapter or cue.
    """

    def __init__(
        self,
        narrator: Narrator,
        whole: Content,
        to: Destination | Folder,
        how: NarrationOptions,
        source: Source | None = None,
    ) -> None:
        self.narrator, self.to, self.how, self.content = narrator, to, how, whole
        self.locating: Callable[[], AbstractContextManager[None]] = nullcontext
        self._guard: PartGuard | None = None
        self._chapters = whole.chapters if isinstance(whole, Document) else ()
        narrator.request = _with_defaults(narrator, whole, to)
        options, notices = narrator.request.options, narrator.narration.notices
        if isinstance(whole, Document):
            self.content = part = picked(whole, how.chapters, options)
            self.locating = partial(locating, part, source, how.encoding)
            notices += whole.notices
            _check_shape(part, to)
            if narrator.cache and part.chapters and isinstance(to, Destination):
                self._guard = PartGuard(narrator.cache.records, to, len(part.chapters), len(whole.chapters))
            if narrator.cache and how.fresh and how.chapters:
                narrator.cache.shared_texts = set(_piece_texts(narrator, whole) - _piece_texts(narrator, part))
        with self.locating():
            if isinstance(content := self.content, Document | dict | str):
                notices += check_size(narrator.pipeline, content, options, to, checks_disk=how.checks_disk)
            if narrator.retake:
                request, texts = self.texts()
                narrator.find_retakes(map("".join, texts.values()), request)

    def texts(self) -> tuple[SpeechRequest, dict[int, Iterable[str]]]:
        """What is spoken as one request each, by the number of its line or cue, and what to plan that with."""
        request, content = self.narrator.request, self.content
        if not isinstance(content, Document):
            return request, dict(content) if isinstance(content, dict) else {1: content}
        if content.cues:
            return request, dict(enumerate(cue_texts(content.cues, request.options), start=1))
        return packed_request(self.narrator, content)[0], {1: text_of(content, request.options)}

    def speak(self, should_stop: Callable[[], bool] | None = None) -> Narration:
        narrator, content, to, guard = self.narrator, self.content, self.to, self._guard
        with narrator.stopping_when(should_stop), self.locating():
            match content, to:
                case dict(), Folder():
                    narrate_lines(narrator, content, to)
                case Document(), Folder():
                    narrate_chapters(narrator, content, to, self._chapters)
                case Document(cues=()), Destination():
                    narrate_book(narrator, content, to, guard.check_length if guard else lambda _: None)
                case Document(), Destination():
                    narrate_cues(narrator, content.cues, to)
                case Iterable(), Destination() if not isinstance(content, dict):
                    narrate_text(narrator, content, to)
        if guard:
            guard.record(narrator.narration.files)
        if narrator.cache:
            unit = "line" if isinstance(content, dict) else "chapter" if self._chapters else "cue"
            report_doubts(narrator.narration, to, unit, len(self._chapters))
        return narrator.narration


def _with_defaults(narrator: Narrator, whole: Content, to: Destination | Folder) -> SpeechRequest:
    request, template = narrator.request, template_of(to)
    if isinstance(whole, Document):
        given = request.options
        scripted = whole.speech_options(given.voice, given.cast, given.pronunciations)
        options = SpeechOptions.parse(given.model_dump(exclude_unset=True) | scripted)
        request = replace(request, options=options, language=given.language or main_language(whole.plain_text))
    is_book = template.master or template.format == "m4b" or (isinstance(to, Folder) and isinstance(whole, Document))
    if is_book and request.options.loudness is None:
        request = request.with_options(loudness=SPEECH_LUFS if template.master else USUAL_LUFS)
    # Captions can be timed without Whisper if each sentence is a piece of its own.
    pack = is_book or not template.captions
    if narrator.cache:
        # So can a sentence pause be placed. But 0.1.0 kept no note of how it packed, and had no such option.
        has_pause = request.options.sentence_pause is not None and not narrator.cache.old.notes
        pack = narrator.cache.packs(would_pack=pack and not has_pause)
    # Captions that shared out a longer piece's time by length would be a second off.
    if template.captions and (pack or is_book or template.captions.suffix.lower() == ".json"):
        request = request.with_options(word_timestamps=True)
    return replace(
        request,
        realtime=bool(template.play) or not isinstance(template.audio, Path),
        pack=pack,
        is_stored=bool(narrator.cache),
        channels=1 if template.master else template.channels,  # RMS is the same in one channel as in two.
        retakes_on_moss=BOOK_RETAKES * is_book,
    )


def _piece_texts(narrator: Narrator, document: Document) -> Counter[str]:
    request, _ = packed_request(narrator, document)
    return Counter(piece.text for piece in narrator.pieces(text_of(document, request.options), request))


def _check_shape(document: Document, to: Destination | Folder) -> None:
    is_mastered = template_of(to).master
    if document.cues and is_mastered:
        raise InvalidRequest("--master is for books. Its room tone would move a voice-over off its times.")
    if document.cues and isinstance(to, Folder):
        raise InvalidRequest("Subtitles have no chapters, and make one file. Name it with -o.")
    if is_mastered and isinstance(to, Destination) and (count := len(document.chapters)) > 1:
        cure = "Name a folder with --output-dir, or pick one with --chapters."
        raise InvalidRequest(f"--master writes a file for each chapter, and there are {count}. {cure}")
