"""A file for each line, several at a time. Each sounds as it would alone."""

from functools import partial
from operator import add

from nano_tts.errors import InvalidRequest, NanoTTSError, SynthesisFailed
from nano_tts.narration.destination import Saved
from nano_tts.narration.folder import Folder
from nano_tts.narration.narrator import Narrator, numbered_repeats
from nano_tts.serving import Report
from nano_tts.speech import Chunk, SpokenPiece


def numbered_lines(text: str) -> dict[int, str]:
    """The lines that are not blank, by the numbers that an editor shows."""
    lines = {number: line.strip() for number, line in enumerate(text.split("\n"), start=1) if line.strip()}
    if not lines:
        raise InvalidRequest("There is nothing to say: the list is empty. Put a text on each line.")
    return lines


def narrate_lines(narrator: Narrator, lines: dict[int, str], folder: Folder) -> None:
    cache, narration = narrator.cache, narrator.narration
    assert cache
    destinations = {number: folder.destination(number) for number in lines}
    places = {number: index for index, number in enumerate(lines)}
    scopes = dict(zip(lines, numbered_repeats(lines.values()), strict=True))

    def speak(number: int) -> tuple[Report, list[SpokenPiece], Saved, bool] | NanoTTSError:
        """How it went, its pieces, its files, and whether those changed."""
        destination, pieces = destinations[number], []
        try:
            speaking = narrator.speaking_part(places[number], lines[number], scopes[number])
            with folder.draft(destination).open() as track, speaking as stream:
                retime = partial(add, track.seconds)
                for event in stream.events():
                    if isinstance(event, Chunk):
                        track.write(event.samples)
                    elif isinstance(event, SpokenPiece):
                        pieces.append(track.caption(event, retime))
        except NanoTTSError as error:
            if isinstance(error, SynthesisFailed) or error.param == "input":
                return error
            raise
        is_changed = bool(cache.spoken[scopes[number]]) or not folder.has(destination)
        return stream.report, pieces, folder.publish(destination, track.saved, is_changed=is_changed), is_changed

    with folder.claimed():
        narrator.check()
        meter = narrator.meter(sum(map(len, lines.values())))
        with narrator.in_parallel(speak, lines) as results:
            for number, result in zip(lines, results, strict=True):
                if isinstance(result, NanoTTSError):
                    narration.failures[number] = result
                else:
                    report, pieces, saved, is_changed = result
                    for piece in pieces:
                        narrator.note_piece(piece, number)
                    narrator.note_file(saved)
                    narration.truncated |= report.truncated
                    own = narrator.own_notices(report.notices)
                    narration.notices += (f"line {number}: {each}" for each in own)
                    narration.lines_spoken += is_changed
                    narration.lines_unchanged += not is_changed
                meter.advance(len(lines[number]))
    narration.notices += folder.leftovers(destinations.values(), narration.files, "list")
