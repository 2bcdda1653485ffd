"""A file for each line, several at a time. Each sounds as it would alone."""

from dataclasses import replace

from nano_tts.errors import InvalidRequest, NanoTTSError, SynthesisFailed
from nano_tts.narration.folder import Folder
from nano_tts.narration.keeping import Shelves
from nano_tts.narration.narrator import Narrator, numbered_repeats
from nano_tts.speech import Chunk, SpokenSegment
from nano_tts.stream import Report
from nano_tts.stream.blocking import spoken_parts


def numbered_lines(text: str) -> dict[int, str]:
    """The lines that are not blank, by the numbers that an editor shows."""
    lines = {number: line.strip() for number, line in enumerate(text.split("\n"), start=1) if line.strip()}
    if not lines:
        raise InvalidRequest("There is nothing to say: the list is empty. Put a text on each line.")
    return lines


def narrate_lines(narrator: Narrator, lines: dict[int, str], folder: Folder) -> None:
    keeper, narration = narrator.keeper, narrator.narration
    assert keeper
    destinations = {number: folder.destination(number) for number in lines}
    places = {number: index for index, number in enumerate(lines)}
    scopes = dict(zip(lines, numbered_repeats(lines.values()), strict=True))

    def speak(number: int) -> tuple[Report, list[SpokenSegment], bool] | NanoTTSError:
        """How it went, its segments, and whether its files changed."""
        shelves, destination = Shelves(keeper, scopes[number]), destinations[number]
        request = replace(narrator.request, shelve=shelves.shelve)
        segments = []
        try:
            speaking = narrator.speaking_part(places[number], lines[number], request)
            with folder.draft(destination).open() as track, speaking as stream:
                for part in spoken_parts(stream):
                    track.write(part.samples) if isinstance(part, Chunk) else segments.append(track.caption(part))
        except NanoTTSError as error:
            if isinstance(error, SynthesisFailed) or error.param == "input":
                return error
            raise
        return stream.report, segments, folder.publish(destination, unless_same=not shelves.has_spoken)

    narrator.find_retakes(lines.values(), narrator.request)
    with folder.claimed():
        common = narrator.check()
        narration.notices += common
        meter = narrator.meter(sum(map(len, lines.values())))
        with narrator.side_by_side(speak, lines) as results:
            for number, result in zip(lines, results, strict=True):
                if isinstance(result, NanoTTSError):
                    narration.failures[number] = result
                else:
                    report, segments, is_changed = result
                    narration.files += destinations[number].files
                    narration.seconds += report.audio_seconds
                    narration.truncated |= report.truncated
                    own = narrator.own_notices(report.notices, common)
                    narration.notices += (f"line {number}: {each}" for each in own)
                    for segment in segments:
                        narrator.note_doubt(segment, f"line {number}: ")
                    narration.lines_spoken += is_changed
                    narration.lines_unchanged += not is_changed
                meter.advance(len(lines[number]))
    narration.notices += folder.leftovers(destinations.values(), "list")
