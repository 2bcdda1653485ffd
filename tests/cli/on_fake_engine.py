"""`nano-tts` as a process that loads no model. It never speaks a piece that has a word of the variable `HELD`."""

import os

from nano_tts.cli import run
from tests.ui.engine import HeldEngine

engine = HeldEngine()
engine.held = os.environ.get("HELD", "").split()
run(engine=engine)
