"""Japanese text in the notation of Aozora Bunko, which has its readings and its typesetter's notes in the line."""

import re
from contextlib import suppress

from nano_tts.documents.blocks import Block, Draft, heading, paragraph
from nano_tts.text.characters import HAN, KANA

_LEGEND = re.compile(r"^-{20,}\n.{0,5000}?^-{20,}$", re.MULTILINE | re.DOTALL)
_COLOPHON = re.compile(r"^(?:底本：|［＃本文終わり］)", re.MULTILINE)
_NOTE = r"［＃(?:[^［］]|［[^［］]*］)*］"
_READING = rf"《[{KANA}・ゝゞヽヾ／″＼ ]+》"
_MISSING_LETTER = re.compile(rf"※({_NOTE})({_READING})?")
_MARKS = re.compile(rf"{_NOTE}|[｜|]([^｜|《]{{1,60}})《[^《》]*》|(?<=[{HAN}A-Za-zＡ-ｚ〆ヶ〕］]){_READING}")
_HEADING = re.compile(r"［＃[^［］]*(?<!同行)(?<!窓)([大中小])見出し］")


def is_aozora(text: str) -> bool:
    """A text that has only readings needs no reader of its own: the planner drops those."""
    return "［＃" in text


def read_aozora(text: str) -> Draft:
    """Each line is a paragraph."""
    draft = Draft([])
    if (legend := _LEGEND.search(text, 0, 10_000)) and "記号について" in legend[0]:
        names = [_words(line) for line in text[: legend.start()].split("\n") if line.strip()]
        draft.title, draft.author = next(iter(names), None), names[-1] if len(names) > 1 else None
        text = text[: legend.start()] + text[legend.end() :]
    if colophon := _COLOPHON.search(text, max(0, len(text) - 10_000)):
        text = text[: colophon.start()]
    draft.blocks = [block for line in text.split("\n") if (block := _block(line))]
    return draft


def _block(line: str) -> Block | None:
    if not (words := _words(line)):
        return None
    size = _HEADING.search(line)
    return heading(words, "大中小".index(size[1]) + 1) if size else paragraph(words)


def _words(line: str) -> str:
    # Twice, since a word that has a reading may hold a note.
    return _MARKS.sub(r"\1", _MARKS.sub(r"\1", _MISSING_LETTER.sub(_letter, line))).strip()


def _letter(missing: re.Match[str]) -> str:
    """A letter that Shift-JIS lacks is given by its code. Failing that, its reading is said."""
    with suppress(ValueError):
        if code := re.search(r"U\+([\dA-F]{4,5})", missing[1]):
            return chr(int(code[1], 16))
        if place := re.search(r"(?<![\d-])([12])-(\d\d?)-(\d\d?)", missing[1]):
            plane, row, cell = map(int, place.groups())
            return (b"\x8f" * (plane - 1) + bytes([0xA0 + row, 0xA0 + cell])).decode("euc_jis_2004")
    return (missing[2] or "").strip("《》")
