"""What any process that serves needs as it starts: a port and a log."""

import logging
import socket

from nano_tts.errors import InvalidRequest


def free_port(host: str, port: int) -> int:
    """`port`, or any if it is 0. Gradio and Ray would take seconds to find one unusable, and not say why."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise InvalidRequest(f"Cannot listen on {host}:{port}: {reason}. Choose another --port or --host.") from None


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log = logging.getLogger("nano_tts")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
