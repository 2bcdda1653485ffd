"""Times, each divided by a yardstick from a moment before."""

import functools
import statistics
import time
from collections.abc import Callable

from nano_tts.audio import FRAME_SECONDS
from nano_tts.bench.figure import Figure
from nano_tts.bench.subject import Subject


def timed(
    subject: Subject,
    name: str,
    measure: Callable[[int], float],
    *,
    per_frame: bool = True,
    most_repeats: int | None = None,
) -> Figure:
    """The median of the repeats. `measure` takes the number of one, and returns seconds."""
    units, times = [], []
    for number in range(min(subject.repeats, most_repeats or subject.repeats)):
        units.append(_yardstick(subject.threads)())
        time.sleep(0.1)  # PyTorch's threads spin for a while after their work.
        times.append(measure(number))
        time.sleep(0.1)  # A cancelled stream's last step may still be running.
    ratios = [seconds / unit for seconds, unit in zip(times, units, strict=True)]
    seconds, unit = statistics.median(times), statistics.median(units)
    rtf = f", RTF {seconds / FRAME_SECONDS:.2f}" if per_frame else ""
    if subject.on_cpu:
        detail = f"{seconds * 1000:.1f} ms{rtf}; yardstick {unit * 1000:.1f} ms; {min(ratios):.3g} to {max(ratios):.3g}"
        return Figure(name, statistics.median(ratios), "yardsticks", detail)
    detail = f"{statistics.median(ratios):.3f} CPU yardsticks{rtf}"
    return Figure(name, seconds * 1000, "ms", detail)


@functools.cache
def _yardstick(threads: int) -> Callable[[], float]:
    from nano_tts.bench.yardstick import Yardstick  # Not at import: the processes whose memory is measured import this.

    return Yardstick(threads).seconds
