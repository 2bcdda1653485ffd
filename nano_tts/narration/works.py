"""From a source and an output to the kind of narration that they call for, with its defaults."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from nano_tts.captions import CAPTION_FORMATS
from nano_tts.documents import Document, read_document, read_text
from nano_tts.errors import InvalidRequest
from nano_tts.narration.batch import narrate_lines, numbered_lines
from nano_tts.narration.book import narrate_book, narrate_chapters, narrate_text, picked, texts_of
from nano_tts.narration.destination import Destination
from nano_tts.narration.folder import Folder
from nano_tts.narration.narrator import Narrator, main_language
from nano_tts.narration.progress import Narration, Progress
from nano_tts.narration.size import check_size
from nano_tts.narration.voice_over import narrate_cues
from nano_tts.options import USUAL_LUFS, SpeechOptions
from nano_tts.rendering import TakeCache
from nano_tts.rendering.database import Database
from nano_tts.streaming import Pipeline, SpeechRequest

Source = str | os.PathLike[str] | bytes
Split = Literal["chapters", "lines"]
BOOK_RETAKES = 2
_MAX_QUOTED_CHARACTERS = 60


def narrate(
    pipeline: Pipeline,
    source: Source | Document,
    output: Path,
    options: SpeechOptions,
    *,
    split: Split | None,
    chapters: str | None,
    encoding: str | None,
    format: str | None,
    sample_rate: int | None,
    channels: int | None,
    subtitles: str | os.PathLike[str] | None,
    retake: Sequence[str],
    fresh: bool,
    cache: Path | None,
    on_progress: Callable[[Progress], None] | None,
    should_stop: Callable[[], bool] | None,
) -> Narration:
    """See `NanoTTS.narrate`."""
    if split not in (None, *get_args(Split)):
        raise InvalidRequest(f"split should be 'chapters' or 'lines', not {split!r}.", param="split")
    if split and subtitles is not None and subtitles not in CAPTION_FORMATS:
        raise InvalidRequest("In a folder, each file has its own subtitles. Use --subtitles srt or --subtitles vtt.")
    if split == "lines" and chapters is not None:
        raise InvalidRequest("A list of lines has no chapters to pick from.", param="chapters")
    audio, format = (output / "each", format or "wav") if split else (output, format)
    destination = Destination.checked(audio, subtitles, format, sample_rate, channels)
    destination.protect(source, options.ref_audio)
    folder = Folder(output, destination, (source, options.ref_audio))
    request = _request(options, destination, is_book=split == "chapters")

    identity = folder.identity if split else str(output.resolve())
    takes = TakeCache(database := Database(cache), identity, pipeline.host.config, fresh=fresh)
    narrator = Narrator(pipeline, request, takes, retake, on_progress)
    with closing(database), narrator.stopping_when(should_stop):
        if split == "lines":
            tell = narrator.narration.notices.append
            text = source.plain_text if isinstance(source, Document) else read_text(source, encoding, tell)
            lines = numbered_lines(text)
            narrator.narration.notices += check_size(pipeline, list(lines.values()), options, folder)
            narrate_lines(narrator, lines, folder)
        else:
            document = source if isinstance(source, Document) else read_document(source, encoding)
            try:
                _narrate_document(narrator, document, chapters, folder if split else destination)
            except InvalidRequest as error:
                raise _located(error, picked(document, chapters, options), source, encoding) from None
    narration = narrator.narration
    narration.notices += takes.notices + narrator.doubts
    narration.pieces_spoken, narration.pieces_reused = takes.spoken.total(), takes.reused
    return narration


def check_document(
    pipeline: Pipeline, document: Document, output: Path, options: SpeechOptions, chapters: str | None
) -> None:
    """Refuse now what `narrate` would refuse before any sound, once the folder of `output` has been emptied.

    Voices are checked only if the engine is loaded.
    """
    document = picked(document, chapters, options)
    try:
        check_size(pipeline, document, options, Destination.checked(output), cleared=output.parent)
        if pipeline.host.loaded_engine:
            Narrator(pipeline, SpeechRequest(options)).check("".join(texts_of(document, options)))
    except InvalidRequest as error:
        raise _located(error, document, document, None) from None


def speak(
    pipeline: Pipeline,
    source: str | Iterable[str] | Document,
    destination: Destination,
    options: SpeechOptions,
    *,
    chapters: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Narration:
    """A new take of a text, which may be still arriving, or of a document. Nothing is kept."""
    narrator = Narrator(pipeline, _request(options, destination, is_book=False), on_progress=on_progress)
    if isinstance(source, Document):
        _narrate_document(narrator, source, chapters, destination)
    else:
        if isinstance(source, str):
            narrator.narration.notices += check_size(pipeline, source, options, destination)
        narrate_text(narrator, source, destination)
    return narrator.narration


def _request(options: SpeechOptions, destination: Destination, *, is_book: bool) -> SpeechRequest:
    """A book's defaults are set here."""
    is_book = is_book or destination.format == "m4b"
    if is_book and options.loudness is None:
        options = options.model_copy(update={"loudness": USUAL_LUFS})
    # A book's sentences share pieces, and captions that shared out a piece's time by length would be a second off.
    if destination.captions and (is_book or destination.captions.suffix.lower() == ".json"):
        options = options.model_copy(update={"word_timestamps": True})
    is_piped = not isinstance(destination.audio, Path)
    # Captions are better timed a sentence at a time, but asking for them must not speak a finished book again.
    pack = is_book or not destination.captions
    request = SpeechRequest(options, realtime=is_piped, pack=pack, channels=destination.channels)
    return replace(request, retakes_on_moss=BOOK_RETAKES if is_book else 0)


def _narrate_document(narrator: Narrator, whole: Document, chapters: str | None, to: Destination | Folder) -> None:
    options = narrator.request.options
    document = picked(whole, chapters, options)
    narrator.request = replace(narrator.request, language=options.language or main_language(whole.plain_text))
    narrator.narration.notices += whole.notices
    if isinstance(to, Folder) and whole.cues:
        raise InvalidRequest("Subtitles have no chapters, and make one file. Name it with -o.")
    narrator.narration.notices += check_size(narrator.pipeline, document, options, to)
    if isinstance(to, Folder):
        narrate_chapters(narrator, document, to, whole.chapters)
    elif whole.cues:
        narrate_cues(narrator, whole.cues, to)
    else:
        narrate_book(narrator, document, to)


def _located(
    error: InvalidRequest, document: Document, source: Source | Document, encoding: str | None
) -> InvalidRequest:
    """An error that gives a line of the text as it was read, made to give the file's line, or else the chapter."""
    if not (match := re.match(r"Line (\d+)(?=: )", error.message)):
        return error
    lines = [(chapter, line) for chapter in document.chapters for line in chapter.text.removesuffix("\n").split("\n")]
    chapter, line = lines[min(int(match[1]), len(lines)) - 1]
    place = f"Chapter {chapter.number}, at {line.strip()[:_MAX_QUOTED_CHARACTERS]!r}"
    is_text = document.format == "text"
    if is_text and not isinstance(source, Document) and (isinstance(source, bytes) or Path(source).is_file()):
        typed = enumerate(read_text(source, encoding, lambda _: None).split("\n"), start=1)
        holders = [(each.strip() != line.strip(), number) for number, each in typed if line.strip() in each]
        place = f"Line {min(holders)[1]}" if holders else place
    return type(error)(place + error.message[match.end() :], param=error.param)
