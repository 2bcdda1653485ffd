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

from nano_tts.audio import Tags
from nano_tts.documents import Chapter, Document
from nano_tts.narration.destination import Destination, Track
from nano_tts.narration.folder import Folder
from nano_tts.narration.narrator import Narrator
from nano_tts.narration.packing import Packing
from nano_tts.options import SpeechOptions
from nano_tts.rendering import WorkPart
from nano_tts.speech import Chunk, SpokenPiece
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


def texts_of(document: Document, options: SpeechOptions) -> list[str]:
    return [chapter.text if options.normalize_text else chapter.plain_text for chapter in document.chapters]


def narrate_text(narrator: Narrator, text: str | Iterable[str], destination: Destination) -> None:
    with destination.open() as track:
        _speak(narrator, text, (), lambda _: track)
    track.saved.add_to(narrator.narration)


def narrate_book(narrator: Narrator, document: Document, destination: Destination) -> None:
    with destination.open(Tags(document.title, document.author, document.cover)) as track:

        def begin(index: int) -> Track:
            if len(document.chapters) > 1:
                track.mark_chapter(document.chapters[index].title)
            return track

        _speak_chapters(narrator, document, begin)
    track.saved.add_to(narrator.narration)


def narrate_chapters(narrator: Narrator, document: Document, folder: Folder, whole: Sequence[Chapter]) -> None:
    """`whole` is all of the book's chapters, of which the folder may hold others from an earlier run."""
    destinations = {chapter.number: folder.destination(chapter.number, chapter.title) for chapter in whole}

    @contextmanager
    def writing(chapter: Chapter) -> Iterator[Track]:
        destination = destinations[chapter.number]
        tags = Tags(chapter.title, document.author, document.cover, document.title, chapter.number)
        with folder.draft(destination).open(tags) as track:
            yield track
        folder.publish(destination, track.saved, is_changed=not folder.has(destination)).add_to(narrator.narration)

    with folder.claimed(), ExitStack() as stack:

        def begin(index: int) -> Track:
            stack.close()
            return stack.enter_context(writing(document.chapters[index]))

        _speak_chapters(narrator, document, begin, [f"Chapter {chapter.number}: " for chapter in document.chapters])
    narrator.narration.notices += folder.leftovers(destinations.values(), narrator.narration.files, "book")


def _speak_chapters(
    narrator: Narrator, document: Document, begin: Callable[[int], Track], places: Sequence[str] = ()
) -> None:
    texts = texts_of(document, narrator.request.options)
    _speak(narrator, "".join(texts), list(accumulate(map(len, texts[:-1]))), begin, places)


def _speak(
    narrator: Narrator,
    text: str | Iterable[str],
    breaks: Sequence[int],
    begin: Callable[[int], Track],
    places: Sequence[str] = (),
) -> None:
    """`breaks` are where chapters after the first begin in the text. `begin` gives a chapter's track, by its index.

    Where each chapter has a file of its own, `places` names them for notices.
    """
    cache, request, narration = narrator.cache, narrator.request, narrator.narration
    if breaks and not request.options.normalize_text:  # Its pieces would run on from one chapter into the next.
        request = replace(request, pack=False)
    if cache or (breaks and not request.realtime):
        request = replace(request, part=WorkPart(cache))

    with ExitStack() as stack:
        if cache and isinstance(text, str):
            narrator.find_retakes([text], replace(request, takes_no_more=Packing(cache).takes_no_more))
            stack.callback((packing := Packing(cache)).save)
            seed = cache.seed() if request.options.seed is None else None
            request = replace(request, drawn_seed=seed, takes_no_more=packing.takes_no_more)
        stream = stack.enter_context(narrator.speaking(text, request))
        meter = narrator.meter(len(text) if isinstance(text, str) else None)
        chapter, track, offset = None, None, 0.0
        for event in stream.events():
            if isinstance(event, Chunk):
                index = bisect_right(breaks, sum(event.span) // 2)
                if index != chapter or not track:
                    chapter, track = index, begin(index)
                    offset = narration.seconds - track.seconds
                track.write(event.samples)
                narration.seconds = offset + track.seconds
            elif isinstance(event, SpokenPiece) and track:
                narrator.note_doubt(track.caption(event, partial(add, -offset)), places[chapter or 0] if places else "")
            meter.reach(stream.report.characters_spoken)
    narration.voice, narration.seed, narration.truncated = stream.voice, stream.seed, stream.truncated
    narration.notices += stream.notices
