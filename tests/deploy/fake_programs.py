"""Stands in for pip, pytest, nvidia-smi and the rest, and for the kind of machine, under the real `run.py`.

`python fake_programs.py NAME ARGUMENTS` is the program NAME. The machine is described in the variable MACHINE.
It imports only the standard library, since a test starts it many times.
"""

import json
import os
import sys

MACHINE = json.loads(os.environ.get("MACHINE", "{}"))


def start_run_py(arguments):
    import ctypes.util
    import platform
    import runpy
    import subprocess  # noqa: F401  (It must be imported before the system's name changes.)
    import sysconfig

    def load_library(name):
        if name in MACHINE["lacks"]:
            raise FileNotFoundError(name)

    sysconfig.get_config_vars()["Py_GIL_DISABLED"] = MACHINE["free_threaded"]
    sysconfig.get_platform = lambda: f"win-{MACHINE['processor'].lower()}"
    platform.python_version = lambda: MACHINE["python"]
    platform.machine = lambda: MACHINE["processor"]
    platform.mac_ver = lambda: (MACHINE["macos"], "", "")
    platform.libc_ver = lambda: MACHINE["libc"]
    platform.freedesktop_os_release = lambda: {"ID": "debian"}
    os.geteuid = lambda: 0
    ctypes.CDLL = load_library
    import shutil

    shutil.which = lambda name: next(filter(os.path.exists, [os.path.join(os.environ["PATH"], name)]), None)
    ctypes.util.find_library = lambda name: shutil.which(f"lib{name}")
    sys.platform, sys.argv = MACHINE["system"], ["run.py", *arguments]
    runpy.run_path(os.path.abspath("run.py"), run_name="__main__")


def pip(arguments):
    wanted = next((each for each in arguments if each.startswith("torch==")), None)
    if wanted and ("pytorch" if "--index-url" in arguments else "mirror") not in MACHINE["builds_at"]:
        sys.exit(f"ERROR: No matching distribution found for {wanted}")
    if "--requirement" in arguments:
        with open(arguments[arguments.index("--requirement") + 1]) as lock:
            wanted = "torch>=" in lock.read()
    record = os.path.join(MACHINE["site"], "torch-2.13.0.dist-info")
    fails = MACHINE["pip_fails_at"] in arguments
    if wanted and not os.path.exists(record):
        os.makedirs(record)
        for name in ["METADATA"] if fails else ["METADATA", "INSTALLER"]:
            with open(os.path.join(record, name), "w") as file:
                file.write("Name: torch\nVersion: 2.13.0\n")
    if fails:
        sys.exit("ERROR: No space left on device")
    print("Successfully installed")


def main(name, *arguments):
    if name == "run.py":
        return start_run_py(arguments)
    if name == "python" and arguments[0] == "-c":
        if "default_threads" in arguments[1]:
            return print(MACHINE["cores"])
        sys.path.insert(0, MACHINE["site"])
        return exec(arguments[1], {})
    if name == "python":
        _, name, *arguments = arguments
    with open(MACHINE["log"], "a") as log:
        print(json.dumps([name, *arguments]), file=log)
    if name == "pip":
        pip(arguments)
    elif name == "nvidia-smi":
        assert arguments == ("--query-gpu=compute_cap,driver_version", "--format=csv,noheader")
        print(MACHINE["cards"] or sys.exit("NVIDIA-SMI has failed"))
    elif name == "nano-tts":
        print(sys.stdin.read(), end="")
        sys.exit(MACHINE["status"])
    elif name.startswith("python3"):
        print("Python" if name not in MACHINE["lacks"] else sys.exit("pyenv: command not found"))
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
