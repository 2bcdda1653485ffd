"""The fake engine, with the ways to keep it at work that tests of a busy server need."""

import time

from tests.fake_engine import FakeEngine

# Half an hour of sound, which comes at four times real time. So it ends only if it is cancelled.
ENDLESS = "This sentence goes on and on. " * 1500


class HeldEngine(FakeEngine):
    """It does not begin a piece that has one of the words in `held`, and is slow with those of `ENDLESS`.

    A piece whose text is in `running_on` reaches its length limit, and so is doubtful.
    """

    held = running_on = ()

    def step(self, jobs):
        for job in jobs:
            job.truncated |= job.piece.text in self.running_on
        free = [job for job in jobs if not any(word in job.piece.text for word in self.held)]
        if len(free) < len(jobs) or any("on and on" in job.piece.text for job in jobs):
            time.sleep(0.02)
        return super().step(free) or bool(jobs)
