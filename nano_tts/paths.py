"""Where the user's data and the package's own files live."""

import os
from pathlib import Path


def home() -> Path:
    """The folder for saved voices and caches: `NANO_TTS_HOME`, else `~/.nano-tts`. It may not exist yet."""
    return Path(os.environ.get("NANO_TTS_HOME") or "~/.nano-tts").expanduser()


def bundled(name: str) -> Path:
    """The `static` or `voices` folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    packed = package / "_data" / name
    return packed if packed.is_dir() else package.parent / name
