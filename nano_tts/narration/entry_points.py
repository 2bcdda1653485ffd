"""The ways in: a work whose takes are kept, one that is spoken once, and a check of one."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nano_tts.documents import Document, read_document, read_text
from nano_tts.narration.batch import numbered_lines
from nano_tts.narration.destination import Destination
from nano_tts.narration.keeping import keeping
from nano_tts.narration.listing import check_voices
from nano_tts.narration.locating import Source
from nano_tts.narration.narrator import Narrator
from nano_tts.narration.options import NarrationOptions
from nano_tts.narration.progress import Narration, Progress
from nano_tts.narration.work import Content, Work
from nano_tts.options import SpeechOptions
from nano_tts.streaming import Pipeline, SpeechRequest


@contextmanager
def kept_work(
    pipeline: Pipeline,
    source: Source | Document,
    output: Path,
    options: SpeechOptions,
    how: NarrationOptions,
    on_progress: Callable[[Progress], None] | None = None,
) -> Iterator[Work]:
    """See `NanoTTS.narrate`. Its narration is complete once the block has ended."""
    to = how.target(output, source, options.ref_audio)
    narrator = Narrator(pipeline, SpeechRequest(options), retake=how.retake, on_progress=on_progress)
    file = None if isinstance(source, Document) else source
    content: Content
    if how.split == "lines":
        tell = narrator.narration.notices.append
        text = source.plain_text if isinstance(source, Document) else read_text(source, how.encoding, tell)
        content = numbered_lines(text)
    else:
        content = source if isinstance(source, Document) else read_document(source, how.encoding)
        text = content.plain_text
    # A pipe's path, as from a shell's <(...), is another book's the next time.
    path = Path(file) if file and not isinstance(file, bytes) and Path(file).is_file() else None
    with keeping(narrator, how, text, path, output):
        yield Work(narrator, content, to, how, file)


def speak(
    pipeline: Pipeline,
    source: str | Iterable[str] | Document,
    destination: Destination,
    request: SpeechRequest,
    *,
    chapters: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    should_stop: Callable[[], bool] | None = None,
) -> Narration:
    """A new take of a text, which may be still arriving, or of a document. Nothing is kept."""
    narrator = Narrator(pipeline, request, on_progress=on_progress)
    return Work(narrator, source, destination, NarrationOptions(chapters=chapters)).speak(should_stop)


def check_document(
    pipeline: Pipeline,
    document: Document,
    output: Path,
    options: SpeechOptions,
    chapters: str | None = None,
    **delivery: Any,
) -> None:
    """Refuse now what `narrate` would refuse before any sound. Voices are checked only if the engine is loaded."""
    how = NarrationOptions(chapters=chapters, **delivery)
    work = Work(Narrator(pipeline, SpeechRequest(options)), document, how.target(output), how)
    if engine := pipeline.host.loaded_engine:
        check_voices(work, engine)
