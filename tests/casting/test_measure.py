"""The benchmark's judging, on a corpus of five quotations."""

import csv

import pytest

from nano_tts import InvalidRequest
from nano_tts.bench.casting import accuracy

TEXT = '"Go," said Hay.\n\n"No," said Mary.\n\n"Why?"\n\n"Who?" asked a man.\n\nSo she said no more.'
SPEAKERS = {"Go": "Tom Hay", "No": "Mary", "Why": "Mary", "Who": "Piet", "no more": "Mary"}


def test_only_held_out_books_are_judged(tmp_path):
    with pytest.raises(InvalidRequest, match="neither LitBank nor"):
        accuracy(tmp_path)
    quotations = [([[TEXT.index(words), 0]], speaker, "") for words, speaker in SPEAKERS.items()]
    tables = {
        "quotation_info": [("quoteByteSpans", "speaker", "referringExpression"), *quotations],
        "character_info": [("Main Name", "Aliases"), *((name, [name]) for name in SPEAKERS.values())],
    }
    for title in ("Emma", "Persuasion"):
        (folder := tmp_path / "data" / title).mkdir(parents=True)
        (folder / "novel_text.txt").write_text(TEXT)
        for name, rows in tables.items():
            with (folder / f"{name}.csv").open("w", newline="") as file:
                csv.writer(file).writerows(rows)
    found, named, right, _ = accuracy(tmp_path)
    assert (found.value, named.value, round(right.value)) == (80, 60, 67)
    assert found.detail == "5 quotations in 1 held-out books"
