"""Time the engine beside a yardstick and plain PyTorch."""

import argparse
import dataclasses
import json
import platform
import sys
from pathlib import Path

from nano_tts.settings import Settings, add_engine_arguments

QUICK = ("single", "plain", "concurrent", "crowded", "unstreamed", "int8", "restart", "clip", "memory", "fidelity")
SLOW = ("listening", "soak", "scaling")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ref-audio", type=Path, metavar="CLIP", help="the clip to clone (default: 4 s of a preset)")
    parser.add_argument("--only", nargs="+", choices=QUICK + SLOW, metavar="PART", help=", ".join(QUICK + SLOW))
    parser.add_argument("--all", action="store_true", help="add the parts that take minutes: listening, soak, scaling")
    parser.add_argument("--repeats", type=int, default=5, choices=range(1, 101), metavar="N", help="(default: 5)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from nano_tts.bench import batching, fidelity, listening, memory, speed, starting
    from nano_tts.bench.subject import Figure, Subject, empty_home

    parts = {
        "single": speed.single,
        "plain": speed.plain,
        "concurrent": batching.listeners,
        "crowded": batching.crowded,
        "unstreamed": batching.unstreamed,
        "restart": starting.restart,
        "clip": starting.new_clip,
        "int8": speed.int8,
        "memory": memory.peak,
        "fidelity": fidelity.distances,
        "listening": listening.cost,
        "soak": memory.soak,
        "scaling": memory.scaling,
    }
    subject = Subject.new(Settings.from_args(args), args.ref_audio, args.repeats)
    figures: list[Figure] = []
    with empty_home():
        for name in args.only or (QUICK + SLOW if args.all else QUICK):
            print(f"Measuring: {name}", file=sys.stderr)
            figures += parts[name](subject)

    machine = {
        "machine": platform.machine(),
        "device": str(subject.target.device),
        "precision": subject.target.precision,
        "threads": subject.threads,
    }
    if args.json:
        print(json.dumps({**machine, "figures": [dataclasses.asdict(figure) for figure in figures]}, indent=2))
        return 0
    print(", ".join(f"{name} {value}" for name, value in machine.items()))
    for figure in figures:
        verdict = (
            "" if figure.limit is None else f"{'<=' if figure.value <= figure.limit else 'MISSES'} {figure.limit:g}"
        )
        print(f"{figure.name:<42}{figure.value:>9.3g} {figure.unit:<12}{verdict:<13}{figure.detail}")
    return 0
