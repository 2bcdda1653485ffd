"""`nano-tts cluster`: the API, without the page, as Ray Serve replicas."""

import argparse
import os
import time
from contextlib import suppress
from importlib.util import find_spec

from nano_tts.errors import InvalidRequest, ModelUnavailable
from nano_tts.settings import Settings, add_engine_arguments, add_server_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("cluster", "The engine's and the server's flags apply to each replica.")
    group.add_argument("--replicas", type=int, default=1, metavar="N", help="replicas that always run (default: 1)")
    group.add_argument("--max-replicas", type=int, metavar="N", help="the most under load; by default, all that fit")
    group.add_argument("--address", help="join this Ray cluster, or auto on one of its nodes; by default, start one")
    add_engine_arguments(parser)
    add_server_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = Settings.from_args(args)
    if args.replicas < 1 or (args.max_replicas is not None and args.max_replicas < args.replicas):
        raise InvalidRequest("--replicas should be 1 or more, and --max-replicas no less than it.")
    if settings.share:
        raise InvalidRequest("--share is for nano-tts serve. To open a cluster to others, use --host and --api-key.")
    if flag := "--mcp" if args.mcp else "--wyoming" if args.wyoming or args.wyoming_voice else None:
        raise InvalidRequest(f"{flag} is for nano-tts serve. Run that beside the cluster, with --api-base and {flag}.")
    if not find_spec("ray"):
        raise ModelUnavailable('Ray is not installed. In the checkout, run: pip install ".[ray]"')

    os.environ.setdefault("RAY_DEDUP_LOGS", "0")  # Or Ray folds the replicas' lines, one for each request, into one.
    # A stream lasts long, so it is worth asking the replicas how busy they are now, and not ten seconds ago.
    os.environ.setdefault("RAY_SERVE_QUEUE_LENGTH_CACHE_TIMEOUT_S", "0")
    from nano_tts.server.cluster import running

    with (
        suppress(KeyboardInterrupt),
        running(settings, address=args.address, replicas=args.replicas, max_replicas=args.max_replicas) as url,
    ):
        print(f"Nano TTS is at {url}", flush=True)
        while True:
            time.sleep(0.2)  # Short, since Windows delivers Ctrl+C only between sleeps.
    return 0
