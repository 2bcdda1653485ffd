"""Who is served next. Seats are lent, not owned: one is won afresh for each segment, and who is ahead gives way.

Everyone has a `need` and a `spare`, both in seconds of sound, and a holder gives way to a claimant if it can spare
more than twice the other's need and a margin. For a listener both are their lead. The rest are ranked among them by
the constants below.
"""

import math
from dataclasses import dataclass, field

from nano_tts.engines.job import Job
from nano_tts.errors import Overloaded
from nano_tts.stream.admission import is_stalled
from nano_tts.stream.session import Session

MARGIN_SECONDS = 0.25
NEWCOMER_NEED_SECONDS = 0.375  # So it borrows from a listener with 1 s in hand.
# An unstreamed job presses like a newcomer for its first sound, which for many is all of it, and after a long wait.
PRESSING_SOUND_SECONDS = 5.0
OVERDUE_SECONDS = 10.0
PRESSING_SPARE_SECONDS = 1.25
PATIENT_NEED_SECONDS = 2.5
PATIENT_SPARE_SECONDS = 4.5
# One unstreamed job lends to another that has not begun, after a turn this long.
TURN_SECONDS = 0.5
# More listeners than seats are taken on only while they would fill no more than this share of the seats' time.
# Where that holds without the newcomer, and all are this far ahead, there is room for one more in any case.
MAX_UTILISATION = 0.95
FAR_AHEAD_SECONDS = 15.0
# Each listener who has stopped reading holds some unread sound, so their number is bounded too.
MAX_STALLED = 64


@dataclass(eq=False)
class _Claim:
    session: Session
    since: float  # When it sat down, or began to wait.
    jobs: list[Job] = field(default_factory=list)
    lead: float = 0.0
    made: float = 0.0
    seated_job: Job | None = None
    has_begun: bool = False
    waited_seconds: float = 0.0  # For its present segment.
    seated_seconds: float = 0.0  # Since its first sound.

    @property
    def is_listening(self) -> bool:
        return self.session.realtime and self.has_begun

    @property
    def is_overdue(self) -> bool:
        return not self.session.realtime and self.waited_seconds > OVERDUE_SECONDS

    @property
    def is_pressing(self) -> bool:
        return self.made < PRESSING_SOUND_SECONDS or self.is_overdue

    @property
    def need(self) -> float:
        if self.is_listening:
            return self.lead
        return NEWCOMER_NEED_SECONDS if self.is_pressing else PATIENT_NEED_SECONDS

    @property
    def spare(self) -> float:
        if self.session.realtime:
            return self.lead
        return PRESSING_SPARE_SECONDS if self.is_pressing else PATIENT_SPARE_SECONDS


class Seating:
    """`width` is how many segments the engine gains by making side by side."""

    def __init__(self, seats: int, width: int) -> None:
        self._seats = seats
        self._width = width
        self._claims: dict[Session, _Claim] = {}
        self._extras: list[Job] = []
        self._assigned_at = 0.0

    def assign(self, sessions: list[Session], now: float) -> list[Job]:
        """The jobs to work on now, each told of its listener's lead. `sessions` is oldest first."""
        self._claims = {session: self._claims.get(session) or _Claim(session, now) for session in sessions}
        claims = list(self._claims.values())
        for claim in claims:
            self._refresh(claim, now)
        self._assigned_at = now
        waiting = [claim for claim in claims if claim.jobs and not claim.seated_job]
        for claim in sorted(waiting, key=lambda claim: (claim.need, claim.since)):
            self._try_to_seat(claim, claims, now, is_crowded=len(waiting) > self._seats)
        for session in [each for each in sessions if is_stalled(each, now) and each.has_unread][:-MAX_STALLED]:
            session.cancel(Overloaded("The stream was ended: it was not being read, and the server is busy."))

        seated = [claim for claim in claims if claim.seated_job]
        for claim in seated:
            claim.jobs[0].lead_seconds = claim.lead
            claim.jobs[0].is_opening = claim.session.realtime and not claim.made
        later = [job for claim in seated for job in self._worth_making_early(claim)]
        # Those that have begun go on, since stopping one means keeping its caches aside.
        later.sort(key=lambda job: job not in self._extras)
        self._extras = later[: max(self._width - len(seated), 0)]
        return [claim.jobs[0] for claim in seated] + self._extras

    def _refresh(self, claim: _Claim, now: float) -> None:
        session = claim.session
        if claim.seated_job and claim.made:
            claim.seated_seconds += now - self._assigned_at
        elif claim.jobs and not claim.seated_job:
            claim.waited_seconds += now - self._assigned_at
        claim.jobs, claim.lead, claim.made = session.unfinished(), session.lead_seconds(now), session.made_seconds
        if not claim.jobs or (claim.seated_job and claim.seated_job is not claim.jobs[0]):
            claim.seated_job, claim.since, claim.waited_seconds = None, now, 0.0
        if claim.jobs or session.is_preparing or session.unheard_seconds:
            session.idle_since = None
        elif session.idle_since is None:
            session.idle_since = now

    def _try_to_seat(self, claim: _Claim, claims: list[_Claim], now: float, *, is_crowded: bool) -> None:
        if claim.session.realtime and not claim.has_begun and not self._can_carry_another(claims, now):
            return
        holders = [other for other in claims if other.seated_job]
        if len(holders) == self._seats:
            willing = [holder for holder in holders if _gives_way(holder, claim, now, is_crowded)]
            unstreamed = [holder for holder in holders if not holder.session.realtime]
            if len(unstreamed) == 1 and unstreamed[0].is_overdue and not claim.is_listening:
                # Or new streams could hold all such jobs up for ever.
                willing = [holder for holder in willing if holder is not unstreamed[0]]
            if not willing:
                return
            lender = max(willing, key=lambda holder: (holder.spare, holder.made))
            lender.seated_job, lender.since = None, now
        if not claim.has_begun:
            claim.session.report.queue_seconds = now - claim.since
        claim.seated_job, claim.since, claim.has_begun = claim.jobs[0], now, True

    def _can_carry_another(self, claims: list[_Claim], now: float) -> bool:
        listening = [claim for claim in claims if claim.is_listening and not is_stalled(claim.session, now)]
        if len(listening) < self._seats:
            return True
        # The share of a seat that each has needed so far. One that has no sound yet could need all of it.
        shares = [claim.seated_seconds / claim.made if claim.made else float(bool(claim.jobs)) for claim in listening]
        is_far_ahead = min(claim.lead for claim in listening) >= FAR_AHEAD_SECONDS
        return math.fsum(shares) * (1 if is_far_ahead else 1 + 1 / len(shares)) <= MAX_UTILISATION * self._seats

    def _worth_making_early(self, claim: _Claim) -> list[Job]:
        """An unstreamed job's later segments, and a stream's next turn, whose voice may take a while to set up."""
        first, *later = claim.jobs
        if claim.session.realtime:
            later = [job for job in later if job.segment.voice is not first.segment.voice][:1]
        # No further than this past a slow segment, since their sound waits for its end.
        return later[: 2 * self._width]


def _gives_way(holder: _Claim, claimant: _Claim, now: float, is_crowded: bool) -> bool:
    if not holder.session.realtime and not claimant.session.realtime:
        # In a crowd they go in order, or all would be begun and none finished.
        return not (claimant.has_begun or is_crowded) and now - holder.since >= TURN_SECONDS
    return holder.spare >= 2 * claimant.need + MARGIN_SECONDS
