"""Who is served. There are as many seats as slots, and a request keeps its seat from one piece to the next."""

from nano_tts.errors import Overloaded
from nano_tts.runtime.job import Job
from nano_tts.runtime.row import Row

STALL_SECONDS = 3.0
"""How long a request keeps its seat against others while its listener is not reading, or its text is not coming."""

STREAM_HEAD_START_SECONDS = 10.0
"""A stream overtakes the unstreamed jobs that have waited less than this."""

MAX_DISPLACEMENTS = 3
"""After giving way this often, the last unstreamed job stays, so that streams cannot hold them all up for ever."""

MAX_STALLED = 64
"""Each listener who has stopped reading holds some unread sound, so their number is bounded too."""


def is_ready(job: Job) -> bool:
    return bool(job.unfinished()) and not job.is_paused


def is_queued(job: Job) -> bool:
    return not job.has_seat and not job.is_over and (not job.has_had_seat or job.stalled_since is None)


def is_long_stalled(job: Job, now: float) -> bool:
    since = job.stalled_since
    return since is not None and now - since >= STALL_SECONDS


def seat(jobs: list[Job], seats: int, now: float) -> None:
    """Give free seats to those who wait, and then the seats of those who can spare them. `jobs` is oldest first."""
    for job in jobs:
        if is_ready(job):
            job.stalled_since = None
        elif job.stalled_since is None:
            job.stalled_since = now

    waiting = [job for job in jobs if not job.has_seat and job.stalled_since is None]
    waiting.sort(key=lambda job: job.created_at - STREAM_HEAD_START_SECONDS * job.spec.realtime)
    for job in waiting:
        seated = [other for other in jobs if other.has_seat]
        if len(seated) == seats:
            if not (spare := _can_spare(seated, job, now)):
                continue
            spare.leave_seat()
            spare.times_displaced += 1
        if not job.has_had_seat:
            job.queue_seconds = now - job.created_at
        job.has_seat = job.has_had_seat = True

    stalled = [job for job in jobs if not job.has_seat and job.stalled_since is not None and job.is_paused]
    for job in stalled[:-MAX_STALLED]:
        job.fail(Overloaded("The stream was ended, since it was not being read and the server is busy."))


def rows_to_run(jobs: list[Job], slots: int) -> dict[Row, Job]:
    """The rows that should hold a slot: each seated job's next, and in empty seats, later ones of unstreamed jobs."""
    seated = [job for job in jobs if job.has_seat]
    rows = {row: job for job in seated for row in job.unfinished()[:1]}
    later = [
        (row, job) for job in seated if not job.spec.realtime for row in job.unfinished(2 * slots) if row not in rows
    ]
    # Rows that have begun keep their slots, since starting again means rebuilding their caches.
    later.sort(key=lambda pair: pair[0].setup is None)
    return rows | dict(later[: slots - len(seated)])


def _can_spare(seated: list[Job], claimant: Job, now: float) -> Job | None:
    if stalled := next((job for job in seated if is_long_stalled(job, now)), None):
        return stalled
    unstreamed = [job for job in seated if not job.spec.realtime]
    if not (claimant.spec.realtime and unstreamed):
        return None
    return unstreamed[-1] if len(unstreamed) > 1 or unstreamed[0].times_displaced < MAX_DISPLACEMENTS else None
