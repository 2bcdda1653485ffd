"""Install Nano TTS into `.venv` if that is needed, and run it. This script needs only Python 3.11 to 3.14.

python run.py [FLAGS]             serve the studio and the API
python run.py say "Hello."        any `nano-tts` command
python run.py test [PYTEST ARGS]  run the tests, and with `-m slow` the slow ones
"""

import argparse
import ctypes
import ctypes.util
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent
WINDOWS = sys.platform == "win32"
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if WINDOWS else "bin")
PYTHON = SCRIPTS / ("python.exe" if WINDOWS else "python")
PIP_INSTALL = (str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check", "--prefer-binary")
LOCK = "requirements.txt"
TEST_CONSTRAINTS = "tests/constraints.txt"
PIPECAT_LOCK = "tests/pipecat.txt"
FAILED = "The installation failed, for the reason above. Run this again to carry on from there."

# Those for which every dependency has a wheel. CI runs the first and the last.
PYTHONS = ("3.11", "3.12", "3.13", "3.14")

# PyTorch's build depends on the machine, so the lock gives it a range. CI runs both ends.
# The wheels of 2.13 hold a path so long that Windows refuses it in most folders.
TORCH_RANGE = "torch>=2.10,<2.14\ntorch<2.13 ; sys_platform == 'win32'"
# Only an exact version can name a build, such as 2.13.0+cpu.
TORCH_VERSION = "2.12.1" if WINDOWS else "2.13.0"
TORCH_INDEX = "https://download.pytorch.org/whl/"
PYPI_BUILD = "cu130" if sys.platform == "linux" else "cpu"
# Best first: the build, the oldest driver that runs it, and the least and the greatest compute capability that it has.
CUDA_BUILDS = (
    (f"{TORCH_VERSION}+cu130", 580, 7.5, float("inf")),
    (f"{TORCH_VERSION}+cu126", 528 if WINDOWS else 525, 5.0, 9.0),
    ("2.11.0+cu128", 570, 7.5, 12.0),
)

# Each holds models and a browser of its own, and more would take memory that a laptop lacks.
MAX_TEST_WORKERS = 4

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
        test(arguments[1:])
    install()
    is_command = arguments and not arguments[0].startswith("-")
    become(SCRIPTS / "nano-tts", *(arguments if is_command else ["serve", *arguments]))


def test(arguments: "list[str]") -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-m", default="not slow")
    parser.add_argument("-k", "--ignore", "--deselect")  # What follows these names no test to run.
    options, rest = parser.parse_known_args(arguments)
    with_slow = "not slow" not in options.m
    slow_extras = ["dev"] if WINDOWS else ["dev", "ray"]  # Ray lacks Windows wheels for newer Pythons.
    install("test", *(slow_extras if with_slow else []))
    if with_slow:
        install_pipecat()
    provide_programs(with_slow)
    os.chdir(ROOT)
    named = [each for each in rest if os.path.exists(each.partition("::")[0])]
    if len(named) == 1 and not os.path.isdir(named[0]):
        defaults = ["-m", ""]  # What is asked for by name runs even if it is slow, and at once.
    else:
        cores = int(output(PYTHON, "-c", "from nano_tts.cores import default_threads; print(default_threads())") or 1)
        defaults = ["-n", str(min(cores, MAX_TEST_WORKERS)), "--dist", "loadfile"]
        defaults.append("--no-loadscope-reorder")  # A folder's tests share its servers and its browser.
    become(PYTHON, "-m", "pytest", *defaults, *arguments)


def supported_python() -> str:
    """Another Python on this machine, for when this one is too old or too new."""
    for version in reversed(PYTHONS):
        python = shutil.which(f"python{version}")
        if python and output(python, "--version"):  # A version manager's shim may lead nowhere.
            return python
    example = f"py -{PYTHONS[-1]}" if WINDOWS else f"python{PYTHONS[-1]}"
    sys.exit(
        f"Nano TTS needs Python {PYTHONS[0]} to {PYTHONS[-1]}, and this is {platform.python_version()}. "
        f"Install one of those, and run `{example} run.py`."
    )


def obstacle() -> "str | None":
    """Why this machine cannot run the wheels that we need, if it cannot."""
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return "Nano TTS needs an ordinary build of Python, and this one is free-threaded."
    if sys.platform == "win32":
        if sysconfig.get_platform() != "win-amd64":
            return (
                "On Windows, Nano TTS needs the x86-64 build of Python, and this is a 32-bit or an ARM one. "
                "On an ARM PC, run it under WSL."
            )
        try:
            for library in ("msvcp140.dll", "msvcp140_atomic_wait.dll"):  # An old runtime has only the first.
                ctypes.CDLL(library)
        except OSError:
            return (
                "Nano TTS needs Microsoft's Visual C++ runtime (MSVCP140.dll), which is missing or too old. "
                "Install https://aka.ms/vs/17/release/vc_redist.x64.exe, and run this again."
            )
    elif sys.platform == "darwin":
        if platform.machine() != "arm64":
            return (
                "Nano TTS does not run on an Intel Mac, for which PyTorch has no wheels. "
                "If this Mac has Apple silicon, this Python is for Intel: install one for arm64."
            )
        if numbers(platform.mac_ver()[0]) < [14]:
            return f"Nano TTS needs macOS 14 or later, and this is {platform.mac_ver()[0]}."
    elif sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64") or sys.maxsize < 2**32:
        return "Nano TTS needs 64-bit Linux (x86-64 or ARM64), macOS or Windows, and a 64-bit Python."
    elif platform.libc_ver()[0] != "glibc" or numbers(platform.libc_ver()[1]) < [2, 28]:
        return "Nano TTS needs a Linux with glibc 2.28 or later. On Alpine or an older system, use the Dockerfile."
    return None


def install(*extras: str) -> None:
    """Bring `.venv` up to date. If it already is, this starts no process and uses no network."""
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lock, constraints = ((ROOT / name).read_text(encoding="utf-8") for name in (LOCK, TEST_CONSTRAINTS))
    declared = [project[key] for key in ("version", "dependencies", "optional-dependencies", "scripts")]
    # The folder counts too, since an environment that has been moved still points at its old place.
    wanted = ascii([str(ROOT), declared, lock, constraints])
    stamps = [VENV / f"installed-{part}.txt" for part in ("nano-tts", *extras)]
    if PYTHON.exists() and all(stamp.exists() and stamp.read_text() == wanted for stamp in stamps):
        return
    reason = obstacle()
    if reason:
        sys.exit(reason)

    say("Installing into .venv. The first time, this takes a few minutes.")
    if not (PYTHON.exists() and any(SCRIPTS.glob("pip*"))) and not succeeds(
        sys.executable, "-m", "venv", "--clear", VENV
    ):
        sys.exit("Could not make .venv. On Debian or Ubuntu, install the package python3-venv, and run this again.")
    forget_half_installed()
    if output(PYTHON, "-c", "import importlib.metadata as m; print(m.version('torch'))"):
        lock = lock.replace(TORCH_RANGE, "")  # It may be one that its owner chose for their GPU.
    else:
        install_torch()
    (VENV / LOCK).write_text(lock, encoding="utf-8")
    locked = (*PIP_INSTALL, "--requirement", VENV / LOCK)
    target = f".[{','.join(extras)}]" if extras else "."
    package = ("--constraint", TEST_CONSTRAINTS, "--no-build-isolation", "--editable", target)
    # In two steps, since the first brings the tools that build the package.
    if not (succeeds(*locked) and succeeds(*locked, *package)):
        sys.exit(FAILED)
    for stamp in stamps:
        stamp.write_text(wanted)


def install_pipecat() -> None:
    """It needs older versions than some of ours. So it has a folder of its own, which its test puts first."""
    folder, wanted = VENV / "pipecat", (ROOT / PIPECAT_LOCK).read_text(encoding="utf-8")
    stamp = folder / "installed.txt"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    if succeeds(*PIP_INSTALL, "--no-deps", "--no-compile", "--target", folder, "--requirement", PIPECAT_LOCK):
        stamp.write_text(wanted)
    else:
        shutil.rmtree(folder)
        say("Pipecat could not be installed, so its test will be skipped.")


def forget_half_installed() -> None:
    """Have pip install again what it was stopped in the middle of, which it would take to be there."""
    for site in VENV.glob("Lib/site-packages" if WINDOWS else "lib/python*/site-packages"):
        for record in site.glob("*.dist-info"):
            if not (record / "INSTALLER").exists():  # It is written after the package's own files.
                shutil.rmtree(record)
        if not any(site.glob("torch-*-info")):  # The next build may not overwrite all of its files.
            shutil.rmtree(site / "torch", ignore_errors=True)


def install_torch() -> None:
    """Get the build that suits this machine, unless that is PyPI's, which comes with the lock."""
    version = cuda_version() or f"{TORCH_VERSION}+cpu"
    build = version.partition("+")[2]
    if build == PYPI_BUILD:
        return
    # A mirror or a folder of wheels that pip is set up with goes first. PyTorch's index holds few of its dependencies.
    for source in ([], ["--index-url", TORCH_INDEX + build, "--retries", "1", "--timeout", "15"]):
        command = [*PIP_INSTALL, "--no-deps", f"torch=={version}", *source]
        pip = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, stderr=subprocess.PIPE)
        is_not_there = b"No matching distribution" in pip.stderr
        if source or not is_not_there:  # Few mirrors have it, which is no news.
            say(pip.stderr.decode(errors="replace"))
        if not pip.returncode:
            return
        if not is_not_there:
            sys.exit(FAILED)
    say(f"PyTorch {version} is out of reach, so its default build will be installed. To try again, delete .venv.")


def cuda_version() -> "str | None":
    """The PyTorch that drives all of this machine's NVIDIA cards, or else the newest of them."""
    if not shutil.which("nvidia-smi"):
        return None
    listing = output("nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader")
    cards = sorted((float(capability), int(driver)) for capability, driver in re.findall(r"(\d+\.\d), (\d+)", listing))
    for needed in (cards, cards[-1:]) if cards else ():
        for version, oldest_driver, least, greatest in CUDA_BUILDS:
            if all(driver >= oldest_driver and least <= capability <= greatest for capability, driver in needed):
                return version
    say(
        "PyTorch cannot drive this NVIDIA card with this driver, so the CPU will speak. For a card from 2014 or later, "
        "install driver 580 or later, delete .venv, and run this again."
    )
    return None


def provide_programs(with_slow: bool) -> None:
    """Install the programs that the tests use, unless they are there."""
    found = {"chromium": find_browser(), "ffmpeg": shutil.which("ffmpeg"), "nginx": shutil.which("nginx")}
    found["libportaudio2"] = ctypes.util.find_library("portaudio")
    if with_slow:  # Firefox plays only to a sound device.
        found |= {"firefox-esr": find_firefox(), "pulseaudio": shutil.which("pulseaudio")}
    missing = [package for package, path in found.items() if not path]
    if missing and is_root_on_debian():
        # Playwright's download would lack its system libraries in a bare container.
        say(f"Installing Debian's {', '.join(missing)} for the tests.")
        is_new_nginx = "nginx" in missing and not os.path.exists("/etc/nginx")
        succeeds("apt-get", "update")
        if succeeds("apt-get", "install", "--yes", "--no-install-recommends", *missing) and is_new_nginx:
            succeeds("sh", "-c", "invoke-rc.d nginx stop; update-rc.d nginx disable")  # Debian starts it on port 80.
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


def numbers(version: str) -> "list[int]":
    return [int(number) for number in re.findall(r"\d+", version)]


def succeeds(*command: "str | Path") -> bool:
    """Run a step of the installation, clear of standard input and output, which may be carrying text and audio."""
    return not subprocess.call(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr)


def output(*command: "str | Path") -> str:
    """What a command prints, or nothing if it fails."""
    result = subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True)
    return "" if result.returncode else result.stdout.decode(errors="replace")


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
