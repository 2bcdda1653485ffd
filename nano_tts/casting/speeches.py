"""What each character says, in a text whose speakers are already marked."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from nano_tts.casting.characters import gender_of
from nano_tts.casting.words import Gender
from nano_tts.documents import Document
from nano_tts.documents.blocks import one_line
from nano_tts.text import speakers_in
from nano_tts.text.characters import fold, has_speech
from nano_tts.text.markup.escapes import as_written
from nano_tts.text.markup.hidden import shown
from nano_tts.text.markup.speakers import name_key
from nano_tts.text.markup.turns import Turns


@dataclass(frozen=True)
class Line:
    chapter: int
    text: str


@dataclass(frozen=True)
class Character:
    name: str  # As tags, labels and the cast have it.
    gender: Gender | None = None
    aliases: tuple[str, ...] = ()
    lines: tuple[Line, ...] = field(default=(), repr=False)


def characters_in(document: Document, voices: Iterable[str] = ()) -> tuple[Character, ...]:
    """Those who could be cast, with the most lines first. A tag that names one of `voices` needs no casting."""
    return grouped(speeches(document, speakers_in(document.text, voices)))


def speeches(document: Document, names: Iterable[str]) -> Iterator[tuple[str, Line]]:
    """In order, and just as the planner will divide them."""
    turns = Turns({name: f"voice of {name}" for name in names})
    for number, text in [(chapter.number, chapter.text) for chapter in document.chapters] or [(1, document.text)]:
        for turn, said in turns.split(fold(shown(text))):
            if turn and turn.speaker and has_speech(said):
                yield turn.speaker, Line(number, one_line(as_written(said)))


def grouped(spoken: Iterable[tuple[str, Line]], names: Iterable[str] = ()) -> tuple[Character, ...]:
    """Those of `names` that say nothing come last. Their tags still need a voice."""
    lines: dict[str, list[Line]] = {}
    for name, line in spoken:
        lines.setdefault(name, []).append(line)
    speaking = set(map(name_key, lines))
    lines |= {name: [] for name in names if name_key(name) not in speaking}
    characters = (Character(name, gender_of(name), (), tuple(own)) for name, own in lines.items())
    return tuple(sorted(characters, key=lambda character: -len(character.lines)))
