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
from nano_tts.errors import InvalidRequest
from nano_tts.settings import Settings, add_engine_arguments

# Each is imported when it is run, so that the processes whose memory is measured import none but their own.
USUAL_PARTS = {
    "single": "speed:single",
    "concurrent": "batching:listeners",
    "unstreamed": "batching:unstreamed",
    "int8": "speed:int8",
    "int8-batched": "batching:int8",
    "restart": "starting:restart",
    "clip": "starting:new_clip",
    "chosen-clip": "page:chosen_clip",
    "memory": "memory:peak",
    "fidelity": "fidelity:distances",
}
# These take no subject, and run in the user's own home, since they download what they need.
PARTS_WITHOUT_MOSS = {
    "speech-detection": "speech_detection:accuracy",
    "hearing": "hearing.measure:accuracy",
    "barge-in": "barge_in:accuracy",
    "apple-silicon": "apple_silicon:estimates",
}
PARTS = {
    **USUAL_PARTS,
    "plain": "speed:plain",
    "crowded": "batching:crowded",
    "book": "book:cost",
    "listening": "listening:cost",
    "soak": "memory:soak",
    "scaling": "memory:scaling",
    "server": "server:overhead",
    "load": "server:load",
    "visitors": "visitors:wear",
    "player": "player:latency",
    "component": "player:component",
    "text": "text:scaling",
    **PARTS_WITHOUT_MOSS,
    "casting": "casting:accuracy",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ref-audio", type=Path, metavar="CLIP", help="the clip to clone (default: 4 s of a preset)")
    parser.add_argument("--corpus", type=Path, metavar="DIR", help="a clone of LitBank or PDNC, for the casting part")
    parser.add_argument("--only", nargs="+", choices=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--all", action="store_true", help="add the parts after fidelity, which take much longer")
    parser.add_argument("--repeats", type=int, default=5, choices=range(1, 101), metavar="N", help="(default: 5)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    add_engine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    names = args.only or [name for name in (PARTS if args.all else USUAL_PARTS) if name != "casting" or args.corpus]
    if "casting" in names and not args.corpus:
        raise InvalidRequest("The casting part needs --corpus, the folder of a clone of LitBank or PDNC.")
    machine: dict[str, object] = {"machine": platform.machine()}
    figures: list[Figure] = []

    def measure(name: str, *given: Subject | Path) -> None:
        print(f"Measuring: {name}", file=sys.stderr)
        for figure in pkgutil.resolve_name(f"nano_tts.bench.{PARTS[name]}")(*given):
            figures.append(figure)
            if not args.json:
                print(_row(figure), flush=True)

    if with_moss := [name for name in names if name not in (*PARTS_WITHOUT_MOSS, "casting")]:
        subject = Subject.new(Settings.from_args(args), args.loader, args.ref_audio, args.repeats)
        target = subject.target
        machine |= {"device": str(target.device), "precision": target.precision, "threads": subject.threads}
    if not args.json:
        print(", ".join(f"{name} {value}" for name, value in machine.items()), flush=True)
    for name in names:  # These first: the Hub's client would stay offline if it were imported in the empty home.
        if name not in with_moss:
            measure(name, *[args.corpus] * (name == "casting"))
    with empty_home():
        for name in with_moss:
            measure(name, subject)
    if args.json:
        print(json.dumps({**machine, "figures": [dataclasses.asdict(figure) for figure in figures]}, indent=2))
    return 0


def _row(figure: Figure) -> str:
    rounded = float(f"{figure.value:.3g}")  # So that 1370 is not shown as 1.37e+03.
    return f"{figure.name:<46}{rounded:>9g} {figure.unit:<12}{figure.detail}".rstrip()
