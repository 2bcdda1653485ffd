"""What `run.py` decides to install. Its commands are recorded and not run, since they would download gigabytes."""

import platform
import shutil
import sys

import pytest

import run


class Machine:
    """A checkout on Linux with no GPU, on which every step works but those that mention something in `failing`."""

    def __init__(self, root, monkeypatch):
        self.failing = ["find_spec('torch')"]
        self.pyproject = root / "pyproject.toml"
        self._commands = []
        (root / "tests").mkdir()
        for name in ("pyproject.toml", run.LOCK, run.TEST_CONSTRAINTS):
            shutil.copy(run.ROOT / name, root / name)
        scripts = root / ".venv" / "bin"
        for name, value in {
            "ROOT": root,
            "VENV": scripts.parent,
            "SCRIPTS": scripts,
            "PYTHON": scripts / "python",
        }.items():
            monkeypatch.setattr(run, name, value)
        monkeypatch.setattr(run, "succeeds", self._succeeds)
        monkeypatch.setattr(sys, "platform", "linux")
        monkeypatch.setattr(shutil, "which", lambda name: None)

    def installs(self, extras=""):
        """What pip is asked for, besides the lock."""
        self._commands.clear()
        run.install(extras)
        asked = [command.partition("--prefer-binary ")[2] for command in self._commands if " pip install " in command]
        locked = f"--requirement {run.VENV / run.LOCK}"
        with_lock = f"{locked} --constraint {run.TEST_CONSTRAINTS} --no-build-isolation "
        assert all(words.startswith(with_lock) for words in asked if "--editable" in words)
        return [words.removeprefix(with_lock) for words in asked if words != locked]

    def _succeeds(self, *command, quiet=False):
        self._commands.append(line := " ".join(map(str, command)))
        if " -m venv " in line:
            run.SCRIPTS.mkdir(parents=True)
            run.PYTHON.touch()
            (run.SCRIPTS / "pip").touch()
        return not any(words in line for words in self.failing)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path, monkeypatch)


def test_without_a_gpu_the_cpu_build_of_torch_goes_in_first(machine):
    assert machine.installs() == [f"--no-deps torch=={run.TORCH_VERSION}+cpu", "--editable ."]


def test_where_no_cpu_build_can_be_had_it_says_so_and_goes_on(machine, capsys):
    machine.failing.append("+cpu")
    configured, pytorchs_own, project = machine.installs()
    assert "--index-url" not in configured
    assert f"--index-url {run.TORCH_INDEX}cpu" in pytorchs_own
    assert project == "--editable ."
    assert "out of reach" in capsys.readouterr().err


def test_with_a_gpu_torch_is_left_to_pip(machine, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert machine.installs() == ["--editable ."]


def test_it_installs_again_only_when_the_requirements_change(machine):
    machine.failing.clear()
    assert machine.installs("[test]") == ["--editable .[test]"]
    assert machine.installs("[test]") == machine.installs() == []
    machine.pyproject.write_text(machine.pyproject.read_text().replace('"tqdm', '"six", "tqdm', 1))
    assert machine.installs() == ["--editable ."]
    assert machine.installs("[test]") == ["--editable .[test]"]


def test_it_installs_the_locked_versions_and_again_when_they_change(machine):
    machine.installs()
    lock = run.ROOT / run.LOCK
    assert (run.VENV / run.LOCK).read_text() == lock.read_text()
    lock.write_text(lock.read_text() + "six==1.17.0\n")
    assert "--editable ." in machine.installs()
    assert "six==1.17.0" in (run.VENV / run.LOCK).read_text()


def test_a_torch_that_is_there_is_kept_whatever_its_version(machine):
    machine.failing.clear()
    assert machine.installs() == ["--editable ."]
    assert "torch" not in (run.VENV / run.LOCK).read_text()


@pytest.mark.parametrize("version", ["3.9.6", "3.15.0"])
def test_an_unsupported_python_hands_over_to_another_or_says_which_to_get(machine, monkeypatch, version):
    monkeypatch.setattr(platform, "python_version", lambda: version)
    monkeypatch.setattr(run, "become", lambda *command: sys.exit(command))
    with pytest.raises(SystemExit, match=f"3.11 to 3.14, and this is {version}"):
        run.main(["say", "Hi."])

    monkeypatch.setattr(shutil, "which", {"python3.13": "dead-shim", "python3.12": "/bin/python3.12"}.get)
    machine.failing.append("dead-shim")
    with pytest.raises(SystemExit) as handed_over:
        run.main(["say", "Hi."])
    assert handed_over.value.code == ("/bin/python3.12", run.__file__, "say", "Hi.")


def test_an_install_that_failed_is_tried_again(machine):
    machine.failing = ["--editable"]
    with pytest.raises(SystemExit, match="Run this again"):
        machine.installs()
    machine.failing.clear()
    assert machine.installs() == ["--editable ."]
