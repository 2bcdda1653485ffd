"""Whether a take will do, and when making it again is of any use."""

import threading
import zlib
from concurrent.futures import Future

from nano_tts.audio import FRAME_SECONDS
from nano_tts.engines import EngineInfo
from nano_tts.engines.job import WholeJob
from nano_tts.engines.piece import PieceSpec
from nano_tts.options import SpeechOptions

# When this many first takes of the last few have failed, the fault is likelier Whisper's than the model's.
_RECENT_PIECES, HOPELESS_FAILURES = 6, 5
HOPELESS = (
    "Nearly every piece seemed wrong, so retakes were stopped for as long as that lasted. If the speech is right, "
    "Whisper does not know this language or voice well enough. NANO_TTS_WHISPER can name a larger one."
)

Place = tuple[int, int]
"""Which of a work's texts a piece is in, such as a line or a cue, and which piece of that text it is."""


class FaultLog:
    """Whether each piece's first take had a fault. Going by their order, not by time, keeps a seed's result."""

    def __init__(self) -> None:
        self._failed: dict[Place, bool] = {}
        self._awaited: dict[Place, Future[bool]] = {}
        self._lock = threading.Lock()

    def record(self, place: Place, failed: bool) -> None:
        """Only the first word on a piece counts."""
        with self._lock:
            self._failed.setdefault(place, failed)
            awaited = self._awaited.pop(place, None)
        if awaited:
            awaited.set_result(failed)

    def before(self, place: Place) -> "list[Future[bool]]":
        """Of the few pieces before this one. An earlier text is known by its first."""
        text, piece = place
        recent = [(each, 0) for each in range(max(text - _RECENT_PIECES, 0), text)]
        recent += [(text, each) for each in range(max(piece - _RECENT_PIECES, 0), piece)]
        with self._lock:
            return [self._result(each) for each in recent[-_RECENT_PIECES:]]

    def _result(self, place: Place) -> "Future[bool]":
        if place not in self._failed:
            return self._awaited.setdefault(place, Future())
        known: Future[bool] = Future()
        known.set_result(self._failed[place])
        return known


def runaway_fault(job: WholeJob) -> str | None:
    """A cap that the user set is no fault of the model's."""
    caps = filter(None, (job.piece.options.max_new_frames, job.piece.options.max_new_tokens))
    met_users_cap = any(job.made_seconds >= (frames - 1) * FRAME_SECONDS for frames in caps)
    return "it reached its length limit" if job.truncated and not met_users_cap else None


def why_no_retake(options: SpeechOptions, engine: EngineInfo) -> str | None:
    """None if another seed gives another take."""
    if "seed" in engine.unsupported:
        return f"The {engine.name} engine speaks a text the same way every time"
    if not options.do_sample or options.audio_temperature == 0 or options.audio_top_k == 1:
        return "Greedy decoding speaks a text the same way every time"
    return None


def retake_seeds(piece: PieceSpec, engine: EngineInfo) -> list[int]:
    """Where the seed changes nothing there are none, since a second take would be the first again."""
    count = 0 if why_no_retake(piece.options, engine) else piece.options.retakes or 0
    return [zlib.crc32(f"{piece.seed} take {number}".encode()) >> 1 for number in range(1, count + 1)]
