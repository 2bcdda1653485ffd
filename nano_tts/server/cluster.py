"""The API as Ray Serve replicas, each with its own batching runtime. It needs the `ray` extra."""

import asyncio
import logging
import os
import secrets
import signal
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
import uvicorn
from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from nano_tts.cores import CPU_STREAMS, GPU_STREAMS
from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.paths import home
from nano_tts.server.app import create_app
from nano_tts.server.hosting import collect_garbage_promptly, free_port, listen, log_to_stderr
from nano_tts.server.relay import Address, Relay, Relayed
from nano_tts.settings import Settings

NAME = "nano-tts"
# The size at which a replica has been measured.
THREADS = 2
# The share of a replica's streams that may be in use before another is started, which takes a while.
TARGET_LOAD = 0.75
_STOP_SECONDS = 3
_NO_WYOMING = {"wyoming": None, "wyoming_voice": ()}  # Its variables may be set for a `serve` beside the cluster.


class Replica:
    """A server like any other, on a port that only the relay may use. Ray picks it only once it is built, and warm."""

    def __init__(self, settings: Settings, shared_home: Path, secret: str, *, is_local: bool) -> None:
        if is_local:
            _keep_replica_on_loopback()
        os.environ["NANO_TTS_HOME"] = str(shared_home)
        log_to_stderr()
        self._tts = settings.make_tts()
        self._tts.warmup()
        app = Relayed(create_app(self._tts, settings), secret, (settings.host.strip("[]"), settings.port))
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
        listener = listen("127.0.0.1" if is_local else ray.util.get_node_ip_address(), 0)
        self.address: Address = listener.getsockname()[:2]
        self._server, self._is_stopping = uvicorn.Server(config), False
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="nano-tts-http", daemon=True)
        self._thread.start()
        collect_garbage_promptly()

    async def lease(self) -> AsyncIterator[Address]:
        """It lasts until it is cancelled, so Ray counts it as the request: to balance, to scale and to drain."""
        yield self.address
        await asyncio.Future()

    async def check_health(self) -> None:
        """Ray replaces a replica for which this raises. It was built warm, so if it is loading, it has failed."""
        if self._tts.status.state != "ready":
            raise RuntimeError(self._tts.status.message)
        if not (self._thread.is_alive() or self._is_stopping):  # Ray may stop one before its first check.
            raise RuntimeError("Its HTTP server has stopped.")

    def __del__(self) -> None:
        """Ray calls this to stop a replica."""
        if hasattr(self, "_thread"):
            self._is_stopping = self._server.should_exit = True
            self._thread.join(_STOP_SECONDS)


@contextmanager
def running(settings: Settings, *, address: str | None, replicas: int, max_replicas: int | None) -> Iterator[str]:
    """Serve from the Ray cluster at `address`, or from a new local one, while the block lasts. Yields the URL."""
    host, secret = settings.host.strip("[]"), secrets.token_urlsafe()
    settings = settings.model_copy(update={"port": free_port(host, settings.port), **_NO_WYOMING})
    on_terminate = signal.getsignal(signal.SIGTERM)
    with ExitStack() as stack:
        stack.callback(ray.shutdown)
        if address:
            _connect(address)
        else:
            _start_local_ray()
        signal.signal(signal.SIGTERM, on_terminate)  # Ray's own handler reports it as a crash.
        application = _application(settings, replicas, max_replicas, secret, is_local=not address)
        # A cluster that others use keeps Ray's proxy for them.
        serve.start(proxy_location=None if address else "Disabled", logging_config={"log_level": "WARNING"})
        if address:
            stack.callback(serve.delete, NAME)
        handle = serve.run(application, name=NAME, route_prefix=None).options(stream=True)
        relay = Relay(partial(_leasing, handle), secret, settings.stall_timeout)
        stack.enter_context(relay.serving(stack.enter_context(listen(host, settings.port))))
        yield f"http://{f'[{host}]' if ':' in host else host}:{settings.port}/"


@asynccontextmanager
async def _leasing(handle: Any) -> AsyncIterator[Address]:
    lease = handle.lease.remote()
    try:
        try:
            address = await anext(lease)
        except (RayError, RayServeException) as error:
            raise ConnectionError(type(error).__name__) from None
        yield address
    finally:
        lease.cancel()


def _application(
    settings: Settings, replicas: int, max_replicas: int | None, secret: str, *, is_local: bool
) -> serve.Application:
    resources = ray.cluster_resources()
    cores, gpus = int(resources.get("CPU", 0)), 0 if settings.device == "cpu" else int(resources.get("GPU", 0))
    threads = settings.threads or (max(min(THREADS, cores // replicas), 1) if is_local else THREADS)
    room = min(cores // threads, gpus or cores)
    if replicas > room and is_local:
        raise InvalidRequest(
            f"This machine has room for {room} replicas, not {replicas}: each takes {threads} of its {cores} cores"
            f"{' and a GPU' if gpus else ''}. Lower --replicas or --threads."
        )
    settings = settings.model_copy(update={"threads": threads})
    needs: dict[str, Any] = {"num_cpus": threads, "num_gpus": min(gpus, 1)}
    error: NanoTTSError | None = ray.get(ray.remote(max_calls=1, **needs)(_try_loading).remote(settings))
    if error:
        raise error

    deployment = serve.deployment(
        Replica,
        ray_actor_options=needs,
        autoscaling_config={
            "min_replicas": replicas,
            "max_replicas": max_replicas or max(room, replicas),
            "target_ongoing_requests": TARGET_LOAD * (settings.max_streams or (GPU_STREAMS if gpus else CPU_STREAMS)),
            "upscale_delay_s": 5,
        },
        # Ray holds nothing back. A replica has its own bounded queue, and answers 429 past it as one server does.
        max_ongoing_requests=10_000,
        health_check_period_s=2,
        logging_config={"log_level": "WARNING", "enable_access_log": False},
    )
    application: serve.Application = deployment.bind(settings, home().resolve(), secret, is_local=is_local)
    return application


def _try_loading(settings: Settings) -> NanoTTSError | None:
    """So that the model is downloaded and its kernels compiled once, and a fault is one line, not a storm of logs."""
    try:
        with settings.make_tts() as tts:
            tts.warmup()
    except NanoTTSError as error:
        return error
    return None


def _connect(address: str) -> None:
    try:
        ray.init(address, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as error:
        raise InvalidRequest(f"Cannot join the Ray cluster at {address}: {error}", param="address") from None


def _start_local_ray() -> None:
    """A Ray that listens on loopback and calls no other host."""
    from ray._private import node, ray_constants

    # Otherwise Ray takes this machine's outward address, and anyone who can reach that can run code here.
    # This process has read the variable already, and those that it starts have not.
    os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] = "0"
    ray_constants.ENABLE_RAY_CLUSTER = False
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_worker_niceness", "0")  # By default, a replica gives way to any other process.
    # With the dashboard and usage statistics both off, this server's one remaining act is to ask the clouds' metadata
    # addresses where it is running. Ray has no switch for that.
    with patch.object(node.Node, "start_api_server"):
        ray.init("local", include_dashboard=False, logging_level=logging.WARNING)


def _keep_replica_on_loopback() -> None:
    """Once a replica is built, Ray Serve opens a gRPC port for it on every interface, whatever the node's address."""
    from ray._common.tls_utils import add_port_to_grpc_server

    def add_port(server: object, address: str) -> object:
        return add_port_to_grpc_server(server, address.replace("[::]", "127.0.0.1"))

    patch("ray.serve._private.replica.add_port_to_grpc_server", add_port).start()
