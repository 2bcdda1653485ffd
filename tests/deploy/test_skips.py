"""CI's rule that nothing is skipped quietly, and the marker that a fresh clone's tests are chosen by."""

import re
import subprocess
import sys

import pytest

from tests.deploy.processes import ROOT

TESTS = """
import pytest

@pytest.fixture
def clip(shared_model): ...

def test_with_a_clip(clip): assert False

def test_in_the_body(): pytest.skip("the Hub is down")

@pytest.mark.skipif(True, reason="needs curl")
def test_by_a_marker(): ...

@pytest.mark.skipif(True, reason="there is no GPU")
def test_on_a_gpu(): ...
"""


@pytest.mark.slow
def test_only_the_lack_of_a_gpu_excuses_a_skip(tmp_path):
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_extra.py").write_text("import pytest; pytest.importorskip('no_such_package')")
    flags = ["-c", ROOT / "pyproject.toml", "-p", "tests.conftest", "--continue-on-collection-errors", "--no-skips"]
    command = [sys.executable, "-m", "pytest", *flags, "-m", "not openmoss", tmp_path]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.search("= 1 failed, 1 skipped, 1 deselected, 2 errors in", output), output
    assert "the Hub is down, which --no-skips does not allow" in output
