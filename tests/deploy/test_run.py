"""The real `run.py`, in a checkout of its own, with programs that note what they are asked and download nothing."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deploy.processes import ROOT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the fake programs are shell scripts")

FAKE = [sys.executable, "-IS", str(Path(__file__).with_name("fake_programs.py"))]
ORDINARY = {
    "system": "linux",
    "processor": "x86_64",
    "libc": ["glibc", "2.28"],
    "macos": "14.0",
    "cores": 2,
    "python": "3.12.1",
    "free_threaded": 0,
    "lacks": [],
    "builds_at": ["pytorch"],
    "pip_fails_at": None,
    "status": 0,
}
WINDOWS = {"system": "win32", "processor": "AMD64"}
MAC = {"system": "darwin", "processor": "arm64"}


class Checkout:
    """On a Linux PC with no GPU, but for what `machine` says. Its `cards` are what nvidia-smi prints."""

    def __init__(self, folder, **machine):
        self.root, self._path, self._log = folder / "my checkout", folder / "bin", folder / "log"
        for name in ("run.py", "pyproject.toml", "requirements.txt", "tests/constraints.txt", "tests/pipecat.txt"):
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, self.root / name)
        on_windows, venv = machine.get("system") == "win32", self.root / ".venv"
        self.site = venv / ("Lib" if on_windows else "lib/python3.12") / "site-packages"
        self.site.mkdir(parents=True)
        for name in ("python.exe" if on_windows else "python", "pip", "nano-tts"):
            self.add(name, venv / ("Scripts" if on_windows else "bin"))
        if "cards" in machine:
            self.add("nvidia-smi")
        self.machine = ORDINARY | {"site": str(self.site), "log": str(self._log)} | machine

    def add(self, name, folder=None):
        (path := (folder or self._path) / name).parent.mkdir(exist_ok=True)
        path.write_text(f'#!/bin/sh\nexec {shlex.join(FAKE)} {name.removesuffix(".exe")} "$@"\n')
        path.chmod(0o755)

    def run(self, *arguments, status=0, text=""):
        self._log.write_text("")
        variables = {"PATH": str(self._path), "MACHINE": json.dumps(self.machine)}
        self.result = subprocess.run(
            [*FAKE, "run.py", *arguments], cwd=self.root, env=variables, input=text, capture_output=True, text=True
        )
        assert self.result.returncode == status, self.result.stderr
        self.calls = [json.loads(line) for line in self._log.read_text().splitlines()]
        return self

    def after(self, flag):
        return [call[call.index(flag) + 1] for call in self.calls if flag in call]

    @property
    def lock(self):
        return Path(self.after("--requirement")[-1]).read_text()


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_the_first_run_installs_the_lock_and_serves_and_the_second_only_serves(checkout):
    assert checkout.run("--port", "8000").calls[-1] == ["nano-tts", "serve", "--port", "8000"]
    assert checkout.lock == (ROOT / "requirements.txt").read_text()
    assert (checkout.after("--editable"), checkout.after("--constraint")) == (["."], ["tests/constraints.txt"])
    assert checkout.run().calls == [["nano-tts", "serve"]]


@pytest.mark.parametrize("machine", [{}, WINDOWS], ids=["linux", "windows"])
def test_a_command_has_the_input_the_output_and_the_exit_status_to_itself(tmp_path, machine):
    checkout = Checkout(tmp_path, **machine, status=3).run("say", "--file", "-", status=3, text="Hello.")
    assert (checkout.calls[-1], checkout.result.stdout) == (["nano-tts", "say", "--file", "-"], "Hello.")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("pyproject.toml", '"tqdm', '"six", "tqdm'), ("requirements.txt", "\ntqdm", "\nsix==1\ntqdm")],
)
def test_it_installs_again_when_the_requirements_change(checkout, name, old, new):
    checkout.run()
    (checkout.root / name).write_text((checkout.root / name).read_text().replace(old, new, 1))
    assert checkout.run().after("--editable") == ["."]
    assert ("six==1\n" in checkout.lock) == (name == "requirements.txt")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("machine", "build"),
    [
        ({}, "2.13.0+cpu"),
        ({"cards": "8.9, 580.65.06"}, None),
        ({"cards": "8.9, 575.57.08"}, "2.13.0+cu126"),
        ({"cards": "6.1, 580.65.06"}, "2.13.0+cu126"),
        ({"cards": "7.0, 580.65.06\n8.6, 580.65.06"}, "2.13.0+cu126"),
        ({"cards": "12.0, 580.65.06\n6.1, 580.65.06"}, None),
        ({"cards": "12.0, 570.86.16"}, "2.11.0+cu128"),
        (MAC, None),
        (WINDOWS, None),
        (WINDOWS | {"cards": "7.5, 581.15"}, "2.12.1+cu130"),
        (WINDOWS | {"cards": "5.2, 581.15"}, "2.12.1+cu126"),
    ],
    ids=str,
)
def test_pytorchs_build_suits_the_card_and_its_driver_and_is_pypis_where_that_will_do(tmp_path, machine, build):
    checkout = Checkout(tmp_path, **machine).run()
    assert set(checkout.after("--no-deps")) == ({f"torch=={build}"} if build else set())
    assert checkout.after("--index-url") == ([f"https://download.pytorch.org/whl/{build[7:]}"] if build else [])
    assert "ERROR" not in checkout.result.stderr


@pytest.mark.parametrize("cards", ["3.5, 535.10", "8.6, 515.105.01", ""], ids=["old card", "old driver", "no driver"])
def test_a_card_that_cannot_be_driven_gets_the_cpu_build_and_the_cure(tmp_path, cards):
    checkout = Checkout(tmp_path, cards=cards).run()
    assert set(checkout.after("--no-deps")) == {"torch==2.13.0+cpu"}
    assert "install driver 580" in checkout.result.stderr


def test_a_mirror_that_has_the_build_is_enough(tmp_path):
    checkout = Checkout(tmp_path, builds_at=["mirror"]).run()
    assert (checkout.after("--no-deps"), checkout.after("--index-url")) == (["torch==2.13.0+cpu"], [])


def test_where_the_build_cannot_be_had_it_says_why_and_takes_pypis(tmp_path):
    checkout = Checkout(tmp_path, builds_at=[]).run()
    assert "No matching distribution" in checkout.result.stderr
    assert "out of reach" in checkout.result.stderr
    assert "torch>=" in checkout.lock


def test_a_pytorch_that_its_owner_installed_is_kept(checkout):
    (record := checkout.site / "torch-2.9.0+rocm.dist-info").mkdir()
    (record / "METADATA").write_text("Name: torch\nVersion: 2.9.0+rocm\n")
    (record / "INSTALLER").write_text("uv")
    (checkout.site / "torch").mkdir()
    assert checkout.run().after("--no-deps") == []
    assert "torch" not in checkout.lock
    assert (checkout.site / "torch").exists()


@pytest.mark.parametrize(
    ("machine", "step"), [({}, "--no-deps"), (WINDOWS, "--requirement"), ({}, "--editable")], ids=str
)
def test_an_install_that_failed_shows_why_and_is_finished_by_the_next_run(tmp_path, machine, step):
    checkout = Checkout(tmp_path, **machine, pip_fails_at=step).run(status=1)
    assert "No space left" in checkout.result.stderr
    assert "Run this again" in checkout.result.stderr
    assert step in checkout.calls[-1]
    (stale := checkout.site / "torch").mkdir()
    checkout.machine["pip_fails_at"] = None
    assert checkout.run().after("--editable") == ["."]
    assert (checkout.site / "torch-2.13.0.dist-info" / "INSTALLER").exists()
    assert stale.exists() == (step == "--editable")


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        (MAC | {"processor": "x86_64"}, "Intel Mac"),
        (MAC | {"macos": "13.7.1"}, "macOS 14 or later, and this is 13.7.1"),
        (WINDOWS | {"processor": "ARM64"}, "x86-64 build of Python"),
        (WINDOWS | {"lacks": ["msvcp140.dll"]}, "https://aka.ms/vs/17/release/vc_redist.x64.exe"),
        (WINDOWS | {"lacks": ["msvcp140_atomic_wait.dll"]}, "too old"),
        ({"processor": "armv7l"}, "64-bit Linux"),
        ({"system": "freebsd14"}, "64-bit Linux"),
        ({"libc": ["glibc", "2.17"]}, "glibc 2.28"),
        ({"libc": ["", ""]}, "Alpine"),
        ({"free_threaded": 1}, "free-threaded"),
        ({"python": "3.9.6"}, "3.11 to 3.14, and this is 3.9.6"),
        ({"python": "3.15.0"}, "3.11 to 3.14, and this is 3.15.0"),
    ],
    ids=str,
)
def test_a_machine_that_cannot_run_it_is_told_before_anything_is_installed(tmp_path, machine, message):
    checkout = Checkout(tmp_path, **machine).run(status=1)
    assert message in checkout.result.stderr
    assert checkout.calls == []


def test_an_unsupported_python_hands_over_to_one_that_works(tmp_path):
    checkout = Checkout(tmp_path, python="3.9.6", lacks=["python3.13"])
    for name in ("python3.13", "python3.12"):
        checkout.add(name)
    assert checkout.run("say", "Hi.").calls[-1] == ["python3.12", str(checkout.root / "run.py"), "say", "Hi."]


@pytest.mark.parametrize(("cores", "workers"), [(2, "2"), (8, "4")])
def test_the_quick_tests_run_in_parallel_and_get_only_what_they_need(tmp_path, cores, workers):
    checkout = Checkout(tmp_path, cores=cores)
    checkout.add("apt-get")
    checkout.add("sh")
    parallel = ["pytest", "-n", workers, "--dist", "loadfile", "--no-loadscope-reorder"]
    assert checkout.run("test", "--ignore", "run.py").calls[-1] == [*parallel, "--ignore", "run.py"]
    assert checkout.after("--editable") == [".[test]"]
    packages = ["chromium", "ffmpeg", "nginx", "libportaudio2"]
    assert ["apt-get", "install", "--yes", "--no-install-recommends", *packages] in checkout.calls
    assert checkout.run().calls == [["nano-tts", "serve"]]


@pytest.mark.parametrize(("machine", "extras"), [({}, ".[test,dev,ray]"), (WINDOWS, ".[test,dev]")], ids=str)
def test_the_slow_tests_get_the_rest(tmp_path, machine, extras):
    checkout = Checkout(tmp_path, **machine)
    for name in ("apt-get", "chromium", "ffmpeg", "nginx", "libportaudio"):
        checkout.add(name)
    assert checkout.run("test", "-m", "slow").after("--editable") == [extras]
    assert checkout.calls[-1][-2:] == ["-m", "slow"]
    assert checkout.after("--no-install-recommends") == ([] if machine else ["firefox-esr"])
    assert checkout.after("--target") == [str(checkout.root / ".venv" / "pipecat")]
    assert checkout.run("test", "-m", "slow").after("--target") == []


def test_a_named_test_runs_alone_even_if_it_is_slow(checkout):
    (checkout.root / "test_it.py").touch()
    assert checkout.run("test", "test_it.py::test_one").calls[-1] == ["pytest", "-m", "", "test_it.py::test_one"]
