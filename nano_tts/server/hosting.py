"""What a process that serves needs as it starts: a port, a warm model, a log, and a garbage collector that keeps up."""

import ctypes
import gc
import logging
import platform
import re
import socket
import threading

from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.tts import NanoTTS

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BLOCK_BYTES = 2**22


def listen(host: str, port: int, flag: str = "--port") -> socket.socket:
    """A listening socket, on any free port if `port` is 0. `flag` is named as the cure if it cannot be had."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise InvalidRequest(f"Cannot listen on {host}:{port}: {reason}. Choose another {flag} or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Its connections inherit that.
    return listener


def free_port(host: str, port: int) -> int:
    """`port`, or any if it is 0. Ray would take seconds to find one unusable, and not say why."""
    with listen(host, port) as probe:
        return int(probe.getsockname()[1])


def warm_up_in_background(tts: NanoTTS) -> None:
    """A failure is logged and shown at `/health`, and the next request tries again."""

    def warm_up() -> None:
        try:
            tts.warmup()
        except NanoTTSError as error:
            logging.getLogger(__name__).error("%s", error.message)
        tts.host.await_moss()

    threading.Thread(target=warm_up, name="nano-tts-warmup", daemon=True).start()


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log = logging.getLogger("nano_tts")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    # A stream that is cut short is left unfinished so that its client can tell, which Uvicorn calls an error.
    expected = re.compile("without completing response|graceful shutdown exceeded")
    logging.getLogger("uvicorn.error").addFilter(lambda record: not expected.search(str(record.msg)))


def collect_garbage_promptly() -> None:
    """Call it once the model is loaded.

    Uvicorn and asyncio leave each WebSocket in a reference cycle, with its clip and its audio. Python puts off a full
    collection until such objects number a quarter of all the rest, which beside PyTorch takes hundreds of sessions.
    With the rest set aside, a full collection is quick, and can come often.

    Once glibc has freed a large block, it keeps all of that size for reuse, in each thread's own heap. Bodies and
    pauses that come and go would then hold far more than the account shows. So it is told to give such blocks back.
    """
    gc.freeze()
    gc.collect()  # It has nothing to look at, but makes Python count afresh.
    gc.set_threshold(700, 2, 2)
    if platform.libc_ver()[0] == "glibc":
        for setting in (_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, _LARGE_BLOCK_BYTES)
