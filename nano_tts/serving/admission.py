"""Who is let in, and who is served next: the one rule behind every `Overloaded`, and behind every wait.

An engine has `max_streams` slots. A request wins one afresh for each piece, and can lose it in mid-piece. Each has a
`need` and a `spare`, in seconds of sound, and a holder gives way to a claimant if it can spare more than twice the
other's need and a margin. For a listener both are the sound that they have buffered. The constants below rank the rest.
"""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from nano_tts.engines import Engine
from nano_tts.engines.job import Job, WholeJob
from nano_tts.errors import NanoTTSError, Overloaded
from nano_tts.serving.session import Session

MARGIN_SECONDS = 0.25
NEWCOMER_NEED_SECONDS = 0.375  # So it borrows from a listener with 1 s buffered.
# An unstreamed request presses like a newcomer for its first sound, which for many is all of it, and after a long wait.
PRESSING_SOUND_SECONDS = 5.0
OVERDUE_SECONDS = 10.0
PRESSING_SPARE_SECONDS = 1.25
PATIENT_NEED_SECONDS = 2.5
PATIENT_SPARE_SECONDS = 4.5
# One unstreamed request gives way to another that has not begun, after a turn this long.
TURN_SECONDS = 0.5
# More listeners than slots are taken on only while they would fill no more than this share of the slots' time.
# Where that holds without the newcomer, and all are this far ahead, there is room for one more in any case.
MAX_UTILISATION = 0.95
FAR_AHEAD_SECONDS = 15.0
# A listener who has been behind the clock for this long is not playing, and takes none of that time. With more
# requests than slots, their work is set aside too, since its caches take 20 to 60 MB.
PAUSED_SECONDS = 0.5
# Visitors who never read look like listeners until their sockets are full. So a visitor's stream that cannot begin is
# refused, and the owner's requests have places of their own, and rank as if the visitors had this much more buffered.
VISITOR_WAIT_SECONDS = 0.75
OWNER_PLACES = 4
OWNER_ADVANTAGE_SECONDS = 1.25


@dataclass(frozen=True)
class Load:
    """How many requests are being served, and how many wait for a turn."""

    active: int = 0
    queued: int = 0


@dataclass(eq=False)
class _Claim:
    session: Session
    since: float = math.inf  # When it won its slot, or began to wait.
    refreshed_at: float = 0.0
    jobs: list[Job] = field(default_factory=list)
    running: Job | None = None
    early: list[Job] = field(default_factory=list)  # Later jobs, running in slots that nobody else wants.
    has_begun: bool = False
    buffered_seconds: float = 0.0
    made_seconds: float = 0.0
    waited_seconds: float = 0.0  # For its present piece.
    running_seconds: float = 0.0  # Since its first sound.
    behind_since: float = math.inf

    def refresh(self, now: float, *, has_more_requests_than_slots: bool) -> None:
        session = self.session
        if self.running and self.made_seconds:
            self.running_seconds += now - self.refreshed_at
        elif self.jobs and not self.running:
            self.waited_seconds += now - self.refreshed_at
        self.behind_since = min(self.behind_since, now) if session.is_behind(now) else math.inf
        session.group.is_set_aside = has_more_requests_than_slots and self.is_paused(now)
        runnable, self.made_seconds, self.buffered_seconds = session.progress(now)
        self.jobs = [] if session.group.is_set_aside else runnable
        self.refreshed_at, self.since = now, min(self.since, now)
        if not self.jobs or (self.running and self.running is not self.jobs[0]):
            self.running, self.since, self.waited_seconds = None, now, 0.0
        if self.jobs or session.is_busy:
            session.idle_since = None
        elif session.idle_since is None:
            session.idle_since = now

    @property
    def is_listening(self) -> bool:
        return self.session.realtime and self.has_begun

    @property
    def is_new_stream(self) -> bool:
        return self.session.realtime and not self.has_begun

    @property
    def is_overdue(self) -> bool:
        return not self.session.realtime and self.waited_seconds > OVERDUE_SECONDS

    @property
    def is_pressing(self) -> bool:
        return self.made_seconds < PRESSING_SOUND_SECONDS or self.is_overdue

    @property
    def need(self) -> float:
        if self.is_listening:
            return self.buffered_seconds
        return NEWCOMER_NEED_SECONDS if self.is_pressing else PATIENT_NEED_SECONDS

    @property
    def spare(self) -> float:
        if self.session.realtime:
            return self.buffered_seconds
        return PRESSING_SPARE_SECONDS if self.is_pressing else PATIENT_SPARE_SECONDS

    @property
    def place_in_line(self) -> tuple[float, bool, float]:
        return self.need, self.session.is_visitor and not self.is_overdue, self.since

    def is_paused(self, now: float) -> bool:
        return now - self.behind_since >= PAUSED_SECONDS

    def gives_way_to(self, claimant: "_Claim", now: float, *, is_queue_long: bool) -> bool:
        advantage = OWNER_ADVANTAGE_SECONDS * (self.session.is_visitor - claimant.session.is_visitor)
        if not self.session.realtime and not claimant.session.realtime:
            # In a long queue they go in order, or all would be begun and none finished.
            return not claimant.has_begun and (advantage > 0 or not is_queue_long) and now - self.since >= TURN_SECONDS
        return self.spare + advantage >= 2 * claimant.need + MARGIN_SECONDS

    def worth_making_early(self, width: int) -> list[Job]:
        """An unstreamed request's later pieces, and a stream's next turn, whose voice may take a while to set up."""
        first, *later = self.jobs
        if self.session.realtime:
            later = [job for job in later if job.piece.voice is not first.piece.voice][:1]
        # No further than this past a slow piece, since their sound waits for its end.
        return later[: 2 * width]


@dataclass
class Admission:
    """A request counts from before its clip is decoded until its last sound is read.

    Attributes:
        stall_seconds: How long a request still counts while its listener is not reading, or its text is not coming.
        max_stalled: Each listener who has stopped reading holds some unread sound, so their number is bounded too.
    """

    max_streams: int
    max_queue: int
    clock: Callable[[], float] = time.monotonic
    stall_seconds: float = 3.0
    max_stalled: int = 64
    _claims: list[_Claim] = field(default_factory=list, init=False)  # Oldest first.
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    @property
    def load(self) -> Load:
        claims = self._open()
        counted = sum(not self._is_stalled(claim) for claim in claims)
        return Load(min(len(claims), self.max_streams), max(counted - self.max_streams, 0))

    def check_room(self, *, is_visitor: bool = False) -> None:
        counted = [claim.session.is_visitor for claim in self._open() if not self._is_stalled(claim)]
        places, visitors = self.max_streams + self.max_queue, sum(counted)
        in_the_way = visitors if is_visitor else min(visitors, max(places - OWNER_PLACES, 0))
        if len(counted) - visitors + in_the_way >= places:
            raise Overloaded

    def enter(self, *, realtime: bool, is_visitor: bool = False) -> Session:
        with self._lock:
            self.check_room(is_visitor=is_visitor)
            session = Session(realtime=realtime, is_visitor=is_visitor, clock=self.clock)
            self._claims = [*self._open(), _Claim(session)]
        return session

    def sessions(self, engine: Engine) -> list[Session]:
        return [claim.session for claim in self._claims if claim.session.engine is engine]

    def cancel_all(self, error: Callable[[], NanoTTSError]) -> None:
        with self._lock:
            claims, self._claims = self._claims, []
        for claim in claims:
            claim.session.cancel(error())

    def assign(self, engine: Engine) -> list[Job]:
        """The jobs for `engine` to work on now, each told how its listener stands."""
        with self._lock:
            self._claims = self._open()
        claims, now = [claim for claim in self._claims if claim.session.engine is engine], self.clock()
        slots = engine.info.max_streams
        for claim in claims:
            claim.refresh(now, has_more_requests_than_slots=len(claims) > slots)
        waiting = [claim for claim in claims if claim.jobs and not claim.running]
        for claim in sorted(waiting, key=lambda claim: claim.place_in_line):
            if not claim.is_new_stream or self._can_carry(claim, claims, slots, now):
                _try_to_run(claim, claims, slots, now, is_queue_long=len(waiting) > slots)
            if claim.is_new_stream and claim.session.is_visitor and claim.waited_seconds >= VISITOR_WAIT_SECONDS:
                claim.session.cancel(Overloaded())
        unread = [claim.session for claim in claims if self._is_stalled(claim) and claim.session.has_unread]
        for session in unread[: -self.max_stalled]:
            session.cancel(Overloaded("The stream was ended: it was not being read, and the server is busy."))

        holders = [claim for claim in claims if claim.running]
        # Visitors who run dry for want of slots must not have the engine put the owner's work off for their sake.
        favours_owner = any(claim.jobs and not claim.running for claim in claims) and any(
            not claim.session.is_visitor for claim in holders
        )
        for claim in holders:
            job, advantage = claim.jobs[0], OWNER_ADVANTAGE_SECONDS * (favours_owner and claim.session.is_visitor)
            job.buffered_seconds = claim.buffered_seconds + advantage
            job.is_opening = claim.session.realtime and not claim.made_seconds and not isinstance(job, WholeJob)
        # Those that have begun go on, since stopping one means keeping its caches aside.
        later = [(job, claim) for claim in holders for job in claim.worth_making_early(engine.width)]
        early = sorted(later, key=lambda pair: pair[0] not in pair[1].early)[: max(engine.width - len(holders), 0)]
        for claim in claims:
            claim.early = [job for job, owner in early if owner is claim]
        return [claim.jobs[0] for claim in holders] + [job for job, _ in early]

    def _open(self) -> list[_Claim]:
        return [claim for claim in self._claims if claim.session.is_busy or not claim.session.is_over]

    def _is_stalled(self, claim: _Claim) -> bool:
        idle_since = claim.session.idle_since
        since = min(claim.behind_since, math.inf if idle_since is None else idle_since)
        return self.clock() - since >= self.stall_seconds

    def _can_carry(self, newcomer: _Claim, claims: list[_Claim], slots: int, now: float) -> bool:
        listening = [
            claim
            for claim in claims
            if claim.is_listening
            and claim.session.is_visitor <= newcomer.session.is_visitor
            and not (self._is_stalled(claim) or claim.is_paused(now))
        ]
        if len(listening) < slots:
            return True
        # The share of a slot that each has needed so far. One that has no sound yet could need all of it.
        share = math.fsum(
            claim.running_seconds / claim.made_seconds if claim.made_seconds else bool(claim.jobs)
            for claim in listening
        )
        is_far_ahead = min(claim.buffered_seconds for claim in listening) >= FAR_AHEAD_SECONDS
        return share * (1 if is_far_ahead else 1 + 1 / len(listening)) <= MAX_UTILISATION * slots


def _try_to_run(claim: _Claim, claims: list[_Claim], slots: int, now: float, *, is_queue_long: bool) -> None:
    holders = [other for other in claims if other.running]
    if len(holders) == slots:
        willing = [holder for holder in holders if holder.gives_way_to(claim, now, is_queue_long=is_queue_long)]
        unstreamed = [holder for holder in holders if not holder.session.realtime]
        if len(unstreamed) == 1 and unstreamed[0].is_overdue and not claim.is_listening:
            # Or new streams could hold all such requests up for ever.
            willing = [holder for holder in willing if holder is not unstreamed[0]]
        if not willing:
            return
        lender = max(willing, key=lambda holder: (holder.spare, holder.made_seconds))
        lender.running, lender.since = None, now
    if not claim.has_begun:
        claim.session.report.queue_seconds = now - claim.since
    claim.running, claim.since, claim.has_begun = claim.jobs[0], now, True
