"""The user's own readings of words."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from nano_tts.errors import InvalidRequest
from nano_tts.text.characters import fold, is_cjk, is_combining
from nano_tts.text.decoding import decode_text, guess_notice, warn

# In order of trust: a word may itself hold an equals sign.
_SEPARATORS = ("→", "=>", "->", "\t", " = ", "=")
_MAX_CHARACTERS = 200
_COMMENT = re.compile(r"^[ \t]*(?://.*|/\*[^*]*\*+/)", re.MULTILINE)
_JSON_START = re.compile(r"""^[ \t]*(?:\{\s*(?:["'}]|\w+\s*:)|\[\s*["\[\]{])""", re.MULTILINE)


class Pronunciations:
    """Replaces whole words, longest first, in one pass. An entry in lower case matches any case."""

    def __init__(self, readings: Mapping[str, str]) -> None:
        self._readings: dict[str, str] = {}
        for word, reading in readings.items():
            if not (isinstance(word, str) and isinstance(reading, str) and word.strip()):
                raise _invalid('Each pronunciation must be a word and its reading, as in {"SQL": "sequel"}.')
            if max(len(word), len(reading)) > _MAX_CHARACTERS:
                raise _invalid(f"A pronunciation's word and reading can each have up to {_MAX_CHARACTERS} characters.")
            if plain := " ".join(fold(word).replace("_", " ").split()):
                self._readings[plain] = fold(reading)
        self._lengths = sorted({len(word) for word in self._readings}, reverse=True)

    def apply(self, text: str) -> str:
        """Takes folded text, on one line."""
        if not self._readings:
            return text
        parts, start = [], 0
        while start < len(text):
            length, reading = self._match(text, start) or (1, text[start])
            parts.append(reading)
            start += length
        return "".join(parts)

    def _match(self, text: str, start: int) -> tuple[int, str] | None:
        if _is_inside_word(text, start):
            return None
        for length in self._lengths:
            if start + length <= len(text) and not _is_inside_word(text, start + length):
                word = text[start : start + length]
                reading = self._readings.get(word, self._readings.get(word.lower()))
                if reading is not None:
                    return length, reading
        return None


def _is_inside_word(text: str, position: int) -> bool:
    # Chinese and Japanese words are not set apart, so one may start or end at any character.
    pair = text[position - 1 : position + 1] if position else ""
    return len(pair) == 2 and all((char.isalnum() or is_combining(char)) and not is_cjk(char) for char in pair)


def read_pronunciations(path: str | Path) -> dict[str, str]:
    def on_guess(guess: str) -> None:  # --encoding is for the text, and a server has no such flag.
        warn(f"{path}: {guess_notice(guess, 'save it as UTF-8')}")

    try:
        text = decode_text(Path(path).read_bytes(), on_guess=on_guess)
    except OSError as error:
        raise _invalid(f"Cannot read the pronunciation list {path}: {error.strerror}.") from error
    except InvalidRequest as error:
        raise _invalid(f"Cannot tell the encoding of the pronunciation list {path}. Save it as UTF-8.") from error
    return parse_pronunciations(text, path)


def parse_pronunciations(text: str, path: str | Path = "pronunciations") -> dict[str, str]:
    """Reads a JSON object, or lines such as `SQL → sequel`. Blank lines and `# comments` are skipped."""
    if (json_text := _find_json(text)) is not None:
        return _parse_json(json_text, path)

    readings: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        separator = next((separator for separator in _SEPARATORS if separator in line), None)
        if not line or line.startswith("# ") or (line.startswith("#") and not separator):
            continue
        word, _, reading = map(str.strip, line.partition(separator or _SEPARATORS[0]))
        if not (word and reading):
            raise _invalid(f"{path}, line {number}: write a word and its reading, as in: SQL -> sequel")
        if readings.setdefault(word, reading) != reading:
            raise _invalid(f"{path}, line {number}: this word has another reading on an earlier line. Keep one.")
    return readings


def _find_json(text: str) -> str | None:
    """The JSON without the comments, fence and chat that may be around it, and with its lines' numbers unchanged."""
    start = _JSON_START.search(text := _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text))
    if not start:
        return None
    lines_before = text[: start.start()].split("\n")
    if any(mark in line for line in lines_before if not line.startswith("#") for mark in _SEPARATORS):
        return None
    return "\n" * (len(lines_before) - 1) + re.split(r"\n *(?:```|~~~)", text[start.start() :])[0]


def _parse_json(text: str, path: str | Path) -> dict[str, str]:
    try:
        readings = json.loads(text)
    except json.JSONDecodeError as error:
        raise _invalid(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}).") from error
    except (ValueError, RecursionError):  # A number of thousands of digits, or brackets as deep.
        readings = None
    if not isinstance(readings, dict):
        raise _invalid(f'{path}, line 1: the JSON must be an object, as in {{"SQL": "sequel"}}.')
    for word, reading in readings.items():
        if not (word.strip() and isinstance(reading, str)):
            number = text.count("\n", 0, max(0, text.find(f'"{word}"'))) + 1
            raise _invalid(f'{path}, line {number}: give a word and its reading, as in "SQL": "sequel".')
    return readings


def _invalid(message: str) -> InvalidRequest:
    return InvalidRequest(message, param="pronunciations")
