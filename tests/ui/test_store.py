"""The page's store, without a browser: the tests in `store/` run in the Node that comes with Playwright."""

import os
import subprocess
from pathlib import Path

import numpy as np
import playwright
import pytest
import soundfile

from nano_tts.audio import SAMPLE_RATE, read_clip
from tests.fake_engine import FakeEngine
from tests.ui.browser import CLIP
from tests.ui.conftest import warm
from tests.ui.servers import studio

NODE = Path(playwright.__file__).parent / "driver" / ("node.exe" if os.name == "nt" else "node")


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    hiss, speech = np.random.default_rng(0).normal(0, 0.01, 10 * SAMPLE_RATE), read_clip(CLIP).samples[:, 0]
    soundfile.write(folder / "long.wav", np.concatenate([hiss, *[speech] * 3]), SAMPLE_RATE)

    def run(name, **variables):
        variables |= {"STUDIO_URL": server.url, "LONG_CLIP": str(folder / "long.wav")}
        command = [NODE, "--experimental-vm-modules", "--no-warnings", Path(__file__).parent / "store" / name]
        result = subprocess.run(command, env=os.environ | variables, capture_output=True, encoding="utf-8")
        if result.returncode:
            pytest.fail(result.stdout + result.stderr, pytrace=False)

    with warm(folder, engine=FakeEngine()) as tts, studio(tts, max_characters=400) as server:
        yield run


def test_the_jobs_in_which_features_meet(node):
    node("jobs.test.mjs")


@pytest.mark.parametrize("seeds", ["1-4", pytest.param("5-24", marks=pytest.mark.slow)])
def test_after_any_run_of_edits_late_answers_and_reloads_the_request_is_what_is_shown_and_nothing_is_gone(node, seeds):
    node("random.test.mjs", RUNS=seeds)
