"""Parses a document in a process of its own, which is killed if it takes too long or too much memory."""

import base64
import faulthandler
import json
import logging
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from nano_tts.documents import limits
from nano_tts.documents.model import Chapter, Cue, Document
from nano_tts.documents.parsing import parse_document
from nano_tts.errors import InvalidRequest
from nano_tts.text.decoding import USE_FLAG

log = logging.getLogger("nano_tts.documents")

_WATCH_SECONDS = 0.02
_ORPHAN_GRACE_SECONDS = 5


def parse_isolated(
    data: bytes,
    encoding: str | None = None,
    cure: str = USE_FLAG,
    *,
    max_seconds: float = limits.MAX_SECONDS,
    max_memory_bytes: int = limits.MAX_MEMORY_BYTES,
    cancel: threading.Event | None = None,
) -> Document:
    """As `parse_document`. Raises InvalidRequest too if a limit is passed, `cancel` is set, or the parser crashes."""
    request = json.dumps({"encoding": encoding, "cure": cure, "max_seconds": max_seconds}).encode() + b"\n" + data
    # Not multiprocessing, which would run the caller's script again, or fork a process that holds a model.
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=variables) as process,
        ThreadPoolExecutor(1, "nano-tts-document") as pool,
    ):
        try:
            exchange = pool.submit(process.communicate, request)
            deadline = time.monotonic() + max_seconds
            while not wait([exchange], _WATCH_SECONDS).done:
                if cancel and cancel.is_set():
                    raise InvalidRequest("Reading the document was cancelled.")
                if time.monotonic() > deadline:
                    raise _over(f"{max_seconds:g} seconds")
                if _resident_bytes(process.pid) > max_memory_bytes:
                    raise _over(f"{max_memory_bytes // limits.MB} MB of memory")
        finally:
            process.kill()
    reply, complaints = exchange.result()
    if process.returncode:
        log.warning("The document parser failed: %s", complaints.decode(errors="replace").strip()[-2000:])
        raise InvalidRequest(
            "This document could not be read, and may be damaged. Export it again, or save it as text."
        )
    return _from_reply(json.loads(reply))


def serve() -> None:
    """The other process: one request on standard input, and its reply, in JSON, on standard output."""
    request = json.loads(sys.stdin.buffer.readline())
    # If the parent is killed, nobody is left to kill this. The timer works even while a library holds the GIL.
    faulthandler.dump_traceback_later(request["max_seconds"] + _ORPHAN_GRACE_SECONDS, exit=True)
    try:
        document = parse_document(sys.stdin.buffer.read(), request["encoding"], request["cure"])
        reply = asdict(document) | {"cover": base64.b64encode(document.cover or b"").decode()}
    except InvalidRequest as error:
        reply = {"error": error.message, "param": error.param}
    json.dump(reply, sys.stdout)


def _from_reply(reply: dict[str, Any]) -> Document:
    if "error" in reply:
        raise InvalidRequest(reply["error"], param=reply["param"])
    reply["chapters"] = tuple(Chapter(**chapter) for chapter in reply["chapters"])
    reply["cues"] = tuple(Cue(**cue) for cue in reply["cues"])
    reply["cover"] = base64.b64decode(reply["cover"]) or None
    reply["notices"] = tuple(reply["notices"])
    return Document(**reply)


def _resident_bytes(pid: int) -> int:
    """Watched from outside, since only Linux enforces such a limit. On Windows, Python may be a launcher's child."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        family = [process, *process.children()] if sys.platform == "win32" else [process]
        return sum(member.memory_info().rss for member in family)
    return 0


def _over(limit: str) -> InvalidRequest:
    return InvalidRequest(f"Reading this document takes over the limit of {limit}. Split it, or save it as text.")
