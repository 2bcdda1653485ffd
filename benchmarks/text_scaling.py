"""Shows that preparing text takes time in proportion to its length, whatever the text.

    python benchmarks/text_scaling.py [--tokenizer tokenizer.model]

Ten times the text should take about ten times as long. Each time is the best of three.
"""

import argparse
import timeit
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice

import sentencepiece

from nano_tts.errors import InvalidRequest
from nano_tts.text import Planner, estimate_tokens, sentences, warm_up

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


def milliseconds(work: Callable[[], object]) -> float:
    return 1000 * min(timeit.repeat(work, number=1, repeat=3))


def take(text: str, count_tokens: Callable[[str], int], items: int | None = None) -> None:
    with suppress(InvalidRequest):  # Some kinds have nothing to say.
        list(islice(Planner(count_tokens=count_tokens).plan(text), items))


def feed_by_character(text: str) -> None:
    list(sentences(iter(text)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tokenizer", help="a SentencePiece model to count with, in place of the estimate")
    path = parser.parse_args().tokenizer
    processor = sentencepiece.SentencePieceProcessor(model_file=path) if path else None
    count_tokens = (lambda text: len(processor.encode(text))) if processor else estimate_tokens

    warm_up()
    print(f"{'milliseconds':20}{'first piece':>12}{SHORT:>10,}{LONG:>10,}{'ratio':>7}{'fed singly':>12}{'ratio':>7}")
    for kind, unit in KINDS.items():
        short, long = ((unit * length)[:length] for length in (SHORT, LONG))
        take(unit, count_tokens)  # Patterns are compiled on first use.
        first = milliseconds(partial(take, long, count_tokens, 1))
        planned = [milliseconds(partial(take, text, count_tokens)) for text in (short, long)]
        fed = [milliseconds(partial(feed_by_character, text)) for text in (short, long)]
        print(
            f"{kind:20}{first:12.1f}{planned[0]:10.0f}{planned[1]:10.0f}{planned[1] / planned[0]:7.1f}"
            f"{fed[1]:12.0f}{fed[1] / fed[0]:7.1f}"
        )


if __name__ == "__main__":
    main()
