"""Opens a book's stored takes for one run, and reports how many were reused or replaced."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from nano_tts.errors import NanoTTSError
from nano_tts.narration.folder import old_name
from nano_tts.narration.identity import records_of
from nano_tts.narration.narrator import Narrator
from nano_tts.narration.options import NarrationOptions
from nano_tts.narration.proofing import REWORD
from nano_tts.rendering import TakeCache, records, sounds, why_no_retake
from nano_tts.rendering.database import Database


@contextmanager
def stored_takes(
    narrator: Narrator, how: NarrationOptions, text: str, source: Path | None, output: Path
) -> Iterator[None]:
    """Gives `narrator` the takes of the book that has this `text`, for the block."""
    if how.cache:
        sounds_db = records_db = Database(how.cache, sounds.SETUP + records.SETUP)
    else:
        sounds_db = Database(sounds.shared_path(), sounds.SETUP, is_cache=True)
        records_db = Database(records.shared_path(), records.SETUP)
    with closing(sounds_db), closing(records_db):
        kept = records.Records(records_db, how.book) if how.book else records_of(records_db, text, source, output)
        if records_db.fault:  # Going on would replace what was approved with new takes.
            cure = "Put a good copy there, or with no file there, run this again for new takes."
            raise NanoTTSError(f"The chosen takes cannot be read from {records_db.path}: {records_db.fault}. {cure}")
        old_output = old_name(output) if how.split else str(output.resolve())
        narrator.cache = cache = TakeCache(
            kept,
            sounds.Sounds(sounds_db, kept.family),
            narrator.pipeline.host.config,
            [old_output, *filter(None, [how.book])],
            fresh=how.fresh,
            restore=how.restore,
            # A book's default must not undo what was approved in another format.
            improves=narrator.request.options.retakes is not None,
        )
        yield
        if cache.reused or cache.spoken:
            cache.finish()
            _report(narrator, cache)
    for database in dict.fromkeys((sounds_db, records_db)):
        if database.fault:
            unkept = f"Not all could be kept in {database.path}: {database.fault}."
            narrator.narration.notices.append(f"{unkept} Another run will speak that part again.")


def _report(narrator: Narrator, cache: TakeCache) -> None:
    narration, engine = narrator.narration, narrator.pipeline.host.engine().info
    narration.pieces_spoken, narration.pieces_reused = cache.spoken.total(), cache.reused
    cause = why_no_retake(narrator.request.options, engine)
    if cause and narrator.retake:
        narration.notices.append(f"{cause}, so a retake changes nothing. {REWORD}")
    if count := len(cache.replaced):
        narration.restore = cache.records.revision
        by = " by those that 0.1.0 kept for this output" if cache.has_adopted else ""
        if not cause:
            replaced = f"{count} take{' was' if count == 1 else 's were'} replaced{by}."
            cure = f"To go back, use --restore {narration.restore}, without --fresh or --retake."
            narration.notices.append(f"{replaced} {cure}")
