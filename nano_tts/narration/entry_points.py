"""What callers ask for: a work whose takes are kept, one that is spoken once, or only a check of one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from nano_tts.documents import Document, read_document, read_text
from nano_tts.narration.batch import numbered_lines
from nano_tts.narration.destination import Destination
from nano_tts.narration.listing import check_voices
from nano_tts.narration.locating import Source
from nano_tts.narration.narrator import Narrator
from nano_tts.narration.options import NarrationOptions
from nano_tts.narration.progress import Narration, Progress
from nano_tts.narration.stored_takes import stored_takes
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
    with stored_takes(narrator, how, text, path, output):
        yield Work(narrator, content, to, how, file)


def speak(
    pipeline: Pipeline,
    document: Document,
    destination: Destination,
    request: SpeechRequest,
    *,
    on_progress: Callable[[Progress], None],
    should_stop: Callable[[], bool],
) -> Narration:
    """A new take of a document. Nothing is kept."""
    narrator = Narrator(pipeline, request, on_progress=on_progress)
    return Work(narrator, document, destination, NarrationOptions()).speak(should_stop)


def check_document(pipeline: Pipeline, document: Document, output: Path, options: SpeechOptions) -> None:
    """Refuse now what `narrate` would refuse before any sound. Voices are checked only if the engine is loaded."""
    work = Work(Narrator(pipeline, SpeechRequest(options)), document, Destination.checked(output), NarrationOptions())
    if engine := pipeline.host.loaded_engine:
        check_voices(work, engine)
