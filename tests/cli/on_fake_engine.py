"""`nano-tts` as a process that loads no model. Its one extra variable is the fake engine's time for a frame."""

import os

from nano_tts.cli import run
from tests.fake_engine import FakeEngine

run(engine=FakeEngine(step_seconds=float(os.environ.get("STEP_SECONDS", 0))))
