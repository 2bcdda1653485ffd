"""What is known of each request, during it and briefly after, and the totals that Prometheus reads."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from cachetools import TTLCache
from prometheus_client import CollectorRegistry, Counter, Histogram

from nano_tts.errors import NanoTTSError, SynthesisFailed
from nano_tts.listening import on_the_wire
from nano_tts.server.errors import ClientGone, NotFound, describe, explain
from nano_tts.serving import Report
from nano_tts.serving.report import Mark

_KEPT_SECONDS = 300
_KEPT_COUNT = 1000
_KEPT_BYTES = 64 * 2**20
_ITEM_BYTES = 200  # A `Word` or a `Mark` in memory, without its letters.
_TTFP_BUCKETS = (0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_RTF_BUCKETS = (0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 5)


@dataclass
class Entry:
    """One request, without its clip or sound, and of its text only what `sentences`, `words` and `notices` hold.

    `size_bytes` is known only for audio that is made whole. Only one that `is_visitor` is shown to visitors.
    """

    characters: int
    is_visitor: bool = False
    id: str = field(default_factory=lambda: f"speech_{secrets.token_urlsafe(18)}")
    report: Report = field(default_factory=Report)
    seed: int | None = None
    voice: str | None = None
    size_bytes: int | None = None
    error: dict[str, Any] | None = None
    relayed_headers: Mapping[str, str] | None = None

    def describe(self, after_ms: int = 0) -> dict[str, Any]:
        report = self.report
        timed = self.timed_words() | ({"sentences": list(map(_sentence, report.marks))} if report.marks else {})
        complete = report.outcome in ("done", "truncated")
        return {
            "id": self.id,
            "status": "done" if complete else report.outcome or "speaking",
            "seed": self.seed,
            "voice": self.voice,
            "characters": self.characters,
            "characters_spoken": self.characters if complete else report.characters_spoken,
            "pieces_spoken": report.pieces_spoken,
            "audio_seconds": report.audio_seconds,
            "first_sound_seconds": report.first_sound_seconds,
            "elapsed_seconds": report.elapsed_seconds,
            "rtf": report.rtf,
            "truncated": report.truncated,
            "notices": list(report.notices),
            "error": self.error,
            **{name: [each for each in items if each["start_ms"] >= after_ms] for name, items in timed.items()},
        }

    def timed_words(self) -> dict[str, Any]:
        return {} if self.report.words is None else {"words": on_the_wire(self.report.words)}

    @property
    def kept_bytes(self) -> int:
        """What it counts for in the ledger: never so little that too many are kept, nor so much that it cannot be."""
        texts = [word.text for word in self.report.words or []] + [mark.text for mark in self.report.marks]
        letters = sum(map(len, texts + self.report.notices))
        return min(max(_ITEM_BYTES * len(texts) + 4 * letters, _KEPT_BYTES // _KEPT_COUNT), _KEPT_BYTES)


def _sentence(mark: Mark) -> dict[str, Any]:
    times = {"start_ms": round(mark.start * 1000), "end_ms": round(mark.end * 1000)}
    return {"text": mark.text, "span": mark.span, "voice": mark.voice, "language": mark.language, **times}


class Ledger:
    """Use it from the server's event loop."""

    def __init__(self) -> None:
        self._open: dict[str, Entry] = {}
        self._ended: TTLCache[str, Entry] = TTLCache(
            _KEPT_BYTES, _KEPT_SECONDS, getsizeof=lambda entry: entry.kept_bytes
        )
        self.registry = registry = CollectorRegistry()
        self._ttfp = Histogram(
            "nano_tts_ttfp_seconds", "From a request to its first sound.", buckets=_TTFP_BUCKETS, registry=registry
        )
        self._rtf = Histogram(
            "nano_tts_rtf", "Seconds taken per second of sound.", buckets=_RTF_BUCKETS, registry=registry
        )
        self._requests = Counter("nano_tts_requests", "Requests, by how they ended.", ["outcome"], registry=registry)
        self._audio = Counter("nano_tts_audio_seconds", "Seconds of sound made.", registry=registry)

    @contextmanager
    def tracking(self, entry: Entry) -> Iterator[None]:
        """Keep `entry` open while the block makes its speech, and record how that ends."""
        self._open[entry.id] = entry
        try:
            yield
        except ClientGone:
            raise
        except Exception as error:
            # Not the error itself, whose traceback holds the request's text and clip.
            entry.error, entry.report.outcome = describe(explain(error)), "failed"
            if isinstance(error, NanoTTSError):
                raise
            raise SynthesisFailed(entry.error["message"]) from None
        finally:
            entry.report.end("cancelled")
            self._ended[entry.id] = self._open.pop(entry.id)
            self._count(entry.report)

    def find(self, request_id: str, *, owner: bool) -> Entry:
        entry = self._open.get(request_id) or self._ended.get(request_id)
        if entry and (owner or entry.is_visitor):
            return entry
        raise NotFound(f"No request has this id. Each is kept for up to {_KEPT_SECONDS} seconds after it ends.")

    def _count(self, report: Report) -> None:
        self._requests.labels(report.outcome).inc()
        self._audio.inc(report.audio_seconds)
        if report.first_sound_seconds is not None:
            self._ttfp.observe(report.first_sound_seconds)
        if report.rtf is not None and report.outcome in ("done", "truncated"):
            self._rtf.observe(report.rtf)
