"""How a request is going, and the line that is logged when it ends."""

import logging
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from nano_tts.engines import Job

log = logging.getLogger("nano_tts.requests")

Outcome = Literal["done", "truncated", "cancelled", "failed"]


@dataclass
class Report:
    """Progress, timings and notices. Times count from the call that started the request."""

    started_at: float
    notices: list[str]
    truncated: bool = False
    characters_spoken: int = 0
    pieces_spoken: int = 0
    audio_seconds: float = 0.0
    first_sound_seconds: float | None = None
    elapsed_seconds: float = 0.0
    outcome: Outcome | None = None
    codes: list[NDArray[np.int64]] | None = field(default=None, repr=False)

    @property
    def rtf(self) -> float | None:
        """Seconds taken per second of sound."""
        return self.elapsed_seconds / self.audio_seconds if self.audio_seconds else None

    def notice(self, message: str) -> None:
        if message not in self.notices:
            self.notices.append(message)

    def log(self, job: Job) -> None:
        log.info(
            "%s: queue %.0f ms, prefill %.0f ms, first sound %s, %.2f s of audio, RTF %s",
            self.outcome,
            job.queue_seconds * 1000,
            job.prefill_seconds * 1000,
            "none" if self.first_sound_seconds is None else f"{self.first_sound_seconds * 1000:.0f} ms",
            self.audio_seconds,
            "none" if self.rtf is None else f"{self.rtf:.2f}",
        )
