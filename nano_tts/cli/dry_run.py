"""`say --dry-run`: a piece a line on standard output, and all else on standard error."""

import sys

from nano_tts.cli import console
from nano_tts.documents import Document
from nano_tts.narration.listing import listed_pieces
from nano_tts.narration.size import estimated_seconds
from nano_tts.narration.work import Work
from nano_tts.text.markup.speakers import without_tags


def print_dry_run(work: Work, *, lists_one_chapter: bool) -> None:
    """Tabs part the columns: a batch's line numbers, then who speaks and in which voice if there are several."""
    pieces, content = list(listed_pieces(work)), work.content
    console.note(*dict.fromkeys(work.narrator.narration.notices))
    has_speakers = any(piece.speaker for piece in pieces)
    for piece in pieces:
        number = [str(piece.number)] if isinstance(content, dict) else []
        speaker = [piece.speaker or "narrator", piece.voice] if has_speakers else []
        print(*map(console.one_line, (*number, *speaker, piece.text)), sep="\t")
    if isinstance(content, Document) and (lists_one_chapter or len(content.chapters) > 1):
        rows = ["chapter  characters  minutes  title"]
        for chapter in content.chapters:
            text = without_tags(chapter.plain_text).strip()
            minutes = estimated_seconds(text, work.narrator.request.options) / 60
            length = f"~{minutes:.0f}" if minutes >= 1 else "<1"
            rows.append(f"{chapter.number:7}  {len(text):10,}  {length:>7}  {console.one_line(chapter.title)}")
        sys.stdout.flush()
        print(*rows, sep="\n", file=sys.stderr)
