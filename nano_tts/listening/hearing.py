"""What listening gives."""

from collections.abc import Iterable
from dataclasses import dataclass

from nano_tts.speech import Word


@dataclass(frozen=True)
class Hearing:
    """`doubt` ranks takes of one text, the least being the best. From 1 up, `fault` says what seems wrong."""

    words: tuple[Word, ...]
    doubt: float
    fault: str | None


def on_the_wire(words: Iterable[Word]) -> list[dict[str, str | int]]:
    """As JSON has them, in vLLM-Omni's shape."""
    return [
        {"word": word.text, "start_ms": round(word.start * 1000), "end_ms": round(word.end * 1000)} for word in words
    ]
