"""Run an ASGI app on a real server, since test clients hide buffering, disconnects and broken streams."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp


def wait_until(condition: Callable[[], object], seconds: float = 60, *, every: float = 0.01) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(every)


@contextmanager
def live(app: ASGIApp) -> Iterator[str]:
    """Serve `app` on a free loopback port, and yield its address, such as `http://127.0.0.1:50123`."""
    # The loop that users have. Uvicorn would take uvloop, which comes with Ray.
    config = uvicorn.Config(app, loop="asyncio", log_config=None, access_log=False, timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:  # asyncio turns Nagle off only if it sees the protocol.
        listener.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            wait_until(lambda: server.started or not thread.is_alive())
            assert server.started, "the server did not start"
            yield address
        finally:
            server.should_exit = True
            thread.join()
