"""A text with chapters, into one file with marks or a file for each.

It is one request, so that voice tags carry on from chapter to chapter, and the engine's batch never drains between two.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate
from operator import add

from nano_tts.audio import SAMPLE_RATE, Tags
from nano_tts.documents import Chapter, Document
from nano_tts.narration.destination import Destination, Track
from nano_tts.narration.folder import Folder
from nano_tts.narration.narrator import Narrator
from nano_tts.narration.packing import Packing
from nano_tts.options import SpeechOptions
from nano_tts.rendering import WorkPart
from nano_tts.speech import Chunk, SpokenPiece
from nano_tts.streaming import SpeechRequest
from nano_tts.streaming.script import paced
from nano_tts.text import Pause, Piece
from nano_tts.text.characters import fold
from nano_tts.text.markup.hidden import shown
from nano_tts.text.markup.turns import Turns


def picked(document: Document, numbers: str | None, options: SpeechOptions) -> Document:
    """With only the chapters that `numbers` name, each beginning in the voice that it has in the whole."""
    if numbers is None:
        return document
    wanted = {chapter.number for chapter in document.pick(numbers)}
    chapters, turns, turn, heard = [], Turns(options.cast), None, None
    for chapter in document.chapters:
        tag = "" if turn == heard else f"[voice {turn.voice}]\n\n" if turn else "</voice>\n\n"
        *_, (turn, _) = turns.split(fold(shown(chapter.text)))
        if chapter.number in wanted:
            chapters.append(replace(chapter, text=tag + chapter.text))
            heard = turn
    return replace(document, chapters=tuple(chapters))


def text_of(document: Document, options: SpeechOptions) -> str:
    return "".join(_texts(document.chapters, options))


def packed_request(narrator: Narrator, document: Document) -> tuple[SpeechRequest, Packing | None]:
    """For one pass over the document, with its sentences packed as they were before."""
    request, packing = narrator.request, Packing(narrator.cache) if narrator.cache else None
    if document.chapters[1:] and not request.options.normalize_text:  # Pieces would run on into the next chapter.
        request = replace(request, pack=False)
    return replace(request, takes_no_more=packing.takes_no_more if packing else None), packing


def narrate_text(narrator: Narrator, text: str | Iterable[str], destination: Destination) -> None:
    with destination.open() as track:
        _speak(narrator, narrator.request, text, (), lambda _: (track, 1))
    narrator.note_file(track.saved)


def narrate_book(
    narrator: Narrator, document: Document, destination: Destination, check: Callable[[float], None]
) -> None:
    """`check` is given the new file's seconds, and may refuse it before it replaces the old one."""
    starts = []
    with destination.open(Tags(document.title, document.author, document.cover)) as track:

        def begin(chapter: Chapter) -> Track:
            if len(document.chapters) > 1:
                track.mark_chapter(chapter.title)
            starts.append((chapter, track.seconds))
            return track

        _speak_chapters(narrator, document, begin)
        check(track.seconds)
    narrator.note_file(track.saved, starts)


def narrate_chapters(narrator: Narrator, document: Document, folder: Folder, whole: Sequence[Chapter]) -> None:
    """`whole` is all of the book's chapters, of which the folder may hold others from an earlier run."""
    destinations = {chapter.number: folder.destination(chapter.number, chapter.title) for chapter in whole}
    left_out = destinations.keys() - {chapter.number for chapter in document.chapters}

    @contextmanager
    def writing(chapter: Chapter) -> Iterator[Track]:
        destination = destinations[chapter.number]
        tags = Tags(chapter.title, document.author, document.cover, document.title, chapter.number)
        with folder.draft(destination).open(tags) as track:
            yield track
            if chapter.number + 1 in left_out:
                track.pad_to(track.spoken_seconds + _pause_between(narrator, chapter, whole[chapter.number]))
        saved = folder.publish(destination, track.saved, is_changed=not folder.has(destination))
        narrator.note_file(saved, [(chapter, 0.0)])

    with folder.claimed(), ExitStack() as stack:

        def begin(chapter: Chapter) -> Track:
            stack.close()
            return stack.enter_context(writing(chapter))

        _speak_chapters(narrator, document, begin)
    narrator.narration.notices += folder.leftovers(destinations.values(), narrator.narration.files, "book")


def _texts(chapters: Iterable[Chapter], options: SpeechOptions) -> list[str]:
    return [chapter.text if options.normalize_text else chapter.plain_text for chapter in chapters]


def _pause_between(narrator: Narrator, chapter: Chapter, following: Chapter) -> float:
    """The seconds of silence that a chapter's file ends with, which depend on how the next one begins."""
    request, seconds = replace(narrator.request, pack=False), 0.0
    text, next_text = _texts((chapter, following), request.options)
    for item in narrator.plan(text + next_text, request):
        if isinstance(item, Pause):
            seconds += paced(item, request.options.speed).seconds
        elif isinstance(item, Piece):
            if (item.start + item.end) // 2 >= len(text):
                break
            seconds = 0.0
    return seconds


def _speak_chapters(narrator: Narrator, document: Document, begin: Callable[[Chapter], Track]) -> None:
    cache, chapters, texts = narrator.cache, document.chapters, _texts(document.chapters, narrator.request.options)
    request, packing = packed_request(narrator, document)
    if cache or (chapters[1:] and not request.realtime):
        request = replace(request, part=WorkPart(cache))
    if cache and request.options.seed is None:
        request = replace(request, drawn_seed=cache.seed())
    breaks = list(accumulate(map(len, texts[:-1])))
    try:
        _speak(narrator, request, "".join(texts), breaks, lambda at: (begin(chapters[at]), chapters[at].number))
    finally:
        if packing:
            packing.save()


def _speak(
    narrator: Narrator,
    request: SpeechRequest,
    text: str | Iterable[str],
    breaks: Sequence[int],
    begin: Callable[[int], tuple[Track, int]],
) -> None:
    """`breaks` are where chapters after the first begin. `begin` gives one's track and number, by its index."""
    narration = narrator.narration
    with narrator.speaking(text, request) as stream:
        meter = narrator.meter(len(text) if isinstance(text, str) else None)
        chapter, track, number, written, offset = None, None, 1, 0, 0.0
        for event in stream.events():
            if isinstance(event, Chunk):
                index = bisect_right(breaks, sum(event.span) // 2)
                if index != chapter or not track:
                    chapter, (track, number) = index, begin(index)
                    offset = (track.position - written) / SAMPLE_RATE
                track.write(event.samples)
                written += len(event.samples)
            elif isinstance(event, SpokenPiece) and track:
                narrator.note_piece(track.caption(event, partial(add, offset)), number)
            meter.reach(stream.report.characters_spoken)
    narration.voice, narration.seed, narration.truncated = stream.voice, stream.seed, stream.truncated
    narration.notices += stream.notices
