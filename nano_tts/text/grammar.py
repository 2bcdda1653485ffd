"""The wetext normaliser, loaded when a sentence first needs it."""

import threading

_lock = threading.Lock()  # wetext does not promise that its shared graphs are safe across threads.


def expand(text: str, language: str) -> str:
    """Reads out the numbers in a short stretch of English, Chinese or Japanese."""
    with _lock:
        import wetext

        # These three steps use the graphs in place. `wetext.normalize` loads a second set and copies it on each call.
        tagged = wetext.reorder(wetext.tag(text, language, "tn"), language, "tn")
        spoken: str = wetext.verbalize(tagged, language, "tn")
    if not spoken:
        raise ValueError("wetext found no reading")
    return spoken
