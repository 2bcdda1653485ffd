"""Chooses the parts to measure, and prints their figures."""

import argparse
import dataclasses
import json
import pkgutil
import platform
import sys
from pathlib import Path

from nano_tts.bench.figure import Figure
from nano_tts.bench.subject import Subject, empty_home
from nano_tts.settings import Settings, add_engine_arguments

# Each is imported when it is run, so that the processes whose memory is measured import none but their own.
USUAL_PARTS = {
    "single": "speed:single",
    "plain": "speed:plain",
    "concurrent": "batching:listeners",
    "crowded": "batching:crowded",
    "unstreamed": "batching:unstreamed",
    "int8": "speed:int8",
    "restart": "starting:restart",
    "clip": "starting:new_clip",
    "memory": "memory:peak",
    "fidelity": "fidelity:distances",
}
# These take no subject, and run in the user's own home, since they download what they need.
PARTS_WITHOUT_MOSS = {"speech-detection": "speech_detection:accuracy", "hearing": "hearing.measure:accuracy"}
PARTS = {
    **USUAL_PARTS,
    "listening": "listening:cost",
    "soak": "memory:soak",
    "scaling": "memory:scaling",
    "server": "server:overhead",
    "load": "server:load",
    "visitors": "visitors:wear",
    "player": "player:latency",
    "text": "text:scaling",
    **PARTS_WITHOUT_MOSS,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ref-audio", type=Path, metavar="CLIP", help="the clip to clone (default: 4 s of a preset)")
    parser.add_argument("--only", nargs="+", choices=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--all", action="store_true", help="add the parts after fidelity, which take much longer")
    parser.add_argument("--repeats", type=int, default=5, choices=range(1, 101), metavar="N", help="(default: 5)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    names = args.only or (PARTS if args.all else USUAL_PARTS)
    machine: dict[str, object] = {"machine": platform.machine()}
    figures: list[Figure] = []
    if with_moss := [name for name in names if name not in PARTS_WITHOUT_MOSS]:
        subject = Subject.new(Settings.from_args(args), args.loader, args.ref_audio, args.repeats)
        target = subject.target
        machine |= {"device": str(target.device), "precision": target.precision, "threads": subject.threads}
        with empty_home():
            figures += [figure for name in with_moss for figure in _measure(name, subject)]
    figures += [figure for name in names if name in PARTS_WITHOUT_MOSS for figure in _measure(name)]

    if args.json:
        print(json.dumps({**machine, "figures": [dataclasses.asdict(figure) for figure in figures]}, indent=2))
        return 0
    print(", ".join(f"{name} {value}" for name, value in machine.items()))
    for figure in figures:
        rounded = float(f"{figure.value:.3g}")  # So that 1370 is not shown as 1.37e+03.
        print(f"{figure.name:<46}{rounded:>9g} {figure.unit:<12}{figure.detail}".rstrip())
    return 0


def _measure(name: str, *subject: Subject) -> list[Figure]:
    print(f"Measuring: {name}", file=sys.stderr)
    figures: list[Figure] = pkgutil.resolve_name(f"nano_tts.bench.{PARTS[name]}")(*subject)
    return figures
