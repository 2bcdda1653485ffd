"""What word times and retakes cost. Whisper's pass takes as long over noise as over speech, so any weights will do."""

import statistics
import sys
import time

from nano_tts.audio import SAMPLE_RATE
from nano_tts.bench.batching import listen
from nano_tts.bench.figure import Figure
from nano_tts.bench.subject import FRAMES, LONG_SENTENCE, SENTENCE, Subject
from nano_tts.errors import ModelUnavailable
from nano_tts.listening import hear

_PIECES = 4


def can_listen(subject: Subject) -> bool:
    """It loads Whisper, or says why it cannot."""
    try:
        hear(subject.reference().samples, SENTENCE, SENTENCE, "en")
    except ModelUnavailable:
        print("Whisper is not on disk, so this part is left out. `nano-tts check` fetches it.", file=sys.stderr)
        return False
    return True


def cost(subject: Subject) -> list[Figure]:
    text = "\n\n".join([LONG_SENTENCE] * _PIECES)
    if not can_listen(subject):
        return []

    def rtf(seed: int, retakes: int) -> float:
        """A piece that meets the user's own cap is listened to, but never made again."""
        started_at = time.perf_counter()
        speech = tts.synthesize(text, seed=seed, retakes=retakes, ref_audio=subject.clip, max_new_frames=FRAMES)
        return (time.perf_counter() - started_at) / speech.seconds

    def alone() -> float:
        piece = tts.synthesize(LONG_SENTENCE, ref_audio=subject.clip, max_new_frames=FRAMES).samples
        started_at = time.perf_counter()
        hear(piece, LONG_SENTENCE, LONG_SENTENCE, "en")
        return (time.perf_counter() - started_at) * SAMPLE_RATE / len(piece)

    with subject.warm_tts() as tts:
        seeds = range(min(subject.repeats, 3))
        plain, heard = map(statistics.median, zip(*((rtf(seed, 0), rtf(seed, 1)) for seed in seeds), strict=True))
        waits = [
            [subject.first_sound_seconds(tts, word_timestamps=asked, ref_audio=subject.clip) for asked in (False, True)]
            for _ in range(subject.repeats)
        ]
        without, with_words = map(statistics.median, zip(*waits, strict=True))
        _, ran_dry = listen(tts.stream(text, word_timestamps=True, ref_audio=subject.clip, max_new_frames=FRAMES))
        return [
            Figure("listening, added to a long text", heard - plain, "RTF", f"{plain:.2f} without"),
            Figure("listening alone, on one thread", alone(), "RTF"),
            Figure("first sound with word times", with_words / without, "times", f"{without * 1000:.0f} ms without"),
            Figure("a stream with word times ran dry", int(ran_dry), "streams"),
        ]
