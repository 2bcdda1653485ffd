"""The list of a work's doubtful pieces: a text file beside it, with a tab between its columns."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from nano_tts.atomic import Output, free_path
from nano_tts.documents.blocks import one_line
from nano_tts.errors import NanoTTSError
from nano_tts.narration.destination import Destination
from nano_tts.narration.folder import Folder
from nano_tts.narration.progress import Narration, PlacedPiece
from nano_tts.speech import describe_doubt

REWORD = "Reword it, or give its hard word a pronunciation."
MAX_TOLD = 10
_COLUMNS = "\ttitle\ttime\tvoice\tdoubt\ttext\tcure"


def report_doubts(narration: Narration, to: Destination | Folder, unit: str, chapter_count: int) -> None:
    """`unit` is what the pieces' numbers count: a chapter, a line or a cue."""
    for piece in narration.doubtful[:MAX_TOLD]:
        place = f"{unit.capitalize()} {piece.number}: " if isinstance(to, Folder) or unit == "cue" else ""
        narration.notices.append(place + describe_doubt(piece.start, piece.text, piece.doubt or ""))
    if isinstance(to, Folder):
        untouched = set(range(1, chapter_count + 1)) - {chapter.number for chapter in narration.chapters}
        _write_list(narration, to.path / "doubtful.txt", unit, untouched)
    elif to.file:
        _write_list(narration, to.file.with_name(f"{to.file.name}.doubtful.txt"), unit, ())


def clock(seconds: float) -> str:
    return f"{seconds // 3600:.0f}:{seconds // 60 % 60:02.0f}:{int(seconds % 60):02}"


def _write_list(narration: Narration, path: Path, unit: str, untouched: Collection[int]) -> None:
    """The rows of `untouched` chapters stay. A list with no rows is removed, and any other file is left alone."""
    header, *earlier = _lines(path)
    is_ours = header.endswith(_COLUMNS)
    rows = [row for row in earlier if is_ours and _number(row) in untouched]
    titles = {chapter.number: chapter.title for chapter in narration.chapters}
    rows += (_row(piece, titles.get(piece.number, "")) for piece in narration.doubtful)
    output = Output(path if is_ours else free_path(path))
    try:
        with output.explaining_errors():
            if rows:
                with output.open() as file:
                    file.write("\n".join([unit + _COLUMNS, *sorted(rows, key=_number), ""]).encode(errors="replace"))
                narration.doubtful_list = output.path
            elif is_ours:
                path.unlink()
    except NanoTTSError as error:  # The book itself is whole.
        narration.notices.append(error.message)
    narration.notices += output.notices


def _lines(path: Path) -> list[str]:
    with suppress(OSError):
        if path.is_file():
            return path.read_text("utf-8", "replace").split("\n")
    return [""]


def _number(row: str) -> int:
    return int(number) if (number := row.partition("\t")[0]).isdecimal() else 0


def _row(piece: PlacedPiece, title: str) -> str:
    cure = f'--retake "{piece.retake}"' if piece.retake else REWORD
    cells = (piece.number, title, clock(piece.start), piece.voice, piece.doubt)
    return "\t".join(one_line(str(cell or "")) for cell in (*cells, piece.text, cure))
