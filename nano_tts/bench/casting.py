"""How many of a novel's quotations get a speaker, and how many of those get the right one.

The labels are not ours, and are not downloaded. Give the folder of a clone of either:

- LitBank, by David Bamman and others, CC BY 4.0: github.com/dbamman/litbank. It has the first 2,000 words of 100 books.
- The Project Dialogism Novel Corpus, by Krishnapriya Vishnubhotla, Adam Hammond and Graeme Hirst:
  github.com/Priya22/project-dialogism-novel-corpus. It has 28 whole novels.

Only the books that `is_held_out` picks are measured. Improve the rules on the others.
"""

import ast
import csv
import re
import time
import zlib
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nano_tts.bench.figure import Figure
from nano_tts.casting import cast_document
from nano_tts.documents import Chapter, Document
from nano_tts.errors import InvalidRequest
from nano_tts.text.markup.speakers import FIRST_PERSON, UNKNOWN

_TAGGED = re.compile(r'<voice name="([^"]+)">(.*?)</voice>', re.DOTALL)


@dataclass(frozen=True)
class Book:
    title: str
    text: str
    quotations: list[tuple[int, str]]  # Where each begins, in letters and digits from the start, and its speaker.
    names: dict[str, set[frozenset[str]]]  # The words of all that each speaker is called.


def accuracy(corpus: Path) -> list[Figure]:
    began = time.process_time()
    outcomes = {book.title: list(judged(book)) for book in books(corpus, held_out=True)}
    every = [outcome for each in outcomes.values() for outcome in each]
    named, right = every.count("right") + every.count("wrong"), every.count("right")
    detail = f"{len(every)} quotations in {len(outcomes)} held-out books"
    return [
        Figure("quotations found", 100 - 100 * every.count("missed") / len(every), "%", detail),
        Figure("quotations given a name", 100 * named / len(every), "%"),
        Figure("names that are right", 100 * right / named, "%"),
        Figure("CPU time for a book", (time.process_time() - began) / len(outcomes), "s"),
    ]


def is_held_out(title: str) -> bool:
    """By its first letters, so that a book that is in both corpora is on the same side in each."""
    return zlib.crc32(re.sub("[^a-z]", "", title.lower())[:10].encode()) % 2 == 1


def books(corpus: Path, *, held_out: bool) -> Iterator[Book]:
    novels, openings = sorted(corpus.glob("data/*/novel_text.txt")), sorted(corpus.glob("quotations/tsv/*.ann"))
    if not (novels or openings):
        raise InvalidRequest(
            f"{corpus} is neither LitBank nor the Project Dialogism Novel Corpus. Give a clone of one."
        )
    yield from (_novel(path.parent) for path in novels if is_held_out(path.parent.name) == held_out)
    yield from (_opening(corpus, path.stem) for path in openings if is_held_out(path.stem[:-5]) == held_out)


def judged(book: Book) -> Iterator[str]:
    """For each of the corpus's quotations: missed, unknown, right or wrong. Only the name in the script counts."""
    document = Document("text", (Chapter(1, book.title, book.text, book.text),))
    parts = _TAGGED.split(cast_document(document, []).document.text)
    starts, speakers, count = [], list[str | None](), 0
    for narration, name, said in zip(parts[::3], [*parts[1::3], UNKNOWN], [*parts[2::3], ""], strict=True):
        starts += [count, count := count + len(_letters(narration))]
        speakers += [None, name]
        count += len(_letters(said))
    given = [(speakers[bisect_right(starts, start) - 1], speaker) for start, speaker in book.quotations]
    meant = _meanings(book, [(name, speaker) for name, speaker in given if name])
    for name, speaker in given:
        yield "missed" if not name else "unknown" if name == UNKNOWN else "right" if meant[name] == speaker else "wrong"


def _meanings(book: Book, given: list[tuple[str, str]]) -> dict[str, str | None]:
    """The one speaker that each name stands for: of those with that name, or one that holds it, the likeliest."""
    meant: dict[str, str | None] = {name: None for name, _ in given}
    for (name, speaker), _ in reversed(Counter(given).most_common()):
        if any(_words(name) <= known for known in book.names[speaker]):
            meant[name] = speaker
    return meant


def _novel(folder: Path) -> Book:
    text = (folder / "novel_text.txt").read_text("utf-8")
    rows, people = (
        list(csv.DictReader((folder / name).read_text("utf-8").splitlines(keepends=True)))
        for name in ("quotation_info.csv", "character_info.csv")
    )
    names = defaultdict[str, set[frozenset[str]]](set)
    for person in people:
        aliases = [person["Main Name"], *ast.literal_eval(person["Aliases"])]
        for alias in aliases:  # A quotation's speaker is not always given by their main name.
            names[alias] |= set(map(_words, aliases))
    quotations, done, count = [], 0, 0
    for start, speaker in sorted((ast.literal_eval(row["quoteByteSpans"])[0][0], row["speaker"]) for row in rows):
        done, count = start, count + len(_letters(text[done:start]))
        quotations.append((count, speaker))
    narrators = [row["speaker"] for row in rows if re.match(r"(?:\w+ )?I\b", row["referringExpression"])]
    if narrators:
        names[max(narrators, key=narrators.count)].add(_words(FIRST_PERSON))
    return Book(folder.name, text, quotations, names)


def _opening(corpus: Path, stem: str) -> Book:
    """The labelled text is in tokens, with no paragraphs. So the same words are taken from the book itself."""

    def table(folder: str) -> list[list[str]]:
        return [line.split("\t") for line in (corpus / folder / "tsv" / f"{stem}.ann").read_text("utf-8").splitlines()]

    sentences = [
        line.split(" ") for line in (corpus / "quotations/tsv" / f"{stem}.txt").read_text("utf-8").splitlines()
    ]
    whole = (corpus / "original" / f"{stem.removesuffix('_brat')}.txt").read_text("utf-8")[:200_000]
    places = [found.start() for found in re.finditer(r"[A-Za-z\d]", whole)]
    letters, labelled = _letters(whole), _letters("".join(map("".join, sentences)))
    last = letters.index(labelled[-60:]) + 60
    first = max(0, last - len(labelled) - 500)
    end = places[last - 1] + 1
    text = whole[places[first] : end] + re.split(r"[\w\s]", whole[end:], maxsplit=1)[0]  # With its closing marks.

    labels, mentions = table("quotations"), table("coref")
    speakers = {row[1]: row[2] for row in labels if row[0] == "ATTRIB"}
    quotations = []
    for row in (row for row in labels if row[0] == "QUOTE" and row[1] in speakers):
        start = len(_letters("".join(map("".join, [*sentences[: int(row[2])], sentences[int(row[2])][: int(row[3])]]))))
        near = last - len(labelled) + start
        found = [each.start() for each in re.finditer(f"(?={labelled[start : start + 30]})", letters[:last])]
        quotations.append((min(found, key=lambda at: abs(at - near), default=near) - first, speakers[row[1]]))
    words = {row[1]: row[6] for row in mentions if row[0] == "MENTION"}
    names = defaultdict[str, set[frozenset[str]]](set)
    for row in (row for row in mentions if row[0] == "COREF" and row[1] in words):
        # A mention may go on, as "Emma Woodhouse, handsome, clever, and rich" does.
        names[row[2]].add(_words(words[row[1]].split(" , ")[0]))
    return Book(stem, text, quotations, names)


def _letters(text: str) -> str:
    return re.sub(r"[^A-Za-z\d]", "", text).lower()


def _words(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", name.lower())) - {"the"}
