"""Text as typed, in the units that are sent on one by one: to a WebSocket's client, or to another server."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from nano_tts.text.characters import fold, has_speech
from nano_tts.text.markup import strip_markup
from nano_tts.text.pauses import has_tag, without_tags
from nano_tts.text.splitter import Stretch, stretches
from nano_tts.text.turns import Turns

Granularity = Literal["sentence", "clause", "none"]


@dataclass(frozen=True)
class Sentence:
    """`stretches` has all that was typed since the sentence before. `text` leaves out silent marks that lead it."""

    text: str
    stretches: list[Stretch]
    has_words: bool


def sentences(
    parts: Iterable[str | None], granularity: Granularity = "sentence", cast: Mapping[str, str] | None = None
) -> Iterator[Sentence | None]:
    """Each sentence once its end is certain, and None for each None among the parts.

    A pause tag between sentences goes with the later one. After the last, it is a sentence of its own.
    """
    turns = Turns(cast)
    held: list[Stretch] = []
    shown: list[str] = []
    has_words = has_pause = False
    for stretch in stretches(parts, clauses=granularity == "clause"):
        if stretch is None:
            yield None
            continue
        held.append(stretch)
        said = [text for _, text in turns.split(fold(stretch.shown))]
        has_words = has_words or any(has_speech(strip_markup(without_tags(text))) for text in said)
        has_pause = has_pause or any(map(has_tag, said))
        if shown or has_words or has_pause or len(said) > 1 or granularity == "none":
            shown.append(stretch.text)
        if has_words and granularity != "none":
            yield Sentence("".join(shown).strip(), held, has_words)
            held, shown, has_words, has_pause = [], [], False, False
    if has_words or has_pause:
        yield Sentence("".join(shown).strip(), held, has_words)
