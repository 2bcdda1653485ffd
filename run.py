"""Install Nano TTS into `.venv` if that is needed, and run it. This script needs only Python 3.11 to 3.14.

python run.py [FLAGS]             serve the studio and the API
python run.py say "Hello."        any `nano-tts` command
python run.py test [PYTEST ARGS]  run the tests
"""

import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
WINDOWS = sys.platform == "win32"
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if WINDOWS else "bin")
PYTHON = SCRIPTS / ("python.exe" if WINDOWS else "python")
PIP_INSTALL = (str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check", "--prefer-binary")
LOCK = "requirements.txt"
TEST_CONSTRAINTS = "tests/constraints.txt"

# Those for which every dependency has a wheel. CI runs the first and the last.
PYTHONS = ("3.11", "3.12", "3.13", "3.14")

# PyTorch's build depends on the machine, so the lock gives it a range. CI runs both ends.
TORCH_RANGE = "torch>=2.10,<2.14"
# Only an exact version can name a build, such as 2.13.0+cpu.
TORCH_VERSION = "2.13.0"
TORCH_INDEX = "https://download.pytorch.org/whl/"

BROWSERS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
FIREFOXES = (
    "firefox-esr",
    "firefox",
    "/Applications/Firefox.app/Contents/MacOS/firefox",
    r"C:\Program Files\Mozilla Firefox\firefox.exe",
)


def main(arguments: "list[str]") -> None:
    if platform.python_version().rpartition(".")[0] not in PYTHONS:
        become(supported_python(), __file__, *arguments)
    if arguments[:1] == ["test"]:
        install("[test]" if WINDOWS else "[test,ray]")  # Ray lacks Windows wheels for newer Pythons.
        provide_programs()
        os.chdir(ROOT)
        become(PYTHON, "-m", "pytest", *arguments[1:])
    install("")
    is_command = arguments and not arguments[0].startswith("-")
    become(SCRIPTS / "nano-tts", *(arguments if is_command else ["serve", *arguments]))


def supported_python() -> str:
    """Another Python on this machine, for when this one is too old or too new."""
    for version in reversed(PYTHONS):
        python = shutil.which(f"python{version}")
        if python and succeeds(python, "--version", quiet=True):  # A version manager's shim may lead nowhere.
            return python
    example = f"py -{PYTHONS[-1]}" if WINDOWS else f"python{PYTHONS[-1]}"
    sys.exit(
        f"Nano TTS needs Python {PYTHONS[0]} to {PYTHONS[-1]}, and this is {platform.python_version()}. "
        f"Install one of those, and run `{example} run.py`."
    )


def install(extras: str) -> None:
    """Bring `.venv` up to date. If it already is, this starts no process and uses no network."""
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lock, constraints = ((ROOT / name).read_text(encoding="utf-8") for name in (LOCK, TEST_CONSTRAINTS))
    declared = [project[key] for key in ("dependencies", "optional-dependencies", "scripts")]
    # The folder counts too, since an environment that has been moved still points at its old place.
    wanted = ascii([str(ROOT), declared, lock, constraints])
    stamp = VENV / f"installed{extras}.txt"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted:
        return

    say("Installing into .venv. The first time, this takes a few minutes.")
    if not (PYTHON.exists() and any(SCRIPTS.glob("pip*"))) and not succeeds(
        sys.executable, "-m", "venv", "--clear", VENV
    ):
        sys.exit("Could not make .venv. On Debian or Ubuntu, install the package python3-venv, and run this again.")
    if succeeds(PYTHON, "-c", "import importlib.util as u; exit(not u.find_spec('torch'))"):
        lock = lock.replace(TORCH_RANGE, "")  # It may be one that its owner chose for their GPU.
    else:
        install_torch()
    (VENV / LOCK).write_text(lock, encoding="utf-8")
    locked = (*PIP_INSTALL, "--requirement", VENV / LOCK)
    package = ("--constraint", TEST_CONSTRAINTS, "--no-build-isolation", "--editable", f".{extras}")
    # In two steps, since the first brings the tools that build the package.
    if not (succeeds(*locked) and succeeds(*locked, *package)):
        sys.exit("The installation failed, for the reason above. Run this again to carry on from there.")
    for done in (stamp, VENV / "installed.txt"):
        done.write_text(wanted)


def install_torch() -> None:
    """Get the build that suits this machine where PyPI's does not: on Linux that is CUDA's, and on Windows not."""
    has_gpu = bool(shutil.which("nvidia-smi")) and succeeds("nvidia-smi", "--list-gpus", quiet=True)
    build = {("linux", False): "cpu", ("win32", True): "cu130"}.get((sys.platform, has_gpu))
    if build is None:
        return
    # A mirror or a folder of wheels that pip is set up with goes first. PyTorch's index holds few of its dependencies.
    for source in ([], ["--index-url", TORCH_INDEX + build, "--retries", "1", "--timeout", "15"]):
        if succeeds(*PIP_INSTALL, "--no-deps", f"torch=={TORCH_VERSION}+{build}", *source, quiet=True):
            return
    say(f"PyTorch's {build} build is out of reach, so its default build will be installed.")


def provide_programs() -> None:
    """Install the programs that the tests use, unless they are there."""
    found = {"chromium": find_browser(), "firefox-esr": find_firefox()}
    found |= {name: shutil.which(name) for name in ("ffmpeg", "pulseaudio")}  # Firefox plays only to a sound device.
    missing = [package for package, path in found.items() if not path]
    if missing and is_root_on_debian():
        # Playwright's download would lack its system libraries in a bare container.
        say(f"Installing Debian's {', '.join(missing)} for the tests.")
        succeeds("apt-get", "update")
        succeeds("apt-get", "install", "--yes", "--no-install-recommends", *missing)
    if not find_browser() and not succeeds(PYTHON, "-m", "playwright", "install", "--only-shell", "chromium"):
        say("The browser tests will fail. Install Chromium or Chrome, or set CHROMIUM to the path of one.")


def find_browser() -> "str | None":
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)


def find_firefox() -> "str | None":
    return os.environ.get("FIREFOX") or next(filter(None, map(shutil.which, FIREFOXES)), None)


def is_root_on_debian() -> bool:
    if sys.platform != "linux" or not shutil.which("apt-get"):
        return False
    return os.geteuid() == 0 and platform.freedesktop_os_release()["ID"] == "debian"


def succeeds(*command: "str | Path", quiet: bool = False) -> bool:
    """Run a step of the installation, clear of standard input and output, which may be carrying text and audio."""
    errors = subprocess.DEVNULL if quiet else None
    return not subprocess.call(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr, stderr=errors)


def become(*command: "str | Path") -> None:
    """Hand over to `command`, so that signals reach it and its exit status is ours."""
    if not WINDOWS:
        os.execv(command[0], command)
    # Windows cannot replace a process. Its console sends Ctrl+C to the child too, which we then wait for.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(command))


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
