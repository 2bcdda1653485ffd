"""Makes Ctrl+C and `kill` reliably unwind the main thread, so that unfinished files are removed."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_RETRY_SECONDS = 0.02


@contextmanager
def interruptible() -> Iterator[None]:
    """Within the block, SIGTERM raises `KeyboardInterrupt` too, and one that is swallowed is raised again."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    # An exception cannot leave a finaliser or a callback from C, and loading a model makes many of those.
    def retry(unraisable: "sys.UnraisableHookArgs") -> None:
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            threading.Timer(_RETRY_SECONDS, _interrupt_main_thread).start()
        else:
            previous_hook(unraisable)

    previous_hook, sys.unraisablehook = sys.unraisablehook, retry
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        sys.unraisablehook = previous_hook


def _interrupt_main_thread() -> None:
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:  # Only a real signal wakes a thread that is waiting.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
