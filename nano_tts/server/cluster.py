"""The API as Ray Serve replicas, each with its own batching runtime. It needs the `ray` extra."""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from fastapi import FastAPI
from ray import serve

from nano_tts.cores import CPU_STREAMS, GPU_STREAMS
from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.paths import home
from nano_tts.server.app import create_app
from nano_tts.server.hosting import collect_garbage_promptly, free_port, log_to_stderr
from nano_tts.settings import Settings

NAME = "nano-tts"
# The size at which a replica has been measured.
THREADS = 2
# The share of a replica's streams that may be in use before another is started, which takes a while.
TARGET_LOAD = 0.75


class Replica:
    """Ray sends it no request until it has been built, so it is built warm."""

    def __init__(self, settings: Settings, shared_home: Path, *, is_local: bool) -> None:
        if is_local:
            _keep_replica_on_loopback()
        os.environ["NANO_TTS_HOME"] = str(shared_home)
        log_to_stderr()
        self._settings = settings
        self._tts = settings.make_tts()
        self._tts.warmup()
        collect_garbage_promptly()

    def check_health(self) -> None:
        """Ray replaces a replica for which this raises. It was built warm, so if it is loading, it has failed."""
        if self._tts.status.state != "ready":
            raise RuntimeError(self._tts.status.message)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_app(self._tts, self._settings)


@contextmanager
def running(settings: Settings, *, address: str | None, replicas: int, max_replicas: int | None) -> Iterator[str]:
    """Serve on the Ray cluster at `address`, or on a new local one, for as long as the block lasts. Yields the URL."""
    host = settings.host.strip("[]")
    port = settings.port if address else free_port(host, settings.port)
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        if address:
            _connect(address)
        else:
            _start_local_ray()
        signal.signal(signal.SIGTERM, on_terminate)  # Ray's own handler reports it as a crash.
        application = _application(settings, replicas, max_replicas, is_local=not address)
        serve.start(http_options={"host": host, "port": port}, logging_config={"log_level": "WARNING"})
        try:
            serve.run(application, name=NAME)
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        finally:
            if address:
                serve.delete(NAME)
    finally:
        ray.shutdown()


def _application(settings: Settings, replicas: int, max_replicas: int | None, *, is_local: bool) -> serve.Application:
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
        serve.ingress()(Replica),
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
    application: serve.Application = deployment.bind(settings, home().resolve(), is_local=is_local)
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
    # A stream lasts long, so it is worth asking the replicas how busy they are now, and not ten seconds ago.
    os.environ.setdefault("RAY_SERVE_QUEUE_LENGTH_CACHE_TIMEOUT_S", "0")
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
