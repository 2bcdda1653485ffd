"""Text as typed, in the units that are sent on one by one: to a WebSocket's client, or to another server."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from nano_tts.text.characters import fold, has_speech
from nano_tts.text.markup.asides import without_expressions
from nano_tts.text.markup.escapes import as_harmless
from nano_tts.text.markup.markdown import strip_markup
from nano_tts.text.markup.pauses import has_pause_tag, without_pause_tags
from nano_tts.text.markup.turns import Turns
from nano_tts.text.splitting.splitter import Flush, Part, Stretch, stretches

Granularity = Literal["sentence", "clause", "none"]


@dataclass(frozen=True)
class Sentence:
    """`stretches` has all that was typed since the sentence before. `text` leaves out silent marks that lead it."""

    text: str
    stretches: list[Stretch]
    has_words: bool


def sentences(
    parts: Iterable[Part], granularity: Granularity = "sentence", cast: Mapping[str, str] | None = None
) -> Iterator[Sentence | None]:
    """Each sentence once its end is certain, and None for each None among the parts.

    A pause tag between sentences goes with the later one. After the last, it is a sentence of its own, and so is
    what has a notice.
    """
    turns = Turns(cast)
    held: list[Stretch] = []
    shown: list[str] = []
    has_words = is_wanted = False
    if granularity == "none":
        parts = (part for part in parts if part is not Flush.IF_COMPLETE)
    for stretch in stretches(parts, clauses=granularity == "clause"):
        if stretch is None:
            yield None
            continue
        held.append(stretch)
        said = [text for _, text in turns.split(without_expressions(fold(stretch.shown)))]
        has_words = has_words or any(has_speech(strip_markup(as_harmless(without_pause_tags(text)))) for text in said)
        is_wanted = is_wanted or any(map(has_pause_tag, said)) or bool(stretch.notices)
        if shown or has_words or is_wanted or len(said) > 1 or granularity == "none":
            shown.append(stretch.text)
        if (has_words and granularity != "none") or (stretch.is_flushed and (has_words or is_wanted)):
            yield Sentence("".join(shown).strip(), held, has_words)
            held, shown, has_words, is_wanted = [], [], False, False
    if has_words or is_wanted:
        yield Sentence("".join(shown).strip(), held, has_words)
