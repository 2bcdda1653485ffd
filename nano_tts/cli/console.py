"""What people see in the terminal. Results go to standard output, and everything about them to standard error."""

import io
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tqdm import tqdm

from nano_tts.narration import Narration, Progress
from nano_tts.tts import NanoTTS

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_REFRESH_SECONDS = 0.25


def prepare_streams() -> None:
    """Write UTF-8 to files and pipes, and escape what a terminal's own encoding cannot show."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # As under pythonw, or a service that closed it.
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        is_settled = sys.stdout.isatty() or os.environ.get("PYTHONIOENCODING")
        sys.stdout.reconfigure(encoding=None if is_settled else "utf-8", errors="backslashreplace")


def one_line(text: str) -> str:
    """`text` with no line break, and no control character for a terminal to obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], " ".join(text.split()))


def tell(message: str) -> None:
    """Write a line to standard error, above any progress bar."""
    tqdm.write(one_line(message), file=sys.stderr)


def note(*notices: str) -> None:
    for notice in notices:
        tell(f"note: {notice}")


def progress_bar(total: int | None, unit: str, *, quiet: bool, **style: Any) -> Any:
    """A bar that is drawn only on a terminal, and is wiped when it closes."""
    return tqdm(total=total, unit=f" {unit}", disable=quiet or None, leave=False, dynamic_ncols=True, **style)


@contextmanager
def showing_status(tts: NanoTTS, *, quiet: bool = False) -> Iterator[None]:
    """Show what `tts` is doing while the block loads it."""
    done = threading.Event()

    def follow() -> None:
        with progress_bar(None, "", quiet=quiet, bar_format="{desc} [{elapsed}]", desc="Starting") as bar:
            while not done.wait(_REFRESH_SECONDS):
                bar.set_description_str(tts.status.message if tts.status.state == "loading" else "Starting")

    thread = threading.Thread(target=follow, name="nano-tts-status", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def following(
    tts: NanoTTS, work: Callable[[Callable[[Progress], None]], Narration], *, quiet: bool, has_bar: bool = True
) -> Narration:
    """Do `work`, showing the loading, then a bar with the time left, and each notice and failure as it comes."""
    notices_told = 0
    with ExitStack() as stack:
        stack.enter_context(showing_status(tts, quiet=quiet))
        bar = None

        def show(progress: Progress) -> None:
            nonlocal bar, notices_told
            if bar is None:
                stack.close()
                layout = "{l_bar}{bar}| {elapsed}{postfix}" if progress.total else None
                style = {"desc": "Speaking", "miniters": 0, "bar_format": layout}
                bar = stack.enter_context(
                    progress_bar(progress.total, "characters", quiet=quiet or not has_bar, **style)
                )
            if progress.seconds_left is not None:
                bar.set_postfix_str(f"{tqdm.format_interval(progress.seconds_left)} left", refresh=False)
            bar.update(progress.done - bar.n)
            notices_told += len(progress.notices)
            note(*progress.notices)
            for number, error in progress.failures.items():
                tell(f"error: line {number}: {error}")

        narration = work(show)
    note(*narration.notices[notices_told:])
    return narration


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # What is logged as an error is also raised, and is told then, without its traceback.
        if record.levelno == logging.WARNING:
            note(record.getMessage())


@contextmanager
def showing_warnings() -> Iterator[None]:
    """Tell the library's warnings, a line each."""
    logger, handler = logging.getLogger("nano_tts"), _Warnings()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
