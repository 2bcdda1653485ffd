"""From text as people bring it to the pieces that the model speaks."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nano_tts.errors import InvalidRequest


@dataclass(frozen=True)
class Piece:
    text: str
    source: str
    source_end: int
    is_last: bool


@dataclass(frozen=True)
class Pause:
    seconds: float
    explicit: bool


class SentenceSplitter:
    def __init__(self, granularity: Literal["sentence", "clause", "none"] = "sentence") -> None:
        self._split = granularity != "none"
        self._held = ""

    def feed(self, text: str) -> list[str]:
        self._held += text
        if not self._split:
            return []
        *done, self._held = re.split(r"(?<=[.!?]\s)|(?<=[。！？])", self._held)
        return [part.strip() for part in done if re.search(r"\w", part)]

    def finish(self) -> list[str]:
        rest, self._held = self._held, ""
        return [rest.strip()] if re.search(r"\w", rest) else []


def estimate_tokens(text: str) -> int:
    return len(text.encode(errors="replace")) // 3 + 1


def plan(
    text: str | Iterable[str],
    *,
    count_tokens: Callable[[str], int] = estimate_tokens,
    language: str | None = None,
    pronunciations: Mapping[str, str] | None = None,
    normalize: bool = True,
    pack: bool = True,
) -> Iterator[Piece | Pause]:
    whole = "".join(text)
    splitter = SentenceSplitter()
    sentences = splitter.feed(whole) + splitter.finish()
    if not sentences:
        raise InvalidRequest("There is nothing to say: the text has no words.", param="input")
    if not normalize and count_tokens(whole) <= 75:
        sentences = [whole]
    end = 0
    for index, sentence in enumerate(sentences):
        if index:
            yield Pause(0.24, explicit=False)
        end += len(sentence)
        yield Piece(sentence, sentence, end, index == len(sentences) - 1)


def check_language(language: str) -> str:
    return {"chinese": "zh", "japanese": "ja", "auto": "auto"}.get(language.lower(), language.lower()[:2])


def detect_language(text: str) -> str:
    return "ja" if re.search("[ぁ-ヿ]", text) else "zh" if re.search("[一-鿿]", text) else "en"


def decode_text(data: bytes, encoding: str | None = None) -> str:
    return data.decode(encoding or "utf-8-sig")


def read_pronunciations(path: str | Path) -> dict[str, str]:
    lines = decode_text(Path(path).read_bytes()).splitlines()
    return {word.strip(): spoken.strip() for word, _, spoken in (line.partition("→") for line in lines) if spoken}


def warm_up() -> None:
    import wetext

    wetext.normalize("1", lang="en")
