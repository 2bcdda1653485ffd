"""Running the command as a process, and reading what it leaves."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import soundfile

REPOSITORY = Path(__file__).parents[2]
CLIPS = {name: REPOSITORY / "voices" / f"{name}.flac" for name in ("john", "linda")}
COMMAND = [sys.executable, "-m", "nano_tts"]
FAKE_COMMAND = [sys.executable, "-m", "tests.cli.on_fake_engine"]
STEADY = ("--voice", "Linda", "--seed", "1")

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, terminals or a shell")


def environment(**variables):
    return {**os.environ, "PYTHONPATH": str(REPOSITORY), **variables}


@contextmanager
def running(*arguments, command=FAKE_COMMAND, held="", **streams):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
    variables = environment(HELD=held)
    with subprocess.Popen([*command, *arguments], env=variables, bufsize=0, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def samples(path):
    return soundfile.read(path, dtype="int16", always_2d=True)[0]


def names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def assert_refused(result, message, status=2):
    assert (result.status, result.out) == (status, "")
    assert result.err.startswith("error: ")
    assert result.err.count("\n") == 1
    assert message in result.err
