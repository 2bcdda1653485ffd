"""What a book's defaults add to its speech: listening to each piece, keeping it, levelling and AAC."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from nano_tts import paths
from nano_tts.bench.batching import LONG_REPEATS
from nano_tts.bench.figure import Figure
from nano_tts.bench.listening import can_listen
from nano_tts.bench.subject import FRAMES, LONG_SENTENCE, Subject

# No two are alike, or a book would speak one and look the rest up.
_TEXT = "\n\n".join(f"{LONG_SENTENCE.removesuffix('day.')}{number}th day." for number in range(4, 20))


def cost(subject: Subject) -> list[Figure]:
    """The two take turns on one engine. A piece that meets the user's own cap is listened to, but never made again."""

    def pair(seed: int) -> tuple[float, float]:
        options: dict[str, Any] = {"ref_audio": subject.clip, "seed": seed, "max_new_frames": FRAMES}
        bare = _seconds(partial(tts.synthesize, _TEXT, **options))
        return bare, _seconds(partial(tts.narrate, _TEXT.encode(), paths.home() / f"{seed}.m4b", **options))

    if not can_listen(subject):
        return []
    with subject.warm_tts() as tts:
        pairs = [pair(seed) for seed in range(min(subject.repeats, LONG_REPEATS))]
    bare, book = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(book / bare for bare, book in pairs)
    return [Figure("a book with its defaults, to its bare text", ratio, "times", f"{book:.1f} s and {bare:.1f} s")]


def _seconds(work: Callable[[], object]) -> float:
    started_at = time.perf_counter()
    work()
    return time.perf_counter() - started_at
