"""Whether preparing text takes time in proportion to its length, whatever the text."""

import timeit
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice

from nano_tts.bench.figure import Figure
from nano_tts.bench.subject import Subject
from nano_tts.errors import InvalidRequest
from nano_tts.model.tokenizer import Tokenizer
from nano_tts.text import Planner, sentences, warm_up

SHORT, LONG = 5_000, 50_000
KINDS = {
    "prose": "It was late when we got home, and nobody had left a light on. ",
    "prose with numbers": "Dr. Lee paid $2,450.75 on March 5, 1999 at 12:30. ",
    "Chinese": "我用iPhone 15花了5999元，觉得很好。",
    "Markdown": "# Title\n- **bold** [label](https://example.com)\n| a | b |\n\n",
    "no punctuation": "word ",
    "one word": "a",
    "digits": "1234567890",
    "digits and marks": "1,2.3-",
    "asterisks": "*",
    "brackets": "[",
    "nested marks": "[a](<_`",
    "dots": ".",
    "initials": "A. ",
    "spaces": " ",
    "line breaks": "\n",
    "emoji": "🎉",
}


def scaling(subject: Subject) -> list[Figure]:
    """Ten times the text should take about ten times as long, whole or as it is being written."""

    def milliseconds(work: Callable[[str], object], text: str) -> float:
        return 1000 * min(timeit.repeat(partial(work, text), number=1, repeat=min(subject.repeats, 3)))

    def plan(text: str, pieces: int | None = None) -> None:
        with suppress(InvalidRequest):  # Some kinds have nothing to say.
            list(islice(Planner(count_tokens=tokenizer.count).plan(text), pieces))

    warm_up()
    tokenizer, figures = Tokenizer(subject.files.tokenizer), []
    for kind, unit in KINDS.items():
        texts = [(unit * length)[:length] for length in (SHORT, LONG)]
        plan(unit)  # Patterns are compiled on first use.
        first = milliseconds(partial(plan, pieces=1), texts[1])
        short, long = (milliseconds(plan, text) for text in texts)
        short_fed, long_fed = (milliseconds(lambda text: list(sentences(iter(text))), text) for text in texts)
        detail = f"first piece {first:.0f} ms, all {long:.0f} ms; {long_fed / short_fed:.1f} times letter by letter"
        figures.append(Figure(f"ten times the text, {kind}", long / short, "times", detail))
    return figures
