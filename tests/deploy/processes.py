"""The product as a process of its own, as it is deployed."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from tests.live import wait_until

ROOT = Path(__file__).parents[2]
START_SECONDS = 400


@dataclass(frozen=True)
class Served:
    process: subprocess.Popen[bytes]
    client: httpx.Client
    log: Path

    @property
    def socket_url(self) -> str:
        return str(self.client.base_url.copy_with(scheme="ws").join("v1/audio/speech/stream"))

    def family(self) -> list[psutil.Process]:
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]


def model_flags(checkpoint: Mapping[str, Path]) -> list[str]:
    return ["--model", str(checkpoint["model"]), "--codec", str(checkpoint["codec"])]


@contextmanager
def served(command: Sequence[str | Path], folder: Path, **variables: str) -> Iterator[Served]:
    """Run a server in `folder`, and wait until it has said where it is and is healthy."""
    log = folder / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=output, stderr=output)

    def port() -> str | None:
        assert process.poll() is None, log.read_text(errors="replace")
        found = re.search(r"Nano TTS is at http://[^/]+:(\d+)", log.read_text(errors="replace"))
        return found and found[1]

    try:
        wait_until(port, START_SECONDS)
        with httpx.Client(base_url=f"http://127.0.0.1:{port()}", timeout=120, trust_env=False) as client:
            wait_until(lambda: port() and client.get("/health").is_success, START_SECONDS)
            yield Served(process, client, log)
    finally:
        children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        process.terminate()
        try:
            process.wait(30)
        finally:
            for survivor in (process, *children):
                with suppress(psutil.Error):
                    survivor.kill()
